"""One way to read a clip, whether it is a video or a folder of frames."""

from collections.abc import Callable
from contextlib import closing

from gaitvideo.video.clips import Clip
from gaitvideo.video.decode import Video
from gaitvideo.video.images import FrameFolder


def open_clip(clip: Clip, threads: int, advance: Callable[[float], None]) -> closing[Video | FrameFolder]:
    """Open the clip's recording. `advance` is called with each further share of it that has been read."""
    reader = FrameFolder(clip.file, clip.fps, advance) if clip.path.is_dir() else Video(clip.file, threads, advance)
    return closing(reader)
