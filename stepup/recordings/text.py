"""Text exports, which hold one block of numbers per frame.

Blocks are separated by titles, such as footscan's `Frame 3 (23.81 ms)`, or else by empty lines.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from eval.support.errors import InputError
from eval.support.tables import parse_number

# Tekscan writes B, and others NaN, for a cell that has no sensor.
NUMBER_ROW = re.compile(r"""[\s"']*(?:[-+\N{MINUS SIGN}]?[.,]?\d|nan\b|B\b(?=[,;\t]))""", re.IGNORECASE)
WORD = re.compile(r"[^\W\d_]{2}")
TIME_STAMP = re.compile(r"\((\d+(?:[.,]\d+)?) ?ms\)")
THOUSANDS = re.compile(r"\b[1-9]\d{0,2},\d{3}\b")
DECIMAL_COMMA = re.compile(r"\b0,\d|\d,(?:\d{1,2}|\d{4,})\b")
PADDING = ' \t,;|"\x1a'
# With fewer titles than this, they are only the file's first and last lines, and do not separate frames.
FEWEST_TITLES = 3
# A mat has at least this many rows and columns. A smaller block of numbers is part of the file's heading.
FEWEST_ROWS = 4
EXPORT_AGAIN = "Export the recording again, with one block of numbers per frame"


@dataclass(frozen=True)
class Export:
    """A text export whose frames have been found, but whose numbers have not yet been read."""

    path: Path
    lines: list[str]
    # For each frame, the places of its rows in `lines`.
    blocks: list[list[int]]
    separator: str | None
    # The frame rate, if the titles hold times.
    hz: float | None

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.blocks), len(self.blocks[0]), len(self._row(self.blocks[0][0]))

    def _row(self, place: int) -> np.ndarray:
        try:
            return _parse_row(self.lines[place], self.separator)
        except ValueError as error:
            remedy = "Write plain numbers, without thousands separators"
            raise InputError(f"line {place + 1} has {str(error)[:40]!r} for a number", remedy, self.path) from error

    def chunks(self, count: int) -> Iterator[np.ndarray]:
        """Arrays of up to `count` frames."""
        _, rows, columns = self.shape
        for start in range(0, len(self.blocks), count):
            places = [place for block in self.blocks[start : start + count] for place in block]
            values = np.empty((len(places), columns), np.float32)
            for row, place in enumerate(places):
                if len(numbers := self._row(place)) != columns:
                    cause = f"line {place + 1} has {len(numbers)} numbers, but the first row has {columns}"
                    raise InputError(cause, EXPORT_AGAIN, self.path)
                values[row] = numbers
            yield values.reshape(-1, rows, columns)


@lru_cache(maxsize=4096)
def _parse_cell(cell: str) -> float:
    if cell.casefold() in ("b", "nan"):
        return np.nan
    try:
        return parse_number(cell)
    except ValueError:
        raise ValueError(cell) from None


@lru_cache(maxsize=64)  # Most rows of a recording are the same row of zeros.
def _parse_row(line: str, separator: str | None) -> np.ndarray:
    if separator == ",":
        line = re.sub(r'"(-?\d+),(\d+)"', r"\1.\2", line)
    cells = line.rstrip(PADDING).replace('"', "").split(separator)
    return np.array([_parse_cell(cell.strip()) for cell in cells], np.float32)


def _separator(row: str) -> str | None:
    """The character between the numbers of a row. None means spaces."""
    row = row.rstrip(PADDING)
    for separator in "\t;|":
        if separator in row:
            return separator
    return None if re.search(r"\d +[-+]?\d", row) else ","


@lru_cache(maxsize=64)
def _is_number_row(line: str) -> bool:
    """Tell a row of numbers from a title. A row with a few words still counts, so that they are reported as faults."""
    if not NUMBER_ROW.match(line):
        return False
    cells = re.split(r"[\s,;|]+", line.strip(PADDING))
    words = sum(bool(WORD.search(cell)) and cell.casefold() != "nan" for cell in cells)
    return len(cells) >= FEWEST_ROWS and 4 * words < len(cells)


def _blocks(lines: list[str]) -> list[list[int]]:
    """The line numbers of each frame. Frames are split at titles if there are enough, and otherwise at any gap."""
    by_title: list[list[int]] = [[]]
    by_gap: list[list[int]] = [[]]
    for place, line in enumerate(lines):
        if _is_number_row(line):
            by_title[-1].append(place)
            by_gap[-1].append(place)
            continue
        if by_gap[-1]:
            by_gap.append([])
        if by_title[-1] and line.strip(PADDING):
            by_title.append([])
    titled = [block for block in by_title if block]
    return titled if len(titled) >= FEWEST_TITLES else [block for block in by_gap if block]


def _rate(lines: list[str], blocks: list[list[int]]) -> float | None:
    stamps = [TIME_STAMP.search(" ".join(lines[max(0, block[0] - 2) : block[0]])) for block in (blocks[0], blocks[-1])]
    times = [parse_number(stamp[1]) for stamp in stamps if stamp]
    return 1000 * (len(blocks) - 1) / (times[1] - times[0]) if len(times) == 2 and times[1] > times[0] else None


def _refuse_thousands(text: str, path: Path) -> None:
    """Refuse a number such as 1,234 if nothing else in the text shows that the comma is a decimal comma."""
    if (grouped := THOUSANDS.search(text)) and not DECIMAL_COMMA.search(text):
        cause = f"{grouped[0]!r} could be a decimal number or have a thousands separator"
        raise InputError(cause, "Export the numbers without thousands separators", path)


def parse_export(text: str, path: Path) -> Export:
    """Find the frames of a text export. Their numbers are read later, by `Export.chunks`."""
    lines = text.splitlines()
    blocks = _blocks(lines)
    while blocks and len(blocks[0]) < FEWEST_ROWS:
        del blocks[0]
    if len(blocks) < 2:
        remedy = f"{EXPORT_AGAIN}, or save it as .npy with the shape (frames, rows, columns)"
        raise InputError("holds no frames as blocks of numbers", remedy, path)
    rows = Counter(map(len, blocks)).most_common(1)[0][0]
    for block in blocks:
        if len(block) != rows:
            cause = f"the frame at line {block[0] + 1} has {len(block)} rows, but the others have {rows}"
            raise InputError(cause, EXPORT_AGAIN, path)
    separator = _separator(lines[blocks[0][0]])
    if separator != "," and "," in text:
        _refuse_thousands("\n".join(dict.fromkeys(lines[place] for block in blocks for place in block)), path)
    return Export(path, lines, blocks, separator, _rate(lines, blocks))
