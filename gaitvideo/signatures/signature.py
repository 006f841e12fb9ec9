"""What is kept of a clip."""

from dataclasses import dataclass

import numpy as np

from eval.support.errors import InputError


class NoWalkError(InputError):
    """The video can be read, but shows no full gait cycle."""


@dataclass(frozen=True, eq=False)
class Passage:
    """One person's unbroken walk through the picture.

    `path` has a row for several frames of each second: the frame's number, its time in seconds from the start of the
    recording, and the walker's x, top and bottom in the pixels of the shrunk frame.
    """

    vector: np.ndarray
    path: np.ndarray


@dataclass(frozen=True, eq=False)
class Signature:
    """The signature of a clip's main walker, and everyone's passages in order of time."""

    vector: np.ndarray
    seconds: float  # of walking
    cadence: float  # steps a minute
    stride: float  # body heights, across the picture
    other_walkers: int  # seen in the clip and left out of `vector`
    passages: tuple[Passage, ...] = ()
    spread: float = 0  # the root mean square distance of the unit signatures of the walks from their mean
