"""The 95% limits of an error rate, when the claims of one person tend to fail together.

The limits are Wilson's, on an effective number of claims: the number of independent claims that would give a rate as
steady as the one that was measured. Rates in this module are fractions. `benchmarks/intervals.py` measures coverage.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

NORMAL_QUANTILE = 1.959964  # The 97.5% point, for intervals that hold the truth 95% of the time.
# Until enough people have shown errors, two claims of one person are assumed to fail together with this correlation.
ASSUMED_CORRELATION = 0.25
# The assumption counts as much as this many people with errors.
ASSUMED_PEOPLE = 2.0
# People's error rates are skewed, so a group with a low rate also shows too low a variance. The variance is raised by
# up to this share, and by half as much once `SKEW_FADES_AT` people have shown errors.
SKEW_MARGIN = 0.5
SKEW_FADES_AT = 50
# A small group often lacks the rare person who makes most errors. However steady the group looks, the limits leave room
# for errors that it did not show, and that come together with this correlation. By label: genuine, impostor.
UNSEEN_CORRELATION = {True: 0.5, False: 0.35}


@dataclass(frozen=True)
class Sample:
    """The claims of one class behind a rate.

    Attributes:
        label: True for genuine claims, and for trials of identification.
        claims: How many claims there are.
        people: How many people made them. Unequal numbers of claims per person make this smaller than the head count.
        share: The weight of this class in the rate. It is 0.5 for each class in the EER, for example.
    """

    label: bool
    claims: float
    people: float
    share: float = 1.0

    def noise(self, correlation: float) -> float:
        """1 over the effective number of claims, if two claims of one person have this correlation."""
        return self.share * (correlation / self.people + (1 - correlation) / self.claims)


def student_t(freedom: float) -> float:
    """The 97.5% point of Student's t, by Fisher's series in 1 / freedom. From 2 degrees on, it is within 1%.

    SciPy has this, but importing it would be a large part of `stepup score`: see `benchmarks/scoring.py`.
    """
    z, freedom = NORMAL_QUANTILE, max(freedom, 1)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))


def rate_limits(rate: float, variance: float, samples: Sequence[Sample]) -> tuple[float, float]:
    """The lower and upper limit of a rate. The upper one is above 0 even when no error occurred.

    Args:
        rate: The measured rate, from 0 to 1.
        variance: Its variance between groups of people like this one.
        samples: The classes of claims that it was measured on.
    """
    unseen = _wilson(0, max(sample.noise(UNSEEN_CORRELATION[sample.label]) for sample in samples))[1]
    low, high = _wilson(rate, _noise(rate, variance, samples)) if min(rate, 1 - rate) > 1e-12 else (rate, rate)
    return min(low, rate - rate * unseen), max(high, rate + (1 - rate) * unseen)


def _noise(rate: float, variance: float, samples: Sequence[Sample]) -> float:
    """1 over the effective number of claims, from what was measured and, where that says little, what is assumed."""
    people = min(sample.people for sample in samples)
    measured = variance / (rate * (1 - rate))
    assumed = max(sample.noise(ASSUMED_CORRELATION) for sample in samples)
    people_with_errors = 1 / (1 / people + variance / min(rate, 1 - rate) ** 2)
    trust = people_with_errors / (people_with_errors + ASSUMED_PEOPLE)
    noise = max(trust * measured + (1 - trust) * assumed, measured * (student_t(people - 1) / NORMAL_QUANTILE) ** 2)
    noise *= 1 + SKEW_MARGIN * trust * SKEW_FADES_AT / (SKEW_FADES_AT + people_with_errors)
    return min(noise, max(1 / people, measured))  # At worst, each person counts as a single claim.


def _wilson(rate: float, noise: float) -> tuple[float, float]:
    reach = NORMAL_QUANTILE**2 * noise
    centre = (rate + reach / 2) / (1 + reach)
    half_width = math.sqrt(reach * rate * (1 - rate) + reach**2 / 4) / (1 + reach)
    return max(centre - half_width, 0.0), min(centre + half_width, 1.0)
