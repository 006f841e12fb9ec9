"""Showing why a clip gets its signature, or none."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval.support.console import progress
from eval.support.errors import InputError
from eval.support.files import PathLike, refuse_overwrite, remove_own, require_writable
from gaitvideo.signatures.extract import as_clip, small_arrays
from gaitvideo.signatures.settings import Settings
from gaitvideo.signatures.signature import NoWalkError, Signature, Walkers
from gaitvideo.video.clips import Clip, input_files
from gaitvideo.video.decode import Video
from gaitvideo.video.encode import video_kind, write_video
from gaitvideo.video.folders import require_recording
from gaitvideo.walks.detect import make_detector
from gaitvideo.walks.overlay import overlay
from gaitvideo.walks.walk import Stretch, find_scenes

OVERLAY = video_kind("overlay")
FILES = "overlay.mp4", "cycle.png", "signature.png"


@dataclass(frozen=True)
class Inspection:
    signature: Signature
    files: list[Path]

    def as_dict(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self.signature).items() if name != "vector"}
        return facts | {"files": list(map(str, self.files))}


def inspect(video: PathLike | Clip, output_dir: PathLike, settings: Settings | None = None) -> Inspection:
    """Write the box and flow over the video, the similarity curve with its cycle, and the signature.

    A clip with no walk still gets its overlay before the error is raised.
    """
    from eval.plots import FIGURE, save_figure
    from gaitvideo.recognition.plots import cycle_figure, signature_figure

    clip, settings = as_clip(video), settings or Settings()
    require_recording(clip.path)
    movie, cycle, portrait = files = [Path(output_dir, name) for name in FILES]
    for file, kind in zip(files, (OVERLAY, FIGURE, FIGURE), strict=True):
        refuse_overwrite(file, input_files([], [clip], settings.weights))
        require_writable(file, kind)
    detector, walkers = make_detector(settings.weights), Walkers(settings)
    example: Stretch | None = None

    def pictures(reader: Video) -> Iterator[tuple[float, np.ndarray]]:
        nonlocal example
        start, shown, leader = None, -np.inf, None
        for scene in find_scenes(reader.frames(clip.first_frame, clip.last_frame), detector):
            for walk, walker in zip(scene.walks, walkers.add(scene), strict=True):
                if walker is walkers.main(clip) and walker is not leader:
                    example, leader = max(walk, key=lambda stretch: stretch.steps), walker
            start = scene.window.times[0] if start is None else start
            yield from ((time - start, picture) for time, picture in overlay(scene, shown))
            shown = scene.window.times[-1]

    # If this clip fails, an earlier clip's pictures must not be taken for its own.
    remove_own([movie], OVERLAY)
    remove_own([cycle, portrait], FIGURE)
    with small_arrays(), progress("Reading video", 1) as advance, closing(Video(clip.file, 0, advance)) as reader:
        write_video(movie, pictures(reader), OVERLAY)
    try:
        signature = walkers.signature(clip)
    except NoWalkError as error:
        raise InputError(error.cause, f"{error.remedy}. {movie} shows what was tracked", error.path) from error
    assert example is not None
    save_figure(cycle_figure(example, settings), cycle)
    save_figure(signature_figure(signature.vector, settings), portrait)
    return Inspection(signature, files)
