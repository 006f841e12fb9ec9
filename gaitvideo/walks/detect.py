"""Boxes around people, by blob analysis or by a YOLO network.

A box is (left, top, right, bottom, centre) in pixels, where centre is the x of the body's middle.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.kinds import refuse_other_kind
from gaitvideo.walks.foreground import Foreground, median_image

Detections = Iterator[tuple[int, np.ndarray]]
Detector = Callable[[Foreground], Detections]

MIN_HEIGHT = 0.14  # of the picture's short side
BLOB_SIDE = 135
BLOB_GAP_SECONDS = 0.06
MIN_EDGE = 5.0  # grey levels a pixel
EDGE_OVER_NOISE = 5.5
YOLO_GAP_SECONDS = 0.11
YOLO_SIDE = 352
YOLO_MIN_SCORE = 0.5
MAX_WEIGHTS_BYTES = 512 * 2**20


def _spaced(times: np.ndarray, gap: float) -> Iterator[int]:
    """Frames at least `gap` apart: a walker's path is smooth, so the frames between add little."""
    last = -np.inf
    for index, time in enumerate(times):
        if time - last >= gap:
            last = time
            yield index


def find_blobs(foreground: Foreground) -> Detections:
    """Connected blobs of upright foreground edges.

    Shadows are soft, and what a drifting camera leaves of floors and horizons lies flat, so neither makes a blob.
    """
    height, width = foreground.window.shape
    scale = max(1.0, min(height, width) / BLOB_SIDE)
    size = round(width / scale), round(height / scale)

    def upright_edges(index: int) -> np.ndarray:
        difference = cv2.resize(foreground.difference(index), size, interpolation=cv2.INTER_AREA)
        return np.abs(cv2.Sobel(difference, cv2.CV_32F, 1, 0, ksize=5, scale=1 / 128))

    # Grass and leaves never keep still, so each place has its own noise, as each frame has.
    restless = cv2.blur(median_image([upright_edges(index) for index in foreground.samples]), (9, 9))
    speck, bridge = np.ones((3, 1), np.uint8), np.ones((13, 7), np.uint8)
    for index in _spaced(foreground.window.times, BLOB_GAP_SECONDS):
        edges = upright_edges(index)
        floor = np.maximum(EDGE_OVER_NOISE * np.maximum(restless, np.median(edges[::5, ::5])), MIN_EDGE)
        mask = cv2.morphologyEx((edges > floor).view(np.uint8), cv2.MORPH_OPEN, speck)
        boxes = []
        for outline in cv2.findContours(cv2.dilate(mask, bridge), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            left, top, across, down = cv2.boundingRect(outline)
            region = np.s_[top : top + down, left : left + across]
            x, y, across, down = cv2.boundingRect(mask[region])
            if down >= MIN_HEIGHT * min(size):
                mass = cv2.moments(mask[region] * edges[region])
                centre = left + 0.5 + mass["m10"] / mass["m00"]
                boxes.append((left + x, top + y, left + x + across, top + y + down, centre))
        yield index, np.array(boxes).reshape(-1, 5) * scale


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
        for index in _spaced(window.times, YOLO_GAP_SECONDS):
            yield index, people_in_grid(self._forward(window.frames[index].grey), *window.shape)


def make_detector(weights: PathLike | None) -> Detector:
    return find_blobs if weights is None else Yolo(weights)


def people_in_grid(grid: np.ndarray, height: int, width: int) -> np.ndarray:
    """Boxes from FastestDet's output: objectness, centre offset, size, then the classes, of which person is first."""
    scores = grid[0].clip(0) ** 0.6 * grid[5].clip(0) ** 0.4
    rows, columns = np.nonzero(scores > YOLO_MIN_SCORE)
    cells = grid[:5, rows, columns]
    x = (columns + np.tanh(cells[1])) / grid.shape[2] * width
    y = (rows + np.tanh(cells[2])) / grid.shape[1] * height
    across, down = np.array([[width], [height]]) / (1 + np.exp(-cells[3:5]))
    corners = np.column_stack([x - across / 2, y - down / 2, across, down])
    kept = np.array(cv2.dnn.NMSBoxes(corners.tolist(), scores[rows, columns].tolist(), 0, 0.35), int)
    boxes = np.column_stack([corners[:, :2], corners[:, :2] + corners[:, 2:], x])[kept]
    return boxes[down[kept] >= MIN_HEIGHT * min(height, width)]
