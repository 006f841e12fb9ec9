"""Measuring how fast the camera moves."""

import cv2
import numpy as np

from gaitvideo.video.frames import Window

# In short sides of the picture per second. A tripod in the wind stays under half of this.
MAX_CAMERA_SPEED = 0.1
# The movement is measured in a few pairs of frames, at this short side in pixels, on a square grid of points.
SIDE = 120
SAMPLED_PAIRS = 7
GRID = 6
# A third of the points must agree on the shift, so that a walker's movement is not mistaken for the camera's.
MIN_AGREEING = GRID * GRID // 3
# A point is trusted if following it forwards and then backwards ends within this many pixels of its start.
MAX_RETURN_ERROR = 0.5
# A point agrees if its shift differs from the median by less than this many pixels, plus this share of the median.
AGREEMENT_PIXELS, AGREEMENT_SHARE = 0.2, 0.25


def _texture(grey: np.ndarray) -> np.ndarray:
    """Keep only fine detail, with its contrast clipped, so that a walker's strong edges count no more than grass."""
    scale = SIDE / min(grey.shape)
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 2.5)
    return (detail.clip(-3, 3) * 40 + 128).astype(np.uint8)


def _follow(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, points.copy(), winSize=(15, 15), maxLevel=2)
    return moved, found[:, 0] > 0


def _scene_shift(before: np.ndarray, after: np.ndarray) -> float:
    """Return how far the scenery moves between two textures, in pixels, or 0 if too little of it can be followed."""
    places = np.linspace(0.08, 0.92, GRID)
    points = np.array([(x * before.shape[1], y * before.shape[0]) for y in places for x in places], np.float32)
    moved, found = _follow(before, after, points)
    returned, found_again = _follow(after, before, moved)
    is_trusted = found & found_again & (np.linalg.norm(returned - points, axis=1) < MAX_RETURN_ERROR)
    shifts = (moved - points)[is_trusted]
    if len(shifts) < MIN_AGREEING:
        return 0.0
    usual = np.median(shifts, axis=0)
    length = float(np.linalg.norm(usual))
    agreeing = np.linalg.norm(shifts - usual, axis=1) < AGREEMENT_PIXELS + AGREEMENT_SHARE * length
    return length if agreeing.sum() >= MIN_AGREEING else 0.0


def camera_speed(window: Window, indices: np.ndarray) -> float:
    """Return the camera's median speed over some consecutive frames, in short sides of the picture per second."""
    if len(indices) < 2:
        return 0.0
    speeds = []
    for index in np.unique(np.linspace(indices[0], indices[-1] - 1, SAMPLED_PAIRS).astype(int)):
        before, after = window.frames[index : index + 2]
        speeds.append(_scene_shift(_texture(before.grey), _texture(after.grey)) / SIDE / (after.time - before.time))
    return float(np.median(speeds))
