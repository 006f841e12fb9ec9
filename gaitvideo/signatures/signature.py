"""The result of reading a clip: its signature, or the error that it shows no walk."""

from dataclasses import dataclass

import numpy as np

from eval.support.errors import InputError


class NoWalkError(InputError):
    """The video can be read, but shows no full gait cycle."""


@dataclass(frozen=True, eq=False)
class Passage:
    """One person's unbroken walk through the picture.

    Attributes:
        vector: The signature of this walk alone.
        path: An array of shape (rows, 5), with several rows per second. The columns are the frame number, the time in
            seconds from the start of the recording, and the walker's x, top and bottom in pixels of the reduced frame.
    """

    vector: np.ndarray
    path: np.ndarray

    @property
    def frames(self) -> np.ndarray:
        """The frame number of each row of `path`."""
        return self.path[:, 0]

    @property
    def times(self) -> np.ndarray:
        """The time of each row of `path`, in seconds."""
        return self.path[:, 1]


@dataclass(frozen=True, eq=False)
class Signature:
    """The gait signature of a clip's main walker.

    Attributes:
        vector: The signature, a one-dimensional float32 array whose length depends on the settings.
        seconds: How long the main walker was seen walking.
        cadence: Steps per minute.
        stride: The length of two steps across the picture, in body heights.
        other_walkers: The number of other people seen in the clip. They do not contribute to `vector`.
        passages: Every unbroken walk in the clip, by anyone, in order of time.
        spread: How much the main walker's walks differ: the root mean square distance of their signatures from the
            mean, after each is scaled to length 1. It is 0 for a single walk.
    """

    vector: np.ndarray
    seconds: float
    cadence: float
    stride: float
    other_walkers: int
    passages: tuple[Passage, ...] = ()
    spread: float = 0
