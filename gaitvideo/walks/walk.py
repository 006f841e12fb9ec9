"""Tracks to walks: stretches in which someone takes at least one full gait cycle."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaitvideo.video.decode import Frame, Window, windows
from gaitvideo.walks.cycle import Rhythm, find_rhythm
from gaitvideo.walks.detect import Detector
from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.outline import blur, cut_out, outline, pool
from gaitvideo.walks.track import Track, find_tracks

# Cadence drifts, so a long track is fitted in stretches.
STRETCH_SECONDS = 3.6
MIN_STEPS = 1.9
MIN_FRAME_RATE = 7
MIN_REGULARITY = 0.1
MIN_SWING = 0.1
MIN_LEGS_OVER_TRUNK = 0.8
MIN_STEADINESS = 0.5
MAX_STRIDE = 1.3  # body heights; beyond it the box holds only the legs, or no walker


@dataclass(frozen=True)
class Stretch:
    """A few steps at one cadence."""

    window: Window
    track: Track
    crops: np.ndarray
    outlines: np.ndarray
    rhythm: Rhythm

    @property
    def steps(self) -> float:
        return self.track.seconds * self.rhythm.cadence

    @property
    def stride(self) -> float:
        """The length of two steps across the picture, in body heights."""
        travel = np.abs(np.diff(self.track.x) / self.track.height[1:]).sum()
        return float(2 * travel / (np.ptp(self.track.times) * self.rhythm.cadence))

    @property
    def is_walking(self) -> bool:
        """A full cycle of rhythmic legs under a steady trunk: not a vehicle, a shadow or someone fidgeting."""
        trunk = blur(self.outlines[:, :, :28].sum(1), 1.5)
        change = self.shape[1:]
        return bool(
            self.steps >= MIN_STEPS
            and self.stride <= MAX_STRIDE
            and self.rhythm.regularity >= MIN_REGULARITY
            and self.rhythm.swing >= MIN_SWING
            and np.linalg.norm(change[..., 10:, :]) >= MIN_LEGS_OVER_TRUNK * np.linalg.norm(change[..., :8, :])
            and (trunk.mean(0) ** 2).mean() >= MIN_STEADINESS * (trunk**2).mean()
        )

    @cached_property
    def shape(self) -> np.ndarray:
        """(3, orientations, 18, 12): the mean outline, and the cosine and sine of its change with each step."""
        return pool(blur(self.rhythm.harmonics(self.track.times, self.outlines, 2)[:3], 1.7), 18, 12)


Walk = list[Stretch]


@dataclass(frozen=True)
class Scene:
    """What was found in one window."""

    window: Window
    tracks: list[Track]
    walks: list[Walk]


def _stretches(foreground: Foreground, track: Track) -> Iterator[Stretch]:
    for part in track.split(STRETCH_SECONDS):
        if len(part.times) < MIN_FRAME_RATE * part.seconds:
            continue
        crops = cut_out(foreground, part)
        outlines = outline(crops)
        stretch = Stretch(foreground.window, part, crops, outlines, find_rhythm(part.times, outlines))
        if stretch.is_walking:
            yield stretch


def find_scenes(frames: Iterable[Frame], detector: Detector) -> Iterator[Scene]:
    for window in windows(frames):
        foreground = Foreground(window)
        tracks = find_tracks(detector(foreground), window)
        walks = [walk for track in tracks if (walk := list(_stretches(foreground, track)))]
        yield Scene(window, tracks, sorted(walks, key=lambda walk: walk[0].track.times[0]))
