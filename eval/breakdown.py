"""Verification figures for each condition or person, all at one threshold."""

from typing import Any

from numpy.typing import ArrayLike, NDArray

from eval.arrays import Flags, Floats, as_labels, as_numbers, as_vector, require_finite, require_same_length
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
    the genuine claims. Each group is then set against all impostor claims.

    Args:
        groups: The group of each claim, of shape (claims,), or several columns to cross, of shape (claims, columns).
            The other arguments are as in `intervals`.

    Returns:
        For each value, or tuple of crossed values: the keys of `leaderboard_metrics` in percent, the `genuine` and
        `impostor` counts, their `intervals`, and whether `people` or `claims` were `resampled`. A figure is None if
        the group lacks a class that it needs.

    Raises:
        InputError: The lengths differ, a score is not finite, or there are too many groups.
    """
    labels, scores = as_labels(labels), require_finite(as_numbers(scores, "scores"), "scores")
    require_same_length(labels=labels, scores=scores)
    ids = [None if known is None else as_vector(known, "people") for known in (people, claimed)]
    for known in ids:
        require_same_length(labels=labels, people=labels if known is None else known)
    figures = {}
    for name, rows in group_rows(labels, groups).items():
        walker, target = (None if known is None else known[rows] for known in ids)
        figures[name] = _measure(labels[rows], scores[rows], threshold, walker, target, resamples, seed)
    return figures


def _measure(
    labels: Flags, scores: Floats, threshold: float, people: Ids, claimed: Ids, resamples: int, seed: int
) -> dict[str, Any]:
    genuine = int(labels.sum())
    if 0 < genuine < len(labels):
        (found,) = estimate(labels, [(scores, threshold)], people, claimed, resamples, seed)
        measured, intervals, drawn = found.measured, found.intervals(), found.drawn
    else:
        errors = 100.0 * ((scores >= threshold) != labels)
        drawn = resample_claims(labels, scores, people, claimed, resamples, seed)
        error, rate = float(errors.mean()), "fnmr" if genuine else "fmr"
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
