"""Dense optical flow (Farneback) of the walker alone, which costs far less than that of the whole frame."""

from itertools import pairwise

import cv2
import numpy as np

from gaitvideo.video.frames import Window
from gaitvideo.walks.track import Track

# In body heights. It leaves room for the longest step.
BOX_WIDTH = 0.6
# The side of the neighbourhood over which flow is averaged, in pixels: in a walker's crop, and in the frame itself.
CROP_NEIGHBOURHOOD, FRAME_NEIGHBOURHOOD = 7, 11


def dense_flow(before: np.ndarray, after: np.ndarray, neighbourhood: int) -> np.ndarray:
    """Return the displacement of each pixel to the right and downwards, with shape (rows, columns, 2)."""
    flow = np.empty((*before.shape, 2), np.float32)
    return cv2.calcOpticalFlowFarneback(
        before,
        after,
        flow,
        pyr_scale=0.5,
        levels=3,
        winsize=neighbourhood,
        iterations=3,
        poly_n=5,
        poly_sigma=1.1,
        flags=0,
    )


def crop_flow(crops: np.ndarray) -> np.ndarray:
    """Return the flow between consecutive crops, relative to the body. The shape is (frames - 1, 2, rows, columns)."""
    grey = np.clip(crops + 128, 0, 255).astype(np.uint8)
    flows = [dense_flow(before, after, CROP_NEIGHBOURHOOD) for before, after in pairwise(grey)]
    return np.array(flows).transpose(0, 3, 1, 2)


def box(x: float, top: float, bottom: float) -> tuple[slice, slice]:
    """Return the rows and columns of the frame that hold a walker."""
    half = BOX_WIDTH * (bottom - top) / 2
    return slice(max(0, round(top)), round(bottom)), slice(max(0, round(x - half)), round(x + half))


def track_box(track: Track, place: int) -> tuple[slice, slice]:
    return box(track.x[place], track.top[place], track.bottom[place])


def box_flow(window: Window, track: Track, place: int) -> np.ndarray:
    """Return the flow inside the box from a track's frame to the next. It includes the movement of the whole body."""
    region, index = track_box(track, place), track.indices[place]
    return dense_flow(window.frames[index].grey[region], window.frames[index + 1].grey[region], FRAME_NEIGHBOURHOOD)
