"""Frames as the rest of the package sees them: small, grey, and a few seconds at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from eval.support.errors import InputError

MAX_PIXELS = 4096 * 3072
SHORT_SIDE = 270
LONG_SIDE = 640
# Just under 1/30 s, so that 30 fps is kept whole and 50 or 60 fps is halved.
MIN_FRAME_GAP = 0.028
WINDOW_SECONDS = 10.0
# More than a slow gait cycle, so that a cycle cut by one window's end is whole in the next.
OVERLAP_SECONDS = 2.5


@dataclass(frozen=True)
class Frame:
    number: int
    time: float
    grey: np.ndarray


@dataclass(frozen=True)
class Window:
    """Consecutive frames: as much of a video as is ever in memory."""

    frames: list[Frame]

    @cached_property
    def times(self) -> np.ndarray:
        return np.array([frame.time for frame in self.frames])

    @property
    def frame_rate(self) -> float:
        """Frames per second; infinite for a single frame."""
        return (len(self.frames) - 1) / float(np.ptp(self.times)) if len(self.frames) > 1 else np.inf

    @property
    def shape(self) -> tuple[int, ...]:
        return self.frames[0].grey.shape


def refuse_oversize(width: int, height: int, path: Path) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"is {width} x {height}, over the limit of 4096 x 3072 pixels", "Scale it down to 4K", path)


def working_size(width: float, height: float) -> tuple[int, int]:
    """The (width, height) to which a picture of this size is shrunk."""
    scale = min(1.0, SHORT_SIDE / min(width, height), LONG_SIDE / max(width, height))
    return max(16, round(width * scale)), max(16, round(height * scale))


def windows(frames: Iterable[Frame]) -> Iterator[Window]:
    """Overlapping windows. The last takes up to half as much again, rather than leave a remnant too short to use."""
    held: list[Frame] = []
    for frame in frames:
        if held and frame.time - held[0].time > 1.5 * WINDOW_SECONDS:
            end = held[0].time + WINDOW_SECONDS
            yield Window([early for early in held if early.time < end])
            held = [late for late in held if late.time >= end - OVERLAP_SECONDS]
        held.append(frame)
    if held:
        yield Window(held)
