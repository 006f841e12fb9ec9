"""Drawing the names of the walkers on their video."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from eval.support.console import progress
from eval.support.files import PathLike, refuse_overwrite, remove_own, require_writable
from gaitvideo.recognition.answers import Identification, WalkerAnswer
from gaitvideo.video.clips import Clip
from gaitvideo.video.encode import video_kind, write_video
from gaitvideo.video.frames import Frame
from gaitvideo.video.overlay import GREEN, ORANGE, Mark, draw
from gaitvideo.video.reader import open_clip
from gaitvideo.walks.flow import box

NAMED_VIDEO = video_kind("video with names")


def named_video_paths(clips: Sequence[Clip], output: PathLike) -> list[Path]:
    """Return the output path of each clip: `output` itself if it is one clip's .mp4 file, or else a file in it.

    Raises `InputError` if one of them would replace an input, or anything but an earlier video with names.
    """
    if len(clips) == 1 and Path(output).suffix and not Path(output).is_dir():
        paths = [Path(output)]
    else:
        digits = len(str(len(clips)))
        paths = [Path(output, f"{place:0{digits}}_{clip.path.stem}.mp4") for place, clip in enumerate(clips, 1)]
    for path in paths:
        refuse_overwrite(path, (clip.file for clip in clips))
        require_writable(path, NAMED_VIDEO)
    return paths


def _marks(frame: Frame, walkers: list[WalkerAnswer]) -> Iterator[Mark]:
    for walker in walkers:
        numbers, _, *edges = walker.passage.path.T
        if numbers[0] <= frame.number <= numbers[-1]:
            rows, columns = box(*(float(np.interp(frame.number, numbers, edge)) for edge in edges))
            yield Mark(rows, columns, ORANGE if walker.name is None else GREEN, walker.name or "unknown")


def _write(answer: Identification, path: Path) -> None:
    with open_clip(answer.clip, 0, lambda share: None) as reader:
        frames = reader.frames(answer.clip.first_frame, answer.clip.last_frame)
        write_video(path, ((frame.time, draw(frame, _marks(frame, answer.walkers))) for frame in frames), NAMED_VIDEO)


def draw_names(answers: Sequence[Identification], output: PathLike) -> list[Path]:
    """Write a grey copy of each identified clip, with a box and a name on every walker.

    Args:
        answers: The result of `identify`.
        output: An `.mp4` file if there is one answer, or a folder.

    Returns:
        The files that were written. A clip that failed gets none.

    Raises:
        InputError: If a file cannot be written, or would replace anything but an earlier video with names.
    """
    paths = named_video_paths([answer.clip for answer in answers], output)
    remove_own(paths, NAMED_VIDEO)
    drawn = [(answer, path) for answer, path in zip(answers, paths, strict=True) if not answer.error]
    with progress("Drawing names", len(drawn)) as advance:
        for answer, path in drawn:
            _write(answer, path)
            advance(1)
    return [path for _, path in drawn]
