"""The one reader and writer of tables, for files as people save them.

The header is the first line that names the required columns, under any of four separators, so titles above it are
passed over. Names match whatever their case, spaces or underscores. Cells stay text until a column is asked for as
a type, so an ID such as `007` survives.
"""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from eval.support.errors import InputError
from eval.support.files import PathLike, write_text
from eval.support.kinds import Kind

MAX_TEXT_BYTES = 512 * 2**20
MAX_ROWS = 10**7
SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 50
FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}

T = TypeVar("T")


def decode(data: bytes, path: PathLike) -> str:
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_ROWS + HEADER_SEARCH_LINES:
        raise InputError(f"is over the limit of {MAX_ROWS:,} lines", "Check that it is the right file", path)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"is not UTF-8 text (byte {error.start})", "Save it as 'CSV UTF-8'", path) from error
    if "\0" in text:
        raise InputError("is not UTF-8 text (it holds NUL bytes)", "Save it as 'CSV UTF-8'", path)
    return text


def read_bytes(path: PathLike) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"is over the limit of {MAX_TEXT_BYTES >> 20} MB", "Check that it is the right file", path)
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", "Check the path, or restore the file", path) from error


def read_text(path: PathLike) -> str:
    return decode(read_bytes(path), path)


def parse_number(cell: str) -> float:
    """A finite number, with a decimal point or comma."""
    value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not math.isfinite(value) or "_" in cell:
        raise ValueError(cell)
    return value


def parse_integer(cell: str) -> int:
    """A whole number, also as `7.0` or `7,00`. `7,000` could be seven or seven thousand, so it is refused."""
    if cell.isdecimal() and len(cell) < 16:
        return int(cell)
    value = parse_number(cell)
    if not value.is_integer() or abs(value) >= 1e15 or re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", cell):
        raise ValueError(cell)
    return int(value)


def parse_flag(cell: str) -> bool:
    word = cell.casefold()
    return FLAGS[word] if word in FLAGS else FLAGS[str(parse_integer(cell))]


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).lstrip("#").casefold()


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    rows: Sequence[Sequence[str]]
    lines: list[int]

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, name: str) -> bool:
        return _key(name) in map(_key, self.names)

    def text(self, name: str) -> list[str]:
        places = [place for place, found in enumerate(self.names) if _key(found) == _key(name)]
        if not places:
            raise InputError(f"has no column '{name}'", f"Add it, or use one of: {', '.join(self.names)}", self.path)
        if len(places) > 1:
            raise InputError(f"has {len(places)} columns named '{name}'", "Keep only one", self.path)
        return [row[places[0]].strip() for row in self.rows]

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
            more = f" and {len(bad) - 3} more" if len(bad) > 3 else ""
            raise InputError(f"column '{name}' has {', '.join(bad[:3])}{more}", f"Write {expected}", self.path)
        return [values[cell] for cell in cells]

    def integers(self, name: str) -> list[int]:
        return self.parse(name, parse_integer, "a whole number, without thousands separators")

    def numbers(self, name: str) -> list[float]:
        return self.parse(name, parse_number, "a finite number")

    def flags(self, name: str) -> list[bool]:
        return self.parse(name, parse_flag, "0 or 1")


def _find_header(lines: Sequence[str], required: Sequence[str], path: PathLike) -> tuple[int, str]:
    """The header's line index and separator."""
    closest = list(required)
    for index, line in enumerate(lines[:HEADER_SEARCH_LINES]):
        # The commonest separator goes first, for a header whose only required column stands at one end.
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            found = set(map(_key, next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])))
            missing = [name for name in required if _key(name) not in found]
            if not missing:
                return index, separator
            closest = min(closest, missing, key=len)
    raise InputError(f"has no column {', '.join(closest)}", f"The header must name {', '.join(required)}", path)


def header_width(text: str, required: Sequence[str]) -> int:
    """How many columns the header that names `required` has, or 0 if there is none."""
    lines = text[: 2**16].splitlines()
    try:
        start, separator = _find_header(lines, required, "")
    except (InputError, csv.Error):
        return 0
    return lines[start].count(separator) + 1


def parse_table(text: str, required: Sequence[str], path: PathLike) -> Table:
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
            rows.append(tuple(row))  # The garbage collector would walk a list again and again.
            numbers.append(start + reader.line_num)
        if numbers and numbers[-1] > len(lines):  # The last row swallowed the blank line added above.
            raise csv.Error("it ends inside a quoted cell")
    except csv.Error as error:
        raise InputError(f"is not a table ({error})", "Look for an unclosed quote", path) from error
    return Table(Path(path), names, rows, numbers)


def read_table(path: PathLike, required: Sequence[str]) -> Table:
    """Read a table that has at least the `required` columns."""
    return parse_table(read_text(path), required, path)


def _inert(cell: object) -> object:
    """Keep text from being run as a formula by a spreadsheet."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_table(path: PathLike, columns: Mapping[str, Iterable[object]], kind: Kind | None = None) -> None:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, row) for row in zip(*columns.values(), strict=True))
    write_text(path, buffer.getvalue(), kind)
