"""What `identify` answers."""

from dataclasses import dataclass, field
from typing import Any

from eval.support.errors import InputError
from stepup.recordings.frames import Recording


@dataclass(frozen=True)
class Answer:
    """`ranking` is every enrolled person and their score, best first. `threshold` is the score that was needed."""

    ranking: list[tuple[str, float]]
    threshold: float | None

    @property
    def name(self) -> str | None:
        """The best match, or None for an unknown walker or a failed recording."""
        return None if self.threshold is None or self.ranking[0][1] <= self.threshold else self.ranking[0][0]

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        ranking = [{"name": name, "score": score} for name, score in self.ranking[:top]]
        decision = "known" if self.name else "unknown" if ranking else "failed"
        return {"decision": decision, "name": self.name, "threshold": self.threshold, "ranking": ranking}


@dataclass(frozen=True)
class PassAnswer(Answer):
    """The answer for one pass over the mat. Its first and last `frames` are counted from 1."""

    recording: Recording
    frames: tuple[int, int]
    seconds: tuple[float, float]
    footsteps: int

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        place = dict(zip(("start", "end", "first_frame", "last_frame"), (*self.seconds, *self.frames), strict=True))
        return {"file": str(self.recording.path), **place, "footsteps": self.footsteps, **super().as_dict(top)}


@dataclass(frozen=True)
class Identification(Answer):
    """The answer from all footsteps of a recording. `walkers` answers for each of its passes, in order of time.

    `array` is the recording's name within a file that holds several. `claim` is the name that was to be verified.
    """

    file: str
    array: str | None = None
    walkers: list[PassAnswer] = field(default_factory=list)
    claim: str | None = None
    error: InputError | None = None

    @property
    def accepted(self) -> bool | None:
        """Whether the walker is the person claimed. None if there was no claim."""
        return None if self.claim is None else self.name == self.claim

    @property
    def claim_score(self) -> float | None:
        return dict(self.ranking).get(self.claim or "")

    @property
    def other_walkers(self) -> int:
        """How many other enrolled people were named in its passes."""
        return len({walker.name for walker in self.walkers} - {self.name, None})

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        verdict = {"claim": self.claim, "accepted": self.accepted, "claim_score": self.claim_score}
        return {
            "file": self.file,
            "array": self.array,
            **super().as_dict(top),
            **(verdict if self.claim else {}),
            "first_frame": min((walker.frames[0] for walker in self.walkers), default=None),
            "last_frame": max((walker.frames[1] for walker in self.walkers), default=None),
            "footsteps": sum(walker.footsteps for walker in self.walkers),
            "other_walkers": self.other_walkers,
            "walkers": [walker.as_dict(top) for walker in self.walkers],
            "error": self.error and self.error.as_dict(),
        }
