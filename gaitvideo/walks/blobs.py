"""Boxes around people, by blob analysis of the foreground."""

from collections.abc import Iterator

import cv2
import numpy as np

from gaitvideo.walks.foreground import Foreground, median_image
from gaitvideo.walks.track import Detections

MIN_HEIGHT = 0.14  # of the picture's short side
BLOB_SIDE = 135
BLOB_GAP_SECONDS = 0.06
MIN_EDGE = 5.0  # grey levels a pixel
EDGE_OVER_NOISE = 5.5


def spaced(times: np.ndarray, gap: float) -> Iterator[int]:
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
    for index in spaced(foreground.window.times, BLOB_GAP_SECONDS):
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
