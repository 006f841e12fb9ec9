"""Finding one footstep and its row, without reading the rest of the data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eval.support.errors import InputError, abbreviate
from eval.support.files import PathLike
from eval.support.tables import parse_number, read_table
from stepup.data.dataset import raise_first
from stepup.data.layout import PROBE, REFERENCE, SIDES, TRIAL_ARCHIVE, TRIAL_TABLE, TestPart, Trial
from stepup.data.metadata import IS_RIGHT, read_test_part, read_trial
from stepup.data.raw import read_footsteps
from stepup.data.rows import row_of
from stepup.data.search import find_trials
from stepup.data.strides import Source, pair_footsteps

Value = int | float | str | None


class FoundFootstep(NamedTuple):
    """One footstep and its metadata.

    Attributes:
        pressure: An array in kPa, of shape (101, 75, 40): time, toe to heel, and width. A right foot is not mirrored.
        row: Every column of its metadata. Numbers are converted from text, and a missing value is None.
    """

    pressure: np.ndarray
    row: dict[str, Value]


def _value(cell: str) -> Value:
    try:
        number = parse_number(cell)
    except ValueError:
        return cell or None
    return int(cell) if cell.removeprefix("-").isdecimal() else number


def _read_with_rows(source: Source, rows: Sequence[dict[str, str]]) -> Iterator[tuple[int, FoundFootstep]]:
    for place, pressure, _ in read_footsteps(source):
        yield place, FoundFootstep(pressure.copy(), {name: _value(cell) for name, cell in rows[place].items()})


class TrialReader:
    """Reads chosen footsteps of one trial."""

    def __init__(self, trial: Trial) -> None:
        faults: list[InputError] = []
        steps = read_trial(trial, faults)
        raise_first(faults)
        self.trial = trial
        self.table = read_table(trial.folder / TRIAL_TABLE, ["FootstepID"])
        self.ids = steps.ids or []
        self.right = steps.right or []
        excluded = steps.excluded or []
        self.strides = pair_footsteps(self.ids, steps.passes or [], self.right, excluded)
        self.kept = [row for row in range(len(self.ids)) if not excluded[row]]

    def read(self, rows: Sequence[int]) -> list[FoundFootstep]:
        """The footsteps of some rows of the table. A stacked archive is read only as far as the last of them."""
        keys = tuple(self.ids[row] for row in rows)
        right = tuple(bool(self.right[row]) for row in rows)
        source = Source(self.trial.folder / TRIAL_ARCHIVE, keys, right, tuple(self.ids))
        found = dict(islice(_read_with_rows(source, [row_of(self.table, row) for row in rows]), len(rows)))
        return [found[place] for place in range(len(rows))]

    def first_stride(self) -> list[FoundFootstep]:
        """The two feet of the first stride. Without a stride, the first footstep that is not excluded, if any."""
        return self.read(self.strides[0][:2] if self.strides else self.kept[:1])


@dataclass(frozen=True)
class PartReader:
    """Reads chosen references or probes."""

    root: Path
    part: TestPart
    # The person of each reference, or the claimed person of each probe.
    people: list[int]
    # Whether each one is a right foot. Only the 2025 edition has this.
    right: list[bool] | None

    @classmethod
    def open(cls, root: Path, part: TestPart) -> "PartReader":
        if not (root / part.folder).is_dir():
            find_trials(root)  # This raises a clearer error if the folder is not a data set at all.
            raise InputError(f"has no folder '{part.folder}'", "Name a person, or make one with 'stepup holdout'", root)
        faults: list[InputError] = []
        if (found := read_test_part(root, part, faults)) is None:
            raise faults[0]
        return cls(root, part, *found)

    def read(self, index: int) -> list[FoundFootstep]:
        """The feet of one sample: left and right, or in the 2025 edition only one."""
        folder = self.root / self.part.folder
        if not 0 <= index < len(self.people):
            remedy = f"Give one from 0 to {len(self.people) - 1}"
            raise InputError(f"has no Index {index}", remedy, folder / self.part.table)
        table = read_table(folder / self.part.table, ["Index"])
        row = row_of(table, table.integers("Index").index(index))
        sides = [SIDES[self.right[index]]] if self.right else SIDES
        source = Source(folder / self.part.archive, (index,), (self.right[index],) if self.right else None)
        return [foot for _, foot in _read_with_rows(source, [row | {"Side": side} for side in sides])]


def trials_of(root: Path, person: int) -> list[Trial]:
    """Find one person's trials. Raises InputError if there are none."""
    contents = find_trials(root)
    if trials := [trial for trial in contents.trials if trial.person == person]:
        return trials
    raise_first(contents.faults)
    people = sorted({trial.person for trial in contents.trials})
    raise InputError(f"has no trials of person {person}", f"Choose among {abbreviate(people)}", root)


def choose_trials(trials: Sequence[Trial], footwear: str | None, speed: str | None) -> list[Trial]:
    """Keep the trials with this footwear and speed, where None means any. Raises InputError if none is left."""
    chosen = [
        trial
        for trial in trials
        if (footwear or trial.footwear).upper() == trial.footwear and (speed or trial.speed).upper() == trial.speed
    ]
    if not chosen:
        known = abbreviate((f"{trial.footwear}/{trial.speed}" for trial in trials), shown=len(trials))
        cause = f"has no trial {footwear or '*'}/{speed or '*'}"
        raise InputError(cause, f"Choose among {known}", trials[0].folder.parents[1])
    return chosen


def _of_sample(reader: PartReader, index: int, side: str | None) -> FoundFootstep:
    feet = reader.read(index)
    if side is None and len(feet) == 1:
        return feet[0]
    wanted = IS_RIGHT.get(str(side).casefold())
    for foot in feet:
        if wanted is not None and foot.row["Side"] == SIDES[wanted]:
            return foot
    raise InputError(f"side is {side!r}", f"Give {' or '.join(repr(foot.row['Side']) for foot in feet)}")


def read_footstep(
    dataset_root: PathLike,
    person: int | None = None,
    footwear: str | None = None,
    speed: str | None = None,
    footstep: int | None = None,
    *,
    probe: int | None = None,
    reference: int | None = None,
    side: str | None = None,
) -> FoundFootstep:
    """Read one footstep and its metadata. Excluded footsteps can be read too.

    For a training footstep, give `person`, `footwear`, `speed` and `footstep`. Otherwise give `probe` or `reference`,
    with `side`.

    Args:
        dataset_root: The competition download, the public release, or a data set in one of their layouts.
        person: The ID of a training person.
        footwear: The trial's footwear, such as "BF".
        speed: The trial's speed, such as "W1".
        footstep: The `FootstepID` within the trial.
        probe: The `Index` of a probe.
        reference: The `Index` of a reference.
        side: Which foot of the probe or reference to read: "Left" or "Right". The 2025 edition does not need it.

    Returns:
        The pressure in kPa, of shape (101, 75, 40), and the footstep's row of the metadata as a dictionary.

    Example:
        `pressure, row = stepup.read_footstep("StepUP-P150", 1, "BF", "W1", 0)`

    Raises:
        InputError: If there is no such footstep, or its files have a fault.
    """
    root, of_trial = Path(dataset_root), (person, footwear, speed, footstep)
    indices = {part: index for part, index in ((PROBE, probe), (REFERENCE, reference)) if index is not None}
    if len(indices) == 1 and all(value is None for value in of_trial):
        ((part, index),) = indices.items()
        return _of_sample(PartReader.open(root, part), index, side)
    if indices or side or person is None or footstep is None or not (footwear and speed):
        remedy = "Give person, footwear, speed and footstep; or probe and side; or reference and side"
        raise InputError("the arguments do not name one footstep", remedy)
    reader = TrialReader(choose_trials(trials_of(root, person), footwear, speed)[0])
    if footstep not in reader.ids:
        raise InputError(f"has no FootstepID {footstep}", f"Choose among {abbreviate(reader.ids)}", reader.table.path)
    return reader.read([reader.ids.index(footstep)])[0]
