"""The summary of an enrolment, shared by `stepup enrol` and `gaitvideo enrol`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from eval.matching.gallery import GalleryContents, names_for
from eval.support.errors import InputError
from eval.support.files import PathLike


@dataclass(frozen=True)
class EnrolmentSummary:
    """What happened to the recordings that were given to `enrol`.

    Attributes:
        added: The number of recordings that were added to the gallery.
        already_enrolled: The number of recordings that the gallery already held.
        failures: An error for each recording that could not be used.
        left_out: The people who are not in the gallery, because none of their recordings could be used.
    """

    added: int
    already_enrolled: int
    failures: list[InputError]
    left_out: list[str]

    def as_dict(self) -> dict[str, Any]:
        """Return the summary as plain values, as `enrol --json` prints them."""
        return {
            "added": self.added,
            "already_enrolled": self.already_enrolled,
            "failed": len(self.failures),
            "failures": [error.as_dict() for error in self.failures],
            "left_out": self.left_out,
        }


def counts_text(summary: EnrolmentSummary, noun: str) -> str:
    """Format the counts for the terminal. `noun` is the command's word for its recordings, such as "Clips"."""
    failed = len(summary.failures)
    return f"{noun} added: {summary.added}. Already enrolled: {summary.already_enrolled}. Failed: {failed}."


def people_left_out(contents: GalleryContents, names: Iterable[str], path: PathLike, background: bool) -> list[str]:
    """Return, in sorted order, those of the `names` that are missing from the gallery after an enrolment."""
    held = {*contents.enrolled.people, *contents.background.people}
    return sorted(set(names_for(contents, names, path, background)) - held)
