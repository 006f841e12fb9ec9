"""Metrics for a classifier that names one of several people."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eval.arrays import Indices, as_vector, require_same_length
from eval.support.errors import InputError


def _checked(true: ArrayLike, predicted: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    true, predicted = as_vector(true, "true classes"), as_vector(predicted, "predictions")
    require_same_length(classes=true, predictions=predicted)
    if any((values != values).any() for values in (true, predicted)):  # Only NaN differs from itself.
        raise InputError("the classes hold NaN", "Give every trial a class")
    kinds = {true.dtype.kind, predicted.dtype.kind}
    has_text, has_numbers = kinds & set("US"), kinds & set("biuf")
    if has_text and has_numbers:
        raise InputError("one list of classes is text and the other numbers", "Name the classes the same way in both")
    return true, predicted


def classification_error(true: ArrayLike, predicted: ArrayLike) -> float:
    """Compute how often the prediction is wrong.

    Args:
        true: The true class of each trial, as numbers or text, of shape (trials,).
        predicted: The predicted class of each trial, of shape (trials,).

    Returns:
        The error rate in percent.

    Raises:
        InputError: The lengths differ, a class is NaN, or one list holds text and the other numbers.
    """
    true, predicted = _checked(true, predicted)
    return float(100 * np.mean(true != predicted))


def balanced_accuracy(true: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the accuracy of each true class, and average over those classes.

    Args:
        true: The true class of each trial, as numbers or text, of shape (trials,).
        predicted: The predicted class of each trial, of shape (trials,).

    Returns:
        The balanced accuracy in percent.

    Raises:
        InputError: The lengths differ, a class is NaN, or one list holds text and the other numbers.
    """
    from sklearn.metrics import recall_score

    true, predicted = _checked(true, predicted)
    return float(100 * recall_score(true, predicted, labels=np.unique(true), average="macro"))


def confusion_matrix(true: ArrayLike, predicted: ArrayLike, classes: ArrayLike | None = None) -> Indices:
    """Count the trials by their true class (rows) and their predicted class (columns).

    Args:
        true: The true class of each trial, as numbers or text, of shape (trials,).
        predicted: The predicted class of each trial, of shape (trials,).
        classes: The order of the rows and columns. By default, the classes that occur are sorted.

    Returns:
        Counts, of shape (classes, classes).

    Raises:
        InputError: The lengths differ, a class is NaN, one list holds text and the other numbers, or `classes` lacks
            a class that occurs.
    """
    from sklearn import metrics

    true, predicted = _checked(true, predicted)
    occurring = np.union1d(true, predicted)
    classes = occurring if classes is None else as_vector(classes, "classes")
    listed = set(classes.tolist())
    if unlisted := [name for name in occurring.tolist() if name not in listed]:
        raise InputError(f"{unlisted[0]!r} is not among the classes", "List every class that occurs")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # It warns if there is only one class.
        return np.asarray(metrics.confusion_matrix(true, predicted, labels=classes), np.intp)
