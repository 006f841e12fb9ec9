"""The results of `stepup.identify`."""

from dataclasses import dataclass, field
from typing import Any

from eval.matching.answers import Answer
from eval.support.errors import InputError
from stepup.recordings.frames import Recording


@dataclass(frozen=True)
class PassAnswer(Answer):
    """The answer for one pass over the mat. It also has the `name`, `ranking` and `threshold` of every answer.

    Attributes:
        recording: The recording that contains the pass.
        frames: The first and the last frame, counted from 1.
        seconds: The start and the end, in seconds from the start of the recording.
        footsteps: The number of footsteps that were used.
    """

    recording: Recording
    frames: tuple[int, int]
    seconds: tuple[float, float]
    footsteps: int

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        (start, end), (first, last) = self.seconds, self.frames
        place = {"start": start, "end": end, "first_frame": first, "last_frame": last}
        return {"file": str(self.recording.path), **place, "footsteps": self.footsteps, **super().as_dict(top)}


@dataclass(frozen=True)
class Identification(Answer):
    """The answer from all footsteps of a recording. It also has the `name`, `ranking` and `threshold` of every answer.

    Attributes:
        file: The path of the recording.
        array: The name of the recording within a file that holds several.
        walkers: The answer for each pass over the mat, in order of time.
        claim: The name that was to be verified, if there was one.
        error: Why the recording could not be used, or None.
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
        """The score of the claimed person. None if there was no claim, or if the recording could not be used."""
        return dict(self.ranking).get(self.claim or "")

    @property
    def other_walkers(self) -> int:
        """The number of other enrolled people who were named in the passes."""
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
