"""The walker cut out at one size, facing right, with the background taken away; and the outline in that crop."""

import cv2
import numpy as np

from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.track import Track

BODY_PIXELS = 64
ROWS, COLUMNS = 72, 48
ORIENTATIONS = 4
# A steeper path runs almost straight at the camera, and its slope is mostly noise.
MAX_SLOPE = 0.6


def _slopes(track: Track) -> tuple[float, float]:
    """How far the head and the feet move down the picture for each pixel that they move to the right."""
    if track.facing or np.ptp(track.x) < 1:
        return 0.0, 0.0
    head, feet = np.polyfit(track.x, np.column_stack([track.top, track.bottom]), 1)[0].clip(-MAX_SLOPE, MAX_SLOPE)
    return float(head), float(feet)


def crop_transform(track: Track, place: int, zoom: int = 1) -> np.ndarray:
    """The affine map from a crop's pixels to the frame's."""
    scale = (track.bottom[place] - track.top[place]) / (BODY_PIXELS * zoom)
    across = track.direction * scale
    return np.array(
        [
            [across, 0, track.x[place] - across * (COLUMNS * zoom - 1) / 2 - 0.5],
            [0, scale, track.top[place] - scale * ((ROWS - BODY_PIXELS) * zoom - 1) / 2 - 0.5],
        ]
    )


def cut_out(foreground: Foreground, track: Track, level: bool = False) -> np.ndarray:
    """(frames, ROWS, COLUMNS) differences from the background.

    On a path that runs away from the camera, the front foot is higher in the picture than the back foot. `level`
    shears the crop along the path, so that the ground is level as in a side view.
    """
    # A large walker is cut at a multiple of the size and averaged down, so that fine patterns do not alias.
    zoom = max(1, round(float(track.height.mean()) / BODY_PIXELS))
    size = COLUMNS * zoom, ROWS * zoom
    rows, columns = np.indices(size[::-1], np.float32)
    head, feet = _slopes(track) if level else (0.0, 0.0)
    slopes = np.interp(rows[:, :1], (0, size[1]), (head, feet)).astype(np.float32)
    rise = slopes * (columns - (size[0] - 1) / 2)
    crops = np.empty((len(track.indices), ROWS, COLUMNS), np.float32)
    for place, index in enumerate(track.indices):
        difference, transform = foreground.difference(index), crop_transform(track, place, zoom)
        if level:
            (across, _, left), (_, down, top) = transform.tolist()
            large = cv2.remap(difference, across * columns + left, down * rows + top + across * rise, cv2.INTER_LINEAR)
        else:
            large = cv2.warpAffine(difference, transform, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        crops[place] = cv2.resize(large, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
    return crops


def blur(images: np.ndarray, sigma: float) -> np.ndarray:
    """Gaussian blur of the last two axes, as two matrix products: far faster than a call for each small image."""

    def matrix(size: int) -> np.ndarray:
        weights = np.exp(-0.5 * (np.subtract.outer(np.arange(size), np.arange(size)) / sigma) ** 2)
        weights[weights < 1e-4] = 0
        return (weights / weights.sum(1, keepdims=True)).astype(np.float32)

    return matrix(images.shape[-2]) @ images @ matrix(images.shape[-1]).T


def pool(images: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Means over a grid of cells."""

    def matrix(cells: int, size: int) -> np.ndarray:
        return np.repeat(np.eye(cells, dtype=np.float32), size // cells, axis=1) * (cells / size)

    return matrix(rows, images.shape[-2]) @ images @ matrix(columns, images.shape[-1]).T


def outline(crops: np.ndarray, drop_lines: bool = False) -> np.ndarray:
    """(frames, ORIENTATIONS, ROWS, COLUMNS) edge strength, upright edges first.

    Only sharp edges count, which leaves out shadows. Their sign is dropped and their contrast evened out, so that a
    pale coat and a dark one give the same outline. `drop_lines` takes away edges that cross the whole crop, such as
    the foot of a wall when the camera shakes.
    """
    sharp = (crops - blur(crops, 3)).reshape(-1, COLUMNS)
    dx, dy = (cv2.Sobel(sharp, cv2.CV_32F, *axis, scale=1 / 8).reshape(crops.shape) for axis in ((1, 0), (0, 1)))
    # The crops were filtered as one tall image, which is wrong only where they meet.
    dx[:, [0, -1]] = dy[:, [0, -1]] = 0
    if drop_lines:
        dy -= np.sort(dy[..., 1::3], axis=2)[..., COLUMNS // 6, None]  # The median along each row.
    energy = dx * dx + dy * dy
    strength = np.sqrt(energy)
    noise = max(2.5, 2.5 * float(np.median(strength[::2, 1::3, ::3])))
    # One side of a true outline is background. An edge with foreground all round it is a pattern on the clothes.
    inside = cv2.erode(np.abs(crops).reshape(-1, COLUMNS), np.ones((3, 3), np.uint8)).reshape(crops.shape)
    strength = np.maximum(strength - 0.8 * noise, 0) * energy / (energy + (inside / 2) ** 2 + 1e-6)
    strength /= np.sqrt(blur(strength * strength, 4)) + 0.5 * noise
    # The cosine to each orientation, to the fourth power, shares an edge out among them with a constant sum.
    shares = np.stack([dx, (dx + dy) * 0.5**0.5, dy, (dy - dx) * 0.5**0.5], axis=1)
    shares *= shares
    shares *= shares
    shares *= (strength / (1.5 * energy * energy + 1e-6))[:, None]
    return shares
