"""Finding the walks in a stream of frames. A walk is a list of stretches in which someone takes a full gait cycle."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from gaitvideo.video.frames import Frame, Window, windows
from gaitvideo.walks.blobs import find_blobs
from gaitvideo.walks.camera import MAX_CAMERA_SPEED, camera_speed
from gaitvideo.walks.detectors import Detector
from gaitvideo.walks.faults import Fault, stretch_fault
from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.in_place import is_frontal, is_on_the_spot
from gaitvideo.walks.reflection import without_reflection
from gaitvideo.walks.silhouettes import Silhouettes, find_masks, mask_tracks, silhouette_levels
from gaitvideo.walks.stretch import Stretch, cut_stretch
from gaitvideo.walks.track import MIN_CHAIN_SECONDS, MIN_SECONDS, Track, find_tracks, link

# Cadence drifts, so a long track is fitted in stretches.
STRETCH_SECONDS = 3.6
# A fast walk needs over two frames per step, or its cadence cannot be measured.
MIN_FRAME_RATE = 7

Walk = list[Stretch]


@dataclass(frozen=True)
class Scene:
    """What was found in one window. `faults` says why tracks were not walks."""

    window: Window
    tracks: list[Track]
    walks: list[Walk]
    faults: set[Fault]


def _cut_and_judge(
    foreground: Foreground, track: Track, corrected: bool, from_blobs: bool
) -> tuple[Stretch, Fault | None]:
    """Cut out a track and test it. A blob can include a reflection, which is cut off if a walk then remains."""
    if corrected and from_blobs and (upper := without_reflection(foreground, track)) is not track:
        stretch = cut_stretch(foreground, upper)
        if not stretch_fault(stretch):
            return stretch, None
    stretch = cut_stretch(foreground, track, corrected)
    return stretch, stretch_fault(stretch)


def _judge_tracks(foreground: Foreground, tracks: list[Track], corrected: bool, from_blobs: bool = False) -> Scene:
    walks, faults = [], set()
    for track in tracks:
        walk = []
        for part in track.split(STRETCH_SECONDS):
            if len(part.times) < MIN_FRAME_RATE * part.seconds:
                continue
            stretch, fault = _cut_and_judge(foreground, part, corrected, from_blobs)
            if fault:
                faults.add(fault)
            else:
                walk.append(stretch)
        if walk:
            walks.append(walk)
    return Scene(foreground.window, tracks, sorted(walks, key=lambda walk: walk[0].track.times[0]), faults)


def _silhouette_scene(foreground: Silhouettes) -> Scene:
    chains = link(find_masks(foreground), foreground.window.times)
    tracks = list(mask_tracks(chains, foreground.window))
    scene = _judge_tracks(foreground, tracks, corrected=True)
    if not tracks:
        scene.faults.add(Fault.TOO_SHORT)
    return scene


def _video_scene(window: Window, detector: Detector, corrected: bool) -> Scene:
    foreground = Foreground(window)
    chains = link(detector(foreground), window.times)
    lasting = [chain for chain in chains if np.ptp(chain[:, 0]) >= MIN_SECONDS]
    scene = _judge_tracks(foreground, find_tracks(lasting, window), corrected, detector is find_blobs)
    if scene.walks:
        return scene
    # There is no walk. The rest only looks for the cause.
    if camera_speed(window, np.arange(len(window.frames))) > MAX_CAMERA_SPEED:
        scene.faults.add(Fault.MOVING_CAMERA)
        return scene
    if is_frontal(foreground, lasting):
        scene.faults.add(Fault.FRONTAL)
    if is_on_the_spot(window):
        scene.faults.add(Fault.ON_THE_SPOT)
    brief = [track for track in find_tracks(chains, window, MIN_CHAIN_SECONDS) if np.ptp(track.times) < MIN_SECONDS]
    scene.faults.update(_judge_tracks(foreground, brief, corrected).faults - {Fault.NO_GAIT})
    return scene


def find_scenes(frames: Iterable[Frame], detector: Detector, corrected: bool = True) -> Iterator[Scene]:
    """Yield one scene per window. Silhouettes are recognised and used as they are, whatever the detector.

    Without `corrected`, walks are cut out as they were for version 1 signatures.
    """
    for window in windows(frames):
        if corrected and (levels := silhouette_levels(window)):
            yield _silhouette_scene(Silhouettes(window, levels))
        elif detector is find_masks:
            blank = all(np.ptp(frame.grey) == 0 for frame in window.frames)
            yield Scene(window, [], [], set() if blank else {Fault.NOT_SILHOUETTES})
        else:
            yield _video_scene(window, detector, corrected)
