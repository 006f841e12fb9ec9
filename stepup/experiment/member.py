"""One member of a system: a model, and the back ends that can turn its embeddings into scores."""

from dataclasses import dataclass

import numpy as np

from stepup.data.protocol import Claims
from stepup.data.strides import Strides
from stepup.experiment.backends import cohort_statistics, prototype_cosines, prototypes, s_norm, unit
from stepup.experiment.whitening import Whitening, fit_whitening
from stepup.hardware import Hardware
from stepup.models.embed import embed_blocks
from stepup.models.recipe import Recipe, StrideModel, sample_output

WHITENING_STRIDES = 6000
COHORT_STRIDES = 1000
COHORT_SHARE = 0.2


@dataclass(frozen=True)
class Backend:
    # None: no whitening.
    shrinkage: float | None
    s_norm: bool

    def __str__(self) -> str:
        whitening = "cosine" if self.shrinkage is None else f"whitening (shrinkage {self.shrinkage:g})"
        return f"{whitening}, S-norm" if self.s_norm else whitening


BACKENDS = tuple(Backend(shrinkage, norm) for shrinkage in (None, 1.0, 0.1, 0.01, 0.001) for norm in (False, True))


@dataclass(frozen=True, eq=False)
class Member:
    recipe: Recipe
    model: StrideModel
    whitening: Whitening
    # Embeddings of some training strides, after `reduce`.
    cohort: np.ndarray

    def reduce(self, embeddings: np.ndarray) -> np.ndarray:
        """All that any back end needs, in few numbers."""
        return self.whitening.project(embeddings)

    def embed(self, strides: Strides, hardware: Hardware) -> np.ndarray:
        blocks = embed_blocks(self.model, self.recipe.view, strides, hardware, saved=self.model.heavy)
        return np.concatenate([self.reduce(block) for block in blocks])

    def vectors(self, reduced: np.ndarray, backend: Backend) -> np.ndarray:
        if backend.shrinkage is None:
            return unit(unit(reduced).reshape(len(reduced), -1))
        return self.whitening.scale(reduced, backend.shrinkage)

    def scores(self, references: np.ndarray, probes: np.ndarray, claims: Claims, backend: Backend) -> np.ndarray:
        references, probes = self.vectors(references, backend), self.vectors(probes, backend)
        cosines = prototype_cosines(references, probes, claims)
        if not backend.s_norm:
            return cosines
        cohort, top_k = self.vectors(self.cohort, backend), [max(2, round(COHORT_SHARE * len(self.cohort)))]
        of_probes = cohort_statistics(probes, cohort, top_k)[0]
        of_enrolments = cohort_statistics(prototypes(references, claims).astype(np.float32), cohort, top_k)[0]
        return s_norm(cosines, of_probes[claims.probe], of_enrolments[claims.target])


def fit_member(recipe: Recipe, model: StrideModel, training: Strides, hardware: Hardware) -> Member:
    strides = training[training.independent].sample(WHITENING_STRIDES)
    embeddings = np.concatenate(list(embed_blocks(model, recipe.view, strides, hardware, saved=model.heavy)))
    whitening = fit_whitening(embeddings, strides.person, parts=sample_output(model, recipe.view).shape[1])
    cohort = np.random.default_rng(0).permutation(len(embeddings))[:COHORT_STRIDES]
    return Member(recipe, model, whitening, whitening.project(embeddings[cohort]))
