"""Metrics for naming one of several people. Rates are in percent; classes are any values that sort."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eval.arrays import Indices, as_vector, require_same_length
from eval.support.errors import InputError


def _checked(true: ArrayLike, predicted: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    true, predicted = as_vector(true, "true classes"), as_vector(predicted, "predictions")
    require_same_length(classes=true, predictions=predicted)
    if any((values != values).any() for values in (true, predicted)):
        raise InputError("the classes hold NaN", "Give every trial a class")
    if {true.dtype.kind, predicted.dtype.kind} & set("US") and {true.dtype.kind, predicted.dtype.kind} & set("biuf"):
        raise InputError("one list of classes is text and the other numbers", "Name the classes the same way in both")
    return true, predicted


def _places(values: NDArray[Any], classes: ArrayLike) -> Indices:
    place = {name: index for index, name in enumerate(as_vector(classes, "classes").tolist())}
    try:
        return np.array([place[value] for value in values.tolist()], np.intp)
    except KeyError as error:
        raise InputError(f"{error} is not among the classes", "List every class that occurs") from error


def classification_error(true: ArrayLike, predicted: ArrayLike) -> float:
    true, predicted = _checked(true, predicted)
    return float(100 * np.mean(true != predicted))


def balanced_accuracy(true: ArrayLike, predicted: ArrayLike) -> float:
    """The mean, over the true classes, of the share of a class's trials that were named rightly."""
    true, predicted = _checked(true, predicted)
    member = np.unique(true, return_inverse=True)[1]
    return float(100 * np.mean(np.bincount(member, true == predicted) / np.bincount(member)))


def confusion_matrix(true: ArrayLike, predicted: ArrayLike, classes: ArrayLike | None = None) -> Indices:
    """Counts, a row for each true class and a column for each prediction, in the order of `classes` or else sorted."""
    true, predicted = _checked(true, predicted)
    classes = np.union1d(true, predicted) if classes is None else np.asarray(classes)
    cells = _places(true, classes) * len(classes) + _places(predicted, classes)
    return np.bincount(cells, minlength=len(classes) ** 2).reshape(len(classes), -1)


def rank_k(true: ArrayLike, scores: ArrayLike, classes: ArrayLike, k: int = 1) -> float:
    """How often the true class is among the `k` highest of a (trials, classes) array. Ties share the credit."""
    own, table = _places(as_vector(true, "true classes"), classes), np.asarray(scores, np.float64)
    if table.shape != (len(own), np.size(classes)):
        raise InputError(
            f"the scores have shape {table.shape}", "Give a row for each trial and a column for each class"
        )
    if np.isnan(table).any():
        raise InputError("the scores hold NaN", "Give only numbers")
    if k < 1:
        raise InputError(f"k is {k}", "Give a rank of 1 or more")
    own_score = table[np.arange(len(own)), own, None]
    better, tied = (table > own_score).sum(axis=1), (table == own_score).sum(axis=1)
    return float(100 * np.clip((k - better) / tied, 0, 1).mean())
