"""Frames as the rest of the package uses them: small, grey, and in windows of a few seconds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from eval.support.errors import InputError

MAX_PIXELS = 4096 * 3072
# Frames are reduced to fit these sides, in pixels. A walker is cut out only 64 pixels tall, so more would be wasted.
SHORT_SIDE = 270
LONG_SIDE = 640
MIN_SIDE = 16
# The frame rate of CASIA-B, OU-MVLP and most other gait data sets. It is assumed when a clip states none.
USUAL_FPS = 25.0
# Frames closer than this many seconds are dropped. It keeps all frames at 30 fps, and half of them at 50 or 60 fps.
MIN_FRAME_GAP = 0.028
WINDOW_SECONDS = 10.0
# The last window may be this long, so that no remainder is too short to use.
MAX_WINDOW_SECONDS = 1.5 * WINDOW_SECONDS
# This is longer than a slow gait cycle, so a cycle that one window cuts off is complete in the next.
OVERLAP_SECONDS = 2.5


@dataclass(frozen=True)
class Frame:
    """One grey picture, with its number counted from 1 and its time in seconds from the start of the recording."""

    number: int
    time: float
    grey: np.ndarray


@dataclass(frozen=True)
class Window:
    """Consecutive frames that are processed together. Only one window of a video is in memory at a time."""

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
    """Return the (width, height) to which a picture of this size is reduced."""
    scale = min(1.0, SHORT_SIDE / min(width, height), LONG_SIDE / max(width, height))
    return max(MIN_SIDE, round(width * scale)), max(MIN_SIDE, round(height * scale))


def windows(frames: Iterable[Frame]) -> Iterator[Window]:
    """Group a stream of frames into overlapping windows."""
    held: list[Frame] = []
    for frame in frames:
        if held and frame.time - held[0].time > MAX_WINDOW_SECONDS:
            end = held[0].time + WINDOW_SECONDS
            yield Window([early for early in held if early.time < end])
            held = [late for late in held if late.time >= end - OVERLAP_SECONDS]
        held.append(frame)
    if held:
        yield Window(held)
