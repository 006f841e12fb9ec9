"""The Average Flow Histogram of Yu and Fan, "A Gait Classification System using Optical Flow Features"."""

import numpy as np

from gaitvideo.walks.cycle import cycle_between_valleys, distance_curve
from gaitvideo.walks.flow import box_flow
from gaitvideo.walks.stretch import Stretch

ANGLE_BINS = 360
# The top of the magnitude scale, in short sides of the picture per frame. It is fixed, so histograms can be compared.
MAX_SHIFT = 1 / 16


def flow_histogram(flow: np.ndarray, magnitude_bins: int, max_magnitude: float) -> np.ndarray:
    """Return the share of the pixels in each of (magnitude_bins, ANGLE_BINS) bins. Faster flow goes in the last."""
    dx, dy = flow.reshape(-1, 2).T
    magnitudes = np.minimum(np.hypot(dx, dy) * (magnitude_bins / max_magnitude), magnitude_bins - 1).astype(int)
    angles = np.floor(np.degrees(np.arctan2(dy, dx))).astype(int) % ANGLE_BINS
    counts = np.bincount(magnitudes * ANGLE_BINS + angles, minlength=magnitude_bins * ANGLE_BINS)
    return (counts / len(dx)).astype(np.float32).reshape(magnitude_bins, ANGLE_BINS)


def flow_histograms(stretch: Stretch, magnitude_bins: int) -> np.ndarray:
    """Return one histogram for each frame but the last."""
    window, track = stretch.window, stretch.track
    flows = (box_flow(window, track, place) for place in range(len(track.times) - 1))
    return np.array([flow_histogram(flow, magnitude_bins, MAX_SHIFT * min(window.shape)) for flow in flows])


def average_flow_histogram(stretch: Stretch, magnitude_bins: int) -> np.ndarray:
    histograms, times = flow_histograms(stretch, magnitude_bins), stretch.track.times[:-1]
    start, end = cycle_between_valleys(times, distance_curve(times, histograms))
    return histograms[start:end].mean(0).ravel()
