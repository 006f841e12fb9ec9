"""Keeping a reflection on a wet or polished floor out of the walker's box.

The ground is a line about which the moving legs are mirrored, and at which they swing most widely.
"""

from dataclasses import replace

import cv2
import numpy as np

from eval.matching.vectors import unit
from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.outline import blur
from gaitvideo.walks.track import Track

SAMPLED_FRAMES = 16
# A strip is the track's tallest box at this many rows, with room below it.
BOX_ROWS, STRIP_ROWS, STRIP_COLUMNS = 80, 112, 48
# The ground is looked for from this share of the box downwards. A whole reflection puts it at one half.
HIGHEST_GROUND = 0.35
# The rows that are compared, in shares of the body's height from the ground. Nearer rows are alike in any case.
NEAREST, FURTHEST = 0.08, 0.36
MIN_MIRROR_LIKENESS = 0.5
# In shares of the height: how far below the ground a box usually ends, and how much more is no reason to change it.
MARGIN, TOLERANCE = 0.03, 0.04


def _moving_parts(foreground: Foreground, track: Track, scale: float) -> np.ndarray:
    """(frames, STRIP_ROWS, STRIP_COLUMNS): what changes under the head, at `scale` frame pixels per strip pixel."""
    strips = []
    for index, x, top in zip(track.indices, track.x, track.top, strict=True):
        transform = np.array([[scale, 0, x - scale * STRIP_COLUMNS / 2], [0, scale, top]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        strips.append(cv2.warpAffine(foreground.difference(index), transform, (STRIP_COLUMNS, STRIP_ROWS), flags=flags))
    sharp = blur(np.array(strips), 0.8) - blur(np.array(strips), 3)
    return sharp - sharp.mean(0)


def _mirror_likeness(parts: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """(frames, lines): the mean cosine between the rows above a line and those as far below it."""
    rows = unit(parts)
    cosines = rows @ rows.transpose(0, 2, 1)
    distances = lines[:, None] * np.linspace(NEAREST, FURTHEST, 10)
    above = np.round(lines[:, None] - distances).astype(int)
    below = np.round(2 * lines[:, None] - above).astype(int)
    return cosines[:, above, below].mean(2)


def _is_widest(parts: np.ndarray, line: float) -> bool:
    """Whether the movement just above a line spreads about as widely as any. That holds at the feet, not the hips."""
    energy = blur((parts**2).mean(0), 1.5)
    energy = np.maximum(energy - 0.15 * energy.max(1, keepdims=True), 0)
    x = np.arange(STRIP_COLUMNS) - STRIP_COLUMNS / 2
    spread = np.sqrt(energy @ x**2 / (energy.sum(1) + 0.02 * energy.sum(1).max() + 1e-6))
    return bool(spread[round(0.85 * line) : round(line)].max() >= 0.8 * spread[round(0.7 * line) :].max())


def without_reflection(foreground: Foreground, track: Track) -> Track:
    """The track, ending at the ground if the legs are mirrored below it."""
    sample = track.part(np.unique(np.linspace(0, len(track.times) - 1, SAMPLED_FRAMES).astype(int)))
    scale = float(track.height.max()) / BOX_ROWS
    parts = _moving_parts(foreground, sample, scale)
    lines = np.arange(HIGHEST_GROUND * BOX_ROWS, BOX_ROWS, 0.5)
    likeness = _mirror_likeness(parts, lines)

    # The walker may grow or shrink on the way, so try every steady drift of the ground through the lines.
    drifts, progress = np.arange(-32, 33, 2), np.linspace(-0.5, 0.5, len(parts))
    places = np.arange(len(lines))[:, None, None] + np.round(np.outer(drifts, progress)).astype(int)
    fits = likeness[np.arange(len(parts)), places.clip(0, len(lines) - 1)].mean(2)
    line, drift = np.unravel_index(fits.argmax(), fits.shape)
    height = scale * (lines[line] + drifts[drift] / 2 * np.linspace(-0.5, 0.5, len(track.times)))
    if fits.max() < MIN_MIRROR_LIKENESS or height.mean() > (1 - MARGIN - TOLERANCE) * track.height.mean():
        return track
    return replace(track, bottom=track.top + (1 + MARGIN) * height) if _is_widest(parts, float(lines[line])) else track
