"""One contact of a foot with the mat, and its measurements."""

from functools import cached_property

import numpy as np

from stepup.recordings.mat import Mat
from stepup.recordings.readings import Readings

# The first and the last quarter of a stance show where the foot lands and where it pushes off.
ROLL_SHARE = 0.25
# The peak load is a high quantile and not the maximum, because one frame may hold a jolt or a sensor error.
PEAK_QUANTILE = 0.95
# The roll is the movement of the centre of pressure from heel to toe. A heel alone or a standing foot rolls less than
# this, which does not show which way the foot points.
CLEAR_ROLL_MM = 50.0


def cell_positions(cells: np.ndarray, columns: int, mat: Mat) -> np.ndarray:
    """(cells, 2) positions in millimetres, down the rows and to the right, on the floor as seen from above."""
    return np.column_stack(np.divmod(cells, columns)) * floor_scale(mat)


def floor_scale(mat: Mat) -> np.ndarray:
    """Millimetres on the floor per row and per column. This is the one place where a mirrored export is undone."""
    return np.multiply(mat.cell_mm, (1, -1 if mat.mirrored else 1))


def to_the_right(forward: np.ndarray) -> np.ndarray:
    """The direction of the right hand of someone who faces `forward`."""
    return np.array([forward[1], -forward[0]])


def principal_axis(positions: np.ndarray) -> np.ndarray:
    """The direction in which the positions spread most, as a unit vector of either sign."""
    centred = positions - positions.mean(0)
    return np.linalg.eigh(centred.T @ centred)[1][:, -1]


def extent(positions: np.ndarray, direction: np.ndarray, mat: Mat) -> float:
    """How far the cells reach along a direction, in millimetres, from edge to edge."""
    return float(np.ptp(positions @ direction) + np.hypot(*(direction * mat.cell_mm)))


class Contact:
    """The readings of one foot from landing to lifting.

    Lengths are in millimetres. A load is the sum of one frame's values, in the mat's own unit. `start`, `end` and
    `box` (top, bottom, left, right) are inclusive.
    """

    def __init__(self, readings: Readings, mat: Mat) -> None:
        self.readings, self.mat = readings, mat
        self.start, self.end = int(readings.frame.min()), int(readings.frame.max())
        self.cells = np.unique(readings.cell)
        self.positions = cell_positions(self.cells, readings.shape[2], mat)
        rows, columns = np.divmod(self.cells, readings.shape[2])
        self.box = int(rows.min()), int(rows.max()), int(columns.min()), int(columns.max())
        self.centre = self.positions.mean(0)
        self.axis = principal_axis(self.positions)
        self.length = extent(self.positions, self.axis, mat)
        self.width = extent(self.positions, to_the_right(self.axis), mat)
        self.area = len(self.cells) * mat.cell_mm2
        self.seconds = (self.end - self.start + 1) / mat.hz
        self.load = np.bincount(readings.frame - self.start, readings.value)
        self.peak_load = float(np.quantile(self.load, PEAK_QUANTILE, method="higher"))

    def values(self) -> np.ndarray:
        """(frames, cells), for the frames from `start` to `end` and the cells in `cells`."""
        values = np.zeros((len(self.load), len(self.cells)), np.float32)
        values[self.readings.frame - self.start, np.searchsorted(self.cells, self.readings.cell)] = self.readings.value
        return values

    def peak_values(self) -> np.ndarray:
        """The highest value of each of `cells`."""
        peaks = np.zeros(len(self.cells), np.float32)
        np.maximum.at(peaks, np.searchsorted(self.cells, self.readings.cell), self.readings.value)
        return peaks

    def loaded_length(self, frame: int) -> float:
        """The length of the part that is loaded in one frame of the recording."""
        cells = self.readings.cell[self.readings.frame == frame]
        loaded = self.positions[np.searchsorted(self.cells, cells)]
        return extent(loaded, self.axis, self.mat) if len(cells) else 0.0

    def _centre_of_pressure(self, chosen: np.ndarray) -> np.ndarray:
        positions = cell_positions(self.readings.cell[chosen], self.readings.shape[2], self.mat)
        return np.average(positions, axis=0, weights=self.readings.value[chosen])

    @cached_property
    def roll(self) -> float:
        """How far the centre of pressure moves along `axis`, from landing to push-off."""
        margin = ROLL_SHARE * (self.end - self.start)
        early, late = self.readings.frame <= self.start + margin, self.readings.frame >= self.end - margin
        return float((self._centre_of_pressure(late) - self._centre_of_pressure(early)) @ self.axis)

    @property
    def rolls_clearly(self) -> bool:
        return abs(self.roll) >= CLEAR_ROLL_MM

    @property
    def forward(self) -> np.ndarray:
        """The direction from heel to toes, as far as the roll shows it."""
        return self.axis if self.roll >= 0 else -self.axis
