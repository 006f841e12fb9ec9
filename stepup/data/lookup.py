"""Finding one footstep and its row, without reading the rest of the data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.tables import parse_number, read_table
from stepup.data.dataset import raise_first
from stepup.data.layout import PROBE, REFERENCE, SIDES, TRIAL_ARCHIVE, TRIAL_TABLE, TestPart, Trial
from stepup.data.metadata import IS_RIGHT, abbreviate, read_test_part, read_trial
from stepup.data.raw import read_footsteps
from stepup.data.rows import row_of
from stepup.data.search import find_trials
from stepup.data.strides import Source, pair_footsteps

Value = int | float | str | None


class FoundFootstep(NamedTuple):
    # In kPa, of shape (101, 75, 40): time, toe to heel, width. It is as stored, so a right foot is not mirrored.
    pressure: np.ndarray
    # Every column of its metadata. Numbers are numbers, and a missing value is None.
    row: dict[str, Value]


def _value(cell: str) -> Value:
    try:
        number = parse_number(cell)
    except ValueError:
        return cell or None
    return int(cell) if cell.removeprefix("-").isdecimal() else number


def _found(source: Source, rows: Sequence[dict[str, str]]) -> Iterator[tuple[int, FoundFootstep]]:
    for place, pressure, _ in read_footsteps(source):
        yield place, FoundFootstep(pressure.copy(), {name: _value(cell) for name, cell in rows[place].items()})


class TrialReader:
    def __init__(self, trial: Trial) -> None:
        faults: list[InputError] = []
        steps = read_trial(trial, faults)
        raise_first(faults)
        self.trial, self.table = trial, read_table(trial.folder / TRIAL_TABLE, ["FootstepID"])
        self.ids, self.right, excluded = steps.ids or [], steps.right or [], steps.excluded or []
        self.strides = pair_footsteps(self.ids, steps.passes or [], self.right, excluded)
        self.kept = [row for row in range(len(self.ids)) if not excluded[row]]

    def read(self, rows: Sequence[int]) -> list[FoundFootstep]:
        """The footsteps of some rows of the table. A stacked archive is inflated only as far as the last of them."""
        keys, right = (tuple(column[row] for row in rows) for column in (self.ids, self.right))
        source = Source(self.trial.folder / TRIAL_ARCHIVE, keys, tuple(map(bool, right)), tuple(self.ids))
        found = dict(islice(_found(source, [row_of(self.table, row) for row in rows]), len(rows)))
        return [found[place] for place in range(len(rows))]

    def first_stride(self) -> list[FoundFootstep]:
        """Left and right, or else one kept footstep, or else nothing."""
        return self.read(self.strides[0][:2] if self.strides else self.kept[:1])


@dataclass(frozen=True)
class PartReader:
    """The references or the probes."""

    root: Path
    part: TestPart
    # The person of each reference, or the claimed person of each probe.
    people: list[int]
    # Only the 2025 edition has this.
    right: list[bool] | None

    @classmethod
    def open(cls, root: Path, part: TestPart) -> "PartReader":
        if not (root / part.folder).is_dir():
            find_trials(root)  # It names the mistake if this is no data set at all.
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
        return [foot for _, foot in _found(source, [row | {"Side": side} for side in sides])]


def trials_of(root: Path, person: int) -> list[Trial]:
    """Raises InputError if the person has no trial."""
    contents = find_trials(root)
    if trials := [trial for trial in contents.trials if trial.person == person]:
        return trials
    raise_first(contents.faults)
    people = sorted({trial.person for trial in contents.trials})
    raise InputError(f"has no trials of person {person}", f"Choose among {abbreviate(people)}", root)


def choose_trials(trials: Sequence[Trial], footwear: str | None, speed: str | None) -> list[Trial]:
    """Those of one person's trials that fit. None fits anything. Raises InputError if there is no such trial."""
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
    """Read one footstep and its metadata, from either form of the data set. Excluded footsteps can be read too.

    Name a training footstep by `person`, `footwear`, `speed` and `footstep`, which is its `FootstepID`. Or give the
    `Index` of a `probe` or a `reference`, and for a stride the `side`: "Left" or "Right".

    Returns:
        The pressure in kPa, of shape (101, 75, 40): time, toe to heel, width. And its row, as a dict.

    Example:
        `pressure, row = stepup.read_footstep("StepUP-P150", 1, "BF", "W1", 0)`

    Raises:
        InputError: There is no such footstep, or its files are faulty.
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
