"""Which probe is compared with which enrolment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eval.matching.vectors import unit

# In a large gallery, each reference is claimed as only some of the others.
MOST_CLAIMS_AMONG = 100_000


@dataclass(frozen=True, eq=False)
class Claims:
    """Claim i says that probe `probe[i]` belongs to the enrolment whose reference rows are `enrolments[target[i]]`."""

    enrolments: list[np.ndarray]
    probe: np.ndarray
    target: np.ndarray
    # For each claim, an enrolment that is left out of its rivals, or -1. Its owner then plays a stranger.
    absent: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.probe)

    @property
    def first_references(self) -> np.ndarray:
        """One row of each enrolment, by which to look up what all its references share."""
        return np.array([rows[0] for rows in self.enrolments])

    @cached_property
    def by_enrolment(self) -> list[np.ndarray]:
        """For each enrolment, the places of the claims on it."""
        order = np.argsort(self.target, kind="stable")
        return np.split(order, np.searchsorted(self.target[order], np.arange(1, len(self.enrolments))))


def claims_among(enrolments: list[np.ndarray], groups: np.ndarray | None = None) -> Claims:
    """Each reference, claimed as every other enrolment. These are impostor claims whose truth needs no probe.

    The reference plays a stranger, since it would match its own enrolment better than any probe could.
    With `groups`, one value per enrolment such as the side of the body, claims stay within a group.
    """
    groups = np.zeros(len(enrolments)) if groups is None else groups
    probes, targets, absent = [], [], []
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        rows = np.concatenate([enrolments[member] for member in members])
        owners = np.repeat(np.arange(len(members)), [len(enrolments[member]) for member in members])
        others = min(len(members) - 1, max(1, MOST_CLAIMS_AMONG // len(rows)))
        probes.append(rows.repeat(others))
        targets.append(members[(owners[:, None] + 1 + np.arange(others)) % len(members)].ravel())
        absent.append(members[owners].repeat(others))
    return Claims(enrolments, *map(np.concatenate, (probes, targets, absent)))


def prototype(references: np.ndarray) -> np.ndarray:
    """The mean of one enrolment's (references, features) rows, scaled to length 1."""
    return unit(references.mean(0, dtype=np.float64))


def prototype_cosines(references: np.ndarray, probes: np.ndarray, claims: Claims) -> np.ndarray:
    """For each claim, the cosine between the probe and the enrolment's prototype. Rows must have length 1."""
    cosines = np.empty(len(claims))
    for rows, chosen in zip(claims.enrolments, claims.by_enrolment, strict=True):
        cosines[chosen] = probes[claims.probe[chosen]] @ prototype(references[rows])
    return cosines
