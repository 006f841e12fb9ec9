"""Writing pictures as an H.264 video."""

from collections.abc import Iterable
from fractions import Fraction

import av
import numpy as np

from eval.support.files import PathLike, atomic_write
from eval.support.kinds import Kind

TICK = Fraction(1, 3000)
VIDEO = Kind("video from gaitvideo", (".mp4",))


def write_video(path: PathLike, pictures: Iterable[tuple[float, np.ndarray]], **x264: str) -> None:
    """Stream (seconds, grey or RGB picture) pairs into an .mp4 file. `x264` overrides the encoder's options."""
    with atomic_write(path, VIDEO) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", options={"preset": "ultrafast", "crf": "20", "threads": "1"} | x264)
        stream.time_base = stream.codec_context.time_base = TICK
        for count, (time, picture) in enumerate(pictures):
            if not count:
                stream.codec_context.height, stream.codec_context.width = (
                    side - side % 2 for side in picture.shape[:2]
                )
            frame = av.VideoFrame.from_ndarray(picture, format="gray" if picture.ndim == 2 else "rgb24")
            frame.pts, frame.time_base = round(time / TICK), TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
