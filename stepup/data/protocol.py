"""Who validates, and how people are enrolled and probed, as the competition does it."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eval.matching.claims import Claims
from eval.support.errors import InputError, abbreviate
from eval.support.files import DIGEST_CHARACTERS, fingerprint
from stepup.data.strides import Strides

# These three describe how the competition enrols people.
REFERENCES_PER_PERSON = 5
PERSONAL_SHOES = ("P1", "P2")
PREFERRED_SPEED = "W1"
# Several enrolments of each person make a validation figure depend less on which strides were drawn.
ENROLMENTS_PER_PERSON = 4
PROBES_PER_PERSON = 128
# Every probe is claimed as everyone, so a large group of people gets fewer probes per person.
MOST_CLAIMS = 120_000
# The 2026 winner validates on 10 of 150 people.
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


def as_people(people: str | Sequence[int] | None) -> list[int] | None:
    if people is None:
        return None
    return parse_people(people) if isinstance(people, str) else sorted(set(map(int, people)))


def split_people(people: list[int], validation: list[int] | None = None) -> tuple[list[int], list[int]]:
    """Return the training people and the validation people.

    By default the last fifteenth validate. That is raised to four people, or to half of them if there are under eight.
    """
    if validation is None:
        count = max(round(len(people) * VALIDATION_SHARE), min(FEWEST_VALIDATION_PEOPLE, len(people) // 2))
        validation = people[len(people) - count :]
    if absent := sorted(set(validation) - set(people)):
        cause = f"validation people {abbreviate(absent)} have no strides in this data set"
        raise InputError(cause, f"Choose --val-people among {abbreviate(people)}")
    training = sorted(set(people) - set(validation))
    if len(training) < 2 or len(set(validation)) < 2:
        cause = f"{len(training)} people would train and {len(validation)} validate"
        raise InputError(cause, "At least two are needed for each: add people, or change --val-people")
    return training, sorted(set(validation))


def draw_references(
    strides: Strides, person: int, rng: np.random.Generator, turn: int = 0, count: int = REFERENCES_PER_PERSON
) -> np.ndarray:
    """Draw the rows of `count` references: in one personal shoe at the preferred speed, if the person has enough."""
    own = strides.person == person
    count = max(1, min(count, int(own.sum()) // 2))
    shoes = np.unique(strides.footwear[own]).tolist()
    shoes = [shoe for shoe in shoes if shoe in PERSONAL_SHOES] or shoes
    in_shoe = own & (strides.footwear == shoes[turn % len(shoes)])
    best_first = in_shoe & (strides.speed == PREFERRED_SPEED), in_shoe, own
    pool = next(rows for rows in best_first if rows.sum() >= count)
    return np.sort(rng.choice(np.flatnonzero(pool), count, replace=False))


def competition_claims(references: Strides, probes: Strides) -> Claims:
    """A single footstep is compared with the claimed person's references of its side, or else of the other."""
    enrolled = np.unique(references.identity)
    enrolments = [np.flatnonzero(references.identity == identity) for identity in enrolled]
    claimed = np.where(np.isin(probes.identity, enrolled), probes.identity, probes.identity ^ 1)
    return Claims(enrolments, np.arange(len(probes)), np.searchsorted(enrolled, claimed))


@dataclass(frozen=True, eq=False)
class ClaimSet:
    """Claims with known truth, whose references and probes are rows of the same `strides`.

    Each person, or each side of a person, is enrolled once per turn. The enrolments are in the order of the turns.
    """

    strides: Strides
    claims: Claims
    # A number for each claim, which does not depend on who else is in the group. `fuse` matches claims by these.
    keys: np.ndarray

    @property
    def _first_reference(self) -> np.ndarray:
        return self.claims.first_references[self.claims.target]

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
    def fingerprint(self) -> str:
        return hashlib.sha256(self.keys.tobytes()).hexdigest()[:DIGEST_CHARACTERS]


def number_key(*values: object) -> int:
    """Return a fingerprint of the values as a number of 60 bits, which fits a signed 64-bit integer."""
    return int(fingerprint(*values)[:15], 16)


def validation_claim_set(strides: Strides, references: int = REFERENCES_PER_PERSON) -> ClaimSet:
    """Enrol everyone several times, and claim each enrolment with every probe that is no reference in that turn."""
    strides = strides[strides.independent]
    people, identities = strides.people, np.unique(strides.identity).tolist()
    per_identity = np.clip(MOST_CLAIMS // (ENROLMENTS_PER_PERSON * len(people) * len(identities)), 2, PROBES_PER_PERSON)
    rows_of = {identity: np.flatnonzero(strides.identity == identity) for identity in identities}
    probes, probe_keys = [], np.zeros(len(strides), np.int64)
    for identity, own in rows_of.items():
        places = np.random.default_rng(identity).permutation(len(own))[: per_identity + references]
        probes.append(own[places])
        probe_keys[own[places]] = [number_key(identity, place) for place in places.tolist()]
    enrolments, probed, keys = [], [], []
    for turn in range(ENROLMENTS_PER_PERSON):
        drawn = {}
        for identity, own in rows_of.items():
            rng = np.random.default_rng([identity, turn + 1])
            drawn[identity] = own[draw_references(strides[own], strides.person[own[0]], rng, turn, references)]
        others = np.setdiff1d(np.concatenate(probes), np.concatenate(list(drawn.values())))
        for identity, rows in drawn.items():
            enrolments.append(rows)
            probed.append(others[strides.side[others] == strides.side[rows[0]]])
            keys.append(probe_keys[probed[-1]] ^ number_key(identity, turn, references))
    used = np.unique(np.concatenate(enrolments + probes))
    claims = Claims(
        [np.searchsorted(used, rows) for rows in enrolments],
        np.searchsorted(used, np.concatenate(probed)),
        np.repeat(np.arange(len(enrolments)), [len(rows) for rows in probed]),
    )
    claim_set = ClaimSet(strides[used], claims, np.concatenate(keys))
    if claim_set.labels.all() or not claim_set.labels.any():
        cause = f"validation people {abbreviate(strides.people)} have too few strides to enrol and probe"
        raise InputError(cause, "Validate on at least two people who have two separate strides each")
    return claim_set
