"""When two spellings are one name."""

import unicodedata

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
