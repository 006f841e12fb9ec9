"""Read one value per claim from a bare list, a trial list, or a column of a table."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval.arrays import Floats, Indices
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.names import value_key
from eval.support.tables import (
    HEADER_SEARCH_LINES,
    SEPARATORS,
    WHOLE_NUMBER,
    Table,
    find_header,
    parse_integer,
    parse_table,
)
from submissions.keyed import ClaimKeys, claim_keys, converts, trial_list
from submissions.large import large_numbers, large_table

# A missing or annotated number, such as "nan", "#N/A" or "about 0.2". On the first line, it is not a header.
BAD_VALUE = re.compile(r"[+-]?(nan|inf(inity)?|n/?a|null|none)|#[A-Z/0]+[!?]?|\S+ \d+[.,]\d+", re.IGNORECASE)
# What pandas and R write above their row numbers, and what pandas calls that column when it reads it back.
UNNAMED_INDEX = ("", "Unnamed: 0")
# Longer values are cut, because NumPy makes every cell of a text array as wide as the widest.
MAX_NAME_LENGTH = 200
# A heading starts with a letter, or has two letters in a row. The single "e" in 1e-5 does not count.
HEADING = re.compile(r"[^\W\d]{2}|^[^\W\d]")
# A line with these signs cannot be one number, even with a decimal comma.
SEVERAL_CELLS = re.compile(r"[;\t|]|,.*[,.]|\..*,")
# This many lines are enough to see whether each starts with its row number.
COUNTED_LINES = 20

Names = NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class ClaimTable:
    """A table, and the row of it that holds each claim. Its columns come out in claim order."""

    table: Table
    order: Indices

    def array(self, name: str, convert: Callable[[str], object], expected: str) -> NDArray[Any]:
        return self.table.array(name, convert, expected)[self.order]

    def lines(self, claims: Indices) -> list[int]:
        """The line numbers of some claims, from the top of the file."""
        return [self.table.lines[row] for row in np.sort(self.order[claims]).tolist()]

    def numbered(self, *columns: str) -> tuple[Names, list[Indices]]:
        """Return the sorted values of some columns, and for each column the index of each claim's value among them.

        `BF` and `bf`, or `007` and `7`, are one value, spelled as it first appears.
        """
        first_spellings: dict[str, str] = {}
        spelled_columns = []
        for name in columns:
            cells, cell_of_row = self.table.distinct(name)
            spelled = [first_spellings.setdefault(value_key(cell), cell[:MAX_NAME_LENGTH]) for cell in cells]
            spelled_columns.append((spelled, cell_of_row[self.order]))
        values = np.unique(list(first_spellings.values()))
        return values, [values.searchsorted(spelled)[cell_of_claim] for spelled, cell_of_claim in spelled_columns]

    def keys(self) -> ClaimKeys | None:
        keys = claim_keys(self.table)
        return keys and [keys[row] for row in self.order.tolist()]

    def column(self, name: str) -> Names:
        values, (value_of_claim,) = self.numbered(name)
        return values[value_of_claim]


def plain_numbers(text: str) -> Floats | None:
    """Read text that has one finite number per line, as the leaderboard wants. Return None for any other text."""
    first_word = next(iter(text[:1000].split()), "0")
    # Python's `float` also reads digits of other alphabets, and underscores between digits.
    if not converts(float, first_word) or not text.isascii() or "_" in text:
        return None
    if (values := large_numbers(text)) is None:
        try:
            values = np.fromiter(map(float, filter(str.strip, text.splitlines())), np.float64)
        except ValueError:
            return None
    return values if len(values) and np.isfinite(values).all() else None


def claim_table(text: str, column: str, convert: Callable[[str], object], path: PathLike) -> ClaimTable:
    """Read a table that has `column`. A bare list, with or without a heading, becomes that one column.

    Args:
        text: The content of the file.
        column: "score", "threshold" or "label".
        convert: The function that reads one cell of that column. It shows which lines are headings.
        path: The file, for errors.
    """
    header = find_header(text, [column])
    if header and len(header.names) > 1:
        return _in_index_order(large_table(text, header, path) or parse_table(text, [column], path))
    if find_header(text, ["Index"]):
        raise InputError(
            f"has an 'Index' column and none named '{column}'", f"Name the column of {column}s '{column}'", path
        )
    table = trial_list(text, column, path) or _bare_list(text, column, convert, path)
    return ClaimTable(table, np.arange(len(table)))


def _in_index_order(table: Table) -> ClaimTable:
    """Order the rows by the `Index` column, or by an unnamed first column of row numbers, if there is one."""
    if not len(table):
        raise InputError("has a header and no rows", "Give one row per claim", table.path)
    in_file_order = ClaimTable(table, np.arange(len(table)))
    is_unnamed = not table.has("Index")
    if is_unnamed and table.names[0] not in UNNAMED_INDEX:
        return in_file_order
    if is_unnamed:
        table = replace(table, names=["Index", *table.names[1:]])
    try:
        index = table.array("Index", parse_integer, WHOLE_NUMBER)
    except InputError:
        if is_unnamed:  # The column holds row names, or is an empty margin.
            return in_file_order
        raise
    is_rising = (index[1:] > index[:-1]).all()
    has_no_gap = index[0] in (0, 1) and index[-1] - index[0] == len(index) - 1
    # Unnamed row numbers may have gaps, since pandas keeps the old numbers when rows are dropped.
    if is_rising and (has_no_gap or is_unnamed):
        return in_file_order
    column = "its unnamed first column, taken as the row numbers," if is_unnamed else "column 'Index'"
    return ClaimTable(table, _claim_order(table, index, column))


def _claim_order(table: Table, index: Indices, column: str) -> Indices:
    """Sort the rows by `index`, which must count up from 0 or 1 with no gap or repeat. Errors call it `column`."""
    order = np.argsort(index, kind="stable")
    first = 1 if index.min() == 1 else 0
    wrong = np.flatnonzero(index[order] != np.arange(first, first + len(index)))
    if len(wrong):
        row, expected = order[wrong[0]], first + wrong[0]
        problem = f"skips {expected}" if index[row] > expected else f"has an extra {index[row]}"
        cause = f"{column} {problem} (line {table.lines[row]})"
        raise InputError(cause, "Give each claim one row, with an 'Index' counted from 0", table.path)
    return order


def _bare_list(text: str, column: str, convert: Callable[[str], object], path: PathLike) -> Table:
    """Read one value per line, past any heading and the empty cells or quotes that a spreadsheet adds."""
    trailing = f'{SEPARATORS}" \N{NO-BREAK SPACE}'
    leading = trailing.replace(",", "")  # A comma at the start may be a decimal comma.
    stripped = [line.rstrip(trailing).lstrip(leading) for line in text.splitlines()]
    line_numbers = [number for number, cell in enumerate(stripped, 1) if cell]
    cells = [cell for cell in stripped if cell]
    heading = _heading_length(cells[:HEADER_SEARCH_LINES], column, convert)
    line_numbers, cells = line_numbers[heading:], cells[heading:]
    if not cells:
        raise InputError(f"holds no {column}", f"Write one {column} per line", path)
    if _start_with_row_numbers(cells) or SEVERAL_CELLS.search(cells[0]):
        raise InputError(
            f"has several columns (line {line_numbers[0]} is {cells[0][:40]!r}) and none named '{column}'",
            f"Write one {column} per line, or add a header that names the column '{column}'",
            path,
        )
    return Table(Path(path), [column], [(cell,) for cell in cells], line_numbers)


def _start_with_row_numbers(lines: list[str]) -> bool:
    """The lines `0,1`, `1,0` and `2,1` are two columns, and not three numbers with decimal commas."""
    first_lines = enumerate(lines[:COUNTED_LINES])
    return len(lines) > 2 and all(re.match(rf"({row}|{row + 1})[{SEPARATORS} ]", line) for row, line in first_lines)


def _heading_length(cells: list[str], column: str, convert: Callable[[str], object]) -> int:
    """How many of the first lines are a title or a header, and not values."""
    if column in (lowered := [cell.casefold() for cell in cells]):
        named = lowered.index(column) + 1
        if not any(converts(convert, cell) for cell in cells[:named]):
            return named
    for count, cell in enumerate(cells):
        if converts(convert, cell) or BAD_VALUE.fullmatch(cell) or not HEADING.search(cell):
            return count
    return 0  # No value follows, so these lines are bad values themselves.
