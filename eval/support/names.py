"""When two spellings are one name."""

import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from eval.support.tables import parse_integer


def spelling_key(text: str) -> str:
    """The same for two spellings that differ in case, spacing or how an accent is stored."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def value_key(text: str) -> str:
    """As `spelling_key`, and the same for `7`, `007` and `7.0`."""
    try:
        return str(parse_integer(text))
    except ValueError:
        return spelling_key(text)


def natural_order(name: object) -> list[object]:
    """A sort key under which "9 to 12" comes before "10 to 14", and "W2" before "W10"."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", str(name))
    return [float(part) if place % 2 else part.casefold() for place, part in enumerate(parts)]


def parse_name(cell: str) -> str:
    """The name in a manifest's cell. Raises ValueError if it is blank."""
    if not cell:
        raise ValueError(cell)
    return cell


def locate(cell: str, folder: Path, is_there: Callable[[Path], bool] = os.path.exists) -> Path:
    """The path in a manifest's cell, from the manifest's folder. Raises ValueError if there is no such file."""
    # As written, then as Windows writes separators, then as macOS and others store accents.
    for form in (cell, *(unicodedata.normalize(form, cell.replace("\\", "/")) for form in ("NFC", "NFD"))):
        if form and is_there(folder / form):  # Not pathlib's own test, which raises on a name that is too long.
            return folder / form
    raise ValueError(cell)
