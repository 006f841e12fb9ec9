"""The back end, which turns embeddings into scores.

A score depends on its probe, on the enrolled references and on the training data, and never on another probe. An
embedding of zeros stands for a blank recording, and is left out wherever it would count as evidence.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from eval.matching.claims import Claims, prototype
from eval.matching.cohort import cohort_statistics, s_norm
from eval.matching.plda import Plda
from eval.matching.rivals import GalleryWhitening, rival_penalties
from eval.matching.vectors import unit
from eval.matching.whitening import Whitening

# S-norm compares with this many training samples, which is enough for a steady mean and spread.
COHORT_SAMPLES = 1000
# Embeddings with at most this many features per part also get a PLDA. With many features, cosines did better.
FEW_FEATURES = 6
# In the centre that embeddings are measured from, the training data counts as this many enrolled people.
TRAINING_AS_PEOPLE = 4
# From a probe's scores against an enrolment's prototype and then against each reference, to one score.
POOLS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "prototype": lambda scores: scores[:, 0],
    "mean": lambda scores: scores[:, 1:].mean(1),
    "max": lambda scores: scores[:, 1:].max(1),
}


@dataclass(frozen=True)
class Scoring:
    """One way to score a claim."""

    # How little the whitening trusts its variances. With None, nothing is whitened.
    shrinkage: float | None = None
    # S-norm against this many nearest samples of the cohort or, if under 1, this share of it. None: no S-norm.
    top_k: float | None = None
    # "prototype" compares the probe with the mean reference. "mean" and "max" pool its scores against each one.
    pool: str = "prototype"
    # Whether the other enrolled people count: see `eval.matching.rivals`.
    rivals: bool = False
    # A PLDA score in place of a cosine. The other settings then have no effect.
    plda: bool = False

    def __str__(self) -> str:
        if self.plda:
            return "PLDA"
        whitening = "cosine" if self.shrinkage is None else f"whitening (shrinkage {self.shrinkage:g})"
        return ", ".join([whitening, *["S-norm"] * bool(self.top_k), *["rivals"] * self.rivals])


def is_blank(samples: np.ndarray) -> np.ndarray:
    return np.asarray(~samples.any(axis=tuple(range(1, samples.ndim))))


def _usable(enrolments: Sequence[np.ndarray], references: np.ndarray) -> list[np.ndarray]:
    blank = is_blank(references)
    return [rows[~blank[rows]] for rows in enrolments]


def cannot_be_judged(references: np.ndarray, probes: np.ndarray, claims: Claims) -> np.ndarray:
    """For each claim, whether its probe is blank, or all of its references are."""
    empty = np.array([not len(rows) for rows in _usable(claims.enrolments, references)])
    return is_blank(probes)[claims.probe] | empty[claims.target]


@dataclass(frozen=True, eq=False)
class Backend:
    """Pass embeddings through `transform` before `adapt` and `scores`. Without a whitening, they must be unit rows."""

    whitening: Whitening | None
    # Training samples, transformed.
    cohort: np.ndarray
    # Where the enrolled people lie, as seen from the training people: (parts, axes).
    centre: np.ndarray | None = None
    # The mean of each enrolled person's references, transformed, and the side of the body that they show.
    enrolled: np.ndarray | None = None
    enrolled_sides: np.ndarray | None = None
    plda: Plda | None = None
    # The space that was last scored in. Making it takes longer than scoring one probe.
    _spaces: dict[tuple[float | None, bool], "_Space"] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def fit(
        cls, embeddings: np.ndarray, people: np.ndarray, parts: int = 1, conditions: np.ndarray | None = None
    ) -> "Backend":
        """Fit on training embeddings of shape (samples, features), each of which joins `parts` of equal length.

        `people` names the owner of each sample, and `conditions` its condition, such as the footwear.
        """
        kept = ~is_blank(embeddings)
        embeddings, people = embeddings[kept], people[kept]
        whitening = Whitening.fit(embeddings, people, parts, None if conditions is None else conditions[kept])
        cohort = np.random.default_rng(0).permutation(len(embeddings))[:COHORT_SAMPLES]
        plda = None
        if len(whitening.axes) <= FEW_FEATURES:
            plda = Plda.fit(_flat(whitening.transform(embeddings)), people)
        return cls(whitening, whitening.transform(embeddings[cohort]), plda=plda)

    def transform(self, embeddings: np.ndarray) -> np.ndarray:
        """Centre and rotate embeddings of shape (samples, features). The result is (samples, parts, axes)."""
        if self.whitening is None:
            return embeddings
        return self.whitening.transform(embeddings) * ~is_blank(embeddings)[:, None, None]

    def adapt(
        self, references: np.ndarray, enrolments: Sequence[np.ndarray], people: int = 0, sides: np.ndarray | None = None
    ) -> "Backend":
        """Return a copy that measures from the mean of the enrolled people, so that what they share is no likeness.

        `enrolments` holds each person's rows of `references`. To rehearse a larger gallery than there are people for,
        give its number of `people`: the missing ones are taken to be like the training people. For single
        footsteps, `sides` has the side of each enrolment.
        """
        usable = _usable(enrolments, references)
        kept = [number for number, rows in enumerate(usable) if len(rows)]
        if not kept:
            return replace(self, centre=None, enrolled=None, enrolled_sides=None)
        means = np.stack([references[usable[number]].mean(0) for number in kept])
        centre = means.sum(0) / (max(people, len(means)) + TRAINING_AS_PEOPLE)
        sides = np.zeros(len(kept), int) if sides is None else sides[kept]
        return replace(self, centre=centre, enrolled=means, enrolled_sides=sides)

    def _centred(self, transformed: np.ndarray) -> np.ndarray:
        if self.centre is None:
            return transformed
        return (transformed - self.centre) * ~is_blank(transformed)[:, None, None]

    def vectors(self, transformed: np.ndarray, shrinkage: float | None) -> np.ndarray:
        """Unit rows, whose products are the cosines."""
        if self.whitening is None:
            return transformed
        transformed = self._centred(transformed)
        if shrinkage is not None:
            transformed = self.whitening.scale(transformed, shrinkage)
        return unit(_flat(unit(transformed)))

    def _space(self, shrinkage: float | None, rivals: bool) -> "_Space":
        if (shrinkage, rivals) not in self._spaces:
            self._spaces.clear()
            self._spaces[shrinkage, rivals] = _Space(self, shrinkage, rivals)
        return self._spaces[shrinkage, rivals]

    def scores(
        self,
        references: np.ndarray,
        probes: np.ndarray,
        claims: Claims,
        scorings: Sequence[Scoring],
        device: str = "cpu",
    ) -> dict[Scoring, np.ndarray]:
        """For each way of scoring, one score per claim. Work that they share is done once."""
        enrolments = [
            usable if len(usable) else rows
            for usable, rows in zip(_usable(claims.enrolments, references), claims.enrolments, strict=True)
        ]
        enrolled = [references[rows] for rows in enrolments]
        found = {scoring: self._plda_scores(enrolled, probes, claims) for scoring in scorings if scoring.plda}
        groups: dict[tuple[float | None, bool], list[Scoring]] = {}
        for scoring in scorings:
            if not scoring.plda:
                groups.setdefault((scoring.shrinkage, scoring.rivals), []).append(scoring)
        for settings, group in groups.items():
            found |= _cosine_scores(self._space(*settings), enrolled, probes, claims, group, device)
        return {scoring: found[scoring] for scoring in scorings}

    def _plda_scores(self, enrolled: list[np.ndarray], probes: np.ndarray, claims: Claims) -> np.ndarray:
        assert self.plda is not None
        scores, probed = np.empty(len(claims)), _flat(self._centred(probes))
        for references, chosen in zip(enrolled, claims.by_enrolment, strict=True):
            scores[chosen] = self.plda.scores(_flat(self._centred(references)), probed[claims.probe[chosen]])
        return scores


def _flat(transformed: np.ndarray) -> np.ndarray:
    return transformed.reshape(len(transformed), -1)


class _Space:
    """Where cosines are taken: after the whitening at one shrinkage and, with rivals, after that of the gallery."""

    def __init__(self, backend: Backend, shrinkage: float | None, rivals: bool) -> None:
        # A copy, so that the back end and its space do not keep each other in memory.
        self.backend, self.shrinkage = replace(backend), shrinkage
        self.gallery_whitening: Callable[[np.ndarray], np.ndarray] = np.asarray
        self.rivals, self.rival_sides = None, np.zeros(0)
        if rivals and backend.enrolled is not None and backend.enrolled_sides is not None:
            self.gallery_whitening = GalleryWhitening(backend.vectors(backend.enrolled, shrinkage))
            self.rivals, self.rival_sides = self.vectors(backend.enrolled), backend.enrolled_sides

    def vectors(self, transformed: np.ndarray) -> np.ndarray:
        return self.gallery_whitening(self.backend.vectors(transformed, self.shrinkage))

    @cached_property
    def cohort(self) -> np.ndarray:
        """It is measured from the middle of the training people, to whom it belongs."""
        return self.gallery_whitening(replace(self.backend, centre=None).vectors(self.backend.cohort, self.shrinkage))


def _cosine_scores(
    space: _Space,
    enrolled: list[np.ndarray],
    probes: np.ndarray,
    claims: Claims,
    scorings: list[Scoring],
    device: str,
) -> dict[Scoring, np.ndarray]:
    probes = space.vectors(probes)
    rivals = probes[:0] if space.rivals is None else space.rivals
    references = np.split(space.vectors(np.concatenate(enrolled)), np.cumsum([len(rows) for rows in enrolled])[:-1])
    # Each enrolment's prototype, followed by its references if any way of scoring looks at them.
    used = slice(None if any(scoring.pool != "prototype" for scoring in scorings) else 0)
    targets = [np.vstack([prototype(own), own[used]], dtype=np.float32) for own in references]
    groups = [*targets, rivals, probes]
    statistics = _statistics_by_group(groups, space, {scoring.top_k for scoring in scorings if scoring.top_k}, device)

    def normalised(cosines: np.ndarray, scoring: Scoring, probed: np.ndarray | slice, group: int) -> np.ndarray:
        if not scoring.top_k:
            return cosines
        of_groups = statistics[scoring.top_k]
        return s_norm(cosines, of_groups[-1][probed, None], of_groups[group])

    found = {scoring: np.empty(len(claims)) for scoring in scorings}
    for number, chosen in enumerate(claims.by_enrolment):
        probed = claims.probe[chosen]
        cosines = (probes[probed] @ targets[number].T).astype(np.float64)
        for scoring in scorings:
            found[scoring][chosen] = POOLS[scoring.pool](normalised(cosines, scoring, probed, number))
    if len(rivals):
        # An enrolment belongs to the enrolled person whom it is most like, even if it has other references.
        owners = np.argmax([rivals @ target[0] for target in targets], axis=1)
        cosines = probes @ rivals.T
        for scoring in scorings:
            against_rivals = normalised(cosines, scoring, slice(None), len(targets))
            found[scoring] -= rival_penalties(against_rivals, claims, owners, space.rival_sides)
    return found


def _statistics_by_group(
    groups: list[np.ndarray], space: _Space, sizes: set[float], device: str
) -> dict[float, list[np.ndarray]]:
    """For each `top_k` in `sizes`, the cohort statistics of each group of vectors. One search serves them all."""
    if not sizes:
        return {}
    counts = [int(size) if size >= 1 else max(2, round(size * len(space.cohort))) for size in sizes]
    statistics = cohort_statistics(np.vstack(groups), space.cohort, counts, device)
    ends = np.cumsum([len(group) for group in groups])[:-1]
    return {size: np.split(of_all, ends) for size, of_all in zip(sizes, statistics, strict=True)}
