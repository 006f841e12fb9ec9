"""The answer to "who is this?", shared by `stepup identify` and `gaitvideo identify`."""

import math
from dataclasses import dataclass
from typing import Any

from eval.matching.gallery import GalleryContents, GalleryFormat
from eval.support.errors import InputError
from eval.support.files import PathLike


@dataclass(frozen=True)
class Answer:
    """The enrolled people ranked by score, and the decision between a name and "unknown".

    Attributes:
        ranking: Each enrolled person's name and score, best first. It is empty if the recording could not be used.
        threshold: The score that the best match had to exceed. It may be None if the recording could not be used.
    """

    ranking: list[tuple[str, float]]
    threshold: float | None

    @property
    def name(self) -> str | None:
        """The name of the best match, or None if the walker is unknown or the recording could not be used."""
        if not self.ranking or self.threshold is None:
            return None
        name, score = self.ranking[0]
        return name if score > self.threshold else None

    @property
    def decision(self) -> str:
        """One of "known", "unknown" and "failed"."""
        if not self.ranking:
            return "failed"
        return "unknown" if self.name is None else "known"

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        """Convert the answer to plain values, as `identify --json` prints them.

        Args:
            top: How many people of the ranking to include. The default is all of them.

        Returns:
            A dictionary with at least the keys `decision`, `name`, `threshold` and `ranking`.
        """
        ranking = [{"name": name, "score": score} for name, score in self.ranking[:top]]
        return {"decision": self.decision, "name": self.name, "threshold": self.threshold, "ranking": ranking}


def ranking_text(answer: Answer, top: int) -> str:
    """Format the `top` best matches for the terminal, one per line."""
    return "\n".join(f"{rank:4}. {score:6.3f}  {name}" for rank, (name, score) in enumerate(answer.ranking[:top], 1))


def require_ready_to_identify(
    contents: GalleryContents, threshold: float | None, path: PathLike, gallery_format: GalleryFormat
) -> None:
    """Raise `InputError` if nobody is enrolled in the gallery at `path`, or if the user's threshold is not finite."""
    if not contents.enrolled:
        raise InputError("holds no enrolled person", f"Add someone with '{gallery_format.command} enrol'", path)
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"the threshold is {threshold}", "Give a finite number")
