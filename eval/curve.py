"""The ROC curve, from which every verification metric is computed.

A label is 1 for a genuine claim and 0 for an impostor claim. A claim is accepted when its score is at or above the
threshold. The curve has one point per distinct score, and straight lines join the points. Claims with equal scores are
therefore accepted together, and the order of the rows never matters.

FMR is the false match rate, and TMR the true match rate. Rates in this module are fractions.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Floats, Indices, as_labels, as_numbers, require_finite, require_same_length
from eval.support.errors import InputError

Rates = tuple[Floats, Floats]


class Curve:
    """The sorted scores of each class. Most metrics need only a few points, which binary search finds."""

    def __init__(self, labels: ArrayLike, scores: ArrayLike) -> None:
        is_genuine, values = as_labels(labels), as_numbers(scores, "scores")
        require_same_length(labels=is_genuine, scores=values)
        self.genuine, self.impostor = values.compress(is_genuine), values.compress(~is_genuine)
        for name, side in (("genuine", self.genuine), ("impostor", self.impostor)):
            if not len(side):
                raise InputError(f"the labels hold no {name} claim", "Give claims of both classes, 1 and 0")
            side.sort()
            if not np.isfinite(side[[0, -1]]).all():  # Sorting leaves NaN and infinities at the ends.
                require_finite(values, "scores")

    @cached_property
    def _first_of_each_score(self) -> Indices:
        """The index in `genuine` at which each distinct score first occurs."""
        return np.flatnonzero(np.append(True, self.genuine[1:] != self.genuine[:-1]))

    @cached_property
    def corners(self) -> Floats:
        """The thresholds between which the curve is straight, from the highest to the lowest.

        They lie just above and exactly at each genuine score, with infinity first and minus infinity last.
        """
        distinct = self.genuine[self._first_of_each_score[::-1]]
        corners = np.empty(2 * len(distinct) + 2)
        corners[0], corners[-1] = np.inf, -np.inf
        corners[1:-1:2] = np.nextafter(distinct, np.inf)
        corners[2:-1:2] = distinct
        return corners

    def accepted(self, threshold: ArrayLike) -> Rates:
        """How many impostor and genuine claims a threshold accepts."""
        return _count_at_or_above(self.impostor, threshold), _count_at_or_above(self.genuine, threshold)

    @cached_property
    def accepted_at_corners(self) -> Rates:
        """How many impostor claims, and how many genuine claims, each of the `corners` accepts."""
        # A genuine count needs no search. It holds from one genuine score down to just above the next.
        at_each_score = len(self.genuine) - self._first_of_each_score[::-1]
        genuine = np.repeat(np.append(0.0, at_each_score), 2)
        impostors = _count_at_or_above(self.impostor, self.corners[::-1])[::-1]  # NumPy searches rising values faster.
        return impostors, genuine

    @cached_property
    def totals(self) -> Rates:
        """How many impostor and genuine claims there are."""
        return self.accepted(-np.inf)

    def rates(self, threshold: ArrayLike) -> Rates:
        """The FMR and the TMR at a threshold."""
        impostors, genuine = self.accepted(threshold)
        all_impostors, all_genuine = self.totals
        return impostors / all_impostors, genuine / all_genuine

    def crossing(self, gap: Callable[[Floats, Floats], Floats]) -> Rates:
        """Find the FMR and the TMR at the last point of the curve where `gap(fmr, tmr)` is zero.

        `gap` must be linear, and must not fall along the curve. The search uses arrays, so that it also works
        on many resampled curves at once.
        """
        low: Indices = np.zeros(np.shape(self.totals[0]), np.intp)
        high = low + len(self.corners) - 1
        for _ in range(len(self.corners).bit_length()):
            middle = (low + high) // 2
            past = gap(*self.rates(self.corners[middle])) > 0
            low, high = np.where(past, low, middle), np.where(past, middle, high)
        start, end = self.rates(self.corners[low]), self.rates(self.corners[high])
        share = gap(*start) / (gap(*start) - gap(*end))
        return start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1])

    def eer(self) -> Floats:
        return self.crossing(lambda fmr, tmr: fmr + tmr - 1)[0]

    def fnmr_at(self, target: float) -> Floats:
        """The lowest FNMR on the curve at an FMR of `target`."""
        return 1 - self.crossing(lambda fmr, _: fmr - target)[1]


def _count_at_or_above(ordered: Floats, threshold: ArrayLike) -> Floats:
    return np.asarray(len(ordered) - ordered.searchsorted(np.asarray(threshold)), np.float64)
