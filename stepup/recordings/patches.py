"""Patches: readings that touch one another in space and time, such as a heel, a toe or one lug of a sole."""

from itertools import product

import numpy as np

from stepup.recordings.mat import Mat
from stepup.recordings.readings import Readings

# A gap in a cell's load that is no longer than this counts as a flicker of the sensor, and is ignored.
FLICKER_SECONDS = 0.03
# A cell that is loaded for less than this may be noise, so it cannot start a patch or join two.
STEADY_SECONDS = 0.025
# Such cells still belong to a patch that is this near, as when the tip of a toe touches for one frame.
FRINGE_CELLS = 4
NO_PATCH = -1


class _Periods:
    """The periods in which a cell is loaded without a break, in order of cell and then of time."""

    def __init__(self, readings: Readings, mat: Mat) -> None:
        self.frames, self.rows, self.columns = readings.shape
        order = np.argsort(readings.cell, kind="stable").astype(np.int32)
        cell, frame = readings.cell[order], readings.frame[order]
        begins = np.ones(len(order), bool)
        begins[1:] = (cell[1:] != cell[:-1]) | (np.diff(frame) > 1 + FLICKER_SECONDS * mat.hz)
        firsts = np.flatnonzero(begins)
        self.length = np.diff(firsts, append=len(order))
        self.cell = cell[firsts].astype(np.int64)
        self.start = frame[firsts]
        self.end = frame[firsts + self.length - 1]
        self.of_reading = np.empty(len(order), np.int32)
        self.of_reading[order] = np.cumsum(begins, dtype=np.int32) - 1

    def touching(self, periods: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of one of `periods` and one of `others` that are in neighbouring cells at the same time."""
        keys = self.cell[others] * (self.frames + 1) + self.start[others]
        row, column = np.divmod(self.cell[periods], self.columns)
        pairs = []
        for down, across in product((-1, 0, 1), repeat=2):
            beside = (row + down) * self.columns + column + across
            # Among that cell's periods, find the last one that starts before this period has ended.
            found = others[np.searchsorted(keys, beside * (self.frames + 1) + self.end[periods] + 1, "right") - 1]
            meets = (self.cell[found] == beside) & (column + across >= 0) & (column + across < self.columns)
            meets &= (self.end[found] >= self.start[periods] - 1) & (self.start[found] <= self.end[periods] + 1)
            pairs.append(np.stack([periods[meets], found[meets]]))
        first, second = np.concatenate(pairs, axis=1)
        return first, second


def label_patches(readings: Readings, mat: Mat) -> np.ndarray:
    """The number of each reading's patch, or NO_PATCH for a reading that is noise."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    periods = _Periods(readings, mat)
    is_steady = periods.length >= max(2, STEADY_SECONDS * mat.hz)
    steady, brief = np.flatnonzero(is_steady), np.flatnonzero(~is_steady)
    if not len(steady):
        return np.full(len(readings), NO_PATCH)
    links = periods.touching(steady, steady)
    graph = coo_array((np.ones(len(links[0]), bool), links), shape=(len(is_steady),) * 2)
    patch = np.where(is_steady, connected_components(graph, directed=False)[1], NO_PATCH)
    # Grow the patches into the briefly loaded cells, one ring of cells at a time.
    border = steady
    for _ in range(FRINGE_CELLS):
        joining, joined = periods.touching(brief, border)
        patch[joining] = patch[joined]
        border, brief = np.unique(joining), brief[patch[brief] == NO_PATCH]
        if not len(border):
            break
    return patch.astype(np.int32)[periods.of_reading]
