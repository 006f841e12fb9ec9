"""Trial lists without a header, as Kaldi and VoxCeleb write them. Each claim is named by two keys, not by its row."""

import re
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from eval.arrays import Indices
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.tables import Table, parse_flag, parse_number

ClaimKeys = Sequence[tuple[str, str]]

LABEL_WORDS = {"target": True, "nontarget": False, "genuine": True, "impostor": False, "imposter": False}
KEY_COLUMNS = (("enrol", "enroll", "enrolment", "enrollment", "modelid"), ("test", "segmentid"))
# The first separator and layout that fit the last line are taken. None stands for white space.
LIST_SEPARATORS = (None, ";", "|", ",")
LAYOUTS = (
    ("score", "label"),
    ("enrol", "test", "label"),
    ("enrol", "test", "score"),
    ("label", "enrol", "test"),
    ("score", "enrol", "test"),
    ("enrol", "test", "score", "label"),
    ("enrol", "test", "label", "score"),
)
# A key is never empty or a decimal fraction. Such a cell is a score.
NOT_A_KEY = re.compile(r"[+-]?\d*\.\d+(e[+-]?\d+)?|")
# The last line is looked for among this many characters at the end.
TAIL_CHARACTERS = 1000


def parse_label(cell: str) -> bool:
    """True for a genuine claim: 1, true, yes, target or genuine."""
    word = cell.casefold().replace("-", "") if cell[:1].isalpha() else cell
    return LABEL_WORDS[word] if word in LABEL_WORDS else parse_flag(cell)


def converts(convert: Callable[[str], object], cell: str) -> bool:
    try:
        convert(cell)
    except (ValueError, KeyError):
        return False
    return True


def _fits(layout: Sequence[str], cells: Sequence[str]) -> bool:
    if len(layout) != len(cells):
        return False
    named = dict(zip(layout, cells, strict=True))
    if "enrol" not in named and not named["label"][:1].isalpha():
        return False  # "0,1" or "7 1" could as well be a decimal comma, or an index and a score.
    return (
        not any(NOT_A_KEY.fullmatch(named[key]) for key in ("enrol", "test") if key in named)
        and converts(parse_number, named.get("score", "0"))
        and converts(parse_label, named.get("label", "0"))
    )


def _split(line: str, separator: str | None) -> tuple[str, ...]:
    return tuple(cell.strip().strip('"') for cell in line.rstrip(separator).split(separator))


def _find_form(text: str, column: str) -> tuple[str | None, Sequence[str]] | None:
    """Find the separator and the layout from the last line, since the first line may be a heading."""
    tail = text[-TAIL_CHARACTERS:].rstrip(" \t\r\n,;")
    last_line = re.split("[\r\n]", tail)[-1]
    for separator, layout in product(LIST_SEPARATORS, LAYOUTS):
        if column in layout and _fits(layout, _split(last_line, separator)):
            return separator, layout
    return None


def trial_list(text: str, column: str, path: PathLike) -> Table | None:
    """The text as a table, if it is a trial list that holds `column`, which is "score" or "label"."""
    form = _find_form(text, column)
    if form is None:
        return None
    separator, layout = form
    rows: list[tuple[str, ...]] = []
    lines = []
    for number, line in enumerate(text.splitlines(), 1):
        cells = _split(line, separator)
        is_heading = not rows and not any(converts(parse_number, cell) or cell in LABEL_WORDS for cell in cells)
        if not any(cells) or line.startswith("#") or (is_heading and not _fits(layout, cells)):
            continue
        if len(cells) != len(layout):
            raise InputError(f"line {number} is {line[:60]!r}", f"Write '{' '.join(layout)}' on every line", path)
        rows.append(cells)
        lines.append(number)
    return Table(Path(path), list(layout), rows, lines)


def key_columns(table: Table) -> list[str]:
    """The names of the two columns that hold the keys, or nothing if the table lacks one."""
    found = [next((name for name in names if table.has(name)), "") for names in KEY_COLUMNS]
    return found if all(found) else []


def claim_keys(table: Table) -> ClaimKeys | None:
    """The (enrol, test) keys of each row, or None. An InputError is raised if a claim is listed twice."""
    if not (columns := key_columns(table)):
        return None
    keys = list(zip(table.text(columns[0]), table.text(columns[1]), strict=True))
    first_lines: dict[tuple[str, str], int] = {}
    for key, line in zip(keys, table.lines, strict=True):
        if first_lines.setdefault(key, line) != line:
            cause = f"lists the claim '{' '.join(key)}' on line {first_lines[key]} and on line {line}"
            raise InputError(cause, "Keep only one of them", table.path)
    return keys


def rows_for(wanted: ClaimKeys, own: ClaimKeys, path: str | None, other: str) -> Indices:
    """Find the row of `own` for each claim that the file `other` has in `wanted`. An InputError names a missing one."""
    row = {key: number for number, key in enumerate(own)}
    if missing := [key for key in wanted if key not in row]:
        cause = f"has no score for {len(missing):,} of the claims in {other}, the first being '{' '.join(missing[0])}'"
        raise InputError(cause, "Score every claim, and spell the keys in the same way in both files", path)
    return np.array([row[key] for key in wanted], np.intp)
