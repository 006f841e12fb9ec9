"""Reading a folder of pictures as a clip."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from eval.support.errors import InputError
from eval.support.files import PathLike
from gaitvideo.video.folders import pictures_among, visible_entries
from gaitvideo.video.frames import MIN_FRAME_GAP, USUAL_FPS, Frame, refuse_oversize, working_size


def _read_grey(path: Path) -> np.ndarray:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            refuse_oversize(*image.size, path)  # From the header, before any pixel is decoded.
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # 16 bits, which Pillow would clip and not scale
                deep = np.asarray(upright)
                return (deep >> 8 if deep.max() > 255 else deep).astype(np.uint8)
            return np.asarray(upright.convert("L"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot be read as a picture ({error})", "Restore or remove this frame", path) from error


def _common_size(pictures: list[Path]) -> tuple[int, int]:
    """Choose one (width, height) for all frames, from three samples.

    Silhouettes that were cut out differ in size. They get a square, so that each can fill its full height.
    """
    shapes = [_read_grey(pictures[len(pictures) * third // 3]).shape for third in range(3)]
    rows, columns = shapes[0]
    return working_size(columns if len(set(shapes)) == 1 else max(rows, columns), rows)


def _fit_into(grey: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Scale a picture into (width, height) without distorting it, and pad it with the colour of its corners."""
    if grey.shape == size[::-1]:
        return grey
    scale = min(size[0] / grey.shape[1], size[1] / grey.shape[0])
    width, height = (max(1, round(side * scale)) for side in grey.shape[::-1])
    small = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    corners = np.median(grey[[0, 0, -1, -1], [0, -1, 0, -1]])
    return np.pad(small, ((top, size[1] - height - top), (left, size[0] - width - left)), constant_values=corners)


class FrameFolder:
    """Reads ranges of a folder's pictures, in natural order, as `Video` reads a file."""

    def __init__(
        self, path: PathLike, fps: float | None = None, advance: Callable[[float], None] = lambda share: None
    ) -> None:
        self.path = Path(path)
        self._fps = fps or USUAL_FPS
        self._advance = advance

    def close(self) -> None:
        self._advance(1.0)

    def frames(self, first: int = 1, last: int | None = None) -> Iterator[Frame]:
        """Yield frames `first` to `last`, counted from 1 and inclusive, and at most about 30 per second."""
        pictures = pictures_among(visible_entries(self.path))
        if len(pictures) < first:
            raise InputError(f"has {len(pictures)} frames, so no frame {first}", "Check the frame range", self.path)
        last_kept_time, size = -np.inf, _common_size(pictures)
        for number, picture in enumerate(pictures[first - 1 : last], first):
            self._advance(0)  # This lets Ctrl-C end a long folder.
            if (time := (number - 1) / self._fps) - last_kept_time >= MIN_FRAME_GAP:
                last_kept_time = time
                yield Frame(number, time, _fit_into(_read_grey(picture), size))
