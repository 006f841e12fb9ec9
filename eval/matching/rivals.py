"""Judging a claim in the light of the other enrolled people, who are its rivals."""

import numpy as np

from eval.matching.claims import Claims
from eval.matching.vectors import unit

# A larger gallery is whitened only as strongly as one of this many people, which is the size that it was set for.
FULL_WEIGHT_PEOPLE = 15
# This share of a probe's best score against a rival is subtracted. More would reward strangers, who have no rival.
RIVAL_SHARE = 0.3


class GalleryWhitening:
    """Shrinks each direction by how many enrolled people share it. Those with similar soles then look less alike."""

    def __init__(self, prototypes: np.ndarray) -> None:
        """`prototypes` has one unit row per enrolled person."""
        _, lengths, self.directions = np.linalg.svd(prototypes, full_matrices=False)
        weight = min(1, FULL_WEIGHT_PEOPLE / len(prototypes))
        self.removed_shares = 1 - (1 + weight * lengths**2) ** -0.5

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors - (vectors @ self.directions.T * self.removed_shares) @ self.directions)


def rival_penalties(scores: np.ndarray, claims: Claims, owners: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """What to subtract from the score of each claim.

    Args:
        scores: Of shape (probes, enrolled people). Only scores above 0 count.
        claims: The claims on those probes.
        owners: For each enrolment of the claims, its column of `scores`. Nobody is their own rival.
        sides: For each column, the side of the body. Only those of the claimed side are rivals.
    """
    claimed, penalties = owners[claims.target], np.zeros(len(claims))
    absent = claimed if claims.absent is None else np.where(claims.absent < 0, claimed, owners[claims.absent])
    for side in np.unique(sides):
        chosen, of_side = sides[claimed] == side, np.where(sides == side, scores, 0)
        # At most two people are left out, so the best rival is among a probe's best three.
        leaders = np.argsort(of_side, axis=1)[claims.probe[chosen], -3:]
        is_rival = (leaders != claimed[chosen, None]) & (leaders != absent[chosen, None])
        penalties[chosen] = (of_side[claims.probe[chosen, None], leaders] * is_rival).max(1)
    return RIVAL_SHARE * penalties.clip(0)
