"""The metadata tables of a data set. Each reader adds to a list of faults, so that all can be shown at once."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval.support.errors import InputError, abbreviate
from eval.support.kinds import refuse_other_kind
from eval.support.tables import Table, parse_integer, read_table
from stepup.data.folders import RESTORE, require_file
from stepup.data.layout import TRIAL_TABLE, TestPart, Trial

IS_RIGHT = {"left": False, "l": False, "right": True, "r": True}
# How people, pandas and R write a value that is not known.
UNKNOWN = ("", "nan", "na", "n/a", "none", "unknown", "-")


@contextmanager
def collecting(faults: list[InputError]) -> Iterator[None]:
    """If the block raises an InputError, add it to `faults` and continue after the block."""
    try:
        yield
    except InputError as fault:
        faults.append(fault)


@dataclass(frozen=True)
class Footsteps:
    """A trial's rows. A column that could not be read is None."""

    ids: list[int] | None = None
    passes: list[int] | None = None
    right: list[bool] | None = None
    excluded: list[bool] | None = None


def _unique_integers(table: Table, name: str) -> list[int]:
    values = table.integers(name)
    if len(set(values)) < len(values):
        repeated = [value for value, count in Counter(values).items() if count > 1]
        raise InputError(f"column '{name}' repeats {abbreviate(repeated)}", "Give each row its own number", table.path)
    return values


def _require_all_equal(table: Table, name: str, found: Sequence[object], expected: object) -> None:
    if others := set(found) - {expected}:
        cause = f"column '{name}' says {abbreviate(sorted(map(repr, others)))}, but its folder says {expected!r}"
        raise InputError(cause, "Move the trial to its own folder, or correct the column", table.path)


def _unless_excluded(table: Table, name: str, convert: Callable[[str], int], expected: str) -> list[int]:
    """Read a column that may be blank in the row of an excluded footstep, where its value is never used."""
    values = table.parse(name, lambda cell: None if cell.casefold() in UNKNOWN else convert(cell), expected)
    if None in values:
        rows = zip(table.lines, values, table.flags("Exclude"), strict=True)
        if lines := [line for line, value, excluded in rows if value is None and not excluded]:
            cause = f"column '{name}' has no value on line {abbreviate(lines)}"
            raise InputError(cause, f"Write {expected}, or set Exclude to 1", table.path)
    return [False if value is None else value for value in values]


def parse_side(cell: str) -> bool:
    """Whether a cell names the right foot. Raises KeyError if it names neither."""
    return IS_RIGHT[cell.casefold()]


def _read_columns(
    path: Path, readers: dict[str, Callable[[Table, str], Any]], faults: list[InputError], optional: str = ""
) -> dict[str, Any]:
    columns = {}
    with collecting(faults):
        require_file(path)
        refuse_other_kind(path, "a text file or table", "Save the table as CSV")
        table = read_table(path, [name for name in readers if name != optional])
        for name, read in readers.items():
            with collecting(faults):
                columns[name] = read(table, name)
    return columns


def read_trial(trial: Trial, faults: list[InputError]) -> Footsteps:
    def upper(table: Table, name: str) -> list[str]:
        return [cell.upper() for cell in table.text(name)]

    readers: dict[str, Callable[[Table, str], Any]] = {
        "ParticipantID": lambda table, name: _require_all_equal(table, name, table.integers(name), trial.person),
        "Footwear": lambda table, name: _require_all_equal(table, name, upper(table, name), trial.footwear),
        "Speed": lambda table, name: _require_all_equal(table, name, upper(table, name), trial.speed),
        "FootstepID": _unique_integers,
        "PassID": lambda table, name: _unless_excluded(table, name, parse_integer, "a whole number"),
        "Side": lambda table, name: _unless_excluded(table, name, parse_side, "Left or Right"),
        "Exclude": Table.flags,
    }
    columns = _read_columns(trial.folder / TRIAL_TABLE, readers, faults)
    return Footsteps(*map(columns.get, ("FootstepID", "PassID", "Side", "Exclude")))


def _sides(table: Table, name: str) -> list[bool] | None:
    return table.parse(name, parse_side, "Left or Right") if table.has(name) and any(table.text(name)) else None


def read_test_part(root: Path, part: TestPart, faults: list[InputError]) -> tuple[list[int], list[bool] | None] | None:
    """Read the table of references or probes, in the order of `Index`. The result is None if it has a fault.

    The first list holds the person of each reference, or the claimed person of each probe. The second says whether
    each is a right foot; it is None except in the 2025 edition.
    """
    path = root / part.folder / part.table
    readers: dict[str, Callable[[Table, str], Any]] = {
        "Index": _unique_integers,
        part.person_column: Table.integers,
        "Side": _sides,
    }
    columns = _read_columns(path, readers, faults, optional="Side")
    if len(columns) < len(readers):
        return None
    people = dict(zip(columns["Index"], columns[part.person_column], strict=True))
    if not people:
        faults.append(InputError("has no rows", RESTORE, path))
        return None
    if gaps := [index for index in range(len(people)) if index not in people]:
        faults.append(
            InputError(f"has no row with Index {abbreviate(gaps)}", "Index must count from 0 without gaps", path)
        )
        return None
    order = sorted(range(len(people)), key=columns["Index"].__getitem__)
    right = [columns["Side"][row] for row in order] if columns["Side"] else None
    return [people[index] for index in range(len(people))], right
