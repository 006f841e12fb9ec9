"""Joining patches into feet. A heel, a forefoot and toes often do not touch, and a sole may have dozens of lugs."""

import heapq
from dataclasses import dataclass

import numpy as np

from eval.support.errors import InputError
from stepup.recordings.contact import Contact, cell_positions, extent, principal_axis, to_the_right
from stepup.recordings.mat import Mat
from stepup.recordings.patches import NO_PATCH, label_patches
from stepup.recordings.readings import Readings

# The print of a very large shoe. Two feet together are longer or wider than this.
LONGEST_FOOT_MM = 370.0
WIDEST_FOOT_MM = 150.0
# The foot of a child of four. Half of an adult's foot, which a wrong cell size often gives, is shorter.
SHORTEST_FOOT_MM = 160.0
# Whole prints are 2.2 to 3.9 times as long as they are wide. A forefoot alone is under 1.5 times.
MIN_ELONGATION = 1.7
# A heel and a forefoot each carry at least this share of the other's load, and are down together for half of the time.
HALF_FOOT_SHARE = 0.15
HALVES_APART_IN_TIME = 0.5
# The widest gap within one print: from the tip of a stiletto heel to its sole.
WIDEST_GAP_MM = 160.0
# A stiff sole may leave the heel just before the forefoot lands.
LONGEST_PAUSE_SECONDS = 0.05
# A patch with under this share of its neighbour's load is a toe if it is near, and noise if it is not.
SMALL_PATCH_SHARE = 0.01
SMALL_PATCH_GAP_MM = 45.0
# The parts of one foot are down together for most of their time, and two feet only briefly. So the cost of joining two
# parts is the gap between them, plus this distance if they are never down together.
APART_IN_TIME_MM = 200.0
# The edge of a landing heel is larger than this, and the tip of a walking stick is smaller.
SMALLEST_CONTACT_MM2 = 500.0
# A contact with under this share of the strongest one's load is a brush of the foot, or noise.
WEAKEST_CONTACT_SHARE = 0.04
# A sole has under 100 patches, so a recording with more than this is mostly noise.
MAX_PATCHES = 100_000


@dataclass(frozen=True)
class _Part:
    """Some patches that belong to one foot. Positions are in millimetres, and times in seconds."""

    patches: list[int]
    positions: np.ndarray
    start: float
    end: float
    load: float

    def joined(self, other: "_Part") -> "_Part":
        positions = np.concatenate([self.positions, other.positions])
        times = min(self.start, other.start), max(self.end, other.end)
        return _Part(self.patches + other.patches, positions, *times, self.load + other.load)

    def size(self, mat: Mat) -> tuple[float, float]:
        axis = principal_axis(self.positions)
        return extent(self.positions, axis, mat), extent(self.positions, to_the_right(axis), mat)


def is_foot_shaped(length: float, width: float) -> bool:
    return length >= max(SHORTEST_FOOT_MM, MIN_ELONGATION * width)


def is_too_large(length: float, width: float) -> bool:
    return length > LONGEST_FOOT_MM or width > WIDEST_FOOT_MM


def _apart_in_time(first: _Part, second: _Part) -> float:
    """0 if the briefer part is down only while the other is, and 1 or more if they are never down together."""
    together = min(first.end, second.end) - max(first.start, second.start)
    return 1 - together / min(first.end - first.start, second.end - second.start)


def _are_one_foot(first: _Part, second: _Part, gap: float, mat: Mat) -> bool:
    share = min(first.load, second.load) / max(first.load, second.load)
    if share < SMALL_PATCH_SHARE and gap > SMALL_PATCH_GAP_MM:
        return False
    size = first.joined(second).size(mat)
    if not is_too_large(*size):
        return True
    # Join a heel and a forefoot even if they are too large. Otherwise a wrong cell size would go unnoticed, because
    # the forefoot alone would look like a foot.
    like_two_halves = share >= HALF_FOOT_SHARE and _apart_in_time(first, second) <= HALVES_APART_IN_TIME
    two_feet = is_foot_shaped(*first.size(mat)) and is_foot_shaped(*second.size(mat))
    return like_two_halves and is_foot_shaped(*size) and not two_feet


def _neighbours(parts: list[_Part]) -> list[tuple[float, float, int, int]]:
    """(cost, gap, first, second) for the pairs that are near in space and time. `parts` are in order of landing."""
    lows = np.array([part.positions.min(0) for part in parts])
    highs = np.array([part.positions.max(0) for part in parts])
    starts = np.array([part.start for part in parts])
    pairs = []
    for first, part in enumerate(parts):
        later = np.arange(first + 1, np.searchsorted(starts, part.end + LONGEST_PAUSE_SECONDS, "right"))
        gaps = np.hypot(*np.maximum(lows[later] - highs[first], lows[first] - highs[later]).clip(0).T)
        near = gaps <= WIDEST_GAP_MM
        pairs += [(gap, gap, first, second) for gap, second in zip(gaps[near], later[near].tolist(), strict=True)]
    return pairs


def _join(parts: list[_Part], mat: Mat) -> list[_Part]:
    """Join the closest parts first, for as long as the result still fits a foot."""
    queue = _neighbours(parts)
    heapq.heapify(queue)
    owner = np.arange(len(parts))
    groups = dict(enumerate(parts))
    while queue:
        queued_cost, gap, first, second = heapq.heappop(queue)
        if owner[first] == owner[second]:
            continue
        one, other = groups[owner[first]], groups[owner[second]]
        cost = gap + APART_IN_TIME_MM * _apart_in_time(one, other)
        if cost > queued_cost:  # The cost depends on what has been joined since the pair was queued.
            heapq.heappush(queue, (cost, gap, first, second))
            continue
        if _are_one_foot(one, other, gap, mat):
            del groups[owner[second]]
            groups[owner[first]] = one.joined(other)
            owner[other.patches] = owner[first]
    return list(groups.values())


def _readings_per_patch(readings: Readings, mat: Mat) -> list[np.ndarray]:
    """For each patch, in order of landing, the indices of its readings."""
    labels = label_patches(readings, mat)
    order = np.argsort(labels, kind="stable").astype(np.int32)
    order = order[np.count_nonzero(labels == NO_PATCH) :]
    borders = np.flatnonzero(np.diff(labels[order])) + 1
    if len(borders) >= MAX_PATCHES:
        cause = f"is too noisy: it has over {MAX_PATCHES:,} separate patches of pressure"
        raise InputError(cause, "Raise the noise threshold in the mat's software, and export it again")
    return sorted(np.split(order, borders), key=lambda members: members[0]) if len(order) else []


def find_contacts(readings: Readings, mat: Mat) -> list[Contact]:
    """Every contact of a foot, whole or not, in order of landing."""
    members = _readings_per_patch(readings, mat) if len(readings) else []
    if not members:
        return []
    parts = []
    for number, own in enumerate(members):
        positions = cell_positions(np.unique(readings.cell[own]), readings.shape[2], mat)
        start, end = readings.frame[own[0]] / mat.hz, (readings.frame[own[-1]] + 1) / mat.hz
        parts.append(_Part([number], positions, float(start), float(end), float(readings.value[own].sum())))
    contacts = [
        Contact(readings[np.concatenate([members[patch] for patch in foot.patches])], mat)
        for foot in _join(parts, mat)
        if len(foot.positions) * mat.cell_mm2 >= SMALLEST_CONTACT_MM2
    ]
    weakest = WEAKEST_CONTACT_SHARE * max((contact.peak_load for contact in contacts), default=0)
    return sorted((contact for contact in contacts if contact.peak_load >= weakest), key=lambda contact: contact.start)
