"""What `identify` answers."""

from dataclasses import dataclass, field
from typing import Any

from eval.support.errors import InputError
from gaitvideo.signatures.signature import Passage
from gaitvideo.video.clips import Clip


@dataclass(frozen=True)
class Answer:
    """`ranking` is every enrolled person and their score, best first. `threshold` is the score that was needed."""

    ranking: list[tuple[str, float]]
    threshold: float

    @property
    def name(self) -> str | None:
        """The best match, or None for an unknown walker or a failed clip."""
        return self.ranking[0][0] if self.ranking and self.ranking[0][1] > self.threshold else None

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        return {
            "decision": "unknown" if self.name is None else "known",
            "name": self.name,
            "threshold": self.threshold,
            "ranking": [{"name": name, "score": score} for name, score in self.ranking[:top]],
        }


@dataclass(frozen=True)
class WalkerAnswer(Answer):
    """The answer for one unbroken walk through the picture."""

    passage: Passage = field(repr=False, compare=False)

    @property
    def frames(self) -> tuple[int, int]:
        """The first and the last frame, counted from 1."""
        return int(self.passage.path[0, 0]), int(self.passage.path[-1, 0])

    @property
    def seconds(self) -> tuple[float, float]:
        """The start and the end, from the start of the recording."""
        return float(self.passage.path[0, 1]), float(self.passage.path[-1, 1])

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        (start, end), (first, last) = self.seconds, self.frames
        return {"start": start, "end": end, "first_frame": first, "last_frame": last, **super().as_dict(top)}


@dataclass(frozen=True)
class Identification(Answer):
    """The answer for a clip's main walker. `walkers` answers for everyone's walks, in order of time."""

    clip: Clip
    walkers: list[WalkerAnswer] = field(default_factory=list)
    other_walkers: int = 0
    error: InputError | None = None

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        return {
            "file": str(self.clip.file),
            **super().as_dict(top),
            **({"decision": "failed"} if self.error else {}),
            "first_frame": self.clip.first_frame,
            "last_frame": self.clip.last_frame,
            "other_walkers": self.other_walkers,
            "walkers": [walker.as_dict(top) for walker in self.walkers],
            "error": self.error and self.error.as_dict(),
        }
