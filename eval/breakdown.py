"""Verification metrics for each condition or person, all at one threshold."""

from typing import Any

from numpy.typing import ArrayLike, NDArray

from eval.arrays import Flags, Floats, Indices, as_labels, as_numbers, as_vector, require_finite, require_same_length
from eval.bootstrap import estimate, percent_interval
from eval.groups import group_rows
from eval.resampling import resample_claims
from eval.verification import METRIC_NAMES

Ids = NDArray[Any] | None


def breakdown(
    labels: ArrayLike,
    scores: ArrayLike,
    threshold: float,
    groups: ArrayLike,
    people: ArrayLike | None = None,
    claimed: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[Any, dict[str, Any]]:
    """Measure each group of claims at one common threshold.

    A column of `groups` that is blank on every impostor claim and on no genuine claim, such as `Shoe`, divides only
    the genuine claims. Each group is then measured together with all impostor claims.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.
        threshold: Claims with a score at or above this are accepted.
        groups: The group of each claim, of shape (claims,), or several columns to cross, of shape (claims, columns).
        people: The ID of the person who made each claim, of shape (claims,). With IDs, the intervals are over people.
        claimed: The ID that each claim names, of shape (claims,).
        resamples: How many bootstrap resamples are used to estimate the variance.
        seed: The seed of those resamples.

    Returns:
        One dictionary per group, under the group's value, or under a tuple of values if columns are crossed. It has the
        keys of `leaderboard_metrics` in percent, their `intervals`, and the `genuine` and `impostor` counts.
        `resampled` is "people" or "claims". A metric is None if the group lacks a class that the metric needs.

    Raises:
        InputError: The lengths differ, a score is not finite, or there are more than 2,000 groups.
    """
    labels, scores = as_labels(labels), require_finite(as_numbers(scores, "scores"), "scores")
    require_same_length(labels=labels, scores=scores)
    people, claimed = _checked_ids(people, labels), _checked_ids(claimed, labels)
    return {
        name: _measure(
            labels[rows], scores[rows], threshold, _take(people, rows), _take(claimed, rows), resamples, seed
        )
        for name, rows in group_rows(labels, groups).items()
    }


def _checked_ids(ids: ArrayLike | None, labels: Flags) -> Ids:
    if ids is None:
        return None
    checked = as_vector(ids, "people")
    require_same_length(labels=labels, people=checked)
    return checked


def _take(ids: Ids, rows: Indices) -> Ids:
    return None if ids is None else ids[rows]


def _measure(
    labels: Flags, scores: Floats, threshold: float, people: Ids, claimed: Ids, resamples: int, seed: int
) -> dict[str, Any]:
    genuine = int(labels.sum())
    if 0 < genuine < len(labels):
        (found,) = estimate(labels, [(scores, threshold)], people, claimed, resamples, seed)
        measured, intervals, drawn = found.measured, found.intervals(), found.drawn
    else:  # With one class, the only error rate is the FNMR or the FMR.
        errors = 100.0 * ((scores >= threshold) != labels)
        drawn = resample_claims(labels, scores, people, claimed, resamples, seed)
        error = float(errors.mean())
        rate = "fnmr" if genuine else "fmr"
        low, high = percent_interval(error, drawn.means(errors), drawn, list(drawn.samples.values()))
        measured = {"acc": 100 - error, "error": error, rate: error}
        intervals = {"acc": (100 - high, 100 - low), "error": (low, high), rate: (low, high)}
    return {
        "genuine": genuine,
        "impostor": len(labels) - genuine,
        **{key: measured.get(key) for key in METRIC_NAMES},
        "intervals": {key: list(intervals[key]) if key in intervals else None for key in METRIC_NAMES},
        "resampled": drawn.unit,
    }
