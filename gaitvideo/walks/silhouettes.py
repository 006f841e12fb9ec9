"""Frames that are silhouettes already. They need no background, so the walker and the camera may move as they like."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from gaitvideo.video.frames import Window
from gaitvideo.walks.blobs import MIN_HEIGHT
from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.track import Detections, Track, smooth

# The difference from the background that a silhouette is given, in grey levels: that of a clear walker in video.
CONTRAST = 120
SAMPLED_FRAMES = 9
# Scaling and compression blur a silhouette's edge, so some pixels are neither figure nor ground.
MAX_GREY_SHARE = 0.45
# Holes in a mask up to this share of the picture's short side, as at the neck, do not split a person.
BRIDGE = 0.1
# A figure that is this share of the picture tall has been cut out, so it may touch the picture's edges.
CUT_OUT_HEIGHT = 0.85
MIN_MASK_SECONDS = 0.5
# A planted foot is followed for this long, in which it slides less than this far.
SLIDE_SECONDS, MAX_SLIDE_PIXELS = 0.12, 14


def silhouette_levels(window: Window) -> tuple[int, int] | None:
    """The grey levels of the ground and of the figure, or None unless the frames show silhouettes."""
    step = max(1, len(window.frames) // SAMPLED_FRAMES)
    sample = np.array([frame.grey for frame in window.frames[::step]])
    ground = int(np.median(sample[:, :, [0, -1]]))
    if 20 < ground < 235:
        return None
    contrasts = cv2.absdiff(sample.reshape(len(sample), -1), np.full((len(sample), sample[0].size), ground, np.uint8))
    marked = contrasts[contrasts > 0.1 * contrasts.max()]
    if not marked.size or marked.size > 0.7 * contrasts.size:
        return None
    full = float(np.percentile(marked, 75))
    if np.mean(np.abs(marked - full) > 0.15 * full) > MAX_GREY_SHARE or not _is_flat(contrasts, full):
        return None
    return ground, round(ground + full if ground < 128 else ground - full)


def _is_flat(contrasts: np.ndarray, full: float) -> bool:
    """Even a plain wall has shading and noise, which a mask's ground has not."""
    return bool(np.mean(contrasts[contrasts < full / 2] <= 0.005 * full) > 0.8)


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
    """The box of each figure in every frame. Its centre is that of the upper half, which the legs do not sway."""
    side = min(foreground.window.shape)
    bridge = np.ones((1 + 2 * round(BRIDGE * side / 2), 1 + 2 * round(BRIDGE * side / 4)), np.uint8)
    for index in range(len(foreground.window.frames)):
        mask = cv2.medianBlur((foreground.difference(index) > CONTRAST / 2).view(np.uint8), 3)
        boxes = []
        for contour in cv2.findContours(cv2.dilate(mask, bridge), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            left, top, across, down = cv2.boundingRect(contour)
            x, y, across, down = cv2.boundingRect(mask[top : top + down, left : left + across])
            left, top = left + x, top + y
            if down >= MIN_HEIGHT * side:
                mass = cv2.moments(mask[top : top + down // 2, left : left + across])
                boxes.append((left, top, left + across, top + down, left + 0.5 + mass["m10"] / mass["m00"]))
        yield index, np.array(boxes, float).reshape(-1, 5)


def _split_at_turns(track: Track) -> Iterator[Track]:
    """A turn is a place more than one body height beyond both ends of the track."""
    for side in (1, -1):
        turn = int(np.argmax(side * track.x))
        if (side * (track.x[turn] - track.x[[0, -1]]) > np.median(track.height)).all():
            yield from _split_at_turns(track.part(slice(turn)))
            yield from _split_at_turns(track.part(slice(turn, None)))
            return
    yield track


def mask_tracks(chains: list[np.ndarray], window: Window) -> Iterator[Track]:
    """Tracks that follow each frame's own box, as gait data sets centre their silhouettes."""
    rows, columns = window.shape
    for chain in chains:
        _, left, top, right, bottom, _ = chain.T
        if np.median(bottom - top) < CUT_OUT_HEIGHT * rows:
            chain = chain[(left > 0) & (right < columns)]
        if len(chain) < 4 or np.ptp(chain[:, 0]) < MIN_MASK_SECONDS:
            continue
        seen, _, top, _, bottom, centre = chain.T
        # A frame in which the mask lost the head or the legs takes its box from its neighbours.
        usual = smooth(seen, bottom - top, seen, 0.3)
        whole = np.abs(bottom - top - usual) <= max(0.08, np.median(np.abs(bottom - top - usual) / usual)) * usual
        indices = np.flatnonzero((window.times >= seen[0]) & (window.times <= seen[-1]))
        times = window.times[indices]
        x, head, feet = (np.interp(times, seen[whole], edge[whole]) for edge in (centre, top, bottom))
        for part in _split_at_turns(Track(indices, times, x, head, feet)):
            if np.ptp(part.times) >= MIN_MASK_SECONDS:
                yield replace(part, facing=1)


def ground_speed(crops: np.ndarray, times: np.ndarray) -> float:
    """How fast the foot on the ground slides to the right under the body, in crop pixels per second.

    A planted foot falls behind the body, so the walker faces the other way. Only that foot reaches the lowest rows.
    """
    soles = crops[:, -8:-3].mean(1)
    interval = float(np.median(np.diff(times)))
    lag = min(max(1, round(SLIDE_SECONDS / interval)), len(times) - 1)
    shifts = np.arange(-MAX_SLIDE_PIXELS, MAX_SLIDE_PIXELS + 1)
    overlaps = np.array([(np.roll(soles[:-lag], shift, axis=1) * soles[lag:]).sum() for shift in shifts])
    near_best = np.maximum(overlaps - 0.8 * overlaps.max(), 0)
    return float(shifts @ near_best / (near_best.sum() + 1e-12) / (lag * interval))
