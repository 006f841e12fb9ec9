"""Dense optical flow (Farneback) of the walker alone, which costs far less than that of the whole frame."""

from itertools import pairwise

import cv2
import numpy as np

from gaitvideo.video.frames import Window
from gaitvideo.walks.track import Track

BOX_WIDTH = 0.6  # body heights: room for the longest step


def dense_flow(before: np.ndarray, after: np.ndarray, neighbourhood: int) -> np.ndarray:
    """(rows, columns, 2) displacements in pixels, rightward and downward."""
    flow = np.empty((*before.shape, 2), np.float32)
    return cv2.calcOpticalFlowFarneback(before, after, flow, 0.5, 3, neighbourhood, 3, 5, 1.1, 0)


def crop_flow(crops: np.ndarray) -> np.ndarray:
    """(frames - 1, 2, rows, columns) flow between neighbouring crops: the limbs' motion about the body."""
    grey = np.clip(crops + 128, 0, 255).astype(np.uint8)
    return np.array([dense_flow(before, after, 7) for before, after in pairwise(grey)]).transpose(0, 3, 1, 2)


def box(x: float, top: float, bottom: float) -> tuple[slice, slice]:
    """The rows and columns of the frame that hold a walker."""
    half = BOX_WIDTH * (bottom - top) / 2
    return slice(max(0, round(top)), round(bottom)), slice(max(0, round(x - half)), round(x + half))


def track_box(track: Track, place: int) -> tuple[slice, slice]:
    return box(track.x[place], track.top[place], track.bottom[place])


def box_flow(window: Window, track: Track, place: int) -> np.ndarray:
    """Flow from a track's frame to its next, inside the box, as the camera sees it."""
    region, index = track_box(track, place), track.indices[place]
    return dense_flow(window.frames[index].grey[region], window.frames[index + 1].grey[region], 11)
