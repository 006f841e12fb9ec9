"""The registry of detectors. A detector finds boxes around people in the frames of a window."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from eval.support.errors import InputError
from eval.support.files import PathLike
from gaitvideo.walks.blobs import BLOB_GAP_SECONDS, find_blobs, spaced_indices
from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.silhouettes import find_masks
from gaitvideo.walks.track import Detections
from gaitvideo.walks.yolo import Yolo

Detector = Callable[[Foreground], Detections]

# Each makes a detector for one thread, given the path of its weights or None.
DETECTORS: dict[str, Callable[..., Detector]] = {
    "blob": lambda _: find_blobs,
    "yolo": Yolo,
    "mask": lambda _: find_masks,
}
BUILT_IN_DETECTORS = frozenset(DETECTORS)


def make_detector(name: str, weights: PathLike | None) -> Detector:
    return DETECTORS[name](weights)


def register_detector(name: str, find_people: Callable[[np.ndarray], ArrayLike]) -> None:
    """Add a detector, which `Settings(detector=name)` and `--detector` then accept.

    Args:
        name: The detector's name.
        find_people: A function that takes one grey frame, a uint8 array of shape (rows, columns). It returns one
            (left, top, right, bottom) box per person, in that frame's pixels. Several threads may call it at once.

    Raises:
        InputError: If the name is built in.
    """
    if name in BUILT_IN_DETECTORS:
        raise InputError(f"the detector '{name}' is built in", "Give yours another name")

    def detect(foreground: Foreground) -> Detections:
        for index in spaced_indices(foreground.window.times, BLOB_GAP_SECONDS):
            boxes = np.asarray(find_people(foreground.window.frames[index].grey), float)
            if boxes.size and (boxes.shape[1:] != (4,) or not np.isfinite(boxes).all()):
                cause = f"the detector '{name}' gave {boxes.tolist()!s:.80}"
                raise InputError(cause, "Return one row of four finite numbers per person")
            boxes = boxes.reshape(-1, 4)
            yield index, np.column_stack([boxes, (boxes[:, 0] + boxes[:, 2]) / 2])

    DETECTORS[name] = lambda _: detect
