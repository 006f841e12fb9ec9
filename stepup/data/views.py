"""How a raw footstep becomes the array that a model sees. Right feet are mirrored, so all look like left feet."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from eval.errors import InputError

# Part of every cache key: raise it when a view's arithmetic changes.
VERSION = 1
# Pressure under this share of a typical contact's does not count towards the foot's centre.
FAINT = 0.1
# The highest pressure that the relative view keeps, as a multiple of the mean over all cells and frames.
BRIGHTEST = 200


@cache
def _interpolation(before: int, after: int) -> np.ndarray:
    """Linear interpolation as a matrix; along three axes it is trilinear resizing without aligned corners."""
    places = np.clip((np.arange(after) + 0.5) * before / after - 0.5, 0, before - 1)
    return np.maximum(0, 1 - np.abs(places[:, None] - np.arange(before))).astype(np.float32)


def _min_max(footstep: np.ndarray, size: tuple[int, int, int]) -> np.ndarray:
    time, length, width = map(_interpolation, footstep.shape, size)
    # With its least value taken off first, a constant volume stays exactly constant.
    volume = length @ np.tensordot(time, footstep - footstep.min(), 1) @ width.T
    volume -= volume.min()
    return volume / (volume.max() or 1)


def bells(before: int, after: int, blur: float, shift: float = 0.0) -> np.ndarray:
    """Smooth resampling as a matrix: each new cell is a Gaussian mean, `blur` new cells wide."""
    step = before / after
    distance = (np.arange(after)[:, None] + 0.5) * step - 0.5 + shift - np.arange(before)
    # Cut the tails: numbers that small make arithmetic slow.
    weights = np.exp(-0.5 * (distance / (blur * step)) ** 2) * (np.abs(distance) < 4 * max(1, blur * step))
    return (weights / (blur * step * np.sqrt(2 * np.pi))).astype(np.float32)


@cache
def _time_bins(before: int, after: int) -> np.ndarray:
    weights = bells(before, after, 0.35)
    return weights / weights.sum(1, keepdims=True)


def _relative(footstep: np.ndarray, size: tuple[int, int, int]) -> np.ndarray:
    """Root pressure relative to the footstep's own force, centred. Gain and noise floor cancel out."""
    frames, rows, columns = footstep.shape
    volume = np.tensordot(_time_bins(frames, size[0]), footstep, 1)
    # At any moment most of the floor is bare, so this level is the sensor's, not the foot's.
    sample = np.sort(volume.ravel()[::23])
    volume -= max(0.0, 2 * sample[int(0.6 * len(sample))] - sample[int(0.1 * len(sample))])
    np.maximum(volume, 0, out=volume)
    peak = volume.max(0)
    if not peak.any():
        return np.zeros(size, np.float32)
    outline = np.sqrt(np.maximum(peak - FAINT * (peak * (peak / peak.sum())).sum(), 0))
    outline /= outline.sum()
    down = outline.sum(1) @ np.arange(rows) - (rows - 1) / 2
    across = outline.sum(0) @ np.arange(columns) - (columns - 1) / 2
    small = bells(rows, size[1], 0.5, down) @ volume @ bells(columns, size[2], 0.5, across).T
    return np.sqrt(np.minimum(small / (BRIGHTEST * volume.mean()), 1)) * 255 + 0.5


KINDS = {"minmax": (_min_max, np.float16), "relative": (_relative, np.uint8)}


@dataclass(frozen=True)
class View:
    """`kind` is 'minmax' (the reference recipe's) or 'relative'; `size` is (time, length, width)."""

    kind: str
    size: tuple[int, int, int]

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"there is no view '{self.kind}'", f"Choose {' or '.join(KINDS)}")

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(KINDS[self.kind][1])

    def __call__(self, pressure: np.ndarray) -> np.ndarray:
        return KINDS[self.kind][0](pressure, self.size).astype(self.dtype)


def as_left_foot(footstep: np.ndarray, right: bool) -> np.ndarray:
    """What a view takes. Raises FloatingPointError for a footstep that is not finite."""
    pressure = np.ascontiguousarray(footstep[..., ::-1] if right else footstep, np.float32)
    if footstep.dtype.kind == "f" and not np.isfinite(pressure).all():
        raise FloatingPointError
    return pressure
