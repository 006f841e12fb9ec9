"""Removing the sensor's noise from a recording. Only the values above it are kept, which saves most of the memory."""

from dataclasses import dataclass

import numpy as np

from eval.support.errors import InputError
from stepup.recordings.frames import SPLIT_REMEDY, Frames
from stepup.recordings.mat import Mat

# About 1,000 footsteps on 5 mm cells at 100 Hz. It keeps a recording's memory under 1 GB.
MAX_READINGS = 16_000_000
# Noise is measured on a random sample of small cubes, each with this many frames, rows and columns.
CUBE_SIZE = 4
SAMPLED_CUBES = 2048
# Even on a plate no larger than the foot, this share of the cubes is unloaded, since the foot rolls heel to toe.
UNLOADED_SHARE = 0.1
# If less than this share of a frame is non-zero, the mat has no general noise, and no sample is needed.
CLEAN_SHARE = 0.02
# No foot presses this many times harder than its 99th percentile. Such a value is an error code, such as 65535.
GLITCH_RATIO = 20.0
# The noise's 95th percentile is 1.64 standard deviations above its median. Three times that is almost never reached.
NOISE_MARGIN = 3.0
# A stuck sensor reads in nearly every frame of a recording that is longer than a footstep.
STUCK_SHARE = 0.95
LONGER_THAN_A_STEP_SECONDS = 1.5
# No real floor reads this much in any unit, and sums of such values still fit in float32.
HIGHEST_VALUE = 1e15


@dataclass(frozen=True)
class Readings:
    """One entry per loaded cell and frame. `cell` counts along the rows, and `value` is in the mat's own unit."""

    shape: tuple[int, ...]
    frame: np.ndarray
    cell: np.ndarray
    value: np.ndarray

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, chosen: np.ndarray) -> "Readings":
        return Readings(self.shape, self.frame[chosen], self.cell[chosen], self.value[chosen])


def noise_levels(chunk: np.ndarray) -> tuple[float, float]:
    """What an unloaded cell usually reads, and the level that it almost never exceeds. Both are 0 without noise."""
    if min(chunk.shape) < CUBE_SIZE or np.count_nonzero(chunk[len(chunk) // 2]) < CLEAN_SHARE * chunk[0].size:
        return 0.0, 0.0
    cubes = np.lib.stride_tricks.sliding_window_view(chunk, (CUBE_SIZE,) * 3)
    places = np.random.default_rng(0).integers(cubes.shape[:3], size=(SAMPLED_CUBES, 3))
    sample = cubes[tuple(places.T)].reshape(SAMPLED_CUBES, -1).astype(np.float32)
    sample = sample[np.isfinite(sample).all(1)].clip(0)
    if not len(sample) or np.mean(~sample.any(1)) > UNLOADED_SHARE / 2:
        return 0.0, 0.0
    sums = sample.sum(1)
    usual, high = np.quantile(sample[sums <= np.quantile(sums, UNLOADED_SHARE)], [0.5, 0.95])
    return float(usual), float(usual + NOISE_MARGIN * (high - usual))


def _require_finite(chunk: np.ndarray, first_frame: int) -> None:
    """NaN is allowed only in a cell that has no sensor, and so never holds a number."""
    if chunk.dtype.kind != "f" or abs(float(chunk.max())) < HIGHEST_VALUE:
        return
    bad = ~(np.abs(chunk, dtype=float) < HIGHEST_VALUE) & ~np.isnan(chunk).all(0)
    if bad.any():
        frame, row, column = np.argwhere(bad)[0]
        cause = f"holds {chunk[frame, row, column]} in frame {first_frame + frame}, row {row}, column {column}"
        raise InputError(cause, "Correct that value, or record it again")


def _loaded(chunk: np.ndarray, floor: float) -> np.ndarray:
    """The flat indices of the values above `floor` that have another such value next to them, in space or in time."""
    # Comparing integers with a float would convert every one of them.
    above = (chunk > (floor if chunk.dtype.kind == "f" else int(floor))).ravel()
    places = np.flatnonzero(above)
    has_neighbour = np.zeros(len(places), bool)
    for distance in (1, chunk.shape[2], chunk[0].size):
        has_neighbour |= above.take(places - distance, mode="wrap") | above.take(places + distance, mode="wrap")
    return places[has_neighbour]


def _without_stuck_cells(readings: Readings, mat: Mat) -> Readings:
    """Subtract what stuck sensors always read. They form single cells or lines, unlike a foot that stands still."""
    from scipy import ndimage

    frames, rows, columns = readings.shape
    always = np.bincount(readings.cell, minlength=rows * columns).reshape(rows, columns) >= STUCK_SHARE * frames
    if not always.any():
        return readings
    neighbours = np.ones((3, 3))
    if frames > LONGER_THAN_A_STEP_SECONDS * mat.hz:
        # An area that holds a block of 3 x 3 cells is a standing foot.
        blocks = ndimage.binary_erosion(always, neighbours)
        stuck = always & ~ndimage.binary_propagation(blocks, neighbours, always)
    else:
        # In a recording of one step, a foot may load a line of cells throughout. Only isolated cells count as stuck.
        stuck = always & (ndimage.convolve(always.astype(int), neighbours, mode="constant") == 1)
    affected = np.flatnonzero(stuck.ravel()[readings.cell])
    if not len(affected):
        return readings
    cells, which = np.unique(readings.cell[affected], return_inverse=True)
    usual = np.asarray(ndimage.median(readings.value[affected], which, np.arange(len(cells))))[which]
    # A stuck value varies a little. Only a reading of over twice the usual value counts as a foot on that cell.
    readings.value[affected] = np.where(readings.value[affected] > 2 * usual, readings.value[affected] - usual, 0)
    return readings[readings.value > 0]


def _without_glitches(readings: Readings) -> Readings:
    if not len(readings):
        return readings
    possible = readings.value <= GLITCH_RATIO * np.quantile(readings.value, 0.99)
    return readings if possible.all() else readings[possible]


def collect_readings(frames: Frames, mat: Mat) -> Readings:
    """Stream a recording, and keep what is above its noise. The readings are in order of time."""
    frame_parts, cell_parts, value_parts = [], [], []
    first_frame = count = 0
    usual = floor = 0.0
    for chunk in frames:
        _require_finite(chunk, first_frame)
        if len(chunk) >= CUBE_SIZE:
            usual, floor = noise_levels(chunk)
        loaded = _loaded(chunk, floor)
        count += len(loaded)
        if count > MAX_READINGS:
            raise InputError(f"is over the limit of {MAX_READINGS:,} readings above the noise", SPLIT_REMEDY)
        frame, cell = np.divmod(loaded, chunk[0].size)
        frame_parts.append((first_frame + frame).astype(np.int32))
        cell_parts.append(cell.astype(np.int32))
        value_parts.append(chunk.ravel()[loaded].astype(np.float32) - np.float32(usual))
        first_frame += len(chunk)
    readings = Readings(frames.shape, *(np.concatenate(parts) for parts in (frame_parts, cell_parts, value_parts)))
    del frame_parts, cell_parts, value_parts
    return _without_glitches(_without_stuck_cells(readings, mat))
