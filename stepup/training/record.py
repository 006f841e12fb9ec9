"""`held_out.pt`: all that a report needs to know about the people whom a run or a training held out.

It holds their metadata, their claims and a few small pictures, and no path. So a report never opens the data set.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from eval.matching.claims import Claims
from eval.support.console import warn
from eval.support.errors import InputError
from stepup.data.fingerprints import strides_key
from stepup.data.layout import MARKER
from stepup.data.protocol import ClaimSet, number_key
from stepup.data.raw import read_strides
from stepup.data.rows import Row, participant_rows, participants_file, stride_rows
from stepup.data.strides import Strides
from stepup.models.checkpoint import load_tensors, save_tensors, tensor_file
from stepup.models.description import Description

RECORD_FILE, RECORD_NAME, RECORD_VERSION = "held_out.pt", "record of held-out people", 1
RECORD = tensor_file(RECORD_NAME)
# This many genuine claims are pictured, and as many impostor claims. Each needs two trials to be read.
PICTURED_CLAIMS = 3
PICTURED_REFERENCES = 5

# A rate in percent, and the two ends of its 95% interval.
Measured = Sequence[float]


@dataclass(frozen=True)
class RecordSummary:
    """How the models were made, in plain values."""

    # "run" or "train".
    command: str
    origins: list[dict[str, Any]]
    recipes: dict[str, Description]
    seed: int
    # What else decides the result, such as the folds and the steps.
    settings: dict[str, Any]
    # Each has a name, recipe, steps and history. Those of a run also say whether they are used, and how they score.
    members: list[dict[str, Any]]
    all_pairs: dict[str, Measured]
    # How many people are enrolled together, and with how many strides each.
    gallery_people: int
    references: int
    threshold: float
    # For each fold of a run: the choice of the other folds, and the members that it uses.
    folds: list[dict[str, Any]] = field(default_factory=list)
    # For each recipe of a run's system: its share and its way of scoring.
    shares: dict[str, Sequence[Any]] = field(default_factory=dict)
    enrolled_fmr: float | None = None
    ending: str | None = None
    # The fingerprint of a training's `last.pt`.
    checkpoint: str | None = None


@dataclass(frozen=True, eq=False)
class Record:
    """The strides of all folds are in one list, fold after fold, and the claims point into it."""

    about: RecordSummary
    data_name: str
    is_simulated: bool
    # All training people, whether held out or not.
    people_in_data: int
    # One value per stride.
    fold: np.ndarray
    person: np.ndarray
    footwear: np.ndarray
    speed: np.ndarray
    # 1 for a single right footstep, and otherwise 0.
    side: np.ndarray
    rows: list[Row]
    participants: dict[int, Row]
    claims: Claims
    # One value per claim. Equal keys mean the same claim on the same recordings, in any run.
    keys: np.ndarray
    same_shoe: np.ndarray
    # By the name of the system. The first is the one that the report studies.
    scores: dict[str, np.ndarray]
    # The worst claims, and the peak pressure in kPa of their strides, each (feet, length, width).
    worst: np.ndarray
    peaks: dict[int, np.ndarray]
    # Only `train` stores them here. A run keeps them in the folders of its members.
    embeddings: np.ndarray | None = None


# The fields that are stored just as they are.
AS_JSON = ("data_name", "is_simulated", "people_in_data", "rows")
AS_TENSORS = ("fold", "person", "side", "keys", "same_shoe", "worst")


def _pooled_claims(folds: Sequence[ClaimSet]) -> Claims:
    enrolments: list[np.ndarray] = []
    probes, targets, start = [], [], 0
    for claim_set in folds:
        probes.append(claim_set.claims.probe + start)
        targets.append(claim_set.claims.target + len(enrolments))
        enrolments += [rows + start for rows in claim_set.claims.enrolments]
        start += len(claim_set.strides)
    return Claims(enrolments, np.concatenate(probes), np.concatenate(targets))


def _keys_with_data(claim_set: ClaimSet, everyone: Strides) -> np.ndarray:
    """Mix the fingerprint of the recordings into each claim's key, since another data set may have the same IDs."""
    people = claim_set.strides.people
    recordings = [strides_key(everyone.of_people([person])) for person in people]
    walker, target = (np.array([number_key(side, key) for key in recordings]) for side in (0, 1))
    return (
        claim_set.keys
        ^ walker[np.searchsorted(people, claim_set.people)]
        ^ target[np.searchsorted(people, claim_set.claimed)]
    )


def worst_claims(scores: np.ndarray, people: np.ndarray, claimed: np.ndarray) -> np.ndarray:
    """The lowest genuine claims and then the highest impostor claims, with one per claimed person in each class."""
    found = []
    for rows, sign in ((np.flatnonzero(people == claimed), 1), (np.flatnonzero(people != claimed), -1)):
        ordered = rows[np.argsort(sign * scores[rows], kind="stable")]
        firsts = np.sort(np.unique(claimed[ordered], return_index=True)[1])
        found.append(ordered[firsts[:PICTURED_CLAIMS]])
    return np.concatenate(found)


def _peaks(folds: Sequence[ClaimSet], rows: np.ndarray) -> dict[int, np.ndarray]:
    peaks, start = {}, 0
    for claim_set in folds:
        own = rows[(start <= rows) & (rows < start + len(claim_set.strides))]
        for place, stride in read_strides(claim_set.strides[own - start]):
            peaks[int(own[place])] = stride.max(axis=-3).reshape(-1, *stride.shape[-2:]).astype(np.float32)
        start += len(claim_set.strides)
    return peaks


def _participants(root: Path, people: list[int]) -> dict[int, Row]:
    path = participants_file(root)
    try:
        return participant_rows(path, people) if path else {}
    except InputError as fault:  # Training never needs this table, so its faults must not cost a result.
        warn(f"{fault} Then give it to 'stepup report' with --participants.")
        return {}


def make_record(
    about: RecordSummary,
    root: Path,
    everyone: Strides,
    folds: Sequence[ClaimSet],
    scores: dict[str, np.ndarray],
    embeddings: np.ndarray | None = None,
) -> Record:
    """`everyone` holds the training strides of the data set at `root`. `scores` has one number per claim of `folds`."""
    person, footwear, speed, side = (
        np.concatenate([getattr(claim_set.strides, name) for claim_set in folds])
        for name in ("person", "footwear", "speed", "side")
    )
    claims = _pooled_claims(folds)
    claimed = np.concatenate([claim_set.claimed for claim_set in folds])
    worst = worst_claims(next(iter(scores.values())), person[claims.probe], claimed)
    references = [claims.enrolments[target][:PICTURED_REFERENCES] for target in claims.target[worst]]
    return Record(
        about=about,
        data_name=root.resolve().name,
        is_simulated=(root / MARKER).exists(),
        people_in_data=len(everyone.people),
        fold=np.repeat(np.arange(len(folds)), [len(claim_set.strides) for claim_set in folds]),
        person=person,
        footwear=footwear,
        speed=speed,
        side=side,
        rows=[row for claim_set in folds for row in stride_rows(claim_set.strides)],
        participants=_participants(root, np.unique(person).tolist()),
        claims=claims,
        keys=np.concatenate([_keys_with_data(claim_set, everyone) for claim_set in folds]),
        same_shoe=np.concatenate([claim_set.same_shoe for claim_set in folds]),
        scores=scores,
        worst=worst,
        peaks=_peaks(folds, np.unique(np.concatenate([claims.probe[worst], *references]))),
        embeddings=embeddings,
    )


def save_record(record: Record, folder: Path) -> None:
    # Text goes in as one JSON string, which loads far faster than many small pickled ones.
    plain = {name: getattr(record, name) for name in AS_JSON}
    plain |= {"footwear": record.footwear.tolist(), "speed": record.speed.tolist()}
    plain |= {"about": asdict(record.about), "participants": list(record.participants.items())}
    plain["enrolments"] = [rows.tolist() for rows in record.claims.enrolments]
    content = {
        "record_version": RECORD_VERSION,
        "plain": json.dumps(plain),
        "claims": torch.from_numpy(np.stack([record.claims.probe, record.claims.target]).astype(np.int32)),
        "scores": {name: torch.from_numpy(scores) for name, scores in record.scores.items()},
        "peaks": {row: torch.from_numpy(peak) for row, peak in record.peaks.items()},
        "embeddings": None if record.embeddings is None else torch.from_numpy(record.embeddings),
    }
    content |= {name: torch.from_numpy(getattr(record, name)) for name in AS_TENSORS}
    save_tensors(folder / RECORD_FILE, RECORD_NAME, content)


def load_record(folder: Path) -> Record:
    """Raises InputError if the folder's record is damaged, or is from a later release."""
    path = folder / RECORD_FILE
    content = load_tensors(path, RECORD_NAME)
    if content.get("record_version") != RECORD_VERSION:
        raise InputError(f"has record version {content.get('record_version')}", "Upgrade stepup-gait", path)
    plain, (probe, target) = json.loads(content["plain"]), content["claims"].numpy().astype(np.int64)
    return Record(
        about=RecordSummary(**plain["about"]),
        participants=dict(plain["participants"]),
        claims=Claims([np.array(rows) for rows in plain["enrolments"]], probe, target),
        scores={name: scores.numpy() for name, scores in content["scores"].items()},
        peaks={row: peak.numpy() for row, peak in content["peaks"].items()},
        embeddings=None if content["embeddings"] is None else content["embeddings"].numpy(),
        footwear=np.array(plain["footwear"]),
        speed=np.array(plain["speed"]),
        **{name: plain[name] for name in AS_JSON},
        **{name: content[name].numpy() for name in AS_TENSORS},
    )
