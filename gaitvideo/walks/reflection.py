"""Keeping a reflection on a wet or polished floor out of the walker's box.

The ground is found as the line about which the moving legs are mirrored, and at which they swing most widely.
"""

from dataclasses import replace

import cv2
import numpy as np

from eval.matching.vectors import unit
from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.outline import blur
from gaitvideo.walks.track import Track

SAMPLED_FRAMES = 16
# The search uses a strip of the picture. The track's tallest box fills its first `BOX_ROWS` rows.
BOX_ROWS, STRIP_ROWS, STRIP_COLUMNS = 80, 112, 48
# The ground is sought below this share of the box. With a complete reflection it is at one half.
HIGHEST_GROUND = 0.35
# The rows that are compared, in body heights from the ground. Nearer rows are similar even without a reflection.
NEAREST, FURTHEST = 0.08, 0.36
# The least mean cosine between mirrored rows.
MIN_MIRROR_SIMILARITY = 0.5
# The walker may grow or shrink on the way, so the ground may drift by this many half rows during a track.
MAX_DRIFT = 32
# In body heights: how far below the ground a box usually ends, and the further excess that is left uncorrected.
MARGIN, TOLERANCE = 0.03, 0.04
# As shares of the height down to the ground: where the feet begin, and where the part compared with them begins.
FEET_FROM, SHINS_FROM = 0.85, 0.7
# The movement at the feet must have this share of the widest spread.
MIN_FEET_SPREAD = 0.8


def _moving_parts(foreground: Foreground, track: Track, scale: float) -> np.ndarray:
    """Return the changing detail in each frame's strip. `scale` is the number of frame pixels per strip pixel."""
    strips = []
    for index, x, top in zip(track.indices, track.x, track.top, strict=True):
        transform = np.array([[scale, 0, x - scale * STRIP_COLUMNS / 2], [0, scale, top]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        strips.append(cv2.warpAffine(foreground.difference(index), transform, (STRIP_COLUMNS, STRIP_ROWS), flags=flags))
    sharp = blur(np.array(strips), 0.8) - blur(np.array(strips), 3)
    return sharp - sharp.mean(0)


def _mirror_similarity(parts: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Return, per frame and line, the mean cosine between the rows above the line and their mirror rows below it."""
    rows = unit(parts)
    cosines = rows @ rows.transpose(0, 2, 1)
    distances = lines[:, None] * np.linspace(NEAREST, FURTHEST, 10)
    above = np.round(lines[:, None] - distances).astype(int)
    below = np.round(2 * lines[:, None] - above).astype(int)
    return cosines[:, above, below].mean(2)


def _is_widest(parts: np.ndarray, line: float) -> bool:
    """Whether the movement just above a line spreads about as widely as any. That holds at the feet, not the hips."""
    energy = blur((parts**2).mean(0), 1.5)
    # The faint part of each row is noise. The small term in the divisor keeps nearly still rows from looking wide.
    energy = np.maximum(energy - 0.15 * energy.max(1, keepdims=True), 0)
    x = np.arange(STRIP_COLUMNS) - STRIP_COLUMNS / 2
    spread = np.sqrt(energy @ x**2 / (energy.sum(1) + 0.02 * energy.sum(1).max() + 1e-6))
    at_feet = spread[round(FEET_FROM * line) : round(line)].max()
    return bool(at_feet >= MIN_FEET_SPREAD * spread[round(SHINS_FROM * line) :].max())


def without_reflection(foreground: Foreground, track: Track) -> Track:
    """Return the track cut off at the ground if the legs are mirrored below it, or else the same track."""
    sample = track.part(np.unique(np.linspace(0, len(track.times) - 1, SAMPLED_FRAMES).astype(int)))
    scale = float(track.height.max()) / BOX_ROWS
    parts = _moving_parts(foreground, sample, scale)
    lines = np.arange(HIGHEST_GROUND * BOX_ROWS, BOX_ROWS, 0.5)
    similarity = _mirror_similarity(parts, lines)

    # Try every line with every steady drift, and keep the pair with the best mean similarity.
    drifts = np.arange(-MAX_DRIFT, MAX_DRIFT + 1, 2)
    progress = np.linspace(-0.5, 0.5, len(parts))
    places = np.arange(len(lines))[:, None, None] + np.round(np.outer(drifts, progress)).astype(int)
    fits = similarity[np.arange(len(parts)), places.clip(0, len(lines) - 1)].mean(2)
    line, drift = np.unravel_index(fits.argmax(), fits.shape)
    height = scale * (lines[line] + drifts[drift] / 2 * np.linspace(-0.5, 0.5, len(track.times)))
    if fits.max() < MIN_MIRROR_SIMILARITY or height.mean() > (1 - MARGIN - TOLERANCE) * track.height.mean():
        return track
    return replace(track, bottom=track.top + (1 + MARGIN) * height) if _is_widest(parts, float(lines[line])) else track
