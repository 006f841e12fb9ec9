"""Read and write tables, in the forms in which people save them.

The header is the first line that names the required columns, with any of four separators. A title above it is skipped.
Case, spaces and underscores in column names are ignored. Cells stay text until a column is converted, so an ID such
as `007` keeps its zeros.
"""

import codecs
import csv
import io
import logging
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from eval.support.errors import InputError, abbreviate
from eval.support.files import PathLike, write_text
from eval.support.kinds import Kind, refuse_other_kind

# These limits keep a wrong file from filling the memory.
MAX_TEXT_BYTES = 512 * 2**20
MAX_ROWS = 10**7
SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 50
HEADER_SEARCH_CHARACTERS = 2**16
# Text with no byte-order mark is UTF-8 if it can be, and otherwise what Excel saves in Western Europe and America.
UNMARKED_ENCODINGS = ["utf-8", "windows-1252"]
ENCODINGS = {*UNMARKED_ENCODINGS, "utf-16le", "utf-16be", "utf-32le", "utf-32be"}
WHOLE_NUMBER = "a whole number, without thousands separators"
SAVE_AS_TEXT = "Save it as 'CSV UTF-8'"
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
# A float holds every whole number of up to this many digits exactly.
MAX_INTEGER_DIGITS = 15
# In `7,000` or `1.234`, the sign may separate thousands or decimals.
AMBIGUOUS_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
BAD_CELLS_SHOWN = 3

T = TypeVar("T")


def decode(data: bytes, path: PathLike) -> str:
    """Turn UTF-8, UTF-16 or Windows-1252 bytes into text. For other bytes, an InputError names the file `path`."""
    _require_few_enough_lines(data, path)
    unmarked = data.removeprefix(codecs.BOM_UTF8)
    if unmarked.isascii() and b"\0" not in unmarked:  # The usual case is spared the slow import below.
        return unmarked.decode("ascii")
    from bs4 import UnicodeDammit

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # Its warnings would repeat the error below.
    decoded = UnicodeDammit(data, user_encodings=UNMARKED_ENCODINGS)
    text = decoded.unicode_markup or ""
    is_text = decoded.original_encoding in ENCODINGS and not decoded.contains_replacement_characters
    if text and (not is_text or "\0" in text):
        refuse_other_kind(Path(path), "a text file or table", f"Give a text file. For a spreadsheet: {SAVE_AS_TEXT}")
        raise InputError("is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark", SAVE_AS_TEXT, path)
    return text


def _require_few_enough_lines(data: bytes, path: PathLike) -> None:
    if len(data) <= MAX_ROWS:
        return
    lines = max((data.count(line_end) for line_end in (b"\n", b"\r") if line_end in data), default=0)
    if lines > MAX_ROWS + HEADER_SEARCH_LINES:
        raise InputError(f"is over the limit of {MAX_ROWS:,} lines", "Check that it is the right file", path)


def read_bytes(path: PathLike) -> bytes:
    """The content of a file, or an InputError if it cannot be read or is over `MAX_TEXT_BYTES`."""
    try:
        if Path(path).stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"is over the limit of {MAX_TEXT_BYTES >> 20} MB", "Check that it is the right file", path)
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", "Check the path, or restore the file", path) from error


def read_text(path: PathLike) -> str:
    """The text of a file, as `decode` reads it."""
    return decode(read_bytes(path), path)


def parse_number(cell: str) -> float:
    """Read a finite number, with a decimal point or comma. Anything else raises ValueError."""
    value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not math.isfinite(value) or "_" in cell:
        raise ValueError(cell)
    return value


def parse_integer(cell: str) -> int:
    """Read a whole number, also as `7.0` or `7,00`. `7,000` could be seven or seven thousand, so it is refused."""
    if cell.isdecimal() and len(cell) <= MAX_INTEGER_DIGITS:
        return int(cell)
    value = parse_number(cell)
    if not value.is_integer() or abs(value) >= 10**MAX_INTEGER_DIGITS or AMBIGUOUS_THOUSANDS.fullmatch(cell):
        raise ValueError(cell)
    return int(value)


def parse_flag(cell: str) -> bool:
    """Read 1 or 0, true or false, or yes or no."""
    word = cell.casefold()
    return FLAGS[word] if word in FLAGS else FLAGS[str(parse_integer(cell))]


def column_key(name: str) -> str:
    """Simplify a column name, so that case, spaces, hyphens and underscores make no difference."""
    return re.sub(r"[\s_-]+", "", name).lstrip("#").casefold()


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. `lines` has the line number of each row in the file, for messages."""

    path: Path
    names: list[str]
    rows: Sequence[Sequence[str]]
    lines: Sequence[int]

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.names)

    def place(self, name: str) -> int:
        """Return the index of the column with this name. An InputError is raised unless there is exactly one."""
        places = [place for place, found in enumerate(self.names) if column_key(found) == column_key(name)]
        if not places:
            raise InputError(f"has no column '{name}'", f"Add it, or use one of: {', '.join(self.names)}", self.path)
        if len(places) > 1:
            raise InputError(f"has {len(places)} columns named '{name}'", "Keep only one", self.path)
        return places[0]

    def text(self, name: str) -> list[str]:
        """The cells of a column, without the spaces around them."""
        place = self.place(name)
        return [row[place].strip() for row in self.rows]

    def distinct(self, name: str) -> tuple[list[str], NDArray[np.intp]]:
        """Return a column's distinct cells in order of appearance, and the index of each row's cell among them."""
        places: dict[str, int] = {}
        rows = [places.setdefault(cell, len(places)) for cell in self.text(name)]
        return list(places), np.array(rows, np.intp)

    def array(self, name: str, convert: Callable[[str], object], expected: str) -> NDArray[Any]:
        """Convert a column as `parse` does, and return an array."""
        return np.array(self.parse(name, convert, expected))

    def parse(self, name: str, convert: Callable[[str], T], expected: str) -> list[T]:
        """Convert a column; `convert` raises ValueError or KeyError for a cell that is not `expected`."""
        cells, values = self.text(name), {}
        for cell in (distinct := dict.fromkeys(cells)):
            try:
                values[cell] = convert(cell)
            except (ValueError, KeyError):
                continue
        if len(values) < len(distinct):
            numbered = zip(self.lines, cells, strict=True)
            bad = [f"{cell[:40]!r} on line {line}" for line, cell in numbered if cell not in values]
            raise InputError(f"column '{name}' has {abbreviate(bad, BAD_CELLS_SHOWN)}", f"Write {expected}", self.path)
        return [values[cell] for cell in cells]

    def integers(self, name: str) -> list[int]:
        return self.parse(name, parse_integer, WHOLE_NUMBER)

    def numbers(self, name: str) -> list[float]:
        return self.parse(name, parse_number, "a finite number")

    def flags(self, name: str) -> list[bool]:
        return self.parse(name, parse_flag, "0 or 1")


def _find_header(lines: Sequence[str], required: Sequence[str], path: PathLike) -> tuple[int, str]:
    """The header's line index and separator."""
    closest = list(required)
    for index, line in enumerate(lines[:HEADER_SEARCH_LINES]):
        # A wrong separator can also find a required column, so the most frequent separator is tried first.
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            found = set(map(column_key, next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])))
            missing = [name for name in required if column_key(name) not in found]
            if not missing:
                return index, separator
            closest = min(closest, missing, key=len)
    raise InputError(f"has no column {', '.join(closest)}", f"The header must name {', '.join(required)}", path)


@dataclass(frozen=True)
class Header:
    """The line of a table that names its columns. `index` counts the lines above it."""

    index: int
    separator: str
    names: list[str]


def find_header(text: str, required: Sequence[str]) -> Header | None:
    """The header that names all `required` columns, or None if the text has none."""
    lines = io.StringIO(text[:HEADER_SEARCH_CHARACTERS], newline=None).readlines()
    try:
        index, separator = _find_header(lines, required, "")
    except (InputError, csv.Error):
        return None
    names = next(csv.reader([lines[index]], delimiter=separator, skipinitialspace=True))
    return Header(index, separator, [name.strip() for name in names])


def header_width(text: str, required: Sequence[str]) -> int:
    """How many columns the header that names `required` has, or 0 if there is none."""
    header = find_header(text, required)
    return len(header.names) if header else 0


def parse_table(text: str, required: Sequence[str], path: PathLike) -> Table:
    """Read a table from text, as `read_table` does. `path` names it in errors."""
    lines = list(io.StringIO(text, newline=None))
    rows, numbers = [], []
    try:
        start, separator = _find_header(lines, required, path)
        reader = csv.reader([*lines[start:], "\n"], delimiter=separator, skipinitialspace=True)
        names = [name.strip() for name in next(reader)]
        for row in reader:
            if not "".join(row).strip():
                continue
            if len(row) != len(names):
                if "".join(row[len(names) :]).strip():
                    raise InputError(
                        f"line {start + reader.line_num} has {len(row)} cells under a header of {len(names)}",
                        f"Put quotes around any cell that holds {separator!r}",
                        path,
                    )
                row += [""] * (len(names) - len(row))
            rows.append(tuple(row))  # Many lists would slow the garbage collector down.
            numbers.append(start + reader.line_num)
        if numbers and numbers[-1] > len(lines):  # An open quote took in the blank line added above.
            raise csv.Error("it ends inside a quoted cell")
    except csv.Error as error:
        raise InputError(f"is not a table ({error})", "Look for an unclosed quote", path) from error
    if "'" in text:
        names, rows = list(map(_unescape_formula, names)), [tuple(map(_unescape_formula, row)) for row in rows]
    return Table(Path(path), names, rows, numbers)


def read_table(path: PathLike, required: Sequence[str]) -> Table:
    """Read a table that has at least the `required` columns.

    Raises:
        InputError: The file is not text, no line names those columns, or a row has more cells than the header.
    """
    return parse_table(read_text(path), required, path)


def _escape_formula(cell: object) -> object:
    """Keep text from being run as a formula by a spreadsheet. A number such as -45 is left alone."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) and not PLAIN_NUMBER.fullmatch(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def write_rows(path: PathLike, rows: Iterable[Iterable[object]], kind: Kind | None = None) -> None:
    """Write rows as CSV in UTF-8, with the header as the first row. `kind` is as for `atomic_write`.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, which `read_table` takes off again.
    """
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_escape_formula, row) for row in rows)
    write_text(path, buffer.getvalue(), kind)


def write_table(path: PathLike, columns: Mapping[str, Iterable[object]], kind: Kind | None = None) -> None:
    """Write columns of equal length, by name, as `write_rows` does."""
    write_rows(path, chain([columns], zip(*columns.values(), strict=True)), kind)
