"""Frames that are already silhouettes. They need no background, so the walker and the camera may move freely."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from gaitvideo.video.frames import Window
from gaitvideo.walks.blobs import centre_column, connected_boxes
from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.track import MIN_BOXES, Detections, Track, smooth

# The difference from the background that a silhouette is given, in grey levels. A clear walker in video has as much.
CONTRAST = 120
SAMPLED_FRAMES = 9
# The ground of a silhouette is within this many grey levels of black or white.
MAX_GROUND_OFFSET = 20
# A pixel belongs to the figure if it has this share of the greatest contrast. At most the second share of pixels may.
MIN_FIGURE_CONTRAST, MAX_FIGURE_SHARE = 0.1, 0.7
# Scaling and compression blur a silhouette's edge. So the second share of the figure's pixels may differ from its grey
# level by more than the first share.
LEVEL_TOLERANCE, MAX_GREY_SHARE = 0.15, 0.45
# The second share of the ground's pixels must have less than the first share of the figure's contrast.
FLAT_TOLERANCE, MIN_FLAT_SHARE = 0.005, 0.8
# Holes in a mask up to this share of the picture's short side, as at the neck, do not split a person.
MAX_HOLE = 0.1
# A figure that is this share of the picture tall has been cut out, so it may touch the picture's edges.
CUT_OUT_HEIGHT = 0.85
MIN_MASK_SECONDS = 0.5
# A mask has lost the head or the legs if its height differs by this share from the height smoothed over this time.
HEIGHT_TOLERANCE, HEIGHT_SMOOTHING_SECONDS = 0.08, 0.3
# The rows of a crop that only a foot on the ground reaches.
SOLE_ROWS = slice(-8, -3)
# That foot is followed for this long, during which it moves less than this far in the crop.
SLIDE_SECONDS, MAX_SLIDE_PIXELS = 0.12, 14
# Its shift is the weighted mean of the shifts that reach this share of the best overlap.
NEAR_BEST_OVERLAP = 0.8


def silhouette_levels(window: Window) -> tuple[int, int] | None:
    """Return the grey levels of the ground and of the figure, or None if the frames do not show silhouettes."""
    step = max(1, len(window.frames) // SAMPLED_FRAMES)
    sample = np.array([frame.grey for frame in window.frames[::step]])
    ground = int(np.median(sample[:, :, [0, -1]]))
    if MAX_GROUND_OFFSET < ground < 255 - MAX_GROUND_OFFSET:
        return None
    contrasts = cv2.absdiff(sample.reshape(len(sample), -1), np.full((len(sample), sample[0].size), ground, np.uint8))
    figure = contrasts[contrasts > MIN_FIGURE_CONTRAST * contrasts.max()]
    if not figure.size or figure.size > MAX_FIGURE_SHARE * contrasts.size:
        return None
    full = float(np.percentile(figure, 75))
    if np.mean(np.abs(figure - full) > LEVEL_TOLERANCE * full) > MAX_GREY_SHARE or not _is_flat(contrasts, full):
        return None
    return ground, round(ground + full if ground < 128 else ground - full)


def _is_flat(contrasts: np.ndarray, full: float) -> bool:
    """Tell a mask's ground from a plain wall, which has some shading and noise."""
    return bool(np.mean(contrasts[contrasts < full / 2] <= FLAT_TOLERANCE * full) > MIN_FLAT_SHARE)


class Silhouettes(Foreground):
    """The foreground of frames whose `levels` are those of the ground and the figure."""

    def __init__(self, window: Window, levels: tuple[int, int]) -> None:
        self.window = window
        self._levels = levels

    def difference(self, index: int) -> np.ndarray:
        ground, figure = self._levels
        cover = (self.window.frames[index].grey - np.float32(ground)) / (figure - ground)
        return CONTRAST * cover.clip(0, 1)


def find_masks(foreground: Foreground) -> Detections:
    """Find the box of each figure in every frame. The centre is that of the upper half, so the legs do not move it."""
    side = min(foreground.window.shape)
    joining_kernel = np.ones((1 + 2 * round(MAX_HOLE * side / 2), 1 + 2 * round(MAX_HOLE * side / 4)), np.uint8)
    for index in range(len(foreground.window.frames)):
        mask = cv2.medianBlur((foreground.difference(index) > CONTRAST / 2).view(np.uint8), 3)
        boxes = []
        for (left, top, right, bottom), _ in connected_boxes(mask, joining_kernel):
            upper_half = mask[top : (top + bottom) // 2, left:right]
            boxes.append((left, top, right, bottom, centre_column(upper_half, left)))
        yield index, np.array(boxes, float).reshape(-1, 5)


def _split_at_turns(track: Track) -> Iterator[Track]:
    """Split a track where the walker turns round, which is more than one body height beyond both of its ends."""
    for side in (1, -1):
        turn = int(np.argmax(side * track.x))
        if (side * (track.x[turn] - track.x[[0, -1]]) > np.median(track.height)).all():
            yield from _split_at_turns(track.part(slice(turn)))
            yield from _split_at_turns(track.part(slice(turn, None)))
            return
    yield track


def mask_tracks(chains: list[np.ndarray], window: Window) -> Iterator[Track]:
    """Yield tracks that follow each frame's own box without smoothing, as gait data sets centre their silhouettes."""
    rows, columns = window.shape
    for chain in chains:
        _, left, top, right, bottom, _ = chain.T
        if np.median(bottom - top) < CUT_OUT_HEIGHT * rows:
            chain = chain[(left > 0) & (right < columns)]
        if len(chain) < MIN_BOXES or np.ptp(chain[:, 0]) < MIN_MASK_SECONDS:
            continue
        seen, _, top, _, bottom, centre = chain.T
        # A frame in which the mask lost the head or the legs takes its box from its neighbours.
        usual = smooth(seen, bottom - top, seen, HEIGHT_SMOOTHING_SECONDS)
        errors = np.abs(bottom - top - usual)
        whole = errors <= max(HEIGHT_TOLERANCE, np.median(errors / usual)) * usual
        indices = np.flatnonzero((window.times >= seen[0]) & (window.times <= seen[-1]))
        times = window.times[indices]
        x, head, feet = (np.interp(times, seen[whole], edge[whole]) for edge in (centre, top, bottom))
        for part in _split_at_turns(Track(indices, times, x, head, feet)):
            if np.ptp(part.times) >= MIN_MASK_SECONDS:
                yield replace(part, facing=1)


def ground_speed(crops: np.ndarray, times: np.ndarray) -> float:
    """Return how fast the foot on the ground moves to the right in the crops, in crop pixels per second.

    That foot falls behind the body, so a positive speed means that the walker faces left.
    """
    soles = crops[:, SOLE_ROWS].mean(1)
    interval = float(np.median(np.diff(times)))
    lag = min(max(1, round(SLIDE_SECONDS / interval)), len(times) - 1)
    shifts = np.arange(-MAX_SLIDE_PIXELS, MAX_SLIDE_PIXELS + 1)
    overlaps = np.array([(np.roll(soles[:-lag], shift, axis=1) * soles[lag:]).sum() for shift in shifts])
    near_best = np.maximum(overlaps - NEAR_BEST_OVERLAP * overlaps.max(), 0)
    return float(shifts @ near_best / (near_best.sum() + 1e-12) / (lag * interval))
