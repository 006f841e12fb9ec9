"""A few steps of one walker, cut out and measured."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gaitvideo.video.frames import Window
from gaitvideo.walks.cycle import Rhythm, find_rhythm
from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.outline import BODY_PIXELS, blur, cut_out, outline, pool
from gaitvideo.walks.silhouettes import Silhouettes, ground_speed
from gaitvideo.walks.track import Track


@dataclass(frozen=True)
class Stretch:
    """A few steps of one walker at one cadence. A signature is computed from this.

    Attributes:
        window: The frames in which the stretch was found.
        track: The walker's position in each frame. `track.times` holds the frames' times in seconds.
        crops: The difference from the background in grey levels, of shape (frames, 72, 48). The walker is 64 pixels
            tall and faces right.
        outlines: The edge strength of the crops in four orientations, of shape (frames, 4, 72, 48).
        rhythm: The timing of the steps. `rhythm.cadence` is in steps per second.
    """

    window: Window
    track: Track
    crops: np.ndarray
    outlines: np.ndarray
    rhythm: Rhythm

    @property
    def from_silhouettes(self) -> bool:
        """Whether the frames were silhouettes, and not ordinary video."""
        return bool(self.track.facing)

    @property
    def steps(self) -> float:
        """The number of steps, which need not be whole."""
        return self.track.seconds * self.rhythm.cadence

    @cached_property
    def stride(self) -> float:
        """The length of two steps across the picture, in body heights."""
        if self.from_silhouettes:
            return 2 * abs(ground_speed(self.crops, self.track.times)) / BODY_PIXELS / self.rhythm.cadence
        travel = np.abs(np.diff(self.track.x) / self.track.height[1:]).sum()
        return float(2 * travel / (np.ptp(self.track.times) * self.rhythm.cadence))

    @cached_property
    def harmonics(self) -> np.ndarray:
        """The mean outline, and the cosine and sine parts of its change with each step. The shape is (3, 4, 72, 48)."""
        return self.rhythm.harmonics(self.track.times, self.outlines, 2)[:3]

    @cached_property
    def shape(self) -> np.ndarray:
        """The harmonics, blurred and averaged in 18 x 12 regions. The shape is (3, 4, 18, 12)."""
        return pool(blur(self.harmonics, sigma=1.7), rows=18, columns=12)


def cut_stretch(foreground: Foreground, track: Track, corrected: bool = True) -> Stretch:
    """Cut out a track. Version 1 signatures were made without the corrections for slope and lines."""
    crops = cut_out(foreground, track, level=corrected)
    if isinstance(foreground, Silhouettes) and ground_speed(crops, track.times) > 0:
        track, crops = replace(track, facing=-track.facing), np.ascontiguousarray(crops[..., ::-1])
    outlines = outline(crops, drop_lines=corrected)
    return Stretch(foreground.window, track, crops, outlines, find_rhythm(track.times, outlines))
