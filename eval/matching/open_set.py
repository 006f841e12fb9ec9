"""Decide whether a probe is an enrolled person or a stranger. The rule aims to name at most 5% of strangers.

A few enrolled people cannot show how close a stranger may come, so no threshold is fitted on them alone. Instead, a
probe is named if it passes either of two tests.

**The distance test: the probe is close to the person's recordings.** Distances are between unit vectors, in a space
that does not depend on who is enrolled. The distance to a person is the least distance to their nearest recording, or
to a blend, which is the mean of their nearest two or three. It must be within all of these limits:

- the variation among that person's own recordings;
- the distance from that person to anyone else;
- the distance from the probe to anyone else;
- a ceiling, which is fixed for each kind of vector.

The gallery can therefore make the test stricter than the ceiling, but never more lenient.

**The score test: the probe's score is higher than strangers reach.** This needs the scores of several people who were
scored as strangers, from which `stranger_score_limit` computes a limit. It can name someone in conditions that differ
from those of their recordings.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eval.matching.gallery import Recordings
from eval.matching.vectors import unit

# A blend is the mean of at most this many recordings.
BLENDED = 3
# A probe may be this many times as far from a person as their recordings are from each other.
OWN_VARIATION = 1.2
# With one recording, that variation is unknown, and only this share of the ceiling applies.
UNKNOWN_VARIATION = 0.85
# A probe's distance to the person may be at most this share of its distance to the next person.
LEAD_OVER_NEXT = 0.8
# A person's extent is the mean distance between two of their recordings. The score test applies only to probes within
# that extent, or within this many times the extent as long as that stays under the ceiling.
BEYOND_EXTENT = 1.4
# Recordings that differ by more than this share of the ceiling differ in their conditions, and not only by noise.
MAX_NOISE = 2 / 3
# A probe within this distance of an enrolled recording is taken to be that same recording.
SAME_RECORDING = 0.01
# A person's limits are measured on at most this many of their recordings, so the cost is linear in the gallery's size.
MAX_MEASURED = 24

# The share of strangers that the score test aims to let through. It is far under 5% for two reasons. People who
# resemble each other give more high scores than a few strangers can show, and the distance test lets some through too.
STRANGERS_BY_SCORE = 0.005
# With fewer people as strangers than this, the spread of their scores is too uncertain for a score test.
MIN_STRANGERS = 6
# Background people may be this many times as far from the enrolled people as they are from each other.
BACKGROUND_REACH = 1.1
# That comparison uses at most this many recordings from each side, since its cost is quadratic.
MAX_COMPARED = 300
# This keeps a vector of zeros from causing a division by zero.
TINY = 1e-12


def _distance(cosines: np.ndarray) -> np.ndarray:
    """Convert the cosines between unit vectors to Euclidean distances."""
    return np.sqrt(np.maximum(2 - 2 * cosines, 0))


def _blend_distances(cosines: np.ndarray, recordings: np.ndarray) -> np.ndarray:
    """Return the least distance of each probe to its nearest recording, or to the mean of its nearest two or three.

    `cosines` has the shape (probes, recordings), with -inf for a recording that a probe may not use. `recordings` holds
    one unit vector per row.
    """
    nearest = np.argsort(-cosines, axis=1)[:, :BLENDED]
    used = np.unique(nearest)
    chosen, indices = recordings[used], used.searchsorted(nearest)
    among_nearest = (chosen @ chosen.T)[indices[:, :, None], indices[:, None, :]]
    # The squared length of a sum of unit vectors is the sum of all the cosines between them.
    squared_lengths = among_nearest.cumsum(1).cumsum(2).diagonal(axis1=1, axis2=2)
    dot_products = np.take_along_axis(cosines, nearest, 1).cumsum(1)
    blend_cosines = dot_products / np.sqrt(np.maximum(squared_lengths, TINY))
    return _distance(blend_cosines.max(1))


def stranger_score_limit(best_scores: Sequence[float] | np.ndarray, people: Sequence[str] | np.ndarray) -> float:
    """Compute a score that the best score of a new stranger rarely exceeds. It is infinite with fewer than six people.

    `best_scores` holds the best score of each recording of some `people`, against a gallery that did not hold them.
    The limit is Student's prediction limit over people, so it is higher when there are few. It is never below the
    matching quantile of the scores, in case their tail is longer than that of a normal distribution.
    """
    scores, count = np.asarray(best_scores, float), len(set(people))
    if count < MIN_STRANGERS:
        return math.inf
    from scipy.special import stdtrit

    deviations = stdtrit(count - 1, 1 - STRANGERS_BY_SCORE) * math.sqrt(1 + 1 / count)
    quantile = np.quantile(scores, 1 - STRANGERS_BY_SCORE, method="higher")
    return float(max(scores.mean() + deviations * scores.std(ddof=1), quantile))


def _thinned(recordings: Recordings) -> Recordings:
    step = math.ceil(len(recordings) / MAX_COMPARED)
    return recordings.part(range(0, len(recordings), step))


def is_comparable(enrolled: Recordings, background: Recordings) -> bool:
    """Whether the background people can serve as strangers: they are about as far from the enrolled as from each other.

    Background from other conditions is far from everyone enrolled, and would make the score limit too low.
    """
    if not enrolled or len(background.people) < 2:
        return False
    enrolled, background = _thinned(enrolled), _thinned(background)
    others, people = unit(background.vectors), np.array(background.subjects)
    among = _distance(others @ others.T)[people[:, None] != people]
    across = _distance(others @ unit(enrolled.vectors).T)
    return bool(among.size and np.median(across) <= BACKGROUND_REACH * np.median(among))


@dataclass(frozen=True)
class Decision:
    """The decision about one probe.

    Attributes:
        person: The index of the named person in the sorted names, or None for a stranger.
        threshold: The score that this probe needed. The named person's score is above it. For a stranger, no score is.
    """

    person: int | None
    threshold: float


class OpenSetRule:
    """Decides between the enrolled people and "unknown".

    Args:
        enrolled: The people who can be named, with one vector per separate recording.
        background: People who are never named, in the same form.
        ceiling: A distance between unit vectors, from 0 to 2. About 1% of pairs of different people should come within
            it when they are recorded in the same conditions. Measure it on other people than those enrolled.
        score_limit: The result of `stranger_score_limit`. Infinity turns the score test off.
    """

    def __init__(
        self, enrolled: Recordings, background: Recordings | None, ceiling: float, score_limit: float = math.inf
    ) -> None:
        everyone = enrolled.followed_by(background) if background else enrolled
        self._vectors = everyone.vectors
        self._lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", self._vectors, self._vectors)), TINY)
        numbers = {name: number for number, name in enumerate(enrolled.people)}
        self._enrolled_count = len(numbers)
        self._person = np.array([numbers.setdefault(name, len(numbers)) for name in everyone.subjects])
        self._ceiling, self._score_limit = ceiling, score_limit
        self._unit_rows: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._limits: dict[int, tuple[float, float]] = {}

    def _rows(self, person: int) -> np.ndarray:
        return np.flatnonzero(self._person == person)

    def _cosines(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors).astype(self._vectors.dtype) @ self._vectors.T / self._lengths

    def _distances_to(self, person: int, cosines: np.ndarray) -> np.ndarray:
        if person not in self._unit_rows:
            self._unit_rows[person] = self._rows(person), unit(self._vectors[self._rows(person)])
        rows, own = self._unit_rows[person]
        return _blend_distances(cosines[:, rows], own)

    def _measured_rows(self, person: int) -> np.ndarray:
        rows = self._rows(person)
        return rows[:: math.ceil(len(rows) / MAX_MEASURED)]

    def _own_variation(self, person: int) -> tuple[float, float]:
        """The mean distance of a person's recordings to a blend of their others, and to any one of their others."""
        rows, measured = self._rows(person), self._measured_rows(person)
        own = unit(self._vectors[rows])
        cosines = np.where(measured[:, None] == rows, -np.inf, unit(self._vectors[measured]) @ own.T)
        return float(_blend_distances(cosines, own).mean()), float(_distance(cosines[np.isfinite(cosines)]).mean())

    def _usual_variation(self) -> float:
        """Return the median limit of other people's variation, to use for a person who has only one recording."""
        repeated = np.flatnonzero(np.bincount(self._person) > 1)[:MAX_MEASURED]
        variations = [OWN_VARIATION * self._own_variation(person)[0] for person in repeated]
        return float(np.median(variations or [np.inf]))

    def _limits_of(self, person: int) -> tuple[float, float]:
        """Return the gallery's limit for the distance test, and the distance up to which the score test applies."""
        if person not in self._limits:
            if len(self._rows(person)) > 1:
                variation, extent = self._own_variation(person)
                variation *= OWN_VARIATION
                extent = max(extent, min(self._ceiling, BEYOND_EXTENT * extent))
            else:
                variation, extent = self._usual_variation(), self._ceiling
            measured, others = self._measured_rows(person), self._person != person
            gap = np.inf
            if others.any():
                cosines = self._cosines(self._vectors[measured])[:, others].T
                gap = _blend_distances(cosines, unit(self._vectors[measured])).min()
            # If each person was enrolled in a place of their own, a stranger in that place gets a high score. Such a
            # person has a small extent, which keeps the stranger out.
            self._limits[person] = min(variation, gap), extent
        return self._limits[person]

    def _distance_margin(self, cosines: np.ndarray, spread: float) -> tuple[int, float]:
        """Find the enrolled person nearest to one probe, and by how much the probe passes the distance test.

        `cosines` has the shape (1, recordings). A negative margin means that the probe fails.
        """
        person = int(self._person[np.where(self._person < self._enrolled_count, cosines[0], -np.inf).argmax()])
        others = self._person != person
        ceiling = self._ceiling * (1 if len(self._rows(person)) > 1 else UNKNOWN_VARIATION)
        removed_noise = min(spread, MAX_NOISE * ceiling)
        limit = min(self._limits_of(person)[0], math.sqrt(ceiling**2 - removed_noise**2))
        if others.any():
            next_person = int(self._person[np.where(others, cosines[0], -np.inf).argmax()])
            limit = min(limit, LEAD_OVER_NEXT * self._distances_to(next_person, cosines)[0])
        return person, float(max(limit, SAME_RECORDING) - self._distances_to(person, cosines)[0])

    def _score_margin(self, cosines: np.ndarray, scores: np.ndarray) -> float:
        """Return by how much one probe passes the score test for the person with its best score."""
        person = int(scores.argmax())
        margin = scores[person] - self._score_limit
        return float(min(margin, self._limits_of(person)[1] - self._distances_to(person, cosines)[0]))

    def decide(self, probes: np.ndarray, scores: np.ndarray, spreads: ArrayLike = 0) -> list[Decision]:
        """Name each probe, or call it a stranger. To verify a claim, accept it if the claimed person is named.

        Args:
            probes: Vectors of shape (probes, features).
            scores: Scores from any method, of shape (probes, people in sorted order). Higher means more alike.
            spreads: For a probe that is the mean of several unit vectors, their root mean square distance from that
                mean. Such a probe has less noise and lies nearer to everyone, so the ceiling is lowered to match.

        Returns:
            One decision per probe.
        """
        decisions, spreads = [], np.broadcast_to(spreads, len(probes))
        for cosines, row, spread in zip(self._cosines(probes)[:, None], scores, spreads, strict=True):
            person, margin = self._distance_margin(cosines, spread)
            if (by_score := self._score_margin(cosines, row)) > max(margin, 0):
                person, margin = int(row.argmax()), by_score
            if margin > 0:
                decisions.append(Decision(person, float(row[person]) - margin))
            else:
                decisions.append(Decision(None, float(row.max()) - max(margin, by_score)))
        return decisions
