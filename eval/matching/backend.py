"""The back end, which turns embeddings into scores.

A score depends on its probe, on the enrolled references and on the training data, and never on another probe. An
embedding of zeros stands for a blank recording, and is left out wherever it would count as evidence.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from eval.matching.claims import Claims, prototype
from eval.matching.cohort import cohort_statistics, s_norm
from eval.matching.vectors import unit
from eval.matching.whitening import Whitening

COHORT_SAMPLES = 1000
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

    # Of the whitening. None: the variances are left as they are.
    shrinkage: float | None = None
    # S-norm against this many nearest samples of the cohort or, if under 1, this share of it. None: no S-norm.
    top_k: float | None = None
    # "prototype" compares the probe with the mean reference. "mean" and "max" pool its scores against each one.
    pool: str = "prototype"

    def __str__(self) -> str:
        whitening = "cosine" if self.shrinkage is None else f"whitening (shrinkage {self.shrinkage:g})"
        return f"{whitening}, S-norm" if self.top_k else whitening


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
    # The cohort's unit rows at the shrinkage that was last used. Making them takes longer than scoring one probe.
    _cohort_vectors: dict[float | None, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def fit(cls, embeddings: np.ndarray, people: np.ndarray, parts: int = 1) -> "Backend":
        """Fit on training embeddings of shape (samples, features), each of which joins `parts` of equal length."""
        kept = ~is_blank(embeddings)
        embeddings, people = embeddings[kept], people[kept]
        whitening = Whitening.fit(embeddings, people, parts)
        cohort = np.random.default_rng(0).permutation(len(embeddings))[:COHORT_SAMPLES]
        return cls(whitening, whitening.transform(embeddings[cohort]))

    def transform(self, embeddings: np.ndarray) -> np.ndarray:
        if self.whitening is None:
            return embeddings
        if len(embeddings) == 1:
            # Part by part is twice as fast for one sample, since a product of two matrices first copies the axes.
            parts = embeddings.reshape(-1, 1, len(self.whitening.mean))
            transformed = np.hstack([self.whitening.transform(part) for part in parts])
        else:
            transformed = self.whitening.transform(embeddings)
        return transformed * ~is_blank(embeddings)[:, None, None]

    def adapt(self, references: np.ndarray, enrolments: Sequence[np.ndarray], people: int = 0) -> "Backend":
        """Measure from the middle of the enrolled people, so that what they all share does not count as likeness.

        `enrolments` holds each person's rows of `references`. To rehearse a larger gallery than there are people for,
        give its number of `people`: the missing ones are taken to be like the training people.
        """
        means = [references[rows].mean(0) for rows in _usable(enrolments, references) if len(rows)]
        total = sum(means, np.zeros_like(references[0]))
        return replace(self, centre=total / (max(people, len(means)) + TRAINING_AS_PEOPLE))

    def vectors(self, transformed: np.ndarray, shrinkage: float | None) -> np.ndarray:
        """Unit rows, whose products are the cosines."""
        if self.whitening is None:
            return transformed
        if self.centre is not None:
            transformed = (transformed - self.centre) * ~is_blank(transformed)[:, None, None]
        if shrinkage is not None:
            transformed = self.whitening.scale(transformed, shrinkage)
        return unit(unit(transformed).reshape(len(transformed), -1))

    def _cohort_at(self, shrinkage: float | None) -> np.ndarray:
        if (vectors := self._cohort_vectors.get(shrinkage)) is None:
            vectors = replace(self, centre=None).vectors(self.cohort, shrinkage)
            self._cohort_vectors.clear()
            self._cohort_vectors[shrinkage] = vectors
        return vectors

    def scores(
        self,
        references: np.ndarray,
        probes: np.ndarray,
        claims: Claims,
        scorings: Sequence[Scoring],
        device: str = "cpu",
    ) -> dict[Scoring, np.ndarray]:
        """For each way of scoring, a cosine or an S-norm score per claim. Work that they share is done once."""
        enrolments = [
            usable if len(usable) else rows
            for usable, rows in zip(_usable(claims.enrolments, references), claims.enrolments, strict=True)
        ]
        groups: dict[float | None, list[Scoring]] = {}
        for scoring in scorings:
            groups.setdefault(scoring.shrinkage, []).append(scoring)
        found: dict[Scoring, np.ndarray] = {}
        for shrinkage, group in groups.items():
            cohort = self._cohort_at(shrinkage) if any(scoring.top_k for scoring in group) else self.cohort[:0]
            enrolled = [self.vectors(references[rows], shrinkage) for rows in enrolments]
            found |= _scores(enrolled, self.vectors(probes, shrinkage), claims, cohort, group, device)
        return found


def _scores(
    enrolled: list[np.ndarray],
    probes: np.ndarray,
    claims: Claims,
    cohort: np.ndarray,
    scorings: list[Scoring],
    device: str,
) -> dict[Scoring, np.ndarray]:
    # Each enrolment's prototype, followed by its references if any way of scoring looks at them.
    used = slice(None if any(scoring.pool != "prototype" for scoring in scorings) else 0)
    targets = [np.vstack([prototype(references), references[used]], dtype=np.float32) for references in enrolled]
    starts = np.cumsum([0, *map(len, targets)])
    shares = sorted({scoring.top_k for scoring in scorings if scoring.top_k})
    if shares:
        top_k = [int(share) if share >= 1 else max(2, round(share * len(cohort))) for share in shares]
        statistics = cohort_statistics(np.vstack([*targets, probes]), cohort, top_k, device)
    found = {scoring: np.empty(len(claims)) for scoring in scorings}
    for number, chosen in enumerate(claims.by_enrolment):
        probed = claims.probe[chosen]
        cosines = (probes[probed] @ targets[number].T).astype(np.float64)
        for scoring in scorings:
            scores = cosines
            if scoring.top_k:
                of_all = statistics[shares.index(scoring.top_k)]
                scores = s_norm(cosines, of_all[starts[-1] + probed, None], of_all[starts[number] : starts[number + 1]])
            found[scoring][chosen] = POOLS[scoring.pool](scores)
    return found
