"""Decoding video files into small, upright, grey frames."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.kinds import refuse_other_kind
from gaitvideo.video.folders import require_recording
from gaitvideo.video.frames import LONG_SIDE, MAX_PIXELS, MIN_FRAME_GAP, USUAL_FPS, Frame, refuse_oversize, working_size

# FFmpeg may open only these containers. Playlists and scripts are not among them, because they can name other files.
CONTAINERS = "mov,avi,matroska,mpegts,mpeg,asf,flv,ogg,mxf,dv,yuv4mpegpipe"
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless told otherwise.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
# Headers round the duration, so a file counts as cut short only if more than this many seconds are missing.
DURATION_TOLERANCE = 1
REENCODE = "Copy it again from its source, or re-encode it as H.264 in an .mp4 file"


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    require_recording(path)
    try:
        # An absolute path cannot be mistaken for a protocol, as `take:1.mp4` would be.
        with av.open(str(path.absolute()), container_options={"format_whitelist": CONTAINERS}, **ANY_TAGS) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError("holds no video that can be decoded", REENCODE, path)
            yield container
    except av.FFmpegError as error:
        refuse_other_kind(path, "a video", "Give the path of a video")
        raise InputError(f"is damaged, cut short or not a video ({error.strerror})", REENCODE, path) from error


class Video:
    """Reads ranges of one file. Ranges asked for in order share a single pass of the decoder."""

    def __init__(self, path: PathLike, threads: int = 1, advance: Callable[[float], None] = lambda share: None) -> None:
        """`advance` is called with each further share of the file that has been read."""
        self.path = Path(path)
        self._threads = threads
        self._advance = advance
        self._reformatter = VideoReformatter()
        self._size: tuple[int, int] | None = None
        self._position = 0
        self._start = 0.0
        self._resumable = True
        self._share_read = 0.0
        self._decoded = self._decode()

    def close(self) -> None:
        self._decoded.close()
        self._report(1.0)

    def frames(self, first: int = 1, last: int | None = None) -> Iterator[Frame]:
        """Yield frames `first` to `last`, counted from 1 and inclusive, and at most about 30 per second."""
        if first <= self._position or not self._resumable:
            self._decoded.close()
            self._decoded, self._position = self._decode(), 0
        self._resumable = False
        last_kept_time = -np.inf
        for time, picture in self._decoded:
            self._position += 1
            if self._position == 1:
                self._start = time  # Some containers start their clock at a second or more.
            if self._position >= first and time - last_kept_time >= MIN_FRAME_GAP:
                last_kept_time = time
                yield Frame(self._position, time - self._start, self._shrink(picture))
            if self._position == last:
                self._resumable = True
                return
        if self._position < first:
            raise InputError(f"has {self._position} frames, so no frame {first}", "Check the frame range", self.path)

    def _report(self, share: float) -> None:
        if share > self._share_read:
            self._advance(share - self._share_read)
            self._share_read = share

    def _decode(self) -> Generator[tuple[float, av.VideoFrame], None, None]:
        with _opened(self.path) as container:
            stream = container.streams.video[0]
            refuse_oversize(stream.codec_context.width, stream.codec_context.height, self.path)
            stream.codec_context.options = {"max_pixels": str(2 * MAX_PIXELS)}
            if stream.codec_context.width > LONG_SIDE:  # Threads pay off only for large pictures.
                stream.codec_context.thread_type = "AUTO"
                stream.codec_context.thread_count = self._threads
            else:
                stream.codec_context.thread_count = 1
            self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
            gap = 1 / float(stream.guessed_rate or USUAL_FPS)
            # AVI stores no presentation times, and the decoder's guesses are out of order around B-frames.
            timed = container.format.name != "avi"
            time, stored_until = -gap, 0.0
            size = self.path.stat().st_size
            for packet in container.demux(stream):
                if packet.is_corrupt:
                    raise InputError(f"is damaged or cut short after frame {self._position}", REENCODE, self.path)
                ticks = max(packet.pts or 0, packet.dts or 0) + (packet.duration or 0)
                stored_until = max(stored_until, float(ticks * (stream.time_base or 0)))
                self._report(min(1.0, (packet.pos or 0) / size))
                for picture in packet.decode():
                    stamp = picture.time if timed else None
                    # A timestamp that is missing or out of order is replaced by the usual gap between frames.
                    time = stamp if stamp is not None and (stamp > time or not self._position) else time + gap
                    yield time, picture
            if stored_until < _header_seconds(container) - DURATION_TOLERANCE:
                raise InputError(f"is cut short after frame {self._position}", REENCODE, self.path)

    def _shrink(self, picture: av.VideoFrame) -> np.ndarray:
        if self._size is None:
            self._size = working_size(picture.width * self._pixel_aspect, picture.height)
            self._quarter_turns = round(picture.rotation / 90) % 4
        grey = self._reformatter.reformat(picture, *self._size, "gray", interpolation="AREA", threads=1).to_ndarray()
        return np.rot90(grey, self._quarter_turns).copy()


def _header_seconds(container: InputContainer) -> float:
    """Return the duration that the header states, or 0 if it states none."""
    stream = container.streams.video[0]
    kind = container.format.name.partition(",")[0]
    if kind == "matroska" and (clock := re.fullmatch(r"(\d+):(\d+):(\d+).*", stream.metadata.get("DURATION", ""))):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + int(clock[3])
    return float({"avi": stream.frames, "mov": stream.duration or 0}.get(kind, 0) * (stream.time_base or 0))
