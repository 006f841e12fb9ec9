"""95% confidence intervals. Where IDs are known, people are resampled, since one person's claims fail together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Floats, as_labels, as_numbers, as_vector, require_finite, require_same_length
from eval.curve import Curve
from eval.limits import Sample, rate_limits, student_t
from eval.resampling import ResampledCurve, Resamples, resample_claims
from eval.verification import curve_metrics, measured_metrics

System = tuple[ArrayLike, float]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Difference:
    """The figure of one system minus that of another, in percentage points, with its 95% interval.

    Attributes:
        value: The measured difference.
        low: The lower limit of its interval.
        high: The upper limit of its interval.
    """

    value: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        """Whether the interval excludes zero, so that chance is an unlikely cause of the difference."""
        return self.low > 0 or self.high < 0


def percent_interval(measured: float, resampled: Floats, drawn: Resamples, samples: Sequence[Sample]) -> Interval:
    """The interval of a rate in percent, from its value in each resample and the classes that it counts."""
    low, high = rate_limits(measured / 100, drawn.variance(resampled / 100), samples)
    return min(100 * low, measured), max(100 * high, measured)


@dataclass(frozen=True)
class Estimate:
    """The leaderboard figures of one system, as measured and in each resample."""

    curve: Curve
    measured: dict[str, float]
    resampled: dict[str, Floats]
    drawn: Resamples

    def interval(self, key: str) -> Interval:
        """The interval of one figure, such as "eer", in percent."""
        genuine, impostor = self.drawn.samples[True], self.drawn.samples[False]
        prior = genuine.claims / (genuine.claims + impostor.claims)
        genuine_shares = {"fmr": 0, "fnmr": 1, "fnmr@fmr1": 1, "eer": 0.5, "bac": 0.5, "acc": prior, "error": prior}
        weighted = [replace(genuine, share=genuine_shares[key]), replace(impostor, share=1 - genuine_shares[key])]
        counted = [sample for sample in weighted if sample.share]
        return percent_interval(self.measured[key], self.resampled[key], self.drawn, counted)

    def intervals(self) -> dict[str, Interval]:
        return {key: self.interval(key) for key in self.measured}

    def minus(self, other: "Estimate", key: str) -> Difference:
        """This system's figure minus that of `other`, which must have been measured on the same resamples."""
        gap = self.measured[key] - other.measured[key]
        if not any(self.drawn.variance(one.resampled[key]) for one in (self, other)):
            # Resamples without errors cannot show how the two systems vary together, so assume the worst.
            (low, high), (other_low, other_high) = self.interval(key), other.interval(key)
            return Difference(gap, low - other_high, high - other_low)
        half_width = _student_half_width(self.resampled[key] - other.resampled[key], self.drawn)
        return Difference(gap, max(gap - half_width, -100.0), min(gap + half_width, 100.0))


def _student_half_width(resampled: Floats, drawn: Resamples) -> float:
    return student_t(drawn.people - 1) * math.sqrt(drawn.variance(resampled))


def estimate(
    labels: ArrayLike,
    systems: Sequence[System],
    people: ArrayLike | None = None,
    claimed: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> list[Estimate]:
    """Measure each (scores, threshold) on the same resamples of the same claims. Arguments are as in `intervals`."""
    labels = as_labels(labels)
    columns = [as_numbers(scores, "scores") for scores, _ in systems]
    curves = [Curve(labels, scores) for scores in columns]
    drawn = resample_claims(labels, columns[0], people, claimed, resamples, seed)
    estimates = []
    for curve, scores, (_, threshold) in zip(curves, columns, systems, strict=True):
        measured = measured_metrics(curve, threshold)
        resampled = curve_metrics(ResampledCurve(curve, labels, scores, threshold, drawn), threshold)
        estimates.append(Estimate(curve, measured, resampled, drawn))
    return estimates


def intervals(
    labels: ArrayLike,
    scores: ArrayLike,
    threshold: float,
    people: ArrayLike | None = None,
    claimed: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Interval]:
    """Compute the 95% confidence interval of each leaderboard figure.

    With IDs, the intervals say what to expect of other people like these. Without IDs, they say only what to expect
    of more claims by the same people.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). A higher score means more alike.
        threshold: Claims with a score at or above this are accepted.
        people: The ID of the person who made each claim, of shape (claims,).
        claimed: The ID that was claimed in each claim, of shape (claims,).
        resamples: How many bootstrap resamples measure the variance.
        seed: The seed of those resamples.

    Returns:
        (low, high) in percent, for each key of `leaderboard_metrics`.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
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
    """Compare two systems on the same claims. Without IDs, the result holds only for the people who were tested.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        first: The scores of one system, of shape (claims,), and its threshold.
        second: The scores and the threshold of the other system.
        people: The ID of the person who made each claim, of shape (claims,).
        claimed: The ID that was claimed in each claim, of shape (claims,).
        resamples: How many bootstrap resamples measure the variance.
        seed: The seed of those resamples.

    Returns:
        The first minus the second in percentage points, for each key of `leaderboard_metrics`.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
    of_first, of_second = estimate(labels, [first, second], people, claimed, resamples, seed)
    return {key: of_first.minus(of_second, key) for key in of_first.measured}


def mean_interval(
    values: ArrayLike, people: ArrayLike, resamples: int = 1000, seed: int = 0, *, percent: bool = True
) -> Interval:
    """Compute the 95% confidence interval of a mean over trials, for other people like these.

    Args:
        values: One value per trial, of shape (trials,). For an error rate, pass `100 * (true != predicted)`.
        people: The ID of the person in each trial. If all are the same, trials are resampled in place of people.
        resamples: How many bootstrap resamples measure the variance.
        seed: The seed of those resamples.
        percent: Whether the values are percentages. If so, the interval allows for errors that did not occur. If not,
            or if a value is outside 0 to 100, it is Student's t interval.

    Returns:
        (low, high), in the unit of `values`.

    Raises:
        InputError: The lengths differ, or a value is not finite.
    """
    values = require_finite(as_numbers(values, "values"), "values")
    require_same_length(values=values, people=as_vector(people, "people"))
    drawn = resample_claims(np.ones(len(values), bool), values, people, None, resamples, seed)
    mean = float(values.mean())
    resampled = mean + drawn.means(values - mean)  # Centred, since the weights are summed in single precision.
    if percent and 0 <= values.min() <= values.max() <= 100:
        return percent_interval(mean, resampled, drawn, [drawn.samples[True]])
    half_width = _student_half_width(resampled, drawn)
    return mean - half_width, mean + half_width
