"""Enrolling the held-out people again, in other ways than the competition's."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from stepup.data.protocol import PERSONAL_SHOES
from stepup.experiment.report.document import Scored
from stepup.experiment.report.held_out import HeldOut

# The rows of each enrolled person's references: one array for strides, or one per side for single footsteps.
Enrolments = dict[int, list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class ScoredGallery:
    """Some probes, as rows of the record, against everyone in one gallery. `scores` is (probes, enrolled)."""

    enrolled: np.ndarray
    probes: np.ndarray
    scores: np.ndarray


def enrol(held: HeldOut, allowed: np.ndarray, count: int) -> Enrolments:
    """Enrol each person with `count` of the `allowed` strides. Someone who has fewer is not enrolled."""
    # Probes come from the start of `shuffled`, so references come from its end.
    candidates = held.shuffled[::-1]
    rows = candidates[allowed[candidates]]
    owners, sides = held.record.person[rows], held.record.side[rows]
    drawn = {
        person: [rows[(owners == person) & (sides == side)][:count] for side in range(held.sides)]
        for person in np.unique(owners).tolist()
    }
    return {person: own for person, own in drawn.items() if min(map(len, own)) == count}


def is_reference(held: HeldOut, enrolments: Enrolments) -> np.ndarray:
    found = np.zeros(len(held.record.person), bool)
    for own in enrolments.values():
        found[np.concatenate(own)] = True
    return found


def in_own_shoes(held: HeldOut) -> np.ndarray:
    """Which strides are in the footwear that each person would enrol in: their first own pair, if they have one."""
    record, chosen = held.record, np.zeros(len(held.record.person), bool)
    for person in np.unique(record.person):
        own = record.person == person
        shoe = min(np.unique(record.footwear[own]).tolist(), key=lambda name: name not in PERSONAL_SHOES)
        chosen |= own & (record.footwear == shoe)
    return chosen


def score_galleries(held: HeldOut, enrolments: Enrolments, may_probe: np.ndarray) -> Iterator[ScoredGallery]:
    """Probe each gallery with the strides of its own group of people, enrolled or not. No reference is a probe."""
    may_probe = may_probe & ~is_reference(held, enrolments)
    for people in held.galleries:
        enrolled = [person for person in people.tolist() if person in enrolments]
        probes = np.flatnonzero(may_probe & np.isin(held.record.person, people))
        if enrolled and len(probes):
            scores = held.score_gallery([enrolments[person] for person in enrolled], probes)
            yield ScoredGallery(np.array(enrolled), probes, scores)


def as_claims(held: HeldOut, galleries: Iterable[ScoredGallery]) -> tuple[Scored, np.ndarray]:
    """One claim per probe and enrolled person, and the row of each claim's probe."""
    parts = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    parts += [
        (one.probes.repeat(len(one.enrolled)), np.tile(one.enrolled, len(one.probes)), one.scores.ravel())
        for one in galleries
    ]
    probes, claimed, scores = map(np.concatenate, zip(*parts, strict=True))
    return Scored(held.record.person[probes], claimed, scores), probes
