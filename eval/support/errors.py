"""The exception for bad input."""

from collections.abc import Iterable
from os import PathLike


class InputError(ValueError):
    """An error in the input, which the user can correct. It prints as "path: cause. remedy."

    Args:
        cause: What is wrong, such as "has no column 'label'".
        remedy: How to correct it, as a sentence without its full stop.
        path: The file at fault, if there is one.

    Attributes:
        cause: What is wrong.
        remedy: How to correct it.
        path: The file at fault as text, or None.
    """

    def __init__(self, cause: str, remedy: str, path: str | PathLike[str] | None = None) -> None:
        super().__init__(cause, remedy, path)
        self.cause = cause
        self.remedy = remedy
        self.path = None if path is None else str(path)

    def __str__(self) -> str:
        place = "" if self.path is None else f"{self.path}: "
        return f"{place}{self.cause}. {self.remedy}."

    def as_dict(self) -> dict[str, str | None]:
        """Convert the error for JSON.

        Returns:
            A dictionary with the keys `file`, `cause` and `remedy`.
        """
        return {"file": self.path, "cause": self.cause, "remedy": self.remedy}


def abbreviate(values: Iterable[object], shown: int = 5) -> str:
    """List the first values for a message, and count the others, as in "a, b and 3 more"."""
    names = [str(value) for value in values]
    listed = ", ".join(names[:shown])
    return f"{listed} and {len(names) - shown} more" if len(names) > shown else listed
