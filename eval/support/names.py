"""Comparing and sorting names, and reading the names and paths in a manifest."""

import os
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

from eval.support.tables import parse_integer

# A number may have a decimal point. A hyphen counts as a minus sign only at the start of a name, unlike that in nm-01.
_NUMBER = re.compile(r"((?:^-)?\d+(?:\.\d+)?)")
_DIGITS = re.compile(r"(\d+)")


def spelling_key(text: str) -> str:
    """Return a key that is equal for two spellings that differ only in case, spacing or how an accent is stored."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def value_key(text: str) -> str:
    """Return a key like that of `spelling_key`, which is also equal for `7`, `007` and `7.0`."""
    try:
        return str(parse_integer(text))
    except ValueError:
        return spelling_key(text)


def natural_order(name: object, decimals: bool = True) -> tuple[list[Decimal | str], str]:
    """Return a sort key that compares the numbers in a name by value, so that "W2" comes before "W10".

    With `decimals`, 1.25 comes before 1.5, as measurements should. Without it, a dot separates two counters, so that
    `walk1.9.png` comes before `walk1.10.png`. Names with equal numbers, such as 7 and 007, are ordered as text.
    """
    text = str(name)
    parts = (_NUMBER if decimals else _DIGITS).split(text.casefold())
    return [Decimal(part) if place % 2 else part for place, part in enumerate(parts)], text


def parse_name(cell: str) -> str:
    """Return the name in a manifest's cell. Raises ValueError if it is blank."""
    if not cell:
        raise ValueError(cell)
    return cell


def locate(cell: str, folder: Path, is_there: Callable[[Path], bool] = os.path.exists) -> Path:
    """Return the path in a manifest's cell, relative to the manifest's folder. Raises ValueError if it is missing."""
    # Try the path as written, then with Windows separators converted and with each way of storing accents.
    for form in (cell, *(unicodedata.normalize(form, cell.replace("\\", "/")) for form in ("NFC", "NFD"))):
        if form and is_there(folder / form):  # Path.exists would raise an error for a name that is too long.
            return folder / form
    raise ValueError(cell)
