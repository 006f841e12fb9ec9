"""Metrics for naming one of several people.

`true` and `predicted` each have the shape (trials,), and hold numbers or text. An InputError is raised if their lengths
differ, if one holds NaN, or if one is text and the other numbers.
"""

import warnings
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


def classification_error(true: ArrayLike, predicted: ArrayLike) -> float:
    """The percentage of trials in which the prediction is wrong."""
    true, predicted = _checked(true, predicted)
    return float(100 * np.mean(true != predicted))


def balanced_accuracy(true: ArrayLike, predicted: ArrayLike) -> float:
    """The percentage of a class's trials that were named correctly, averaged over the true classes."""
    from sklearn.metrics import recall_score

    true, predicted = _checked(true, predicted)
    return float(100 * recall_score(true, predicted, labels=np.unique(true), average="macro"))


def confusion_matrix(true: ArrayLike, predicted: ArrayLike, classes: ArrayLike | None = None) -> Indices:
    """Count the trials of each true class (rows) by their predicted class (columns).

    Args:
        classes: The order of the rows and columns. It must list every class that occurs. By default they are sorted.

    Returns:
        Counts, of shape (classes, classes).
    """
    from sklearn import metrics

    true, predicted = _checked(true, predicted)
    occurring = np.union1d(true, predicted)
    classes = occurring if classes is None else as_vector(classes, "classes")
    if unlisted := [name for name in occurring.tolist() if name not in set(classes.tolist())]:
        raise InputError(f"{unlisted[0]!r} is not among the classes", "List every class that occurs")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # It warns if there is only one class.
        return np.asarray(metrics.confusion_matrix(true, predicted, labels=classes), np.intp)
