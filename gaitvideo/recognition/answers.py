"""The results of `gaitvideo.identify`."""

from dataclasses import dataclass, field
from typing import Any

from eval.matching.answers import Answer
from eval.support.errors import InputError
from gaitvideo.signatures.signature import Passage
from gaitvideo.video.clips import Clip


@dataclass(frozen=True)
class WalkerAnswer(Answer):
    """The answer for one unbroken walk through the picture, with its `name`, `ranking` and `threshold`."""

    passage: Passage = field(repr=False, compare=False)

    @property
    def frames(self) -> tuple[int, int]:
        """The first and the last frame, counted from 1."""
        return int(self.passage.frames[0]), int(self.passage.frames[-1])

    @property
    def seconds(self) -> tuple[float, float]:
        """The start and the end, in seconds from the start of the recording."""
        return float(self.passage.times[0]), float(self.passage.times[-1])

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        (start, end), (first, last) = self.seconds, self.frames
        return {"start": start, "end": end, "first_frame": first, "last_frame": last, **super().as_dict(top)}


@dataclass(frozen=True)
class Identification(Answer):
    """The answer for a clip's main walker. It also has the `name`, `ranking` and `threshold` of every answer.

    Attributes:
        clip: The clip that was read.
        walkers: The answer for each unbroken walk in the clip, by anyone, in order of time.
        other_walkers: The number of people seen in the clip besides the main walker.
        error: Why the clip could not be used, or None.
    """

    clip: Clip
    walkers: list[WalkerAnswer] = field(default_factory=list)
    other_walkers: int = 0
    error: InputError | None = None

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        return {
            "file": str(self.clip.file),
            **super().as_dict(top),
            "first_frame": self.clip.first_frame,
            "last_frame": self.clip.last_frame,
            "other_walkers": self.other_walkers,
            "walkers": [walker.as_dict(top) for walker in self.walkers],
            "error": self.error and self.error.as_dict(),
        }
