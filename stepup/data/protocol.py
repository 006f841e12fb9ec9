"""Who validates, and how people are enrolled and probed, as the competition does it."""

import re
from dataclasses import dataclass

import numpy as np

from eval.support.errors import InputError
from eval.support.files import fingerprint
from stepup.data.metadata import some
from stepup.data.strides import Strides

REFERENCES_PER_PERSON = 5
PERSONAL_SHOES = ("P1", "P2")
PREFERRED_SPEED = "W1"
# Several enrolments of each person make a validation figure depend less on which strides were drawn.
ENROLMENTS_PER_PERSON = 4
PROBES_PER_PERSON = 128
VALIDATION_SHARE = 10 / 150
FEWEST_VALIDATION_PEOPLE = 4


def parse_people(text: str) -> list[int]:
    """'1-3,7' is people 1, 2, 3 and 7."""
    people: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,6})\s*(?:-\s*(\d{1,6})\s*)?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise InputError(f"'{text}' is not a list of people", "Write it like 141-150 or 3,7,20-22")
        people += range(int(match[1]), int(match[2] or match[1]) + 1)
    return sorted(set(people))


def split_people(people: list[int], validation: list[int] | None = None) -> tuple[list[int], list[int]]:
    """(training, validation). By default the last fifteenth validate, and at least four where there are eight."""
    if validation is None:
        count = max(round(len(people) * VALIDATION_SHARE), min(FEWEST_VALIDATION_PEOPLE, len(people) // 2))
        validation = people[len(people) - count :]
    if absent := sorted(set(validation) - set(people)):
        cause = f"validation people {some(absent)} have no strides in this data set"
        raise InputError(cause, f"Choose --val-people among {some(people)}")
    training = sorted(set(people) - set(validation))
    if len(training) < 2 or len(set(validation)) < 2:
        cause = f"{len(training)} people would train and {len(validation)} validate"
        raise InputError(cause, "At least two are needed for each: add people, or change --val-people")
    return training, sorted(set(validation))


def draw_references(strides: Strides, person: int, rng: np.random.Generator, turn: int = 0) -> np.ndarray:
    """Rows of five strides in one personal shoe at the preferred speed, or the nearest that the person has."""
    own = strides.person == person
    count = max(1, min(REFERENCES_PER_PERSON, int(own.sum()) // 2))
    shoes = np.unique(strides.footwear[own]).tolist()
    shoes = [shoe for shoe in shoes if shoe in PERSONAL_SHOES] or shoes
    in_shoe = own & (strides.footwear == shoes[turn % len(shoes)])
    pool = next(rows for rows in (in_shoe & (strides.speed == PREFERRED_SPEED), in_shoe, own) if rows.sum() >= count)
    return np.sort(rng.choice(np.flatnonzero(pool), count, replace=False))


@dataclass(frozen=True, eq=False)
class Claims:
    """Claim i says that probe `probe[i]` belongs to the enrolment whose reference rows are `enrolments[target[i]]`."""

    enrolments: list[np.ndarray]
    probe: np.ndarray
    target: np.ndarray


def competition_claims(references: Strides, probes: Strides) -> Claims:
    enrolments = [np.flatnonzero(references.person == person) for person in references.people]
    return Claims(enrolments, np.arange(len(probes)), np.searchsorted(references.people, probes.person))


@dataclass(frozen=True, eq=False)
class Trials:
    """Claims with known truth, whose references and probes are rows of the same `strides`."""

    strides: Strides
    claims: Claims

    @property
    def _first_reference(self) -> np.ndarray:
        return np.array([rows[0] for rows in self.claims.enrolments])[self.claims.target]

    @property
    def people(self) -> np.ndarray:
        return self.strides.person[self.claims.probe]

    @property
    def claimed(self) -> np.ndarray:
        return self.strides.person[self._first_reference]

    @property
    def labels(self) -> np.ndarray:
        return self.people == self.claimed

    @property
    def same_shoe(self) -> np.ndarray:
        return self.strides.footwear[self.claims.probe] == self.strides.footwear[self._first_reference]

    @property
    def speed(self) -> np.ndarray:
        return self.strides.speed[self.claims.probe]

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.strides.feet[self.claims.probe].tolist(), self.claimed.tolist())


def validation_trials(strides: Strides) -> Trials:
    """Enrol everyone, and claim each of them with every probe that is not among those references."""
    rng = np.random.default_rng(0)
    strides = strides[strides.independent]
    enrolments, probes = [], []
    for person in strides.people:
        enrolments += [draw_references(strides, person, rng, turn) for turn in range(ENROLMENTS_PER_PERSON)]
        probes.append(rng.permutation(np.flatnonzero(strides.person == person))[:PROBES_PER_PERSON])
    used = np.unique(np.concatenate(enrolments + probes))
    enrolments = [np.searchsorted(used, rows) for rows in enrolments]
    probed = [np.setdiff1d(np.searchsorted(used, np.concatenate(probes)), rows) for rows in enrolments]
    target = np.repeat(np.arange(len(enrolments)), [len(rows) for rows in probed])
    trials = Trials(strides[used], Claims(enrolments, np.concatenate(probed), target))
    if trials.labels.all() or not trials.labels.any():
        cause = f"validation people {some(strides.people)} have too few strides to enrol and probe"
        raise InputError(cause, "Validate on at least two people who have two separate strides each")
    return trials
