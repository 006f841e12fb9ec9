"""Telling a frontal view and walking on the spot, in which nobody crosses the picture.

A trunk that stays in one place becomes part of the background, so boxes alone cannot show these.
"""

from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np

from gaitvideo.video.frames import Window
from gaitvideo.walks.cycle import FASTEST, strongest_beat
from gaitvideo.walks.faults import CLEAR_BEAT, MIN_BEAT_FRAMES, has_a_body
from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.stretch import cut_stretch
from gaitvideo.walks.track import Track, smooth

MIN_SECONDS = 1.5
# Someone whose height in the picture changes by this factor has walked towards or away from the camera.
APPROACH = 1.15
# The greatest width of an upright body, as a share of its height.
UPRIGHT = 0.6
MIN_CHANGE = 25  # grey levels


def _spells(window: Window) -> Iterator[np.ndarray]:
    """The indices of the frames, a few seconds at a time."""
    for start in np.arange(window.times[0], window.times[-1] - MIN_SECONDS, 2 * MIN_SECONDS):
        indices = np.flatnonzero((window.times >= start) & (window.times < start + 2 * MIN_SECONDS))
        if len(indices) >= MIN_BEAT_FRAMES:
            yield indices


def _box_looms(foreground: Foreground, chain: np.ndarray) -> bool:
    """Whether a chain of boxes shows an upright body that grows or shrinks without crossing the picture."""
    window, (seen, left, top, right, bottom, centre) = foreground.window, chain.T
    if np.ptp(seen) < MIN_SECONDS or np.mean(top > 0.5) < 0.9:
        return False
    indices = np.flatnonzero((window.times >= seen[0]) & (window.times <= seen[-1]))
    times = window.times[indices]
    x, head, feet, width = (smooth(seen, edge, times, 0.4) for edge in (centre, top, bottom, right - left))
    track = Track(indices, times, x, head, np.maximum(feet, head + 1), facing=1)
    size, near, far = np.median(track.height), track.height.argmax(), track.height.argmin()
    grows = track.height[near] > APPROACH * track.height[far] and width[near] > APPROACH * width[far]
    upright = 0.15 * size < np.median(width) < UPRIGHT * size
    return bool(grows and upright and np.ptp(x) < size and has_a_body(cut_stretch(foreground, track)))


def _changed_box(before: np.ndarray, after: np.ndarray) -> tuple[int, ...]:
    changed = (cv2.absdiff(before, after) > MIN_CHANGE).view(np.uint8)
    return tuple(cv2.boundingRect(cv2.morphologyEx(changed, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))))


def _picture_looms(window: Window, indices: np.ndarray) -> bool:
    """Whether all the change lies in one tall, narrow region, which keeps growing or keeps shrinking."""
    pictures = [window.frames[index].grey for index in np.linspace(indices[0], indices[-1], 9).astype(int)]
    left, top, width, height = np.array([_changed_box(*pair) for pair in pairwise(pictures)]).T
    tallest = height.max()
    if top.min() == 0 or tallest < 0.3 * window.shape[0] or (left + width).max() - left.min() > UPRIGHT * tallest:
        return False
    steady_trend = np.ptp(height) and abs(np.corrcoef(height, np.arange(len(height)))[0, 1]) > 0.85
    return bool(steady_trend and tallest > APPROACH * height.min())


def is_frontal(foreground: Foreground, chains: list[np.ndarray]) -> bool:
    """Whether someone seems to walk towards or away from the camera."""
    window = foreground.window
    return any(_box_looms(foreground, chain) for chain in chains) or any(
        _picture_looms(window, indices) for indices in _spells(window)
    )


def is_on_the_spot(window: Window) -> bool:
    """Whether something like legs beats in one place."""
    for indices in _spells(window):
        cells = np.array([cv2.resize(window.frames[i].grey, (40, 30), interpolation=cv2.INTER_AREA) for i in indices])
        beat, share = strongest_beat(window.times[indices], cells.reshape(len(cells), -1).astype(float))
        change = cells.std(0)
        widths = (change > max(0.25 * change.max(), 3)).sum(1)
        moving = widths[widths > 0]
        # Legs are tall, and sweep more widely at the bottom than at the top.
        like_legs = len(moving) >= 5 and moving[len(moving) // 2 :].mean() > moving[: len(moving) // 2].mean()
        if beat <= FASTEST and share >= CLEAR_BEAT and like_legs:
            return True
    return False
