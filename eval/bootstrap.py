"""Is it real? 95% bootstrap intervals, over people where they are known, since one person's claims fail together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Floats, as_labels, as_numbers, require_finite, require_same_length
from eval.resampling import ResampledCurve, Resamples, resample_claims, resample_people
from eval.verification import curve_metrics, leaderboard_metrics

System = tuple[ArrayLike, float]


@dataclass(frozen=True)
class Difference:
    """One system's figure minus another's, in points, with its interval."""

    value: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Estimate:
    """One system's leaderboard figures, as measured and in each resample."""

    measured: dict[str, float]
    resampled: dict[str, Floats]
    drawn: Resamples

    def intervals(self) -> dict[str, tuple[float, float]]:
        return {key: self.drawn.interval(value, self.resampled[key]) for key, value in self.measured.items()}

    def minus(self, other: "Estimate", key: str) -> Difference:
        gap = self.measured[key] - other.measured[key]
        return Difference(gap, *self.drawn.interval(gap, self.resampled[key] - other.resampled[key]))


def estimate(
    labels: ArrayLike,
    systems: Sequence[System],
    people: ArrayLike | None = None,
    claimed: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> list[Estimate]:
    """Measure each (scores, threshold) on the same resamples of the same claims."""
    labels = as_labels(labels)
    measured = [leaderboard_metrics(labels, *system) for system in systems]
    columns = [as_numbers(scores, "scores") for scores, _ in systems]
    drawn = resample_claims(labels, columns, people, claimed, resamples, seed)
    return [
        Estimate(figures, curve_metrics(ResampledCurve(labels, scores, drawn), threshold), drawn)
        for figures, scores, (_, threshold) in zip(measured, columns, systems, strict=True)
    ]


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
    return estimate(labels, [(scores, threshold)], people, claimed, resamples, seed)[0].intervals()


def paired_difference(
    labels: ArrayLike,
    first: System,
    second: System,
    people: ArrayLike | None = None,
    claimed: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Difference]:
    """First minus second, each a (scores, threshold) on the same claims, for each key of `leaderboard_metrics`."""
    ours, theirs = estimate(labels, [first, second], people, claimed, resamples, seed)
    return {key: ours.minus(theirs, key) for key in ours.measured}


def mean_interval(values: ArrayLike, people: ArrayLike, resamples: int = 1000, seed: int = 0) -> tuple[float, float]:
    """The interval of a mean over trials, in the unit of `values`: pass `100 * (true != predicted)` for percent."""
    values = require_finite(as_numbers(values, "values"), "values")
    drawn = resample_people(people, resamples, seed)
    require_same_length(values=values, people=drawn.first)
    if drawn.units == 1:
        drawn = resample_people(np.arange(len(values)), resamples, seed)
    sums, trials = (np.bincount(drawn.first, weights, len(drawn.counts)) for weights in (values, None))
    return drawn.interval(float(values.mean()), sums @ drawn.counts / (trials @ drawn.counts))
