"""Boxes around people, by blob analysis of the foreground."""

from collections.abc import Iterator

import cv2
import numpy as np

from gaitvideo.walks.foreground import Foreground, median_image
from gaitvideo.walks.track import Detections

# The least height of a person, as a share of the picture's short side.
MIN_HEIGHT = 0.14
# For speed, blobs are sought in pictures of at most this short side, and in frames at least this far apart.
BLOB_SIDE = 135
BLOB_GAP_SECONDS = 0.06
# An edge must exceed this many grey levels per pixel, and this multiple of the noise at its position.
MIN_EDGE = 5.0
EDGE_OVER_NOISE = 5.5
# Edges shorter than the first kernel are dropped. The second joins nearby edges of one body.
SPECK_KERNEL, JOINING_KERNEL = np.ones((3, 1), np.uint8), np.ones((13, 7), np.uint8)

# The left, top, right and bottom, in pixels.
Box = tuple[int, int, int, int]


def spaced_indices(times: np.ndarray, gap: float) -> Iterator[int]:
    """Yield the indices of frames at least `gap` seconds apart. Paths are smooth, so the others would add little."""
    last = -np.inf
    for index, time in enumerate(times):
        if time - last >= gap:
            last = time
            yield index


def connected_boxes(mask: np.ndarray, joining_kernel: np.ndarray) -> Iterator[tuple[Box, Box]]:
    """Find each group of nearby pixels that is tall enough to be a person.

    Yields the group's tight box, and its box with the margin that `joining_kernel` adds.
    """
    contours, _ = cv2.findContours(cv2.dilate(mask, joining_kernel), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        left, top, width, height = cv2.boundingRect(contour)
        padded = left, top, left + width, top + height
        x, y, width, height = cv2.boundingRect(mask[top : top + height, left : left + width])
        if height >= MIN_HEIGHT * min(mask.shape):
            yield (left + x, top + y, left + x + width, top + y + height), padded


def centre_column(weights: np.ndarray, left: int) -> float:
    """Return the x of the centre of mass of a region whose first column is `left`."""
    moments = cv2.moments(weights)
    return left + 0.5 + moments["m10"] / moments["m00"]


def find_blobs(foreground: Foreground) -> Detections:
    """Find connected blobs of vertical edges in the foreground.

    Shadows have no sharp edges, and slight camera drift leaves mainly horizontal ones, so neither makes a blob.
    """
    height, width = foreground.window.shape
    scale = max(1.0, min(height, width) / BLOB_SIDE)
    size = round(width / scale), round(height / scale)

    def vertical_edges(index: int) -> np.ndarray:
        difference = cv2.resize(foreground.difference(index), size, interpolation=cv2.INTER_AREA)
        return np.abs(cv2.Sobel(difference, cv2.CV_32F, 1, 0, ksize=5, scale=1 / 128))

    # Grass and leaves keep moving, so the noise is estimated per position as well as per frame.
    local_noise = cv2.blur(median_image([vertical_edges(index) for index in foreground.samples]), (9, 9))
    for index in spaced_indices(foreground.window.times, BLOB_GAP_SECONDS):
        edges = vertical_edges(index)
        floor = np.maximum(EDGE_OVER_NOISE * np.maximum(local_noise, np.median(edges[::5, ::5])), MIN_EDGE)
        mask = cv2.morphologyEx((edges > floor).view(np.uint8), cv2.MORPH_OPEN, SPECK_KERNEL)
        boxes = []
        for box, (left, top, right, bottom) in connected_boxes(mask, JOINING_KERNEL):
            region = np.s_[top:bottom, left:right]
            boxes.append((*box, centre_column(mask[region] * edges[region], left)))
        yield index, np.array(boxes).reshape(-1, 5) * scale
