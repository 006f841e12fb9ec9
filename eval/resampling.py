"""Bootstrap resamples, held as weights so that no claim is copied or sorted again."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eval.arrays import Flags, Floats, Indices, as_vector, require_same_length
from eval.curve import Curve, Rates
from eval.support.errors import InputError

# More people or claims than this are dealt at random into this many groups, which vary just as they do.
MAX_GROUPS = 1000
CONFIDENCE = 0.95

Counts = NDArray[np.float32]


@dataclass(frozen=True)
class Resamples:
    """In resample r, claim i weighs `counts[first[i], r] * counts[second[i], r]`. The last row of `counts` is ones."""

    counts: Counts
    first: Indices
    second: Indices
    units: int

    def interval(self, measured: float, values: Floats) -> tuple[float, float]:
        """The central 95% of a figure's resamples, widened as Student's t widens the normal when units are few."""
        z, freedom = NormalDist().inv_cdf((1 + CONFIDENCE) / 2), max(self.units - 1, 1)
        t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
        tail = NormalDist().cdf(-t * math.sqrt(1 + 1 / freedom))
        low, high = np.quantile(values, [tail, 1 - tail])
        # On very few claims, every resample can fall to one side of the figure itself.
        return min(measured, float(low)), max(measured, float(high))


def _draw(units: int, resamples: int, rng: np.random.Generator) -> tuple[Indices, Counts]:
    """Each unit's group, and how often each group is drawn in each resample."""
    if resamples < 1:
        raise InputError(f"{resamples} resamples were asked for", "Ask for at least one; 1000 is usual")
    groups = min(units, MAX_GROUPS)
    drawn = rng.integers(groups, size=(groups, resamples)) * resamples + np.arange(resamples)
    counts = np.bincount(drawn.ravel(), minlength=groups * resamples).reshape(groups, resamples)
    return rng.permutation(units) % groups, counts.astype(np.float32)


def _with_ones(*counts: Counts) -> Counts:
    return np.concatenate([*counts, np.ones_like(counts[0][:1])])


def resample_people(people: ArrayLike, resamples: int, seed: int) -> Resamples:
    names, person = np.unique(as_vector(people, "people"), return_inverse=True)
    group, counts = _draw(len(names), resamples, np.random.default_rng(seed))
    return Resamples(_with_ones(counts), group[person], np.full(len(person), len(counts)), len(names))


def resampled_unit(labels: Flags, people: ArrayLike | None, claimed: ArrayLike | None = None) -> str:
    """`people` when IDs are known and the genuine claims come from more than one person; otherwise `claims`."""
    known = claimed if people is None else people
    if known is None:
        return "claims"
    ids = as_vector(known, "people")
    require_same_length(labels=labels, people=ids)
    return "people" if (ids[labels] != ids[labels][:1]).any() else "claims"


def resample_claims(
    labels: Flags, scores: list[Floats], people: ArrayLike | None, claimed: ArrayLike | None, resamples: int, seed: int
) -> Resamples:
    """Draw people if known, else claims. An impostor's claim counts once for each pairing of its two people."""
    known = [as_vector(ids, "people") for ids in (people, claimed) if ids is not None]
    if resampled_unit(labels, people, claimed) == "claims":
        return _resample_each_class(labels, scores, resamples, seed)
    require_same_length(people=known[0], claimed=known[-1])
    drawn = resample_people(np.concatenate(known), resamples, seed)
    first, ones = drawn.first[: len(labels)], drawn.second[: len(labels)]
    second = np.where(labels, ones, drawn.first[len(labels) :]) if len(known) == 2 else ones
    units = len(np.unique(first[labels]))
    # A resample with no genuine claim, or no impostor, has no error rates.
    usable = np.ones(resamples, bool)
    for side in (labels, ~labels):
        usable &= _weigh(drawn.counts, first[side], second[side]) > 0
    if not usable.any():
        raise InputError("no resample holds claims of both classes", "Ask for more resamples")
    return Resamples(np.ascontiguousarray(drawn.counts[:, usable]), first, second, units)


def _resample_each_class(labels: Flags, scores: list[Floats], resamples: int, seed: int) -> Resamples:
    rng, order = np.random.default_rng(seed), np.lexsort(scores)  # Dealt in score order, so row order is moot.
    genuine, impostor = order[labels[order]], order[~labels[order]]
    first = np.empty(len(labels), np.intp)
    first[genuine], genuine_counts = _draw(len(genuine), resamples, rng)
    groups, impostor_counts = _draw(len(impostor), resamples, rng)
    first[impostor] = groups + len(genuine_counts)
    counts = _with_ones(genuine_counts, impostor_counts)
    return Resamples(counts, first, np.full(len(labels), len(counts) - 1), min(len(genuine), len(impostor)))


def _weigh(counts: Counts, first: Indices, second: Indices) -> Floats:
    """The total weight of some claims in each resample."""
    pairs, repeats = np.unique(first * len(counts) + second, return_counts=True)
    total = np.zeros(counts.shape[1])
    for start in range(0, len(pairs), MAX_GROUPS):
        part = slice(start, start + MAX_GROUPS)
        rows, columns = np.divmod(pairs[part], len(counts))
        total += np.einsum("p,pr,pr->r", repeats[part].astype(np.float32), counts[rows], counts[columns])
    return total


class _RunningWeight:
    """The weight of one class's highest-scoring claims: whole blocks from a table, and the rest one by one."""

    def __init__(self, drawn: Resamples, best_first: Indices) -> None:
        self.counts, self.first, self.second = drawn.counts, drawn.first[best_first], drawn.second[best_first]
        self.block = math.isqrt(len(best_first)) // 2 + 1
        parts = [slice(start, start + self.block) for start in range(0, len(best_first), self.block)]
        weights = [_weigh(self.counts, self.first[part], self.second[part]) for part in parts]
        self.before_block = np.cumsum([np.zeros_like(weights[0]), *weights], axis=0)

    def of_top(self, claims: Floats) -> Floats:
        """`claims` is one count for all resamples, or one for each."""
        resample = np.arange(self.counts.shape[1])
        block, rest = np.divmod(np.broadcast_to(claims, resample.shape).astype(np.intp), self.block)
        steps = np.arange(rest.max())[:, None]
        places = np.minimum(block * self.block + steps, len(self.first) - 1)
        weights = self.counts[self.first[places], resample] * self.counts[self.second[places], resample]
        return self.before_block[block, resample] + (weights * (steps < rest)).sum(axis=0)


class ResampledCurve(Curve):
    """Every resample's curve at once: each count and rate is an array with one entry a resample."""

    def __init__(self, labels: Flags, scores: Floats, drawn: Resamples) -> None:
        super().__init__(labels, scores)
        order = np.argsort(scores)[::-1]
        self._impostor_weight = _RunningWeight(drawn, order[~labels[order]])
        self._genuine_weight = _RunningWeight(drawn, order[labels[order]])

    def accepted(self, threshold: ArrayLike) -> Rates:
        impostors, genuine = super().accepted(threshold)
        return self._impostor_weight.of_top(impostors), self._genuine_weight.of_top(genuine)
