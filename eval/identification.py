"""Identification metrics, from the score of each trial against each enrolled person. Rates are in percent."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Floats, Indices, as_vector, require_finite
from eval.bootstrap import mean_interval, percent_interval
from eval.curve import Curve
from eval.resampling import ResampledCurve, resample_claims
from eval.support.errors import InputError
from eval.verification import fmr_fraction

STRANGER = -1


@dataclass(frozen=True)
class Rate:
    """A rate with its 95% interval over people.

    Attributes:
        value: The measured rate in percent.
        low: The lower limit of the interval in percent.
        high: The upper limit of the interval in percent.
    """

    value: float
    low: float
    high: float


def _true_columns(true: ArrayLike, scores: ArrayLike, classes: ArrayLike) -> tuple[Indices, Floats]:
    """The column of each trial's true class, or `STRANGER`, and the checked scores."""
    column = {name: index for index, name in enumerate(as_vector(classes, "classes").tolist())}
    true_column = np.array([column.get(name, STRANGER) for name in as_vector(true, "true classes").tolist()], np.intp)
    table = np.asarray(scores, np.float64)
    if table.shape != (len(true_column), np.size(classes)):
        raise InputError(f"the scores have shape {table.shape}", "Give one row per trial and one column per class")
    if np.isnan(table).any():
        raise InputError("the scores hold NaN", "Give only numbers")
    return true_column, table


def _credit(true: ArrayLike, scores: ArrayLike, classes: ArrayLike, ranks: ArrayLike) -> Floats:
    """Return 100 where the true class is within a rank, 0 where not, and a part for a tie. Shape: (ranks, trials)."""
    true_column, table = _true_columns(true, scores, classes)
    if (true_column == STRANGER).any():
        stranger = np.asarray(true)[true_column == STRANGER].tolist()[0]
        raise InputError(f"{stranger!r} is not among the classes", "List every class that occurs")
    if np.min(ranks) < 1:
        raise InputError(f"k is {np.min(ranks)}", "Give a rank of 1 or more")
    true_score = table[np.arange(len(true_column)), true_column, None]
    better, tied = (table > true_score).sum(axis=1), (table == true_score).sum(axis=1)
    return 100 * np.clip((np.asarray(ranks)[:, None] - better) / tied, 0, 1)


def rank_k(true: ArrayLike, scores: ArrayLike, classes: ArrayLike, k: int = 1) -> float:
    """Compute how often the true class is among the `k` highest scores.

    If the true class ties with others, the trial counts by the chance that a random order would rank it high enough.

    Args:
        true: The person in each trial, of shape (trials,).
        scores: The score of each trial against each class, of shape (trials, classes). Higher means more alike.
        classes: The person of each column of `scores`, of shape (classes,).
        k: The rank, from 1.

    Returns:
        The rank-k rate in percent.

    Raises:
        InputError: The shapes do not fit, a score is NaN, a rank is below 1, or a trial's person is not in `classes`.
    """
    return float(_credit(true, scores, classes, [k]).mean())


def cmc(
    true: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike,
    ranks: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[int, Rate]:
    """Compute the cumulative match characteristic: `rank_k` at several ranks, each with its interval over people.

    The intervals say what to expect of other people in a gallery of the same size.

    Args:
        true: The person in each trial, of shape (trials,).
        scores: The score of each trial against each class, of shape (trials, classes). Higher means more alike.
        classes: The person of each column of `scores`, of shape (classes,).
        ranks: The ranks to measure, from 1. The default is every rank.
        resamples: How many bootstrap resamples are used to estimate the variance.
        seed: The seed of those resamples.

    Returns:
        A `Rate` for each rank. For example, `cmc(true, scores, classes, [1, 5])[5].value` is the rank-5 rate.

    Raises:
        InputError: The shapes do not fit, a score is NaN, a rank is below 1, or a trial's person is not in `classes`.
    """
    wanted = np.arange(1, np.size(classes) + 1) if ranks is None else as_vector(ranks, "ranks")
    curve = {}
    for rank, credit in zip(wanted.tolist(), _credit(true, scores, classes, wanted), strict=True):
        is_certain = rank >= np.size(classes)
        ends = (100.0, 100.0) if is_certain else mean_interval(credit, true, resamples, seed)
        curve[rank] = Rate(float(credit.mean()), *ends)
    return curve


def open_set_rate(
    true: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike,
    false_alarm_percent: float = 1,
    resamples: int = 1000,
    seed: int = 0,
) -> Rate:
    """Compute the detection and identification rate: how often an enrolled person is accepted and named correctly.

    A person who is not in `classes` is a stranger. A trial is accepted if its highest score reaches a threshold, which
    is set on the trials of the strangers. A tie for the highest score counts as a wrong name.

    Args:
        true: The person in each trial, of shape (trials,).
        scores: The score of each trial against each class, of shape (trials, classes). Higher means more alike.
        classes: The person of each column of `scores`, of shape (classes,).
        false_alarm_percent: The percentage of the strangers' trials that the threshold accepts, from 0 to below 100.
        resamples: How many bootstrap resamples are used to estimate the variance.
        seed: The seed of those resamples.

    Returns:
        The rate in percent, with its interval over people.

    Raises:
        InputError: The shapes do not fit, a score is not finite, `false_alarm_percent` is out of range, or the trials
            are not by both enrolled people and strangers.
    """
    true_column, table = _true_columns(true, scores, classes)
    enrolled, highest = true_column != STRANGER, require_finite(table.max(axis=1), "scores")
    if enrolled.all() or not enrolled.any():
        cause = f"{'none' if enrolled.all() else 'all'} of the trials are by strangers"
        raise InputError(cause, "Give trials both of enrolled people and of people who are not among the classes")
    has_no_tie = (table == highest[:, None]).sum(axis=1) == 1
    is_named = (table.argmax(axis=1) == true_column) & has_no_tie
    # A trial with a wrong name is a miss at every threshold, so it goes below all strangers.
    deciding_scores = np.where(enrolled & ~is_named, np.nextafter(highest.min(), -np.inf), highest)
    curve, target = Curve(enrolled, deciding_scores), fmr_fraction(false_alarm_percent)
    drawn = resample_claims(enrolled, deciding_scores, true, None, resamples, seed)
    resampled = 100 * (1 - ResampledCurve(curve, enrolled, deciding_scores, np.inf, drawn).fnmr_at(target))
    value = float(100 * (1 - curve.fnmr_at(target)))
    # Strangers add no errors to the rate, but with few of them the threshold is uncertain.
    samples = [drawn.samples[True], replace(drawn.samples[False], share=0)]
    return Rate(value, *percent_interval(value, resampled, drawn, samples))
