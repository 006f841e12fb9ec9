"""`holdout`: a local competition with known truth, made from any training set."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eval import require_disjoint
from eval.support.console import progress
from eval.support.errors import InputError, abbreviate
from eval.support.files import PathLike, write_text
from eval.support.tables import write_table
from stepup.data.archive import write_archive
from stepup.data.check import load_checked
from stepup.data.dataset import Dataset, feet_of_edition
from stepup.data.folders import new_folder
from stepup.data.layout import MARKER, PROBE, REFERENCE, SIDES, TRAINING, TRIAL_ARCHIVE, TRIAL_TABLE, TestPart, Trial
from stepup.data.parallel import in_threads
from stepup.data.protocol import REFERENCES_PER_PERSON, draw_references, parse_people
from stepup.data.raw import read_strides
from stepup.data.rows import participants_file
from stepup.data.strides import Strides

# The 2026 competition has 10,000 claims. Its truth is secret, so its share of genuine claims is an estimate.
GENUINE_SHARE = 0.26
CLAIMS = 10_000
# By default this share of the people is held out, and this share of those is not enrolled.
HELD_OUT_SHARE = 0.25
DISTRACTOR_SHARE = 0.25

# Copies or moves a file from the first path to the second.
Transfer = Callable[[Path, Path], object]


@dataclass(frozen=True)
class Competition:
    """A data set with known truth, as `holdout` and `simulate` write it.

    Attributes:
        root: Its folder, for `--dataset-root`.
        truth: Its `truth.csv`, for `stepup score --truth`.
        training_people: The IDs of the training people.
        enrolled: The IDs of the people who have references.
        distractors: The IDs of the people who have probes but no references.
        claims: The number of claims.
        genuine: The number of genuine claims.
    """

    root: Path
    truth: Path
    training_people: list[int]
    enrolled: list[int]
    distractors: list[int]
    claims: int
    genuine: int


@dataclass(frozen=True)
class EnrolmentRule:
    """How people are enrolled. None means as in the competition: own shoes, preferred speed and five strides."""

    footwear: str | None = None
    speed: str | None = None
    references: int | None = None

    def draw(self, strides: Strides, person: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the rows of one person's references. Raises InputError if the rule cannot be met exactly."""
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
        # If the footwear or the speed was not given, take it from one stride that is drawn as in the competition.
        first = np.flatnonzero(allowed)[draw_references(strides[allowed], person, rng, count=1)[0]]
        footwear, speed = strides.footwear[first], strides.speed[first]
        pool = np.flatnonzero(allowed & (strides.footwear == footwear) & (strides.speed == speed))
        count = REFERENCES_PER_PERSON if self.references is None else self.references
        if not 1 <= count <= len(pool):
            cause = f"person {person} cannot enrol {count} of {len(pool)} separate strides in {footwear} at {speed}"
            raise InputError(cause, f"Give --references from 1 to {len(pool)}, or leave them out of --test-people")
        return np.sort(rng.choice(pool, count, replace=False))


AS_IN_THE_COMPETITION = EnrolmentRule()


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


def _draw_enrolment(strides: Strides, person: int, rule: EnrolmentRule, rng: np.random.Generator) -> np.ndarray:
    """Draw the rows of one person's references. Single footsteps are drawn separately for each side."""
    sides = (np.flatnonzero((strides.person == person) & (strides.side == side)) for side in (0, 1))
    return np.concatenate([rows[rule.draw(strides[rows], person, rng)] for rows in sides if len(rows)])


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
    """Choose whom each probe claims to be. `true` holds the person who made each probe."""
    is_enrolled = np.isin(true, enrolled)
    # An enrolled person claims to be another enrolled person, and a distractor claims to be anyone.
    someone_else = (np.searchsorted(enrolled, true) + rng.integers(1, len(enrolled), len(true))) % len(enrolled)
    anyone = rng.integers(len(enrolled), size=len(true))
    claimed = np.array(enrolled)[np.where(is_enrolled, someone_else, anyone)]
    genuine_count = max(1, round(GENUINE_SHARE * len(true)))
    genuine = rng.permutation(np.flatnonzero(is_enrolled))[:genuine_count]
    claimed[genuine] = true[genuine]
    return claimed


def _write_truth(root: Path, references: Strides, probes: Strides, claimed: np.ndarray) -> None:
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


def _write_training(root: Path, trials: list[Trial], transfer: Transfer) -> None:
    def write(trial: Trial) -> None:
        folder = root / TRAINING / f"{trial.person:03}" / trial.footwear / trial.speed
        folder.mkdir(parents=True, exist_ok=True)
        for name in (TRIAL_TABLE, TRIAL_ARCHIVE):
            transfer(trial.folder / name, folder / name)

    in_threads("Copying trials", write, trials)


def write_competition(
    dataset: Dataset,
    root: Path,
    held_out: list[int],
    claims: int,
    seed: int,
    transfer: Transfer = shutil.copyfile,
    rule: EnrolmentRule = AS_IN_THE_COMPETITION,
) -> Competition:
    """Write references, probes and truth for the `held_out` people, and everyone else's trials for training."""
    rng = np.random.default_rng(seed)
    distractors = sorted(rng.permutation(held_out)[: int(len(held_out) * DISTRACTOR_SHARE)].tolist())
    enrolled = sorted(set(held_out) - set(distractors))
    strides = dataset.training[dataset.training.independent].of_people(held_out)
    reference_rows = np.concatenate([_draw_enrolment(strides, person, rule, rng) for person in enrolled])
    other_rows = np.setdiff1d(np.arange(len(strides)), reference_rows)
    references = strides[reference_rows]
    probes = strides[rng.permutation(other_rows)[:claims]]
    if len(probes) < 2 or not np.isin(probes.person, enrolled).any():
        remedy = "Hold out more people, or ask for more claims"
        raise InputError("has too few strides to make claims", remedy, dataset.root)
    require_disjoint(references.feet.ravel(), probes.feet.ravel(), "footsteps")
    claimed = _draw_claims(probes.person, enrolled, rng)

    _write_part(root, REFERENCE, references, references.person)
    _write_part(root, PROBE, probes, claimed)
    _write_truth(root, references, probes, claimed)
    trials = [trial for trial in dataset.trials if trial.person not in held_out]
    _write_training(root, trials, transfer)
    training_people = sorted({trial.person for trial in trials})
    genuine = int(np.sum(claimed == probes.person))
    return Competition(root, root / "truth.csv", training_people, enrolled, distractors, len(probes), genuine)


def with_root(competition: Competition, root: Path) -> Competition:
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
    """Turn a training set into a local competition with known truth, in the organisers' layout.

    Args:
        dataset_root: Any data set with training trials, such as the public release.
        output_dir: A new or empty folder for the competition and its `truth.csv`.
        test_people: The IDs of the people to hold out, as a list or as text such as "121-150". By default, a random
            quarter of the people. A quarter of the held-out people are distractors, and the others are enrolled.
        claims: The largest number of claims. There are fewer if the held-out people have too few strides.
        seed: The same seed gives the same people, references and claims.
        enrol_footwear: The footwear of the references, such as "BF". By default, a pair of the person's own shoes.
        enrol_speed: The speed of the references, such as "W3". By default, the preferred speed.
        references: The number of reference strides per person. By default, five.
        edition: 2025 for single footsteps, with five references per side, or 2026 for strides. By default, the
            edition of the data set.

    Returns:
        The paths of the competition and its truth, and who has which role.

    Raises:
        InputError: If the data set has a fault, `output_dir` is not empty, or someone lacks the strides to enrol.
    """
    rule = EnrolmentRule(enrol_footwear, enrol_speed, references)
    dataset = load_checked(dataset_root).with_feet(feet_of_edition(edition), keep_competition=False)
    output = Path(output_dir)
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
        return with_root(write_competition(dataset, building, held_out, claims, seed, rule=rule), output)
