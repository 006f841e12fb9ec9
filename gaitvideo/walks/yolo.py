"""Boxes around people, from a small network of the YOLO family."""

from pathlib import Path

import cv2
import numpy as np

from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.kinds import refuse_other_kind
from gaitvideo.walks.blobs import MIN_HEIGHT, spaced_indices
from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.track import Detections

# The network is slow and paths are smooth, so it sees only frames that are this far apart.
YOLO_GAP_SECONDS = 0.11
# The size of the network's input, in pixels.
YOLO_SIDE = 352
YOLO_MIN_SCORE = 0.5
# Two boxes with a greater intersection over union show the same person.
MAX_OVERLAP = 0.35
MAX_WEIGHTS_BYTES = 512 * 2**20


class Yolo:
    """A FastestDet network in an ONNX file. One instance serves one thread."""

    def __init__(self, weights: PathLike) -> None:
        path, remedy = Path(weights), "Point --weights at FastestDet.onnx, from github.com/dog-qiuqiu/FastestDet"
        if not path.is_file():
            raise InputError("does not exist", remedy, path)
        if path.stat().st_size > MAX_WEIGHTS_BYTES:
            raise InputError(f"is over the limit of {MAX_WEIGHTS_BYTES >> 20} MB", remedy, path)
        try:
            # From memory, because OpenCV cannot open a path with accents on Windows.
            self._network = cv2.dnn.readNetFromONNX(np.fromfile(path, np.uint8))
            shape = self._forward(np.zeros((YOLO_SIDE, YOLO_SIDE), np.uint8)).shape
        except cv2.error as error:
            refuse_other_kind(path, "an ONNX network", remedy, "a text file or table")
            raise InputError("is not an ONNX network that takes a 352 x 352 picture", remedy, path) from error
        if len(shape) != 3 or shape[0] < 6 or shape[1] != shape[2]:
            raise InputError(f"gives an output of shape {shape}, not FastestDet's grid", remedy, path)

    def _forward(self, grey: np.ndarray) -> np.ndarray:
        colour = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
        self._network.setInput(cv2.dnn.blobFromImage(colour, 1 / 255, (YOLO_SIDE, YOLO_SIDE)))
        return self._network.forward()[0]

    def __call__(self, foreground: Foreground) -> Detections:
        window = foreground.window
        for index in spaced_indices(window.times, YOLO_GAP_SECONDS):
            yield index, people_in_grid(self._forward(window.frames[index].grey), *window.shape)


def people_in_grid(grid: np.ndarray, height: int, width: int) -> np.ndarray:
    """Decode FastestDet's output into boxes. Its channels are objectness, centre offset, size, and then the classes."""
    objectness, is_person = grid[0].clip(0), grid[5].clip(0)
    scores = objectness**0.6 * is_person**0.4  # A weighted geometric mean.
    rows, columns = np.nonzero(scores > YOLO_MIN_SCORE)
    cells = grid[:5, rows, columns]
    x = (columns + np.tanh(cells[1])) / grid.shape[2] * width
    y = (rows + np.tanh(cells[2])) / grid.shape[1] * height
    box_width, box_height = np.array([[width], [height]]) / (1 + np.exp(-cells[3:5]))
    corners = np.column_stack([x - box_width / 2, y - box_height / 2, box_width, box_height])
    kept = np.array(cv2.dnn.NMSBoxes(corners.tolist(), scores[rows, columns].tolist(), 0, MAX_OVERLAP), int)
    boxes = np.column_stack([corners[:, :2], corners[:, :2] + corners[:, 2:], x])[kept]
    return boxes[box_height[kept] >= MIN_HEIGHT * min(height, width)]
