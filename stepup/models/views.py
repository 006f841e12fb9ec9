"""How a raw footstep becomes the array that a model sees. Right feet are mirrored, so all look like left feet."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from eval.support.errors import InputError
from stepup.data.footstep import Footstep

# Part of every cache key: raise it when a view's arithmetic changes.
VERSION = 1
# The highest pressure that the relative view keeps, as a multiple of the mean over all cells and frames.
BRIGHTEST = 200


@cache
def _interpolation(before: int, after: int) -> np.ndarray:
    """Linear interpolation as a matrix; along three axes it is trilinear resizing without aligned corners."""
    places = np.clip((np.arange(after) + 0.5) * before / after - 0.5, 0, before - 1)
    return np.maximum(0, 1 - np.abs(places[:, None] - np.arange(before))).astype(np.float32)


def _min_max(footstep: Footstep, size: tuple[int, int, int]) -> np.ndarray:
    time, length, width = map(_interpolation, footstep.raw.shape, size)
    pressure = footstep.raw.astype(np.float32, order="C")
    # With its least value taken off first, a constant volume stays exactly constant.
    pressure -= pressure.min()
    volume = np.tensordot(time, length @ pressure @ width.T, 1)
    volume -= volume.min()
    return volume / (volume.max() or 1)


def bells(before: int, after: int, blur: float, step: float | None = None, centre: float | None = None) -> np.ndarray:
    """Smooth resampling as a matrix: new cells lie `step` apart around `centre`, each a Gaussian `blur` steps wide."""
    step, centre = step or before / after, (before - 1) / 2 if centre is None else centre
    width = blur * max(step, 1)
    distance = ((np.arange(after)[:, None] - (after - 1) / 2) * step + centre - np.arange(before)) / width
    # Cut the tails: numbers that small make arithmetic slow.
    return (np.exp(-0.5 * distance**2) * (np.abs(distance) < 4) / (width * (2 * np.pi) ** 0.5)).astype(np.float32)


@cache
def _time_bins(before: int, after: int) -> np.ndarray:
    weights = bells(before, after, 0.35)
    return weights / weights.sum(1, keepdims=True)


def _relative(footstep: Footstep, size: tuple[int, int, int]) -> np.ndarray:
    """Root pressure relative to the footstep's own force, centred. Gain and noise floor cancel out."""
    if footstep.contact is None:
        return np.zeros(size, np.float32)
    pressure, centre = footstep.contact
    (frames, *box), whole = pressure.shape, footstep.raw.shape[1:]
    length, width = (
        bells(box[axis], size[axis + 1], 0.5, whole[axis] / size[axis + 1], centre[axis]) for axis in (0, 1)
    )
    binned = _time_bins(frames, size[0]) @ pressure.reshape(frames, -1)
    small = length @ (binned.reshape(-1, box[1]) @ width.T).reshape(size[0], box[0], -1)
    return np.sqrt(np.minimum(small / (BRIGHTEST * small.mean() or 1), 1)) * 255 + 0.5


KINDS = {"minmax": (_min_max, np.float16), "relative": (_relative, np.uint8)}


@dataclass(frozen=True)
class View:
    """`kind` is 'minmax' (the reference recipe's) or 'relative'; `size` is (time, length, width)."""

    kind: str
    size: tuple[int, int, int]

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", tuple(self.size))
        if self.kind not in KINDS:
            raise InputError(f"there is no view '{self.kind}'", f"Choose {' or '.join(KINDS)}")

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(KINDS[self.kind][1])

    def __call__(self, footstep: Footstep) -> np.ndarray:
        volume = KINDS[self.kind][0](footstep, self.size).astype(self.dtype)
        # Both views treat the two sides alike, so the small result can be mirrored in place of the recording.
        return volume[..., ::-1] if footstep.right else volume
