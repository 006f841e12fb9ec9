"""The 95% limits of an error rate, when the claims of one person tend to fail together.

The limits are Wilson's, for an effective number of claims: the number of independent claims that would give a rate with
the same variance. The relative variance, which is the variance divided by rate * (1 - rate), is 1 over that number.
Rates in this module are fractions. `benchmarks/intervals.py` measures how often the limits contain the true rate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

NORMAL_QUANTILE = 1.959964  # The 97.5% point, for intervals that contain the true value 95% of the time.
# Until enough people have shown errors, two claims of one person are assumed to fail together with this correlation.
ASSUMED_CORRELATION = 0.25
# The assumption counts as much as this many people with errors.
ASSUMED_PEOPLE = 2.0
# People's error rates are skewed, so a group with a low rate also shows too low a variance. The variance is raised by
# up to this share, and by half as much once `SKEW_FADES_AT` people have shown errors.
SKEW_MARGIN = 0.5
SKEW_FADES_AT = 50
# A small group often lacks the rare person who makes most errors. So the limits always leave room for errors that did
# not occur, and assume this correlation between them. The key is True for genuine claims and False for impostor claims.
UNSEEN_CORRELATION = {True: 0.5, False: 0.35}
# A group can also lack every one of the few people whose genuine claims always fail. The upper limit of such a rate
# covers the share of people that 1 group in 20 would lack entirely, up to this share. A larger share is not rare.
RARE_PEOPLE_SHARE = 0.06
# A rate this close to 0 or 1 differs from it only by rounding, and has no relative variance.
ROUNDING_ERROR = 1e-12


@dataclass(frozen=True)
class Sample:
    """The claims of one class, genuine or impostor, on which a rate was measured.

    Attributes:
        label: True for genuine claims, and for trials of identification.
        claims: How many claims there are.
        people: How many people made them. This is an effective number, which is lower if some made more claims.
        share: The weight of this class in the rate. It is 0.5 for each class in the EER, for example.
    """

    label: bool
    claims: float
    people: float
    share: float = 1.0

    def relative_variance(self, correlation: float) -> float:
        """This class's part of the relative variance, if two claims of one person have this correlation."""
        return self.share * (correlation / self.people + (1 - correlation) / self.claims)


def student_t(freedom: float) -> float:
    """The 97.5% point of Student's t, by Fisher's series. It is within 1% for 2 or more degrees of freedom.

    SciPy has this, but importing it would take much of the time of `stepup score`: see `benchmarks/scoring.py`.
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
    unseen_variance = max(sample.relative_variance(UNSEEN_CORRELATION[sample.label]) for sample in samples)
    _, unseen_rate = _wilson_limits(0, unseen_variance)
    low = high = rate
    if min(rate, 1 - rate) > ROUNDING_ERROR:
        low, high = _wilson_limits(rate, _cautious_relative_variance(rate, variance, samples))
    for sample in samples:
        if sample.label:
            high = max(high, min(RARE_PEOPLE_SHARE, 1 - 0.05 ** (1 / sample.people)))
    return min(low, rate - rate * unseen_rate), max(high, rate + (1 - rate) * unseen_rate)


def _cautious_relative_variance(rate: float, variance: float, samples: Sequence[Sample]) -> float:
    """Combine the measured variance with the assumed one, which counts more when few people made errors."""
    people = min(sample.people for sample in samples)
    measured = variance / (rate * (1 - rate))
    assumed = max(sample.relative_variance(ASSUMED_CORRELATION) for sample in samples)
    people_with_errors = 1 / (1 / people + variance / min(rate, 1 - rate) ** 2)
    measured_weight = people_with_errors / (people_with_errors + ASSUMED_PEOPLE)
    combined = measured_weight * measured + (1 - measured_weight) * assumed
    # The variance is itself an estimate, so the interval must be at least as wide as Student's.
    as_student = measured * (student_t(people - 1) / NORMAL_QUANTILE) ** 2
    skew_factor = 1 + SKEW_MARGIN * measured_weight * SKEW_FADES_AT / (SKEW_FADES_AT + people_with_errors)
    worst_case = max(1 / people, measured)  # Each person counts as a single claim.
    return min(max(combined, as_student) * skew_factor, worst_case)


def _wilson_limits(rate: float, relative_variance: float) -> tuple[float, float]:
    """Wilson's score interval. SciPy's needs whole counts, and the effective number of claims is not whole."""
    correction = NORMAL_QUANTILE**2 * relative_variance
    centre = (rate + correction / 2) / (1 + correction)
    half_width = math.sqrt(correction * rate * (1 - rate) + correction**2 / 4) / (1 + correction)
    return max(centre - half_width, 0.0), min(centre + half_width, 1.0)
