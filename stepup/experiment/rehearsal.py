"""Held-out people, enrolled in galleries like the competition's, so that adapting to a gallery is rehearsed too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from eval.matching.backend import Backend, Scoring
from eval.matching.claims import Claims, claims_among
from stepup.data.protocol import ENROLMENTS_PER_PERSON, REFERENCES_PER_PERSON, ClaimSet, validation_claim_set
from stepup.data.strides import Strides

# S-norm uses this share of the cohort.
COHORT_SHARE = 0.2
# The first way of scoring is used, unless the held-out people clearly prefer another.
SCORINGS = (
    *(Scoring(shrinkage, COHORT_SHARE, rivals=True) for shrinkage in (0.2, 2.0, 0.02)),
    Scoring(0.2, rivals=True),
)
# One probe in this many is scored as if its owner were not enrolled, since some real impostors are strangers.
STRANGER_EVERY = 3
# Smaller galleries are rehearsed in groups large enough to make at most this many per turn, which bounds the work.
MOST_GALLERIES_PER_TURN = 8


def scorings_of(backend: Backend) -> tuple[Scoring, ...]:
    """The ways of scoring that held-out people choose among, starting with the usual one."""
    return (Scoring(plda=True), *SCORINGS) if backend.plda else SCORINGS


def with_strangers(claims: Claims, identities: np.ndarray, rows_in_fold: np.ndarray) -> Claims:
    """Return the same claims, with some probes treated as strangers.

    For each stride that the claims point to, `identities` has its identity and `rows_in_fold` its row among all the
    held-out strides of its fold. The row decides who is a stranger, so `run` and `report` choose the same probes.
    """
    is_own = identities[:, None] == identities[claims.first_references]
    plays_stranger = is_own.any(1) & (rows_in_fold % STRANGER_EVERY == 0)
    return replace(claims, absent=np.where(plays_stranger, is_own.argmax(1), -1)[claims.probe])


@dataclass(frozen=True)
class GallerySize:
    """The enrolled people, and the references per person. The default is that of the 2026 competition."""

    people: int = 15
    references: int = REFERENCES_PER_PERSON

    @classmethod
    def of(cls, references: Strides | None) -> "GallerySize":
        if references is None:
            return cls()
        counts = np.unique(references.identity, return_counts=True)[1]
        return cls(len(references.people), int(np.median(counts)))


@dataclass(frozen=True, eq=False)
class RehearsedGallery:
    """Some people enrolled together. Everyone else in their fold is a stranger who claims to be one of them."""

    # Which of the fold's claims are on these people.
    places: np.ndarray
    claims: Claims
    # Each reference, claimed as the other enrolled people.
    among: Claims
    # The side of the body of each enrolment.
    sides: np.ndarray

    @cached_property
    def all_claims(self) -> Claims:
        columns = (
            np.r_[getattr(self.claims, name), getattr(self.among, name)] for name in ("probe", "target", "absent")
        )
        return Claims(self.claims.enrolments, *columns)


class Rehearsal:
    """The claims of one group of held-out people, split into galleries.

    An array of its scores starts with one score per claim of `claim_set`. The claims among the references follow.
    """

    def __init__(self, held_out: Strides, size: GallerySize) -> None:
        self.claim_set: ClaimSet = validation_claim_set(held_out, size.references)
        self.size, self.labels = size, self.claim_set.labels
        # A gallery of single footsteps has two enrolments per person.
        self.enrolments = size.people * (2 if held_out.feet_per_sample == 1 else 1)
        self.galleries = [self._gallery(targets) for targets in self._enrolments_by_gallery()]
        ends = np.cumsum([len(self.labels), *(len(gallery.among) for gallery in self.galleries)])
        self.among_places = [slice(start, end) for start, end in pairwise(ends)]
        self.length = int(ends[-1])

    def _enrolments_by_gallery(self) -> list[np.ndarray]:
        """Split each turn of enrolments into galleries of about the right size."""
        people, owners = (
            self.claim_set.strides.people,
            self.claim_set.strides.person[self.claim_set.claims.first_references],
        )
        turns = np.arange(len(owners)) // (len(owners) // ENROLMENTS_PER_PERSON)
        count = int(np.clip(round(len(people) / self.size.people), 1, MOST_GALLERIES_PER_TURN))
        return [
            np.flatnonzero((turns == turn) & np.isin(owners, group))
            for turn in range(ENROLMENTS_PER_PERSON)
            for group in np.array_split(np.random.default_rng(turn).permutation(people), count)
        ]

    def _gallery(self, targets: np.ndarray) -> RehearsedGallery:
        claims = self.claim_set.claims
        places = np.flatnonzero(np.isin(claims.target, targets))
        enrolments = [claims.enrolments[one] for one in targets]
        own = Claims(enrolments, claims.probe[places], np.searchsorted(targets, claims.target[places]))
        sides = self.claim_set.strides.side[own.first_references]
        own = with_strangers(own, self.claim_set.strides.identity, np.arange(len(self.claim_set.strides)))
        return RehearsedGallery(places, own, claims_among(enrolments, sides), sides)

    def scores(
        self, backend: Backend, held_out: np.ndarray, scorings: Sequence[Scoring] = ()
    ) -> dict[Scoring, np.ndarray]:
        """By each way of scoring, from the transformed embeddings of the claim set. By default, all ways."""
        scorings = scorings or scorings_of(backend)
        found = {scoring: np.empty(self.length, np.float32) for scoring in scorings}
        for gallery, among in zip(self.galleries, self.among_places, strict=True):
            adapted = backend.adapt(held_out, gallery.claims.enrolments, self.enrolments, gallery.sides)
            for scoring, scores in adapted.scores(held_out, held_out, gallery.all_claims, scorings).items():
                found[scoring][gallery.places], found[scoring][among] = np.split(scores, [len(gallery.places)])
        return found
