"""Whole rows of the metadata of strides and of participants. Reports use them to form groups."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from eval.groups import MISSING
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.names import value_key
from eval.support.tables import Table, column_key, parse_number, read_table
from stepup.data.layout import TRIAL_TABLE
from stepup.data.strides import Strides
from submissions.conditions import PARTICIPANT_ID, find_participants

# The cells of one row, by the name of their column.
Row = dict[str, str]


def holds_ids(column: str) -> bool:
    """Whether a column's numbers are names, which must be neither averaged nor put into bands."""
    return column_key(column).endswith("id")


def row_of(table: Table, place: int) -> Row:
    """One row, in which a missing value such as N/A is blank."""
    cells = (cell.strip() for cell in table.rows[place])
    return {
        name: "" if cell.casefold() in MISSING else cell for name, cell in zip(table.names, cells, strict=False) if name
    }


def _joined(column: str, cells: Sequence[str]) -> str:
    """Combine the values of a stride's two feet. Numbers are averaged, and other values are joined: Left+Right."""
    different = [cell for cell in dict.fromkeys(cells) if cell]
    if len(different) > 1 and not holds_ids(column):
        with suppress(ValueError):
            return f"{sum(map(parse_number, different)) / len(different):.10g}"
    return "+".join(different)


def stride_rows(strides: Strides) -> list[Row]:
    """For each training stride, every column of its trial's `metadata.csv`."""
    sources, places = strides.locate(strides.feet)
    rows: list[Row] = [{} for _ in range(len(strides))]
    for number in np.unique(sources):
        source = strides.sources[number]
        table = read_table(source.path.with_name(TRIAL_TABLE), ["FootstepID"])
        lines = {footstep: line for line, footstep in enumerate(table.integers("FootstepID"))}
        for stride in np.flatnonzero(sources[:, 0] == number):
            feet = [row_of(table, lines[source.keys[place]]) for place in places[stride]]
            rows[stride] = {name: _joined(name, [foot[name] for foot in feet]) for name in feet[0]}
    return rows


def participants_file(dataset_root: Path) -> Path | None:
    """The data set's `participant_metadata.csv`. The public release may keep it beside its folder `py`."""
    root = dataset_root.absolute()
    return find_participants(root, root / "py", root.parent if root.name == "py" else None)


def participant_rows(path: PathLike, people: Collection[int]) -> dict[int, Row]:
    """The row of each of these people who has one. Raises InputError if someone has two rows that differ."""
    table, wanted = read_table(path, [PARTICIPANT_ID]), {str(person): person for person in people}
    rows: dict[int, Row] = {}
    for place, who in enumerate(table.text(PARTICIPANT_ID)):
        if (person := wanted.get(value_key(who))) is not None:
            row = row_of(table, place)
            if rows.setdefault(person, row) != row:
                raise InputError(f"has two rows for participant {who}", "Keep one row per participant", path)
    return rows
