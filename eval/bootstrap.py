"""Is it real? 95% bootstrap intervals, over people where they are known, since one person's claims fail together."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import as_labels, as_numbers, require_finite, require_same_length
from eval.resampling import ResampledCurve, resample_claims, resample_people
from eval.verification import curve_metrics, leaderboard_metrics


@dataclass(frozen=True)
class Difference:
    """One system's figure minus another's, in points, with its interval."""

    value: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


def intervals(
    labels: ArrayLike,
    scores: ArrayLike,
    threshold: float,
    people: ArrayLike | None = None,
    claimed: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, tuple[float, float]]:
    """(low, high) for each key of `leaderboard_metrics`. `people` holds each claim's true person."""
    labels, scores = as_labels(labels), as_numbers(scores, "scores")
    measured = leaderboard_metrics(labels, scores, threshold)
    drawn = resample_claims(labels, scores, people, claimed, resamples, seed)
    resampled = curve_metrics(ResampledCurve(labels, scores, drawn), threshold)
    return {key: _around(measured[key], drawn.interval(values)) for key, values in resampled.items()}


def paired_difference(
    labels: ArrayLike,
    first: tuple[ArrayLike, float],
    second: tuple[ArrayLike, float],
    people: ArrayLike | None = None,
    claimed: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Difference]:
    """First minus second, each a (scores, threshold) on the same claims, measured on the same resamples."""
    labels = as_labels(labels)
    systems = [(as_numbers(scores, "scores"), threshold) for scores, threshold in (first, second)]
    measured = [leaderboard_metrics(labels, *system) for system in systems]
    drawn = resample_claims(labels, systems[0][0] + np.pi * systems[1][0], people, claimed, resamples, seed)
    ours, theirs = (curve_metrics(ResampledCurve(labels, scores, drawn), threshold) for scores, threshold in systems)
    gaps = {key: measured[0][key] - measured[1][key] for key in ours}
    return {key: Difference(gap, *_around(gap, drawn.interval(ours[key] - theirs[key]))) for key, gap in gaps.items()}


def mean_interval(values: ArrayLike, people: ArrayLike, resamples: int = 1000, seed: int = 0) -> tuple[float, float]:
    """The interval of a mean over trials, in the unit of `values`: pass `100 * (true != predicted)` for percent."""
    values = require_finite(as_numbers(values, "values"), "values")
    drawn = resample_people(people, resamples, seed)
    require_same_length(values=values, people=drawn.first)
    if drawn.units == 1:
        drawn = resample_people(np.arange(len(values)), resamples, seed)
    sums, trials = (np.bincount(drawn.first, weights, len(drawn.counts)) for weights in (values, None))
    return _around(float(values.mean()), drawn.interval(sums @ drawn.counts / (trials @ drawn.counts)))


def _around(measured: float, interval: tuple[float, float]) -> tuple[float, float]:
    """On very few claims, every resample can fall to one side of the figure itself."""
    return min(measured, interval[0]), max(measured, interval[1])
