"""From several members' transformed embeddings to one score per claim."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eval import fit_threshold
from eval.matching.backend import Backend, cannot_be_judged, is_blank
from eval.matching.claims import Claims, claims_among
from eval.support.console import warn
from eval.support.errors import abbreviate
from stepup.data.protocol import ClaimSet
from stepup.experiment.choice import Choice
from submissions.scales import real_to_score

# One array per member, with one row per stride.
Transformed = Sequence[np.ndarray]


@dataclass(frozen=True, eq=False)
class Scorer:
    # For each member, the name of its recipe and its back end.
    recipes: list[str]
    backends: list[Backend]
    choice: Choice
    # Set by `adapt`: how far the threshold rose, and the percentage of claims among the enrolled people that pass it.
    rise: float = 0.0
    enrolled_fmr: float | None = None

    def _fused(self, references: Transformed, probes: Transformed, claims: Claims) -> np.ndarray:
        scores = defaultdict(list)
        for name, backend, enrolled, probed in zip(self.recipes, self.backends, references, probes, strict=True):
            scoring = self.choice.picks[name].scoring
            scores[name].append(backend.scores(enrolled, probed, claims, [scoring])[scoring])
        return self.choice.fuse({name: np.mean(of_recipe, axis=0) for name, of_recipe in scores.items()})

    def centred(
        self, references: Transformed, enrolments: list[np.ndarray], people: int = 0, sides: np.ndarray | None = None
    ) -> "Scorer":
        """Fit the back ends to a gallery, and leave the threshold where the held-out people put it."""
        backends = [
            backend.adapt(own, enrolments, people, sides)
            for backend, own in zip(self.backends, references, strict=True)
        ]
        return replace(self, backends=backends, rise=0.0, enrolled_fmr=None)

    def adapt(
        self, references: Transformed, enrolments: list[np.ndarray], people: int = 0, sides: np.ndarray | None = None
    ) -> "Scorer":
        """Fit the back ends and the threshold to a gallery. No probe is used. `Backend.adapt` has the arguments."""
        centred, among = self.centred(references, enrolments, people, sides), claims_among(enrolments, sides)
        fused = centred._fused(references, references, among)[~self._unjudged(references, references, among)]
        if not len(fused):
            return centred
        rise = self.choice.rise(fused, len(enrolments))
        return replace(centred, rise=rise, enrolled_fmr=float(100 * np.mean(fused >= self.choice.threshold + rise)))

    @property
    def member_weights(self) -> list[float]:
        """Factors for the members' unit vectors. Joined, they have length 1 and about the cosines of the fusion."""
        shares = {recipe: abs(share) for recipe, share in self.choice.shares.items()}
        # Among the few features that PLDA is used for, strangers often have the same direction by chance.
        shares = {name: share for name, share in shares.items() if not self.choice.picks[name].scoring.plda} or shares
        return [(shares.get(name, 0) / sum(shares.values()) / self.recipes.count(name)) ** 0.5 for name in self.recipes]

    def _unjudged(self, references: Transformed, probes: Transformed, claims: Claims) -> np.ndarray:
        return np.any([cannot_be_judged(*sides, claims) for sides in zip(references, probes, strict=True)], axis=0)

    def margins(self, references: Transformed, probes: Transformed, claims: Claims) -> np.ndarray:
        """Each claim's fused score minus the threshold."""
        return self._fused(references, probes, claims) - self.choice.threshold - self.rise

    def to_scores(
        self, margins: np.ndarray, references: Transformed, probes: Transformed, claims: Claims
    ) -> np.ndarray:
        """Map margins to [0, 1], where 0.5 is the threshold. A claim with a blank probe or enrolment gets 0."""
        return np.where(self._unjudged(references, probes, claims), 0.0, real_to_score(margins))

    def scores(self, references: Transformed, probes: Transformed, claims: Claims) -> np.ndarray:
        return self.to_scores(self.margins(references, probes, claims), references, probes, claims)


def fitted_alone(scorer: Scorer, folds: Iterable[tuple[Scorer, Transformed, ClaimSet]]) -> Scorer:
    """Set the threshold of a `scorer` that is not adapted to any gallery. Without rivals, impostors score higher.

    Each of the `folds` has that scorer with only its own members, their embeddings of its strides, and its claims.
    """
    found = [(claim_set.labels, own.margins(rows, rows, claim_set.claims)) for own, rows, claim_set in folds]
    rise = fit_threshold(*map(np.concatenate, zip(*found, strict=True)))
    return replace(scorer, rise=rise)


def blank_strides(transformed: Transformed) -> np.ndarray:
    return np.any([is_blank(own) for own in transformed], axis=0)


def warn_of_blanks(references: Transformed, probes: Transformed) -> None:
    for side, consequence, transformed in (("Reference", "is left out", references), ("Probe", "scores 0", probes)):
        if len(blank := np.flatnonzero(blank_strides(transformed))):
            warn(f"{side} {abbreviate(blank)} has a blank foot, and {consequence}.")
