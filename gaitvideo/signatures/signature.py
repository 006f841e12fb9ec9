"""One signature for a clip: the mean over the walks of its main walker."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from eval.support.errors import InputError
from gaitvideo.signatures.afh import ANGLE_BINS, average_flow_histogram
from gaitvideo.signatures.body import SIZE, body_signature, unit
from gaitvideo.signatures.settings import Settings
from gaitvideo.video.clips import Clip
from gaitvideo.walks.walk import MIN_FRAME_RATE, Scene, Stretch, Walk

# Two walks in one clip are one person's when their outlines have this cosine, and size and cadence are in these ratios.
SAME_OUTLINE, SAME_HEIGHT, SAME_CADENCE = 0.85, 1.5, 1.15
MAX_WALKERS = 32


class NoWalkError(InputError):
    """The video can be read, but shows no full gait cycle."""


@dataclass(frozen=True, eq=False)
class Signature:
    vector: np.ndarray
    seconds: float  # of walking
    cadence: float  # steps a minute
    stride: float  # body heights, across the picture
    other_walkers: int  # seen in the clip and left out


@dataclass
class Walker:
    """Running sums over one person's walks, weighted by time, so that a long clip takes no more memory than a short."""

    shape: np.ndarray
    vector: np.ndarray
    weight: float = 0
    height: float = 0
    cadence: float = 0
    stride: float = 0
    seconds: float = 0
    prominence: float = 0
    seen_until: float = -np.inf
    seen_in: int = -1

    def likeness(self, walk: Walk) -> float:
        """The cosine between outlines; 0 for a walk of another size or cadence."""
        height = np.mean([stretch.track.height.mean() for stretch in walk]) * self.weight / self.height
        cadence = np.mean([stretch.rhythm.cadence for stretch in walk]) * self.weight / self.cadence
        if max(height, 1 / height) > SAME_HEIGHT or max(cadence, 1 / cadence) > SAME_CADENCE:
            return 0
        return float(unit(self.shape) @ unit(np.sum([stretch.shape for stretch in walk], axis=0)))

    def add(self, stretch: Stretch, vector: np.ndarray) -> None:
        track = stretch.track
        self.shape += track.seconds * stretch.shape.ravel()
        self.vector += track.seconds * vector
        self.weight += track.seconds
        self.height += track.seconds * float(track.height.mean())
        self.cadence += track.seconds * stretch.rhythm.cadence
        self.stride += track.seconds * stretch.stride
        # Windows overlap, so some of this stretch may have been counted.
        fresh = float(np.clip(track.times[-1] - self.seen_until, 0, track.seconds))
        self.seconds += fresh
        # Area in the picture, and height once more, since a distant walker takes longer to cross it.
        self.prominence += fresh * float(track.height.mean()) ** 3
        self.seen_until = max(self.seen_until, track.times[-1])


def signature_size(settings: Settings) -> int:
    return SIZE if settings.signature == "body" else settings.magnitude_bins * ANGLE_BINS


class Walkers:
    """Sorts a clip's walks by person. The main walker is the one who fills most of the picture for longest."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._walkers: list[Walker] = []
        self._scenes = 0
        self._anyone_moved = False
        self._frame_rate = 0.0

    def add(self, scene: Scene) -> list[Walker]:
        """Take in a scene, and return who took each of its walks, which come in order of time."""
        self._scenes += 1
        self._anyone_moved |= bool(scene.tracks)
        times = scene.window.times
        self._frame_rate = max(self._frame_rate, (len(times) - 1) / np.ptp(times) if len(times) > 1 else np.inf)
        owners = [self._add_walk(walk) for walk in scene.walks]
        self._walkers = sorted(self._walkers, key=lambda walker: -walker.prominence)[:MAX_WALKERS]
        return owners

    def _add_walk(self, walk: Walk) -> Walker:
        # Nobody is in two places at once.
        free = [one for one in self._walkers if one.seen_in < self._scenes or one.seen_until < walk[0].track.times[0]]
        walker = max(free, key=lambda one: one.likeness(walk), default=None)
        if walker is None or walker.likeness(walk) < SAME_OUTLINE:
            walker = Walker(np.zeros(walk[0].shape.size), np.zeros(signature_size(self._settings)))
            self._walkers.append(walker)
        walker.seen_in = self._scenes
        for stretch in walk:
            if self._settings.signature == "body":
                walker.add(stretch, body_signature(stretch))
            else:
                walker.add(stretch, average_flow_histogram(stretch, self._settings.magnitude_bins))
        return walker

    def main(self, clip: Clip) -> Walker:
        if self._walkers:
            return self._walkers[0]
        remedy = "Film at least three steps from the side with a still camera, with the whole body in view"
        if self._frame_rate < MIN_FRAME_RATE:
            cause, remedy = f"has only {self._frame_rate:.1f} frames a second", "Record at 10 or more"
        elif self._anyone_moved:
            cause = "shows movement, but no full gait cycle"
        else:
            cause = "shows no walker crossing the picture for a full gait cycle"
        raise NoWalkError(cause, remedy, str(clip))

    def signature(self, clip: Clip) -> Signature:
        main = self.main(clip)
        return Signature(
            (main.vector / main.weight).astype(np.float32),
            main.seconds,
            60 * main.cadence / main.weight,
            main.stride / main.weight,
            len(self._walkers) - 1,
        )


def summarise(scenes: Iterable[Scene], clip: Clip, settings: Settings) -> Signature:
    walkers = Walkers(settings)
    for scene in scenes:
        walkers.add(scene)
    return walkers.signature(clip)
