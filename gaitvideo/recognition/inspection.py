"""Showing why a clip gets its signature, or none."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval.support.console import progress
from eval.support.errors import InputError
from eval.support.files import PathLike, refuse_overwrite, remove_own, require_writable
from gaitvideo.signatures.extract import small_arrays
from gaitvideo.signatures.settings import Settings
from gaitvideo.signatures.signature import NoWalkError, Signature
from gaitvideo.signatures.walkers import Walkers
from gaitvideo.video.clips import Clip, as_clip, input_files
from gaitvideo.video.encode import video_kind, write_video
from gaitvideo.video.folders import require_recording
from gaitvideo.video.frames import Frame
from gaitvideo.video.overlay import GREEN, ORANGE, Mark, draw
from gaitvideo.video.reader import open_clip
from gaitvideo.walks.detectors import make_detector
from gaitvideo.walks.flow import box_flow, track_box
from gaitvideo.walks.stretch import Stretch
from gaitvideo.walks.walk import Scene, find_scenes

OVERLAY = video_kind("overlay")
FILES = "overlay.mp4", "cycle.png", "signature.png"


@dataclass(frozen=True)
class Inspection:
    signature: Signature
    files: list[Path]

    def as_dict(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self.signature).items() if name not in ("vector", "passages")}
        return facts | {"files": list(map(str, self.files))}


def _marks(scene: Scene, index: int) -> Iterator[Mark]:
    """A green box with flow for each walk in a frame, and an orange one for other movement."""
    walked = [stretch.track for walk in scene.walks for stretch in walk]
    for track, is_walk in [*((track, False) for track in scene.tracks), *((track, True) for track in walked)]:
        if track.indices[0] <= index <= track.indices[-1]:
            place = index - track.indices[0]
            flow = box_flow(scene.window, track, place) if is_walk and index < track.indices[-1] else None
            yield Mark(*track_box(track, place), GREEN if is_walk else ORANGE, flow=flow)


def inspect(video: PathLike | Clip, output_dir: PathLike, settings: Settings | None = None) -> Inspection:
    """Write the box and flow over the video, the similarity curve with its cycle, and the signature.

    The files are `overlay.mp4`, `cycle.png` and `signature.png` in `output_dir`. Raises `InputError` if one would
    replace another kind of file, or if the clip shows no walk; such a clip still gets its overlay.
    """
    from eval.plots import FIGURE, save_figure
    from gaitvideo.recognition.plots import cycle_figure, signature_figure

    clip, settings = as_clip(video), settings or Settings()
    require_recording(clip.path)
    movie, cycle, portrait = files = [Path(output_dir, name) for name in FILES]
    for file, kind in zip(files, (OVERLAY, FIGURE, FIGURE), strict=True):
        refuse_overwrite(file, input_files([], [clip], settings.weights))
        require_writable(file, kind)
    detector, walkers = make_detector(settings.detector, settings.weights), Walkers(settings)
    example: Stretch | None = None

    def pictures(frames: Iterator[Frame]) -> Iterator[tuple[float, np.ndarray]]:
        nonlocal example
        shown, leader = -np.inf, None
        for scene in find_scenes(frames, detector, settings.version > 1):
            for walk, walker in zip(scene.walks, walkers.add(scene), strict=True):
                if walker is walkers.main(clip) and walker is not leader:
                    example, leader = max(walk, key=lambda stretch: stretch.steps), walker
            for index, frame in enumerate(scene.window.frames):
                if frame.time > shown:  # Windows overlap.
                    yield frame.time, draw(frame, _marks(scene, index))
            shown = scene.window.times[-1]

    # If this clip fails, an earlier clip's pictures must not be taken for its own.
    remove_own([movie], OVERLAY)
    remove_own([cycle, portrait], FIGURE)
    with small_arrays(), progress("Reading video", 1) as advance, open_clip(clip, 0, advance) as reader:
        write_video(movie, pictures(reader.frames(clip.first_frame, clip.last_frame)), OVERLAY)
    try:
        signature = walkers.signature(clip)
    except NoWalkError as error:
        raise InputError(error.cause, f"{error.remedy}. {movie} shows what was tracked", error.path) from error
    assert example is not None
    save_figure(cycle_figure(example, settings), cycle)
    save_figure(signature_figure(signature.vector, settings), portrait)
    return Inspection(signature, files)
