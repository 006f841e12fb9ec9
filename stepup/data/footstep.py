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

    def _without_noise(self) -> np.ndarray:
        """Of the sides, and the ends as the foot lands and leaves, one is bare: what is read there is the sensor's."""
        edges = [self.raw[frames, rows] for frames in (np.s_[:8], np.s_[-8:]) for rows in (np.s_[:20], np.s_[-20:])]
        edges += [self.raw[::3, :, :2], self.raw[::3, :, -2:]]
        if not all(edge.any() for edge in edges):
            return np.maximum(self.raw, 0) if self.lowest < 0 else self.raw
        bare = min(edges, key=lambda edge: edge.max()).astype(np.float32)
        usual, highest = np.quantile(bare, [0.5, 0.99]).clip(0).astype(np.float32)
        above = np.pad(self.raw > highest, ((0, 0), (1, 1), (1, 1)))
        # Noise that passes the level does so in lone cells; a foot's cells have neighbours both ways.
        touching = (above[:, :-2, 1:-1] | above[:, 2:, 1:-1]) & (above[:, 1:-1, :-2] | above[:, 1:-1, 2:])
        return np.where(above[:, 1:-1, 1:-1] & touching, self.raw - usual, 0)

    @cached_property
    def contact(self) -> Contact | None:
        clean = self._without_noise()
        peak = self.peak if clean is self.raw else clean.max(0).astype(np.float64)
        rows, columns = (np.flatnonzero(peak.any(axis)) for axis in (1, 0))
        if not len(rows):
            return None
        box = np.s_[..., rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        pressure, peak = clean[box].astype(np.float32, order="C"), peak[box]
        outline = np.sqrt(np.maximum(peak - FAINT * np.vdot(peak, peak) / peak.sum(), 0))
        down, across = (sums @ np.arange(len(sums)) / sums.sum() for sums in (outline.sum(1), outline.sum(0)))
        return Contact(pressure, (float(down), float(across)))
