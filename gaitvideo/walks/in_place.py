"""Recognising a frontal view and walking on the spot, in which nobody crosses the picture.

These tests only choose the message for a clip that has no usable walk. A trunk that stays in one place becomes part of
the background, so the detector's boxes alone cannot show these cases.
"""

from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np

from gaitvideo.video.frames import Window
from gaitvideo.walks.cycle import MAX_CADENCE, strongest_frequency
from gaitvideo.walks.faults import MIN_PERIODIC_FRAMES, MIN_PERIODIC_SHARE, has_a_body
from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.stretch import cut_stretch
from gaitvideo.walks.track import Track, smooth

# Shorter movements are not judged. The frames are examined in periods of twice this length.
MIN_SECONDS = 1.5
# Someone whose height in the picture changes by this factor has walked towards or away from the camera.
MIN_GROWTH = 1.15
# The range of the width of an upright body, as a share of its height.
MIN_BODY_WIDTH, MAX_BODY_WIDTH = 0.15, 0.6
# The head must be inside the picture in this share of the frames, or else the height is not known.
MIN_HEAD_IN_VIEW = 0.9
SMOOTHING_SECONDS = 0.4
# A pixel has changed if it differs by this many grey levels between two of the sampled frames.
MIN_CHANGE, SAMPLED_FRAMES = 25, 9
# A changing region may be a person if it has this share of the picture's height.
MIN_REGION_HEIGHT = 0.3
# Its height changes steadily if it has this correlation with time.
MIN_TREND = 0.85
# Legs are sought in a (width, height) grid of cells, of which they must span this many rows.
LEG_GRID, MIN_LEG_ROWS = (40, 30), 5
# A cell moves if its standard deviation has this share of the largest one, and this many grey levels.
MOVING_SHARE, MOVING_LEVELS = 0.25, 3


def _periods(window: Window) -> Iterator[np.ndarray]:
    """Yield the indices of the frames, a few seconds at a time."""
    for start in np.arange(window.times[0], window.times[-1] - MIN_SECONDS, 2 * MIN_SECONDS):
        indices = np.flatnonzero((window.times >= start) & (window.times < start + 2 * MIN_SECONDS))
        if len(indices) >= MIN_PERIODIC_FRAMES:
            yield indices


def _box_changes_size(foreground: Foreground, chain: np.ndarray) -> bool:
    """Whether a chain of boxes shows an upright body that grows or shrinks without crossing the picture."""
    window = foreground.window
    seen, left, top, right, bottom, centre = chain.T
    if np.ptp(seen) < MIN_SECONDS or np.mean(top > 0.5) < MIN_HEAD_IN_VIEW:
        return False
    indices = np.flatnonzero((window.times >= seen[0]) & (window.times <= seen[-1]))
    times = window.times[indices]
    x, head, feet, width = (
        smooth(seen, edge, times, SMOOTHING_SECONDS) for edge in (centre, top, bottom, right - left)
    )
    track = Track(indices, times, x, head, np.maximum(feet, head + 1), facing=1)
    size = np.median(track.height)
    near, far = track.height.argmax(), track.height.argmin()
    grows = track.height[near] > MIN_GROWTH * track.height[far] and width[near] > MIN_GROWTH * width[far]
    upright = MIN_BODY_WIDTH * size < np.median(width) < MAX_BODY_WIDTH * size
    return bool(grows and upright and np.ptp(x) < size and has_a_body(cut_stretch(foreground, track)))


def _changed_box(before: np.ndarray, after: np.ndarray) -> tuple[int, ...]:
    changed = (cv2.absdiff(before, after) > MIN_CHANGE).view(np.uint8)
    return tuple(cv2.boundingRect(cv2.morphologyEx(changed, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))))


def _region_changes_size(window: Window, indices: np.ndarray) -> bool:
    """Whether all the change lies in one tall, narrow region, which keeps growing or keeps shrinking."""
    sampled = np.linspace(indices[0], indices[-1], SAMPLED_FRAMES).astype(int)
    pictures = [window.frames[index].grey for index in sampled]
    left, top, width, height = np.array([_changed_box(*pair) for pair in pairwise(pictures)]).T
    tallest = height.max()
    total_width = (left + width).max() - left.min()
    if top.min() == 0 or tallest < MIN_REGION_HEIGHT * window.shape[0] or total_width > MAX_BODY_WIDTH * tallest:
        return False
    steady_trend = np.ptp(height) and abs(np.corrcoef(height, np.arange(len(height)))[0, 1]) > MIN_TREND
    return bool(steady_trend and tallest > MIN_GROWTH * height.min())


def is_frontal(foreground: Foreground, chains: list[np.ndarray]) -> bool:
    """Whether someone seems to walk towards or away from the camera."""
    window = foreground.window
    return any(_box_changes_size(foreground, chain) for chain in chains) or any(
        _region_changes_size(window, indices) for indices in _periods(window)
    )


def is_on_the_spot(window: Window) -> bool:
    """Whether something shaped like legs moves rhythmically in one place."""
    for indices in _periods(window):
        cells = np.array([cv2.resize(window.frames[i].grey, LEG_GRID, interpolation=cv2.INTER_AREA) for i in indices])
        frequency, share = strongest_frequency(window.times[indices], cells.reshape(len(cells), -1).astype(float))
        change = cells.std(0)
        widths = (change > max(MOVING_SHARE * change.max(), MOVING_LEVELS)).sum(1)
        moving = widths[widths > 0]
        # Legs are tall, and sweep more widely at the bottom than at the top.
        half = len(moving) // 2
        like_legs = len(moving) >= MIN_LEG_ROWS and moving[half:].mean() > moving[:half].mean()
        if frequency <= MAX_CADENCE and share >= MIN_PERIODIC_SHARE and like_legs:
            return True
    return False
