"""Writing pictures as an H.264 video."""

from collections.abc import Iterable
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np

from eval.support.files import PathLike, atomic_write
from eval.support.kinds import Kind, marked

# The unit of timestamps, in seconds. The frames of all the usual rates fall on whole ticks.
TICK = Fraction(1, 3000)


def _comment(name: str) -> str:
    return f"stepup-gait {name}"


def video_kind(name: str) -> Kind:
    """Return a kind of output video. Its comment tag marks it, so that only an earlier one is ever replaced."""
    return Kind(name, (".mp4",), marked(rb"\A....ftyp.*\xa9cmt.{16}" + _comment(name).encode()))


DRAWN = video_kind("drawn video")


class _DeferredErrors:
    """A file that raises a write error only in `check`, because PyAV prints a traceback for errors in callbacks."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._error: OSError | None = None

    def write(self, data: bytes) -> int:
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            self._error = error
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        return offset if self._error else self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def check(self) -> None:
        if self._error:
            raise self._error


def write_video(path: PathLike, pictures: Iterable[tuple[float, np.ndarray]], kind: Kind = DRAWN, **x264: str) -> None:
    """Stream (seconds, grey or RGB picture) pairs into an .mp4 file. `x264` overrides the encoder's options."""
    options = {"preset": "ultrafast", "crf": "20", "threads": "1"} | x264
    with atomic_write(path, kind) as file:
        output = _DeferredErrors(file)
        with av.open(output, "w", format="mp4") as container:
            container.metadata["comment"] = _comment(kind.name)
            stream = container.add_stream("libx264", options=options)
            stream.time_base = stream.codec_context.time_base = TICK
            for count, (time, picture) in enumerate(pictures):
                if not count:
                    start = time
                    rows, columns = picture.shape[:2]  # H.264 needs even sides.
                    stream.codec_context.height, stream.codec_context.width = rows - rows % 2, columns - columns % 2
                frame = av.VideoFrame.from_ndarray(picture, format="gray" if picture.ndim == 2 else "rgb24")
                frame.pts, frame.time_base = round((time - start) / TICK), TICK
                container.mux(stream.encode(frame))
                output.check()
            container.mux(stream.encode())
        output.check()
