"""Scoring footsteps against enrolled people, and deciding between a name and "unknown".

The system's own threshold is not used. It was chosen for a single claim on the training mat, whereas a stranger here is
compared with every enrolled person, often on another mat. The limits come from the gallery itself, by the rule in
`eval.matching.open_set`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eval import subject_folds
from eval.matching.answers import Answer
from eval.matching.gallery import Recordings
from eval.matching.open_set import MIN_STRANGERS, Decision, OpenSetRule, is_comparable, stranger_score_limit
from stepup.experiment.system import Enrolment, System, every_claim, joined, rows_by_side
from stepup.recognition.footsteps import from_rows

# The rule measures distances after a whitening with this shrinkage, whatever the system's own is, so that one
# ceiling suits every system.
SHRINKAGE = 0.1
# The ceiling is the greatest distance at which a footstep can count as a close match. About 1% of the pairs of
# footsteps by different people are this close, if the system was trained on such footsteps.
# This constant and the next were set on CAD WALK's training people, with systems that had not seen them.
CEILING = 1.0
# In a gallery of one, the ceiling is this share of the distance between the person's left and mirrored right foot.
SHARE_OF_FEET_DISTANCE = 0.75
# The ceiling is measured on at most this many footsteps, which bounds the work.
MAX_COMPARED_STEPS = 400
# To bound the work, people are left out as strangers in at most this many folds, of at most this many footsteps each.
MAX_FOLDS, MAX_STRANGER_STEPS = 10, 200

# A footstep's scores against the people, and the decision that it would get alone.
JudgedStep = tuple[np.ndarray, Decision]


def rule_vectors(system: System, footsteps: Enrolment) -> np.ndarray:
    """Return unit vectors that do not depend on who is enrolled. Members are weighted as in the fusion."""
    members = zip(system.scorer.member_weights, system.scorer.backends, footsteps.transformed, strict=True)
    blocks = [weight * replace(backend, centre=None).vectors(own, SHRINKAGE) for weight, backend, own in members]
    return np.hstack(blocks, dtype=np.float32)


class _PeopleScorer:
    """Scores footsteps against a fixed set of people, after subtracting those people's mean embedding."""

    def __init__(self, system: System, people: Sequence[Enrolment]) -> None:
        self.people, self.references = people, joined(people).transformed
        rows, sides = rows_by_side(people)
        self.scorer = system.scorer.centred(self.references, rows, sides=sides)

    def __call__(self, probes: Enrolment) -> np.ndarray:
        """Return scores of shape (probes, people)."""
        margins = self.scorer.margins(self.references, probes.transformed, every_claim(self.people, probes.sides))
        return margins.reshape(len(probes.sides), -1)


def _by_person(rows: Recordings, footsteps: Enrolment) -> dict[str, Enrolment]:
    subjects = np.array(rows.subjects)
    return {name: footsteps.part(np.flatnonzero(subjects == name)) for name in rows.people}


def _score_limit(system: System, enrolled: dict[str, Enrolment], background: dict[str, Enrolment]) -> float:
    """Estimate the score that strangers rarely exceed, by leaving people out in turn and scoring them as strangers."""
    everyone = enrolled | background
    if len(everyone) < MIN_STRANGERS:
        return math.inf
    names = np.array(list(everyone))
    best: list[float] = []
    strangers: list[str] = []
    for kept, left_out in subject_folds(names, min(len(names), MAX_FOLDS)):
        if others := [enrolled[name] for name in names[kept] if name in enrolled]:
            owners = names[left_out].repeat([len(everyone[name].sides) for name in names[left_out]])
            rows = np.arange(0, len(owners), math.ceil(len(owners) / MAX_STRANGER_STEPS))
            probes = joined([everyone[name] for name in names[left_out]]).part(rows)
            best += _PeopleScorer(system, others)(probes).max(1).tolist()
            strangers += owners[rows].tolist()
    return stranger_score_limit(best, strangers)


def _of_side(rows: Recordings, sides: np.ndarray, side: int) -> Recordings:
    """Select each person's footsteps of this side or, if they have none, of the other side."""
    subjects = np.array(rows.subjects, str)
    return rows.part(np.flatnonzero((sides == side) | ~np.isin(subjects, subjects[sides == side])))


def find_ceiling(enrolled: Recordings, sides: np.ndarray) -> float:
    """Return the greatest distance at which a footstep can count as a close match. It is 0 for a gallery of one foot.

    People look more alike to a system that was trained on other kinds of feet or mats. So the ceiling is lowered by the
    median cosine between two enrolled people, which is near 0 when the system suits the data.
    """
    rows = np.random.default_rng(0).permutation(len(enrolled))[:MAX_COMPARED_STEPS]
    vectors, people, sides = enrolled.vectors[rows], np.array(enrolled.subjects)[rows], sides[rows]
    cosine_distances = np.maximum(1 - vectors @ vectors.T, 0)
    if (two_people := people[:, None] != people).any():
        return CEILING * min(1.0, float(np.median(cosine_distances[two_people])))
    if (two_feet := sides[:, None] != sides).any():
        return min(CEILING, SHARE_OF_FEET_DISTANCE * math.sqrt(2 * np.median(cosine_distances[two_feet])))
    return 0.0


class Matcher:
    """Everything that is fitted on a gallery. `enrolled` and `background` are rows as the gallery keeps them."""

    def __init__(self, system: System, enrolled: Recordings, background: Recordings) -> None:
        self.system, self.people = system, enrolled.people
        own, others = from_rows(enrolled, system), from_rows(background, system)
        enrolled = replace(enrolled, vectors=rule_vectors(system, own))
        if background:
            background = replace(background, vectors=rule_vectors(system, others))
        by_person = _by_person(enrolled, own)
        self._scores = _PeopleScorer(system, list(by_person.values()))
        strangers = _by_person(background, others) if is_comparable(enrolled, background) else {}
        limits = find_ceiling(enrolled, own.sides), _score_limit(system, by_person, strangers)
        self._rules = [
            OpenSetRule(_of_side(enrolled, own.sides, side), _of_side(background, others.sides, side), *limits)
            for side in (0, 1)
        ]

    def judge(self, footsteps: Enrolment) -> list[JudgedStep]:
        """Score each footstep, and decide on it alone."""
        scores, vectors = self._scores(footsteps), rule_vectors(self.system, footsteps)
        decisions: dict[int, Decision] = {}
        for side in np.unique(footsteps.sides):
            rows = np.flatnonzero(footsteps.sides == side)
            decisions |= zip(rows.tolist(), self._rules[side].decide(vectors[rows], scores[rows]), strict=True)
        return [(row, decisions[place]) for place, row in enumerate(scores)]

    def combine(self, judged: Sequence[JudgedStep]) -> Answer:
        """Give one answer for several footsteps, by comparing their mean scores with the mean of their thresholds."""
        scores = np.mean([row for row, _ in judged], axis=0)
        threshold = float(np.mean([decision.threshold for _, decision in judged]))
        order = np.argsort(-scores, kind="stable")
        if {decision.person for _, decision in judged} - {None} != {order[0]}:
            # A footstep was named as someone else, or none was named at all. The answer must then be "unknown".
            threshold = max(threshold, float(scores.max()))
        return Answer([(self.people[person], float(scores[person])) for person in order], threshold)
