"""How a raw footstep becomes the array that a model sees. Right feet are mirrored, so all look like left feet."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from eval.support.errors import InputError
from eval.support.files import fingerprint
from stepup.data.footstep import Footstep, averaging_matrix
from stepup.data.layout import FOOTSTEP_SHAPE
from stepup.models.own_code import own_name

# Part of every cache key: raise it when a view's arithmetic changes.
VERSION = 2
# The highest pressure that the relative view keeps, as a multiple of the mean over all cells and frames.
HIGHEST_RELATIVE = 200
# The relative view smooths by these shares of a new frame and a new cell, so that small shifts change it little.
TIME_BLUR, SPACE_BLUR = 0.35, 0.5
# A Gaussian is cut off at this many widths, since arithmetic on smaller numbers is slow.
GAUSSIAN_REACH = 4
# The log view keeps pressures up to about 3,000 kPa, which is twice what the floor reads.
HIGHEST_LOG = 8
SMALLEST_SIDE, LARGEST_SIDE = 4, 256
# For the measures view: a typical value, and the spread of its logarithm between people. The units are the sum of kPa,
# frames, and cells of 5 mm.
MEASURES = {
    "force": (20_000, 0.3),
    "duration": (70, 0.15),
    "length": (55, 0.08),
    "width": (20, 0.1),
    "area": (550, 0.2),
}
# Readings above this many times a typical contact's are spikes from a faulty cell.
SPIKE = 30
# A cell counts towards the size of a print if its peak reaches this share of a typical contact's.
TOUCHED = 0.1


@cache
def _interpolation(before: int, after: int) -> np.ndarray:
    """Linear interpolation as a matrix; along three axes it is trilinear resizing without aligned corners."""
    places = np.clip((np.arange(after) + 0.5) * before / after - 0.5, 0, before - 1)
    return np.maximum(0, 1 - np.abs(places[:, None] - np.arange(before))).astype(np.float32)


def _span(is_used: ArrayLike) -> slice:
    """The shortest slice that holds every true value."""
    places = np.flatnonzero(is_used)
    return slice(places[0], places[-1] + 1) if len(places) else slice(0, 0)


def _min_max(footstep: Footstep, size: tuple[int, ...]) -> np.ndarray:
    """Resize trilinearly, then scale the range to [0, 1]. Only the box that the foot touched needs computing."""
    lowest, volume = footstep.raw.min(), np.zeros(size, np.float16)
    time, length, width = map(_interpolation, footstep.raw.shape, size)
    rows, columns = (_span(footstep.peak.max(axis) > lowest) for axis in (1, 0))
    new_rows, new_columns = _span(length[:, rows].any(1)), _span(width[:, columns].any(1))
    if not (box := volume[:, new_rows, new_columns]).size:
        return volume
    # With its lowest value subtracted first, everything outside the box is exactly zero.
    pressure = np.subtract(footstep.raw[:, rows, columns], lowest, dtype=np.float32, order="C")
    resized = np.tensordot(time, pressure, 1)
    resized = length[new_rows, rows] @ np.tensordot(resized, width[new_columns, columns].T, 1)
    if box.shape == size:
        resized -= resized.min()
    box[:] = resized / (resized.max() or 1)
    return volume


def gaussian_resampler(
    before: int, after: int, blur: float, step: float | None = None, centre: float | None = None
) -> np.ndarray:
    """Return an (after, before) matrix that resamples a row of cells smoothly.

    The new cells lie `step` old cells apart, around the place `centre`. Each is a Gaussian that is `blur` steps wide.
    """
    step = step or before / after
    centre = (before - 1) / 2 if centre is None else centre
    width = blur * max(step, 1)
    distance = ((np.arange(after)[:, None] - (after - 1) / 2) * step + centre - np.arange(before)) / width
    weights = np.exp(-0.5 * distance**2) * (np.abs(distance) < GAUSSIAN_REACH)
    return (weights / (width * (2 * np.pi) ** 0.5)).astype(np.float32)


@cache
def _time_bins(before: int, after: int) -> np.ndarray:
    weights = gaussian_resampler(before, after, TIME_BLUR)
    return weights / weights.sum(1, keepdims=True)


def _relative(footstep: Footstep, size: tuple[int, ...]) -> np.ndarray:
    """The square root of the pressure relative to the footstep's own mean, centred, in 256 levels."""
    if footstep.contact is None:
        return np.zeros(size, np.float32)
    pressure, centre = footstep.contact
    (frames, *box), whole = pressure.shape, footstep.raw.shape[1:]
    length, width = (
        gaussian_resampler(box[axis], size[axis + 1], SPACE_BLUR, whole[axis] / size[axis + 1], centre[axis])
        for axis in (0, 1)
    )
    binned = _time_bins(frames, size[0]) @ pressure.reshape(frames, -1)
    small = length @ (binned.reshape(-1, box[1]) @ width.T).reshape(size[0], box[0], -1)
    return np.sqrt(np.minimum(small / (HIGHEST_RELATIVE * small.mean() or 1), 1)) * 255 + 0.5


def _log(footstep: Footstep, size: tuple[int, ...]) -> np.ndarray:
    """log(1 + kPa) in 256 levels. Nothing is centred or rescaled, so force, size and repeated frames all remain."""
    pressure = np.maximum(footstep.raw, 0).astype(np.float32)
    if footstep.is_blank:
        return np.zeros(size, np.float32)
    if size != pressure.shape:
        time, length, width = map(averaging_matrix, pressure.shape, size)
        pressure = length @ np.tensordot(time, pressure, 1) @ width.T
    return np.minimum(np.log1p(pressure) / HIGHEST_LOG, 1) * 255 + 0.5


def _measures(footstep: Footstep, size: tuple[int, ...]) -> np.ndarray:
    """The `MEASURES`, each as the logarithm of its ratio to the typical value, in units of its spread."""
    if footstep.contact is None:
        return np.zeros(size, np.float32)
    pressure = footstep.contact.pressure
    peak = pressure.max(0)
    typical_peak = np.median(peak[peak > 0])
    if peak.max() > SPIKE * typical_peak:
        pressure = np.minimum(pressure, SPIKE * typical_peak)
    rows, columns = np.nonzero(peak >= TOUCHED * typical_peak)
    forces = pressure.sum((1, 2))
    # The stance was stretched by repeating frames, so the number of different frames gives its duration.
    frames = 1 + np.count_nonzero(np.diff(forces))
    values = forces.mean(), frames, np.ptp(rows) + 1, np.ptp(columns) + 1, len(rows)
    typical, spreads = np.transpose(list(MEASURES.values()))
    return np.log(values / typical) / spreads


KINDS = {
    "log": (_log, np.uint8),
    "measures": (_measures, np.float32),
    "minmax": (_min_max, np.float16),
    "relative": (_relative, np.uint8),
}


@dataclass(frozen=True)
class View:
    """How a footstep is prepared for a model. Wrong arguments raise `InputError`.

    Attributes:
        kind: "minmax", "relative", "log", "measures", or a function of your own. The function gets a footstep in kPa as
            float32 of shape (101, 75, 40), with a right foot mirrored, and returns an array of `size`.
        size: The shape of the result. It is (time, length, width) for the first three kinds. For "measures" it is
            (5,): force, duration, length, width and area.
    """

    kind: str | Callable[[np.ndarray], np.ndarray]
    size: tuple[int, ...]
    # For a function, the name follows its code. It is taken once, so that it cannot change within a run.
    name: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        size = tuple(np.ravel(self.size).tolist())
        object.__setattr__(self, "size", size)
        object.__setattr__(self, "name", own_name(self.kind) if callable(self.kind) else self.kind)
        if callable(self.kind):
            return
        if not isinstance(self.kind, str) or self.kind not in KINDS:
            raise InputError(f"there is no view '{self.kind}'", f"Choose {', '.join(KINDS)}, or give a function")
        if self.kind == "measures":
            if size != (len(MEASURES),):
                raise InputError(f"the measures view has {len(MEASURES)} values, not {size}", "Leave its size as it is")
        elif len(size) != 3 or not all(
            isinstance(side, int) and SMALLEST_SIDE <= side <= LARGEST_SIDE for side in size
        ):
            remedy = f"Give three numbers from {SMALLEST_SIDE} to {LARGEST_SIDE}, like 64,64,32"
            raise InputError(f"{size} is not a sample size", remedy)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32 if callable(self.kind) else KINDS[self.kind][1])

    @cached_property
    def key(self) -> str:
        """Changes whenever the view's results could."""
        # The sample also shows a change in a file or a library that an own function relies on.
        return fingerprint(VERSION, self.name, self.size, self.sample().tolist() if callable(self.kind) else None)

    def sample(self) -> np.ndarray:
        """The view of one fixed, made-up footstep."""
        time, row, column = np.indices(FOOTSTEP_SHAPE, sparse=True)
        pressure = 600 - 6 * (row - 60 + time // 2) ** 2 - 9 * (column - 18 - time // 25) ** 2
        return self(Footstep(pressure.clip(0), right=False))

    def __call__(self, footstep: Footstep) -> np.ndarray:
        if callable(self.kind):
            return self._own(self.kind, footstep)
        volume = KINDS[self.kind][0](footstep, self.size).astype(self.dtype, copy=False)
        # These views treat the two sides alike, so the small result can be mirrored in place of the recording.
        return volume[..., ::-1] if footstep.right and volume.ndim == 3 else volume

    def _own(self, function: Callable[[np.ndarray], np.ndarray], footstep: Footstep) -> np.ndarray:
        if footstep.is_blank:
            return np.zeros(self.size, self.dtype)
        raw = footstep.raw[..., ::-1] if footstep.right else footstep.raw
        seen = np.array(function(raw.astype(np.float32, order="C")), self.dtype)
        if seen.shape != self.size:
            raise InputError(f"your view returned shape {seen.shape}, not {self.size}", "Give View the size it returns")
        if not np.isfinite(seen).all():
            raise InputError("your view returned NaN or infinite values", "Check it for log(0) or a division by zero")
        return seen
