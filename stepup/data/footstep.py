"""One raw footstep, and what all views of it share."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

# Pressure under this share of a typical contact's does not count towards the foot's centre.
FAINT = 0.1
# Far above any pressure, and low enough that sums stay finite in float32.
HIGHEST = 1e15
# The heel is in the air in the last frames, and the toes in the first. Noise is sought in this many frames and rows.
END_FRAMES, END_ROWS = 8, 20
# Less than this (2.5 square centimetres) is left-over noise, not a foot.
FEWEST_CELLS = 10
# No foot covers this share of the frame.
LARGEST_FOOT_SHARE = 0.6
# In a recording that covers less, an edge holds only noise if it stays under the first share of the peak, and if at
# least the second share of all touched cells are as faint.
LOUDEST_NOISE, NOISY_SHARE = 0.1, 0.3


def averaging_matrix(cells: int, parts: int) -> np.ndarray:
    """A (parts, cells) matrix that averages a row of cells into equal parts."""
    edges = np.linspace(0, cells, parts + 1)
    overlap = np.minimum(edges[1:, None], np.arange(cells) + 1) - np.maximum(edges[:-1, None], np.arange(cells))
    return (overlap.clip(0) * parts / cells).astype(np.float32)


class Contact(NamedTuple):
    """The box that the foot touched, without the sensor's noise, and the foot's centre counted from its corner."""

    pressure: np.ndarray
    centre: tuple[float, float]


class Footstep:
    """A recording of shape (101, 75, 40) in kPa, not mirrored. Raises FloatingPointError if it is not finite."""

    def __init__(self, raw: np.ndarray, right: bool) -> None:
        self.raw, self.right = raw, right
        self.peak = raw.max(0).astype(np.float64)
        self.lowest = 0.0 if raw.dtype.kind == "u" else float(raw.min())
        if not (self.peak.max() < HIGHEST and self.lowest > -HIGHEST):
            raise FloatingPointError

    @property
    def is_blank(self) -> bool:
        return self.peak.max() == self.raw.min()

    def _untouched_readings(self) -> np.ndarray | None:
        """The sensor's readings in a part of the frame that the foot does not touch. None if it reads zero there."""
        rows, columns = (np.flatnonzero(self.peak.any(axis)) for axis in (1, 0))
        if not len(rows):
            return None
        # Blank rows, columns and frames around the recording are padding, and say nothing about the sensor.
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        first = next(frame for frame in range(len(self.raw)) if self.raw[frame].any())
        last = next(frame for frame in reversed(range(len(self.raw))) if self.raw[frame].any())
        raw, peak = self.raw[first : last + 1, *box], self.peak[box]
        ends = [
            np.s_[frames, part, :]
            for frames in (np.s_[:END_FRAMES], np.s_[-END_FRAMES:])
            for part in (np.s_[:END_ROWS], np.s_[-END_ROWS:])
        ]
        if not all(raw[end].any() for end in ends):
            return None
        # A recording that was rotated has blank corners too.
        live = peak != 0
        recorded = np.logical_or.accumulate(live, 1) & np.logical_or.accumulate(live[:, ::-1], 1)[:, ::-1]
        fills_frame = recorded.sum() > LARGEST_FOOT_SHARE * self.peak.size
        sides = [np.s_[::3, :, :2], np.s_[::3, :, -2:]] if fills_frame else []
        edges = [raw[edge][:, recorded[edge[1:]]] for edge in (*ends, *sides)]
        quietest = min((edge for edge in edges if edge.any()), key=lambda edge: edge.max()).astype(np.float32)
        # A foot that lands flat is loaded at both ends too. Noise is faint, and also covers the floor around the foot.
        is_faint = quietest.max() < LOUDEST_NOISE * peak.max()
        return quietest if fills_frame or (is_faint and np.mean(peak[live] <= quietest.max()) > NOISY_SHARE) else None

    def _without_noise(self) -> np.ndarray:
        if (noise := self._untouched_readings()) is None:
            return np.maximum(self.raw, 0) if self.lowest < 0 else self.raw
        usual, highest = np.quantile(noise, [0.5, 0.99]).clip(0).astype(np.float32)
        above = np.pad(self.raw > highest, ((0, 0), (1, 1), (1, 1)))
        # Noise that passes the level does so in lone cells; a foot's cells have neighbours both ways.
        touching = (above[:, :-2, 1:-1] | above[:, 2:, 1:-1]) & (above[:, 1:-1, :-2] | above[:, 1:-1, 2:])
        # A thin lug or rim has no such neighbours, but it lasts.
        touching[1:-1] |= above[:-2, 1:-1, 1:-1] & above[2:, 1:-1, 1:-1]
        return np.where(above[:, 1:-1, 1:-1] & touching, self.raw - usual, 0)

    @cached_property
    def contact(self) -> Contact | None:
        """The part of the frame that the foot touched. None if the recording is blank."""
        clean = self._without_noise()
        peak = self.peak if clean is self.raw else clean.max(0).astype(np.float64)
        rows, columns = (np.flatnonzero(peak.any(axis)) for axis in (1, 0))
        if np.count_nonzero(peak) < FEWEST_CELLS:
            return None
        box = np.s_[..., rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        pressure, peak = clean[box].astype(np.float32, order="C"), peak[box]
        outline = np.sqrt(np.maximum(peak - FAINT * np.vdot(peak, peak) / peak.sum(), 0))
        down, across = (sums @ np.arange(len(sums)) / sums.sum() for sums in (outline.sum(1), outline.sum(0)))
        return Contact(pressure, (float(down), float(across)))
