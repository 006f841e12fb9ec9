"""Naming someone only when a stranger is unlikely. The rule aims at 5% of strangers, and is stricter when unsure.

A few enrolled people cannot show how close a stranger may come, so no threshold is fitted on them alone. A probe is
named in one of two ways.

*It repeats the person's recordings.* Its distance is the least to any blend of their nearest recordings, between unit
vectors in a space that does not depend on who is enrolled. That distance must be within every one of these limits:
the person's own variation; the gap from that person to anyone else; the probe's distance to anyone else; and a ceiling
for the kind of vector. Whatever the gallery shows can lower the ceiling, but never raise it.

*Its score is beyond what strangers reach.* This needs the scores of several people who played strangers, from which
`stranger_score_limit` makes a limit. It can name someone in conditions unlike those of their recordings.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eval.matching.gallery import Recordings
from eval.matching.vectors import unit

BLENDED = 3
# A probe may be this many times as far from a person as their recordings are from each other.
OWN_VARIATION = 1.2
# With one recording, that variation is unknown, and only this share of the ceiling applies.
UNKNOWN_VARIATION = 0.85
# A probe must be this much nearer to the person than to the next person.
LEAD_OVER_NEXT = 0.8
# A high score counts within the mean distance between a person's recordings; under the ceiling, this many times that.
BEYOND_EXTENT = 1.4
# Recordings that differ by more than this share of the ceiling differ in their conditions, and not only by noise.
MAX_NOISE = 2 / 3
# This close, a probe is an enrolled recording itself.
SAME_RECORDING = 0.01
# A person's limits are measured on at most this many of their recordings, so the cost is linear in the gallery's size.
MAX_MEASURED = 24

# The share of strangers that the score limit aims at. It is far under 5%, since people who resemble each other make the
# tail longer than a few strangers can show, and since the other way of being named lets some through too.
STRANGERS_BY_SCORE = 0.005
MIN_STRANGERS = 6
# Background may be this many times as far from the enrolled people as its own people are from each other.
BACKGROUND_REACH = 1.1
MAX_COMPARED = 300


def _distance(cosines: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(2 - 2 * cosines, 0))


def _blend_distances(cosines: np.ndarray, recordings: np.ndarray) -> np.ndarray:
    """The least distance of each probe to its nearest recording, or to the mean of its nearest two or three.

    `cosines` is (probes, recordings), with -inf for a recording that a probe may not use; `recordings` are unit rows.
    """
    nearest = np.argsort(-cosines, axis=1)[:, :BLENDED]
    used = np.unique(nearest)
    chosen, places = recordings[used], used.searchsorted(nearest)
    between = (chosen @ chosen.T)[places[:, :, None], places[:, None, :]]
    lengths = np.sqrt(np.maximum(between.cumsum(1).cumsum(2).diagonal(axis1=1, axis2=2), 1e-12))
    return _distance((np.take_along_axis(cosines, nearest, 1).cumsum(1) / lengths).max(1))


def stranger_score_limit(best_scores: Sequence[float] | np.ndarray, people: Sequence[str] | np.ndarray) -> float:
    """A score that new strangers' best scores rarely pass; infinite with under six people.

    `best_scores` holds the best score of each recording of some `people`, against a gallery that did not hold them.
    The limit is Student's prediction limit over people, so it is higher when they are few. It is never under the
    scores' own quantile, in case their tail is longer than a normal one.
    """
    scores, count = np.asarray(best_scores, float), len(set(people))
    if count < MIN_STRANGERS:
        return math.inf
    from scipy.special import stdtrit

    reach = stdtrit(count - 1, 1 - STRANGERS_BY_SCORE) * math.sqrt(1 + 1 / count)
    seen = np.quantile(scores, 1 - STRANGERS_BY_SCORE, method="higher")
    return float(max(scores.mean() + reach * scores.std(ddof=1), seen))


def is_comparable(enrolled: Recordings, background: Recordings) -> bool:
    """Whether the background may play strangers: its people are about as far from the enrolled as from each other.

    Background from other conditions is far from everyone enrolled, and would make the score limit too low.
    """
    if not enrolled or len(background.people) < 2:
        return False
    enrolled, background = (
        each.part(range(0, len(each), math.ceil(len(each) / MAX_COMPARED))) for each in (enrolled, background)
    )
    others, people = unit(background.vectors), np.array(background.subjects)
    among = _distance(others @ others.T)[people[:, None] != people]
    across = _distance(others @ unit(enrolled.vectors).T)
    return bool(among.size and np.median(across) <= BACKGROUND_REACH * np.median(among))


@dataclass(frozen=True)
class Decision:
    """`person` is a place in the sorted names, or None for a stranger.

    `threshold` is the score that this probe needed, on the scale of the scores. The named person's score is above it,
    and for a stranger no score is.
    """

    person: int | None
    threshold: float


class OpenSetRule:
    """Decides between the enrolled people and "unknown".

    `enrolled` and `background` hold one vector per separate recording. `ceiling` is a distance between unit vectors,
    from 0 to 2, that about 1% of pairs of different people come within when they are recorded in the same conditions.
    Measure it on other people than those enrolled. `score_limit` comes from `stranger_score_limit`.
    """

    def __init__(
        self, enrolled: Recordings, background: Recordings | None, ceiling: float, score_limit: float = math.inf
    ) -> None:
        everyone = enrolled.followed_by(background) if background else enrolled
        self._vectors = everyone.vectors
        self._lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", self._vectors, self._vectors)), 1e-12)
        places = {name: place for place, name in enumerate(enrolled.people)}
        self._enrolled_count = len(places)
        self._person = np.array([places.setdefault(name, len(places)) for name in everyone.subjects])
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

    def _measured(self, person: int) -> np.ndarray:
        rows = self._rows(person)
        return rows[:: math.ceil(len(rows) / MAX_MEASURED)]

    def _own_variation(self, person: int) -> tuple[float, float]:
        """The mean distance of a person's recordings to a blend of their others, and to any one of their others."""
        rows, measured = self._rows(person), self._measured(person)
        own = unit(self._vectors[rows])
        cosines = np.where(measured[:, None] == rows, -np.inf, unit(self._vectors[measured]) @ own.T)
        return float(_blend_distances(cosines, own).mean()), float(_distance(cosines[np.isfinite(cosines)]).mean())

    def _usual_variation(self) -> float:
        """For a person with one recording, the variation of other people stands in."""
        repeated = np.flatnonzero(np.bincount(self._person) > 1)[:MAX_MEASURED]
        variations = [OWN_VARIATION * self._own_variation(person)[0] for person in repeated]
        return float(np.median(variations or [np.inf]))

    def _limits_of(self, person: int) -> tuple[float, float]:
        """The gallery's own limit on a repeat of this person, and the greatest distance at which a score counts."""
        if person not in self._limits:
            if len(self._rows(person)) > 1:
                variation, extent = self._own_variation(person)
                variation, extent = OWN_VARIATION * variation, max(extent, min(self._ceiling, BEYOND_EXTENT * extent))
            else:
                variation, extent = self._usual_variation(), self._ceiling
            measured, others = self._measured(person), self._person != person
            gap = np.inf
            if others.any():
                cosines = self._cosines(self._vectors[measured])[:, others].T
                gap = _blend_distances(cosines, unit(self._vectors[measured])).min()
            # People enrolled in one place each get high scores for the place. Their small extent keeps those out.
            self._limits[person] = min(variation, gap), extent
        return self._limits[person]

    def _repeat_margin(self, cosines: np.ndarray, spread: float) -> tuple[int, float]:
        """The nearest enrolled person to a (1, recordings) probe, and by how much the probe is within their limits."""
        person = int(self._person[np.where(self._person < self._enrolled_count, cosines[0], -np.inf).argmax()])
        others = self._person != person
        ceiling = self._ceiling * (1 if len(self._rows(person)) > 1 else UNKNOWN_VARIATION)
        limit = min(self._limits_of(person)[0], math.sqrt(ceiling**2 - min(spread, MAX_NOISE * ceiling) ** 2))
        if others.any():
            following = int(self._person[np.where(others, cosines[0], -np.inf).argmax()])
            limit = min(limit, LEAD_OVER_NEXT * self._distances_to(following, cosines)[0])
        return person, float(max(limit, SAME_RECORDING) - self._distances_to(person, cosines)[0])

    def _score_margin(self, cosines: np.ndarray, scores: np.ndarray) -> float:
        person = int(scores.argmax())
        margin = scores[person] - self._score_limit
        return float(min(margin, self._limits_of(person)[1] - self._distances_to(person, cosines)[0]))

    def decide(self, probes: np.ndarray, scores: np.ndarray, spreads: ArrayLike = 0) -> list[Decision]:
        """A decision for each of the (probes, features) vectors.

        `scores` is (probes, people in sorted order), higher for likelier, from any scoring. To verify a claim, accept
        it when the claimed person is the one who is named.

        A probe that is the mean of several recordings has lost some noise, and so lies nearer to everyone. For such
        probes, give in `spreads` the root mean square distance of those unit vectors from their mean. It lowers the
        ceiling to match.
        """
        decisions, spreads = [], np.broadcast_to(spreads, len(probes))
        for cosines, row, spread in zip(self._cosines(probes)[:, None], scores, spreads, strict=True):
            person, margin = self._repeat_margin(cosines, spread)
            if (by_score := self._score_margin(cosines, row)) > max(margin, 0):
                person, margin = int(row.argmax()), by_score
            if margin > 0:
                decisions.append(Decision(person, float(row[person]) - margin))
            else:
                decisions.append(Decision(None, float(row.max()) - max(margin, by_score)))
        return decisions
