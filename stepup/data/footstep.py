"""One raw footstep, and what all views of it share."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

# Pressure under this share of a typical contact's does not count towards the foot's centre.
FAINT = 0.1
# Far above any pressure, and low enough that sums stay finite in float32.
HIGHEST = 1e15


class Contact(NamedTuple):
    """The box that the foot touched, without the sensor's noise, and the foot's centre counted from its corner."""

    pressure: np.ndarray
    centre: tuple[float, float]


class Footstep:
    """Raises FloatingPointError for a recording that is not finite."""

    def __init__(self, raw: np.ndarray, right: bool) -> None:
        self.raw, self.right = raw, right
        self.peak = raw.max(0).astype(np.float64)
        self.lowest = 0.0 if raw.dtype.kind == "u" else float(raw.min())
        if not (self.peak.max() < HIGHEST and self.lowest > -HIGHEST):
            raise FloatingPointError

    def _noise(self) -> tuple[float, float]:
        """Its usual and its highest level. Of the sides, and the ends as the foot lands and leaves, one is bare."""
        edges = [self.raw[frames, rows] for frames in (np.s_[:8], np.s_[-8:]) for rows in (np.s_[:20], np.s_[-20:])]
        edges += [self.raw[::3, :, :2], self.raw[::3, :, -2:]]
        if not all(edge.any() for edge in edges):
            return 0.0, 0.0
        usual, highest = np.quantile(min(edges, key=lambda edge: edge.max()).astype(np.float32), [0.5, 0.999])
        return max(0.0, float(usual)), max(0.0, float(highest))

    @cached_property
    def contact(self) -> Contact | None:
        usual, highest = self._noise()
        peak = (self.peak - usual) * (self.peak > highest)
        rows, columns = (np.flatnonzero(peak.any(axis)) for axis in (1, 0))
        if not len(rows):
            return None
        box = np.s_[..., rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        pressure, peak = self.raw[box].astype(np.float32, order="C"), peak[box]
        if highest or self.lowest < 0:
            pressure = (pressure - usual) * (pressure > highest)
        outline = np.sqrt(np.maximum(peak - FAINT * np.vdot(peak, peak) / peak.sum(), 0))
        down, across = (sums @ np.arange(len(sums)) / sums.sum() for sums in (outline.sum(1), outline.sum(0)))
        return Contact(pressure, (float(down), float(across)))
