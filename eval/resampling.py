"""Bootstrap resamples, stored as weights so that no claim is copied or sorted again."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eval.arrays import Flags, Floats, Indices, as_vector, number_values, require_same_length
from eval.curve import Curve, Rates
from eval.limits import Sample
from eval.support.errors import InputError

# More people or claims than this are split at random into this many groups, and the groups are resampled.
# That gives about the same variance in much less time.
MAX_GROUPS = 150
# A resampled curve is exact at up to this many thresholds per class, and interpolated between them.
THRESHOLDS_PER_CLASS = 100
# Weights are computed for this many resamples at a time, which limits the memory use.
RESAMPLES_PER_BLOCK = 500
# If only one person of an impostor claim is known, the effect of the other cannot be measured.
# Variances are multiplied by this factor to allow for it.
ONE_ID_VARIANCE_FACTOR = 1.5

Counts = NDArray[np.float32]


@dataclass(frozen=True)
class Resamples:
    """In resample r, claim i has the weight `counts[first[i], r] * counts[second[i], r]`.

    Attributes:
        counts: How often each group is drawn, of shape (groups + 1, resamples). The last row is all ones.
        first: The group of the person who made each claim, or of the claim itself if people are unknown.
        second: The group of the other person of an impostor claim. For other claims, it is the row of ones.
        samples: The size of each class that has claims, by its label.
        unit: What was drawn: "people" or "claims".
        variance_factor: What variances are multiplied by.
    """

    counts: Counts
    first: Indices
    second: Indices
    samples: dict[bool, Sample]
    unit: str
    variance_factor: float = 1.0

    @property
    def people(self) -> float:
        """The effective number of people, or of claims, in the class that has fewer."""
        return min(sample.people for sample in self.samples.values())

    def variance(self, values: Floats) -> float:
        """The variance of a figure, from its value in each resample. A resample that lacks a class gives NaN."""
        usable = values[np.isfinite(values)]
        if len(usable) < 2:
            raise InputError("too few resamples hold the claims that are needed", "Ask for more resamples")
        # Drawing from n people understates the variance between groups of n by the factor (n - 1) / n.
        return self.variance_factor * float(usable.var()) * self.people / max(self.people - 1, 1)

    def totals(self, rows: Flags | slice, bins: Indices, size: int, values: Floats | None = None) -> Floats:
        """The total weight of the claims `rows` in each of `size` bins, of shape (size, resamples).

        `bins` has the bin of each of those claims. With `values`, each weight is multiplied by the claim's value.
        """
        groups = len(self.counts)
        pairs, pair = number_values(self.first[rows] * groups + self.second[rows])
        # Claims with the same bin and the same pair of groups always share a weight, so they are added up first.
        sums = np.bincount(bins * len(pairs) + pair, values, size * len(pairs))
        table = sums.reshape(size, len(pairs)).astype(np.float32)
        first, second = np.divmod(pairs, groups)
        blocks = np.split(self.counts, range(RESAMPLES_PER_BLOCK, self.counts.shape[1], RESAMPLES_PER_BLOCK), axis=1)
        return np.hstack([table @ (block[first] * block[second]) for block in blocks]).astype(np.float64)

    def means(self, values: Floats) -> Floats:
        """The mean of one value per claim, in each resample."""
        one_bin = np.zeros(len(values), np.intp)
        with np.errstate(invalid="ignore"):
            return (self.totals(slice(None), one_bin, 1, values) / self.totals(slice(None), one_bin, 1))[0]


def resample_claims(
    labels: Flags, scores: Floats, people: ArrayLike | None, claimed: ArrayLike | None, resamples: int, seed: int
) -> Resamples:
    """Draw people if they are known and there are several. Otherwise draw claims within each class."""
    if resamples < 2:
        raise InputError(f"{resamples} resamples were asked for", "Ask for at least two; 1000 is usual")
    rng = np.random.default_rng(seed)
    known = [as_vector(ids, "people") for ids in (people, claimed) if ids is not None]
    for ids in known:
        require_same_length(labels=labels, people=ids)
    if known:
        names, numbers = number_values(np.concatenate(known))
        # If only one person of a claim is known, that ID is used for both people.
        walker, target = numbers[: len(labels)], numbers[-len(labels) :]
        counted_walkers = walker[labels] if labels.any() else walker
        has_several_people = counted_walkers.min() < counted_walkers.max()
        if has_several_people:
            drawn = _draw_people(labels, walker, target, len(names), resamples, rng)
            knows_everyone = labels.all() or len(known) == 2
            return drawn if knows_everyone else replace(drawn, variance_factor=ONE_ID_VARIANCE_FACTOR)
    return _draw_within_classes(labels, scores, resamples, rng)


def _draw_groups(units: int, resamples: int, rng: np.random.Generator) -> tuple[Indices, Counts]:
    """The group of each unit, and how often each group is drawn in each resample."""
    groups = min(units, MAX_GROUPS)
    drawn = rng.integers(groups, size=(groups, resamples))
    cells = drawn * resamples + np.arange(resamples)  # Positions in the flattened table of counts.
    counts = np.bincount(cells.ravel(), minlength=groups * resamples).reshape(groups, resamples)
    return rng.permutation(units) % groups, counts.astype(np.float32)


def _with_row_of_ones(*counts: Counts) -> Counts:
    return np.concatenate([*counts, np.ones_like(counts[0][:1])])


def _rows_by_class(labels: Flags) -> dict[bool, Flags]:
    return {label: rows for label, rows in ((True, labels), (False, ~labels)) if rows.any()}


def _effective_people(person: Indices) -> float:
    """Kish's effective sample size. It is the number of people if all made equally many claims, and less otherwise."""
    return len(person) ** 2 / float(np.square(np.bincount(person)).sum())


def _draw_people(
    labels: Flags, walker: Indices, target: Indices, people: int, resamples: int, rng: np.random.Generator
) -> Resamples:
    """Resample people. An impostor claim counts once for each pairing of its two people in the resample."""
    group, counts = _draw_groups(people, resamples, rng)
    samples = {
        label: Sample(label, int(rows.sum()), min(_effective_people(walker[rows]), _effective_people(target[rows])))
        for label, rows in _rows_by_class(labels).items()
    }
    row_of_ones = len(counts)
    second = np.where(labels, row_of_ones, group[target])
    return Resamples(_with_row_of_ones(counts), group[walker], second, samples, "people")


def _draw_within_classes(labels: Flags, scores: Floats, resamples: int, rng: np.random.Generator) -> Resamples:
    first = np.empty(len(labels), np.intp)
    drawn: list[Counts] = []
    samples = {}
    for label, rows in _rows_by_class(labels).items():
        ordered = np.flatnonzero(rows)[np.argsort(scores[rows])]  # Sorted, so that the row order has no effect.
        group, counts = _draw_groups(len(ordered), resamples, rng)
        first[ordered] = group + sum(map(len, drawn))
        drawn.append(counts)
        samples[label] = Sample(label, len(ordered), len(ordered))
    counts = _with_row_of_ones(*drawn)
    return Resamples(counts, first, np.full(len(labels), len(counts) - 1), samples, "claims")


class ResampledCurve(Curve):
    """The curves of all resamples at once. Each count and rate is an array with one entry per resample.

    Counts are known only at the `corners`, which include `threshold`.
    """

    def __init__(self, curve: Curve, labels: Flags, scores: Floats, threshold: float, drawn: Resamples) -> None:
        # The corners lie closest where errors are rare: at the lowest genuine and the highest impostor scores.
        of_genuine, of_impostors = _geometrically_spaced(curve.genuine), _geometrically_spaced(curve.impostor[::-1])
        self._rising = np.unique(np.concatenate([of_genuine, of_impostors, [-np.inf, threshold, np.inf]]))
        self.corners = self._rising[::-1]
        bins = self._rising.searchsorted(scores, "right") - 1
        in_bins = [drawn.totals(rows, bins[rows], len(self._rising)) for rows in (~labels, labels)]
        has_both_classes = in_bins[0].any(axis=0) & in_bins[1].any(axis=0)
        at_or_above = [np.cumsum(weights[::-1], axis=0)[::-1] for weights in in_bins]
        self._accepted = [np.where(has_both_classes, weights, np.nan) for weights in at_or_above]

    def accepted(self, threshold: ArrayLike) -> Rates:
        impostors, genuine = self._accepted
        cells = self._rising.searchsorted(np.asarray(threshold)), np.arange(genuine.shape[1])
        return impostors[cells], genuine[cells]


def _geometrically_spaced(ordered: Floats) -> Floats:
    """Pick some of the sorted scores: all of the first few, and then with growing gaps up to the last."""
    return ordered[np.geomspace(1, len(ordered), THRESHOLDS_PER_CLASS).round().astype(np.intp) - 1]
