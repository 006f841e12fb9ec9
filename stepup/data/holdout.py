"""`holdout`: a local competition with known truth, made from any training set."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eval import require_disjoint
from eval.support.console import progress
from eval.support.errors import InputError
from eval.support.files import PathLike, write_text
from eval.support.tables import write_table
from stepup.data.archive import write_archive
from stepup.data.check import load_checked
from stepup.data.dataset import Dataset, feet_of_edition
from stepup.data.folders import new_folder
from stepup.data.layout import MARKER, PROBE, REFERENCE, SIDES, TRAINING, TRIAL_ARCHIVE, TRIAL_TABLE, TestPart
from stepup.data.metadata import abbreviate
from stepup.data.parallel import in_threads
from stepup.data.protocol import REFERENCES_PER_PERSON, draw_references, parse_people
from stepup.data.raw import read_strides
from stepup.data.rows import participants_file
from stepup.data.strides import Strides

GENUINE_SHARE = 0.26
CLAIMS = 10_000
HELD_OUT_SHARE = 0.25
DISTRACTOR_SHARE = 0.25


@dataclass(frozen=True)
class Competition:
    root: Path
    truth: Path
    training_people: list[int]
    enrolled: list[int]
    distractors: list[int]
    claims: int
    genuine: int


@dataclass(frozen=True)
class Enrolling:
    """How people are enrolled. What is None follows the competition: five strides, own shoes, preferred speed."""

    footwear: str | None = None
    speed: str | None = None
    references: int | None = None

    def draw(self, strides: Strides, person: int, rng: np.random.Generator) -> np.ndarray:
        """The rows of one person's references. A choice of the user's is met exactly, or refused."""
        if self == AS_IN_THE_COMPETITION:
            return draw_references(strides, person, rng)
        allowed = strides.person == person
        for name, wanted, column in (
            ("footwear", self.footwear, strides.footwear),
            ("speed", self.speed, strides.speed),
        ):
            chosen = allowed if wanted is None else allowed & (column == wanted.upper())
            if not chosen.any():
                remedy = f"Choose among {abbreviate(np.unique(column[allowed]))}, or leave them out of --test-people"
                raise InputError(f"person {person} has no strides to enrol with {name} '{wanted}'", remedy)
            allowed = chosen
        # One stride, drawn as the competition would, settles what the user left open.
        first = np.flatnonzero(allowed)[draw_references(strides[allowed], person, rng, count=1)[0]]
        footwear, speed = strides.footwear[first], strides.speed[first]
        pool = np.flatnonzero(allowed & (strides.footwear == footwear) & (strides.speed == speed))
        count = REFERENCES_PER_PERSON if self.references is None else self.references
        if not 1 <= count <= len(pool):
            cause = f"person {person} cannot enrol {count} of {len(pool)} separate strides in {footwear} at {speed}"
            raise InputError(cause, f"Give --references from 1 to {len(pool)}, or leave them out of --test-people")
        return np.sort(rng.choice(pool, count, replace=False))


AS_IN_THE_COMPETITION = Enrolling()


def _enrolment_columns(references: Strides, claimed: np.ndarray) -> dict[str, list[object]]:
    """How the claimed person of each claim was enrolled. Someone with few strides may have several values, as W1+W2."""
    enrolments = {person: references.of_people([person]) for person in references.people}
    return {
        "EnrolledFootwear": ["+".join(np.unique(enrolments[who].footwear)) for who in claimed],
        "EnrolledSpeed": ["+".join(np.unique(enrolments[who].speed)) for who in claimed],
        "References": [len(enrolments[who]) for who in claimed],
    }


def _side_column(strides: Strides) -> dict[str, list[str]]:
    return {"Side": [SIDES[side] for side in strides.side]} if strides.feet_per_sample == 1 else {}


def _draw_enrolment(strides: Strides, person: int, enrolling: Enrolling, rng: np.random.Generator) -> np.ndarray:
    """Single footsteps are enrolled on each side."""
    sides = (np.flatnonzero((strides.person == person) & (strides.side == side)) for side in (0, 1))
    return np.concatenate([rows[enrolling.draw(strides[rows], person, rng)] for rows in sides if len(rows)])


def _write_part(root: Path, part: TestPart, strides: Strides, people: np.ndarray) -> None:
    def recordings() -> Iterator[tuple[int, np.ndarray]]:
        with progress(f"Writing {part.archive}", len(strides)) as advance:
            for recording in read_strides(strides):
                yield recording
                advance(1)

    write_archive(root / part.folder / part.archive, recordings())
    columns = {"Index": range(len(people)), part.person_column: people.tolist(), **_side_column(strides)}
    write_table(root / part.folder / part.table, columns)


def _draw_claims(true: np.ndarray, enrolled: list[int], rng: np.random.Generator) -> np.ndarray:
    place = np.searchsorted(enrolled, true)
    is_enrolled = np.isin(true, enrolled)
    other = (place + rng.integers(1, len(enrolled), len(true))) % len(enrolled)
    claimed = np.array(enrolled)[np.where(is_enrolled, other, rng.integers(len(enrolled), size=len(true)))]
    genuine = rng.permutation(np.flatnonzero(is_enrolled))[: max(1, round(GENUINE_SHARE * len(true)))]
    claimed[genuine] = true[genuine]
    return claimed


def write_competition(
    dataset: Dataset,
    root: Path,
    held_out: list[int],
    claims: int,
    seed: int,
    place: Callable[[Path, Path], object] = shutil.copyfile,
    enrolling: Enrolling = AS_IN_THE_COMPETITION,
) -> Competition:
    """Enrol and probe the `held_out` people under `root`, and `place` the others' files there for training."""
    rng = np.random.default_rng(seed)
    distractors = sorted(rng.permutation(held_out)[: int(len(held_out) * DISTRACTOR_SHARE)].tolist())
    enrolled = sorted(set(held_out) - set(distractors))
    strides = dataset.training[dataset.training.independent].of_people(held_out)
    rows = np.concatenate([_draw_enrolment(strides, person, enrolling, rng) for person in enrolled])
    references, probes = strides[rows], strides[rng.permutation(np.setdiff1d(np.arange(len(strides)), rows))[:claims]]
    if len(probes) < 2 or not np.isin(probes.person, enrolled).any():
        raise InputError(
            "has too few strides to make claims", "Hold out more people, or ask for more claims", dataset.root
        )
    require_disjoint(references.feet.ravel(), probes.feet.ravel(), "footsteps")
    claimed = _draw_claims(probes.person, enrolled, rng)
    _write_part(root, REFERENCE, references, references.person)
    _write_part(root, PROBE, probes, claimed)

    labels = (claimed == probes.person).astype(int).tolist()
    shoe = dict(zip(references.person, references.footwear, strict=True))
    truth = {
        "Index": range(len(probes)),
        "ClaimID": claimed.tolist(),
        "TrueID": probes.person.tolist(),
        "Footwear": probes.footwear.tolist(),
        "Speed": probes.speed.tolist(),
        # Only a genuine claim can be made in the enrolled pair of shoes.
        "Shoe": [
            "" if not genuine else "same" if shoe[who] == worn else "changed"
            for who, worn, genuine in zip(claimed, probes.footwear, labels, strict=True)
        ],
        "label": labels,
        **_side_column(probes),
        **_enrolment_columns(references, claimed),
    }
    write_table(root / "truth.csv", truth)
    write_text(root / "truth.txt", "".join(f"{label}\n" for label in labels))

    def copy(job: tuple[Path, Path]) -> None:
        job[1].mkdir(parents=True, exist_ok=True)
        for name in (TRIAL_TABLE, TRIAL_ARCHIVE):
            place(job[0] / name, job[1] / name)

    trials = [trial for trial in dataset.trials if trial.person not in held_out]
    jobs = [(trial.folder, root / TRAINING / f"{trial.person:03}" / trial.footwear / trial.speed) for trial in trials]
    in_threads("Copying trials", copy, jobs)
    training = sorted({trial.person for trial in trials})
    return Competition(root, root / "truth.csv", training, enrolled, distractors, len(labels), sum(labels))


def moved(competition: Competition, root: Path) -> Competition:
    return replace(competition, root=root, truth=root / competition.truth.name)


def holdout(
    dataset_root: PathLike,
    output_dir: PathLike,
    *,
    test_people: str | list[int] | None = None,
    claims: int = CLAIMS,
    seed: int = 0,
    enrol_footwear: str | None = None,
    enrol_speed: str | None = None,
    references: int | None = None,
    edition: int | None = None,
) -> Competition:
    """Hold out `test_people` (by default a random quarter), and write the organisers' layout with `truth.csv`.

    Args:
        enrol_footwear: The footwear of the references, such as "BF". By default, a pair of the person's own shoes.
        enrol_speed: Their speed, such as "W3". By default, the preferred speed.
        references: How many strides each person enrols. By default five.
        edition: 2025 for single footsteps, with five references per side. By default as in the data set, or 2026.

    Raises:
        InputError: The data set is faulty, `output_dir` is not empty, or someone lacks the strides to enrol.
    """
    enrolling = Enrolling(enrol_footwear, enrol_speed, references)
    dataset, output = (
        load_checked(dataset_root).with_feet(feet_of_edition(edition), keep_competition=False),
        Path(output_dir),
    )
    people = dataset.training.people
    if test_people is None:
        count = max(2, round(len(people) * HELD_OUT_SHARE))
        test_people = np.random.default_rng(seed).permutation(people)[:count].tolist()
    held_out = sorted(set(parse_people(test_people) if isinstance(test_people, str) else test_people))
    if not set(held_out) < set(people) or len(held_out) < 2:
        cause = f"cannot hold out {len(held_out)} people from its {len(people)}"
        raise InputError(cause, "Name at least two of its people, and leave some to train on", dataset.root)
    with new_folder(output) as building:
        if (dataset.root / MARKER).exists():
            shutil.copyfile(dataset.root / MARKER, building / MARKER)
        if participants := participants_file(dataset.root):
            shutil.copyfile(participants, building / participants.name)
        return moved(write_competition(dataset, building, held_out, claims, seed, enrolling=enrolling), output)
