"""Showing why a clip gets its signature, or none."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval.support.console import progress
from eval.support.errors import InputError
from eval.support.files import PathLike, refuse_overwrite, remove_own, require_writable
from gaitvideo.signatures.extract import single_threaded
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
    """The result of `inspect`.

    Attributes:
        signature: The clip's signature, with its cadence and stride.
        files: The paths of `overlay.mp4`, `cycle.png` and `signature.png`.
    """

    signature: Signature
    files: list[Path]

    def as_dict(self) -> dict[str, Any]:
        """Return the result as plain values, as `gaitvideo inspect --json` prints them."""
        facts = {name: value for name, value in vars(self.signature).items() if name not in ("vector", "passages")}
        return facts | {"files": list(map(str, self.files))}


def _marks(scene: Scene, index: int) -> Iterator[Mark]:
    """Yield a green box with flow for each walk in a frame, and an orange box for other movement."""
    walked = [stretch.track for walk in scene.walks for stretch in walk]
    for track, is_walk in [*((track, False) for track in scene.tracks), *((track, True) for track in walked)]:
        if track.indices[0] <= index <= track.indices[-1]:
            place = index - track.indices[0]
            flow = box_flow(scene.window, track, place) if is_walk and index < track.indices[-1] else None
            yield Mark(*track_box(track, place), GREEN if is_walk else ORANGE, flow=flow)


def inspect(video: PathLike | Clip, output_dir: PathLike, settings: Settings | None = None) -> Inspection:
    """Show what was found in a clip: the boxes and flow over the video, the gait cycle, and the signature.

    Args:
        video: A video, a folder of frames or a `Clip`.
        output_dir: The folder for `overlay.mp4`, `cycle.png` and `signature.png`.
        settings: How the signature is made. The default is `Settings()`.

    Returns:
        The signature and the paths of the three files.

    Raises:
        InputError: If the clip cannot be read, if a file would replace another kind of file, or if the clip shows no
            walk. In the last case the overlay is still written.
    """
    from eval.plots import FIGURE, save_figure
    from gaitvideo.recognition.plots import cycle_figure, signature_figure

    clip, settings = as_clip(video), settings or Settings()
    require_recording(clip.path)
    files = [Path(output_dir, name) for name in FILES]
    overlay_file, cycle_file, signature_file = files
    for file, kind in zip(files, (OVERLAY, FIGURE, FIGURE), strict=True):
        refuse_overwrite(file, input_files([], [clip], settings.weights))
        require_writable(file, kind)
    detector, walkers = make_detector(settings.detector, settings.weights), Walkers(settings)
    example: Stretch | None = None

    def pictures(frames: Iterator[Frame]) -> Iterator[tuple[float, np.ndarray]]:
        """Draw each frame once. Meanwhile, keep the main walker's longest stretch as the `example` to plot."""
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

    # If this clip fails, the pictures of an earlier clip must not stay and mislead the user.
    remove_own([overlay_file], OVERLAY)
    remove_own([cycle_file, signature_file], FIGURE)
    with single_threaded(), progress("Reading video", 1) as advance, open_clip(clip, 0, advance) as reader:
        write_video(overlay_file, pictures(reader.frames(clip.first_frame, clip.last_frame)), OVERLAY)
    try:
        signature = walkers.signature(clip)
    except NoWalkError as error:
        raise InputError(error.cause, f"{error.remedy}. {overlay_file} shows what was tracked", error.path) from error
    assert example is not None
    save_figure(cycle_figure(example, settings), cycle_file)
    save_figure(signature_figure(signature.vector, settings), signature_file)
    return Inspection(signature, files)
