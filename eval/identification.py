"""Naming one of the enrolled people, from a score against each. Rates are in percent, with intervals over people."""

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
    """A rate and its 95% interval, all in percent."""

    value: float
    low: float
    high: float


def _own_columns(true: ArrayLike, scores: ArrayLike, classes: ArrayLike) -> tuple[Indices, Floats]:
    """The column of each trial's true class, or `STRANGER`, and the checked scores."""
    column = {name: index for index, name in enumerate(as_vector(classes, "classes").tolist())}
    own = np.array([column.get(name, STRANGER) for name in as_vector(true, "true classes").tolist()], np.intp)
    table = np.asarray(scores, np.float64)
    if table.shape != (len(own), np.size(classes)):
        raise InputError(f"the scores have shape {table.shape}", "Give one row per trial and one column per class")
    if np.isnan(table).any():
        raise InputError("the scores hold NaN", "Give only numbers")
    return own, table


def _credit(true: ArrayLike, scores: ArrayLike, classes: ArrayLike, ranks: ArrayLike) -> Floats:
    """100 where the true class is within a rank, of shape (ranks, trials). Tied classes share the credit."""
    own, table = _own_columns(true, scores, classes)
    if (own == STRANGER).any():
        stranger = np.asarray(true)[own == STRANGER].tolist()[0]
        raise InputError(f"{stranger!r} is not among the classes", "List every class that occurs")
    if np.min(ranks) < 1:
        raise InputError(f"k is {np.min(ranks)}", "Give a rank of 1 or more")
    own_score = table[np.arange(len(own)), own, None]
    better, tied = (table > own_score).sum(axis=1), (table == own_score).sum(axis=1)
    return 100 * np.clip((np.asarray(ranks)[:, None] - better) / tied, 0, 1)


def rank_k(true: ArrayLike, scores: ArrayLike, classes: ArrayLike, k: int = 1) -> float:
    """The percentage of trials whose true class is among the `k` highest scores. Tied classes share the credit.

    Args:
        true: The person in each trial, of shape (trials,).
        scores: The score of each trial against each class, of shape (trials, classes). Higher means more alike.
        classes: The person of each column.
        k: The rank, from 1.

    Raises:
        InputError: The shapes do not fit, a score is NaN, or a trial's person is not among the classes.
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
    """The cumulative match characteristic: `rank_k` at several ranks, each with its interval over people.

    The intervals are for other people who are sought in a gallery of the same size. `ranks` defaults to every rank.
    The other arguments and the errors are as in `rank_k` and `mean_interval`.

    Example:
        `cmc(true, scores, classes, [1, 5])[5].value` is the rank-5 rate.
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
    """The detection and identification rate: how often an enrolled person is both accepted and named correctly.

    A trial whose person is not among `classes` is a stranger's. The threshold on a trial's highest score is the one
    that accepts `false_alarm_percent` of those trials. A tie for the highest score counts as a wrong name.

    The other arguments are as in `rank_k` and `mean_interval`.

    Raises:
        InputError: The shapes do not fit, a score is not finite, or no trial is a stranger's, or all are.
    """
    own, table = _own_columns(true, scores, classes)
    enrolled, highest = own != STRANGER, require_finite(table.max(axis=1), "scores")
    if enrolled.all() or not enrolled.any():
        cause = f"{'none' if enrolled.all() else 'all'} of the trials are by strangers"
        raise InputError(cause, "Give trials both of enrolled people and of people who are not among the classes")
    is_named = (table.argmax(axis=1) == own) & ((table == highest[:, None]).sum(axis=1) == 1)
    # A trial with a wrong name is a miss at every threshold, so it goes below all strangers.
    decisive = np.where(enrolled & ~is_named, np.nextafter(highest.min(), -np.inf), highest)
    curve, target = Curve(enrolled, decisive), fmr_fraction(false_alarm_percent)
    drawn = resample_claims(enrolled, decisive, true, None, resamples, seed)
    resampled = 100 * (1 - ResampledCurve(curve, enrolled, decisive, np.inf, drawn).fnmr_at(target))
    value = float(100 * (1 - curve.fnmr_at(target)))
    # Strangers add no errors to the rate, but with few of them its threshold is unsure.
    samples = [drawn.samples[True], replace(drawn.samples[False], share=0)]
    return Rate(value, *percent_interval(value, resampled, drawn, samples))
