"""Grouping a clip's walks by person. The clip's signature is the mean over the walks of its main walker."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from eval.matching.vectors import unit
from gaitvideo.signatures.settings import Settings
from gaitvideo.signatures.signature import NoWalkError, Passage, Signature
from gaitvideo.video.clips import Clip
from gaitvideo.walks.faults import Fault
from gaitvideo.walks.stretch import Stretch
from gaitvideo.walks.walk import MIN_FRAME_RATE, Scene, Walk

# Two walks in one clip belong to one person if the cosine of their outlines is at least the first value, and if their
# heights and cadences differ by at most these factors.
MIN_OUTLINE_COSINE, MAX_HEIGHT_RATIO, MAX_CADENCE_RATIO = 0.85, 1.5, 1.15
# Only the most prominent walkers are remembered, which bounds the memory for a long video.
MAX_WALKERS = 32
# A walk continues a passage of the previous window if it is within this many body heights of that passage's path.
MAX_PATH_GAP = 0.3
# Paths are smooth, so storing every third frame is enough to draw the boxes.
FRAMES_PER_PATH_ROW = 3


@dataclass
class _OpenPassage:
    """Running sums over the stretches of a passage that may continue in the next window."""

    vector: np.ndarray
    weight: float = 0
    path: np.ndarray = field(default_factory=lambda: np.empty((0, 5)))

    def leads_to(self, walk: Walk) -> bool:
        track = walk[0].track
        _, times, x, top, bottom = self.path.T
        if not times[0] - 1 <= track.times[0] <= times[-1]:
            return False
        shared = times[-1].clip(max=track.times[-1])
        here = [np.interp(shared, track.times, edge) for edge in (track.x, track.top, track.bottom)]
        there = [np.interp(shared, times, edge) for edge in (x, top, bottom)]
        return bool(np.abs(np.subtract(here, there)).max() < MAX_PATH_GAP * track.height.mean())

    def add(self, stretch: Stretch, vector: np.ndarray) -> None:
        track = stretch.track
        self.vector += track.seconds * vector
        self.weight += track.seconds
        numbers = [stretch.window.frames[index].number for index in track.indices]
        rows = np.column_stack([numbers, track.times, track.x, track.top, track.bottom])
        rows = np.vstack([rows[:-1:FRAMES_PER_PATH_ROW], rows[-1]])
        self.path = np.vstack([self.path, rows[rows[:, 0] > self.path[:, 0].max(initial=0)]])

    def close(self) -> Passage:
        return Passage((self.vector / self.weight).astype(np.float32), self.path)


@dataclass
class Walker:
    """Running sums over one person's walks, weighted by time. Divide them by `weight` to get the means."""

    shape: np.ndarray
    vector: np.ndarray
    directions: np.ndarray  # the sum of the walks' unit signatures
    weight: float = 0
    height: float = 0
    cadence: float = 0
    stride: float = 0
    seconds: float = 0
    prominence: float = 0
    seen_until: float = -np.inf
    last_scene: int = -1

    def similarity(self, walk: Walk) -> float:
        """Return the cosine between the outlines, or 0 if the walk has another height or cadence."""
        height = np.mean([stretch.track.height.mean() for stretch in walk]) * self.weight / self.height
        cadence = np.mean([stretch.rhythm.cadence for stretch in walk]) * self.weight / self.cadence
        if max(height, 1 / height) > MAX_HEIGHT_RATIO or max(cadence, 1 / cadence) > MAX_CADENCE_RATIO:
            return 0
        return float(unit(self.shape) @ unit(np.sum([stretch.shape for stretch in walk], axis=0).ravel()))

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
        # Height squared gives the area. The third power offsets the longer time that a distant walker is in view.
        self.prominence += fresh * float(track.height.mean()) ** 3
        self.seen_until = max(self.seen_until, track.times[-1])


class Walkers:
    """Collects the walkers in a clip's scenes. The main walker is the one who is largest for the longest time."""

    def __init__(self, settings: Settings) -> None:
        self._method = settings.method
        self._walkers: list[Walker] = []
        self._closed: list[Passage] = []
        self._open: list[_OpenPassage] = []
        self._scenes = 0
        self._faults = {Fault.NOBODY}
        self._frame_rate = 0.0

    def add(self, scene: Scene) -> list[Walker]:
        """Add a scene, and return the walker of each of its walks, which are in order of time."""
        self._scenes += 1
        self._faults |= scene.faults
        self._frame_rate = max(self._frame_rate, scene.window.frame_rate)
        earlier, self._open = self._open, []
        owners = []
        for walk in scene.walks:
            walker, passage = self._owner(walk), self._passage(walk, earlier)
            vectors = [np.asarray(self._method.compute(stretch)) for stretch in walk]
            seconds = [stretch.track.seconds for stretch in walk]
            walker.directions += sum(seconds) * unit(np.average(vectors, axis=0, weights=seconds))
            for stretch, vector in zip(walk, vectors, strict=True):
                walker.add(stretch, vector)
                passage.add(stretch, vector)
            owners.append(walker)
        self._closed += [passage.close() for passage in earlier]
        self._walkers = sorted(self._walkers, key=lambda walker: -walker.prominence)[:MAX_WALKERS]
        return owners

    def _passage(self, walk: Walk, earlier: list[_OpenPassage]) -> _OpenPassage:
        """Return the passage that this walk continues, and remove it from `earlier`. If there is none, start one."""
        place = next((place for place, passage in enumerate(earlier) if passage.leads_to(walk)), None)
        self._open.append(_OpenPassage(np.zeros(self._method.size)) if place is None else earlier.pop(place))
        return self._open[-1]

    def _owner(self, walk: Walk) -> Walker:
        """Return the known walker who is most similar to this walk, or else a new one."""
        # Someone who is already walking elsewhere in the picture at this time cannot be this walker.
        free = [
            one for one in self._walkers if one.last_scene < self._scenes or one.seen_until < walk[0].track.times[0]
        ]
        walker = max(free, key=lambda one: one.similarity(walk), default=None)
        if walker is None or walker.similarity(walk) < MIN_OUTLINE_COSINE:
            walker = Walker(np.zeros(walk[0].shape.size), np.zeros(self._method.size), np.zeros(self._method.size))
            self._walkers.append(walker)
        walker.last_scene = self._scenes
        return walker

    def main(self, clip: Clip) -> Walker:
        """Return the main walker so far. If there is none, raise `NoWalkError` with the likeliest cause."""
        if self._walkers:
            return self._walkers[0]
        if self._frame_rate < MIN_FRAME_RATE:
            raise NoWalkError(f"has only {self._frame_rate:.1f} frames per second", "Record at 10 or more", str(clip))
        cause, remedy = next(fault for fault in Fault if fault in self._faults).value
        raise NoWalkError(cause, remedy, str(clip))

    def signature(self, clip: Clip) -> Signature:
        main = self.main(clip)
        passages = [*self._closed, *(passage.close() for passage in self._open)]
        return Signature(
            vector=(main.vector / main.weight).astype(np.float32),
            seconds=main.seconds,
            cadence=60 * main.cadence / main.weight,
            stride=main.stride / main.weight,
            other_walkers=len(self._walkers) - 1,
            passages=tuple(sorted(passages, key=lambda passage: passage.frames[0])),
            spread=float(np.sqrt(max(1 - np.sum((main.directions / main.weight) ** 2), 0))),
        )


def summarise(scenes: Iterable[Scene], clip: Clip, settings: Settings) -> Signature:
    walkers = Walkers(settings)
    for scene in scenes:
        walkers.add(scene)
    return walkers.signature(clip)
