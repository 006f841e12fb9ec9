"""The one exception for bad input."""

from os import PathLike


class InputError(ValueError):
    """Something the user can put right: what is wrong, how to mend it, and in which file."""

    def __init__(self, cause: str, remedy: str, path: str | PathLike[str] | None = None) -> None:
        super().__init__(cause, remedy, path)
        self.cause = cause
        self.remedy = remedy
        self.path = None if path is None else str(path)

    def __str__(self) -> str:
        place = "" if self.path is None else f"{self.path}: "
        return f"{place}{self.cause}. {self.remedy}."

    def as_dict(self) -> dict[str, str | None]:
        return {"file": self.path, "cause": self.cause, "remedy": self.remedy}
