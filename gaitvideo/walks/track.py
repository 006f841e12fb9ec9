"""Boxes to tracks: smooth paths of one person going one way, wholly in view."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gaitvideo.video.frames import Window

# For each frame that was searched: its index in the window, and its (left, top, right, bottom, centre) boxes in pixels.
Detections = Iterator[tuple[int, np.ndarray]]

MAX_GAP_SECONDS = 0.6
MIN_SECONDS = 0.7
# Shorter chains are no walks, but can show why a clip has none.
MIN_CHAIN_SECONDS = 0.35
# Lengths are in body heights.
MAX_JUMP = 0.45
MIN_SPEED = 0.12
SIDE_MARGIN = 0.17
MAX_CUT = 0.15  # about a head


@dataclass(frozen=True)
class Track:
    """Where the walker is, in pixels, in each of some consecutive frames of a window."""

    indices: np.ndarray
    times: np.ndarray
    x: np.ndarray
    top: np.ndarray
    bottom: np.ndarray
    facing: int = 0  # 1 or -1 where the way of travel cannot tell it, as on a treadmill

    @property
    def height(self) -> np.ndarray:
        return self.bottom - self.top

    @property
    def seconds(self) -> float:
        """The time that the frames cover, the last one's included."""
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
        """Equal parts of at most `longest` seconds."""
        count = min(int(np.ceil(self.seconds / longest)), len(self.times) // 2)
        return [self.part(places) for places in np.array_split(np.arange(len(self.times)), count)]


def smooth(times: np.ndarray, values: np.ndarray, at: np.ndarray, seconds: float) -> np.ndarray:
    """Local straight-line fits, read at the times `at`, with outliers weighted down (LOWESS)."""

    def fit(where: np.ndarray, trust: np.ndarray) -> np.ndarray:
        lags = times - where[:, None]
        weights = (np.exp(-0.5 * (lags / seconds) ** 2) + 1e-9) * trust
        weights /= weights.sum(1, keepdims=True)
        mean_lag = (weights * lags).sum(1)
        lags = lags - mean_lag[:, None]
        slope = (weights * lags) @ values / ((weights * lags**2).sum(1) + 1e-9)
        return weights @ values - slope * mean_lag

    trust = np.ones(len(times))
    for _ in range(3):
        errors = np.abs(values - fit(times, trust))
        trust = 1 / (1 + (errors / (2 * np.median(errors) + 0.3)) ** 2) ** 2
    return fit(at, trust)


def link(detections: Detections, times: np.ndarray) -> list[np.ndarray]:
    """Chains of rows (time, *box). Each box joins the chain that expects it nearest; long chains choose first."""
    chains: list[list[tuple[float, ...]]] = []
    for index, boxes in detections:
        now, free = times[index], boxes.tolist()
        live = [chain for chain in chains if now - chain[-1][0] <= MAX_GAP_SECONDS]
        for chain in sorted(live, key=len, reverse=True):
            if not free:
                break
            recent = chain[-7:]
            then, _, top, _, bottom, x = recent[-1]
            height = max(row[4] - row[2] for row in recent)
            if len(recent) > 2:
                x += (x - recent[0][5]) / (then - recent[0][0]) * (now - then)
            misses = [np.hypot(box[4] - x, (abs(box[1] - top) + abs(box[3] - bottom)) / 3) for box in free]
            if min(misses) < MAX_JUMP * height:
                chain.append((now, *free.pop(int(np.argmin(misses)))))
        chains.extend([(now, *box)] for box in free)
    return [np.array(chain) for chain in chains if chain[-1][0] - chain[0][0] >= MIN_CHAIN_SECONDS]


def _one_way_parts(chain: np.ndarray, window: Window, shortest: float) -> Iterator[Track]:
    seen, _, top, _, bottom, centre = chain.T
    rows, columns = window.shape
    inside = np.minimum(centre, columns - centre) > SIDE_MARGIN * np.median(bottom - top)
    whole = inside & (top > 0.5) & (bottom < rows - 0.5)
    if whole.sum() < 4:
        whole = inside & ((top > 0.5) | (bottom < rows - 0.5))
    if whole.sum() < 4:
        return
    indices = np.flatnonzero((window.times >= seen[inside][0]) & (window.times <= seen[inside][-1]))
    times = window.times[indices]
    x = smooth(seen[inside], centre[inside], times, 0.3)
    head, feet = (smooth(seen[whole], edge[whole], times, 0.6) for edge in (top, bottom))
    height = np.maximum(feet - head, 1)
    speed = np.gradient(x, times) / height
    in_view = (head > -MAX_CUT * height) & (feet < rows + MAX_CUT * height) & (height > 12)
    heading = np.sign(speed) * (np.abs(speed) > MIN_SPEED) * in_view
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(heading)) + 1, len(times)]):
        if heading[start] and times[stop - 1] - times[start] >= shortest:
            yield Track(indices, times, x, head, feet).part(slice(start, stop))


def find_tracks(chains: list[np.ndarray], window: Window, shortest: float = MIN_SECONDS) -> list[Track]:
    """The parts of the chains that go one way across the picture for at least `shortest` seconds."""
    return [track for chain in chains for track in _one_way_parts(chain, window, shortest)]
