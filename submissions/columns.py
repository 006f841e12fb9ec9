"""One value a claim, from a bare list or from a table's column."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from eval.arrays import Floats
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.tables import HEADER_SEARCH_LINES, SEPARATORS, Table, header_width, parse_table

# What is left where a number went missing or was remarked on. On the first line it must not pass for a header.
SPOILT_VALUE = re.compile(r"[+-]?(nan|inf(inity)?|n/?a|null|none)|#[A-Z/0]+[!?]?|\S+ \d+[.,]\d+", re.IGNORECASE)


def plain_numbers(text: str) -> Floats | None:
    """The numbers, if the text is what the leaderboard reads: one finite number a line, and perhaps blank lines."""
    if not text.isascii() or "_" in text:
        return None
    try:
        values = np.fromiter(map(float, filter(str.strip, text.splitlines())), np.float64)
    except ValueError:
        return None
    return values if len(values) and np.isfinite(values).all() else None


def claim_table(text: str, column: str, convert: Callable[[str], object], path: PathLike) -> Table:
    """A table with `column`, in claim order. A bare list, with or without a heading, becomes that one column."""
    if header_width(text, [column]) > 1:
        return _in_index_order(parse_table(text, [column], path))
    if header_width(text, ["Index"]):
        raise InputError(f"has an 'Index' column and none named '{column}'", f"Head its {column}s '{column}'", path)
    return _bare_list(text, column, convert, path)


def _in_index_order(table: Table) -> Table:
    if not table.rows:
        raise InputError("has a header and no rows", "Give one row a claim", table.path)
    if not table.has("Index") or table.text("Index") == list(map(str, range(len(table)))):
        return table
    index = table.integers("Index")
    order = sorted(range(len(index)), key=index.__getitem__)
    start = 1 if index[order[0]] == 1 else 0
    for expected, row in enumerate(order, start):
        if index[row] != expected:
            problem = f"skips {expected}" if index[row] > expected else f"has an extra {index[row]}"
            raise InputError(
                f"column 'Index' {problem} (line {table.lines[row]})",
                "Give each claim one row, counted from 0",
                table.path,
            )
    return replace(table, rows=[table.rows[row] for row in order], lines=[table.lines[row] for row in order])


def _bare_list(text: str, column: str, convert: Callable[[str], object], path: PathLike) -> Table:
    padding = f'{SEPARATORS}" \N{NO-BREAK SPACE}'
    cells = [
        (number, line.rstrip(padding).lstrip(padding.replace(",", "")))
        for number, line in enumerate(text.splitlines(), 1)
    ]
    cells = [(number, cell) for number, cell in cells if cell]
    start = 0
    while start < min(len(cells), HEADER_SEARCH_LINES) and _is_heading(cells[start][1], convert):
        start += 1
    if not (cells := cells[start:]):
        raise InputError(f"holds no {column}", f"Write one {column} a line", path)
    # `0,1` over `1,0` over `2,1` is two columns, not three decimal commas.
    counts_up = len(cells) > 2 and all(
        re.match(rf"({place}|{place + 1})[{SEPARATORS} ]", cell) for place, (_, cell) in enumerate(cells[:20])
    )
    if counts_up or re.search(r"[;\t|]|,.*[,.]|\..*,", cells[0][1]):
        raise InputError(
            f"has several columns (line {cells[0][0]} is {cells[0][1][:40]!r}) and none named '{column}'",
            f"Write one {column} a line, or add a header that names the column '{column}'",
            path,
        )
    return Table(Path(path), [column], [(cell,) for _, cell in cells], [number for number, _ in cells])


def _is_heading(cell: str, convert: Callable[[str], object]) -> bool:
    try:
        convert(cell)
    except (ValueError, KeyError):
        return bool(re.search(r"[^\W\d]{2}|^[^\W\d]", cell)) and not SPOILT_VALUE.fullmatch(cell)
    return False
