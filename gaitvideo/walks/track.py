"""Linking boxes into tracks. A track is the smooth path of one person who goes one way and is wholly in view."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gaitvideo.video.frames import Window

# For each frame that was searched: its index in the window, and its (left, top, right, bottom, centre) boxes in pixels.
Detections = Iterator[tuple[int, np.ndarray]]

# A chain is a series of boxes of one moving object. It ends when no box joins it for this long.
MAX_GAP_SECONDS = 0.6
# A shorter track cannot hold a gait cycle.
MIN_SECONDS = 0.7
# Chains that are too short for a walk are kept down to this length, because they can show why a clip has none.
MIN_CHAIN_SECONDS = 0.35
# A chain's speed and height are estimated from its last few boxes.
RECENT_BOXES = 7
# Fewer boxes cannot be smoothed.
MIN_BOXES = 4
# Heads and feet are smoothed more than the centre, because the boxes' edges jump as the limbs move.
CENTRE_SMOOTHING_SECONDS, EDGE_SMOOTHING_SECONDS = 0.3, 0.6
# Outliers are weighted down this many times. An error of a fraction of a pixel is never an outlier.
ROBUST_ROUNDS, MIN_OUTLIER_PIXELS = 3, 0.3
MIN_HEIGHT_PIXELS = 12

# The remaining lengths are in body heights.
# A box joins a chain if it is this near to where the chain expects it.
MAX_JUMP = 0.45
# Someone who moves less than this per second is standing.
MIN_SPEED = 0.12
# Nearer to the side of the picture, part of the body is out of view.
SIDE_MARGIN = 0.17
# This much, which is about a head, may be cut off by the top or the bottom of the picture.
MAX_CUT = 0.15


@dataclass(frozen=True)
class Track:
    """The walker's position, in pixels, in some consecutive frames of a window."""

    indices: np.ndarray
    times: np.ndarray
    x: np.ndarray
    top: np.ndarray
    bottom: np.ndarray
    facing: int = 0  # For silhouettes, which may not travel: 1 if the walker faces right, and -1 if left.

    @property
    def height(self) -> np.ndarray:
        return self.bottom - self.top

    @property
    def seconds(self) -> float:
        """The duration of the frames, including that of the last one."""
        return float(np.ptp(self.times)) * len(self.times) / (len(self.times) - 1)

    @property
    def direction(self) -> int:
        """1 to the right, -1 to the left."""
        return self.facing or (1 if self.x[-1] > self.x[0] else -1)

    def part(self, places: slice | np.ndarray) -> "Track":
        arrays = self.indices, self.times, self.x, self.top, self.bottom
        indices, times, x, top, bottom = (array[places] for array in arrays)
        return Track(indices, times, x, top, bottom, self.facing)

    def split(self, longest: float) -> list["Track"]:
        """Split the track into equal parts of at most `longest` seconds."""
        count = min(int(np.ceil(self.seconds / longest)), len(self.times) // 2)
        return [self.part(places) for places in np.array_split(np.arange(len(self.times)), count)]


def smooth(times: np.ndarray, values: np.ndarray, at: np.ndarray, seconds: float) -> np.ndarray:
    """Fit local straight lines with outliers weighted down (LOWESS), and return their values at the times `at`."""

    def fit(where: np.ndarray, trust: np.ndarray) -> np.ndarray:
        lags = times - where[:, None]
        weights = (np.exp(-0.5 * (lags / seconds) ** 2) + 1e-9) * trust
        weights /= weights.sum(1, keepdims=True)
        mean_lag = (weights * lags).sum(1)
        lags = lags - mean_lag[:, None]
        slope = (weights * lags) @ values / ((weights * lags**2).sum(1) + 1e-9)
        return weights @ values - slope * mean_lag

    trust = np.ones(len(times))
    for _ in range(ROBUST_ROUNDS):
        errors = np.abs(values - fit(times, trust))
        trust = 1 / (1 + (errors / (2 * np.median(errors) + MIN_OUTLIER_PIXELS)) ** 2) ** 2
    return fit(at, trust)


def link(detections: Detections, times: np.ndarray) -> list[np.ndarray]:
    """Link boxes into chains, whose rows are (time, *box). Each chain takes the nearest box, longest chain first."""
    chains: list[list[tuple[float, ...]]] = []
    for index, boxes in detections:
        now, free = times[index], boxes.tolist()
        live = [chain for chain in chains if now - chain[-1][0] <= MAX_GAP_SECONDS]
        for chain in sorted(live, key=len, reverse=True):
            if not free:
                break
            recent = chain[-RECENT_BOXES:]
            then, _, top, _, bottom, x = recent[-1]
            height = max(row[4] - row[2] for row in recent)
            if len(recent) > 2:
                x += (x - recent[0][5]) / (then - recent[0][0]) * (now - then)
            # The top and the bottom are noisier than the centre, so they count less.
            misses = [np.hypot(box[4] - x, (abs(box[1] - top) + abs(box[3] - bottom)) / 3) for box in free]
            if min(misses) < MAX_JUMP * height:
                chain.append((now, *free.pop(int(np.argmin(misses)))))
        chains.extend([(now, *box)] for box in free)
    return [np.array(chain) for chain in chains if chain[-1][0] - chain[0][0] >= MIN_CHAIN_SECONDS]


def _one_way_parts(chain: np.ndarray, window: Window, shortest: float) -> Iterator[Track]:
    """Smooth a chain, and yield its parts in which the walker is in view and keeps one direction."""
    seen, _, top, _, bottom, centre = chain.T
    rows, columns = window.shape
    inside = np.minimum(centre, columns - centre) > SIDE_MARGIN * np.median(bottom - top)
    whole = inside & (top > 0.5) & (bottom < rows - 0.5)
    if whole.sum() < MIN_BOXES:
        whole = inside & ((top > 0.5) | (bottom < rows - 0.5))
    if whole.sum() < MIN_BOXES:
        return
    indices = np.flatnonzero((window.times >= seen[inside][0]) & (window.times <= seen[inside][-1]))
    times = window.times[indices]
    x = smooth(seen[inside], centre[inside], times, CENTRE_SMOOTHING_SECONDS)
    head, feet = (smooth(seen[whole], edge[whole], times, EDGE_SMOOTHING_SECONDS) for edge in (top, bottom))
    height = np.maximum(feet - head, 1)
    speed = np.gradient(x, times) / height
    in_view = (head > -MAX_CUT * height) & (feet < rows + MAX_CUT * height) & (height > MIN_HEIGHT_PIXELS)
    heading = np.sign(speed) * (np.abs(speed) > MIN_SPEED) * in_view
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(heading)) + 1, len(times)]):
        if heading[start] and times[stop - 1] - times[start] >= shortest:
            yield Track(indices, times, x, head, feet).part(slice(start, stop))


def find_tracks(chains: list[np.ndarray], window: Window, shortest: float = MIN_SECONDS) -> list[Track]:
    """Return the parts of the chains that go one way across the picture for at least `shortest` seconds."""
    return [track for chain in chains for track in _one_way_parts(chain, window, shortest)]
