"""Cutting the walker out at a fixed size, facing right and without the background, and finding the outline."""

import cv2
import numpy as np

from gaitvideo.walks.foreground import Foreground
from gaitvideo.walks.track import Track

# The walker is this tall in a crop of ROWS x COLUMNS pixels. Galleries depend on every constant in this file.
BODY_PIXELS = 64
ROWS, COLUMNS = 72, 48
# A steeper path runs almost straight at the camera, and its slope is mostly noise.
MAX_SLOPE = 0.6
# In crop pixels: anything smoother than the first is removed, and contrast is evened out over the second.
SHARPENING_SIGMA, CONTRAST_SIGMA = 3, 4
# The noise level is this multiple of the median edge strength, and at least this many grey levels per pixel.
NOISE_OVER_MEDIAN, MIN_NOISE = 2.5, 2.5
# In multiples of the noise level: what is subtracted from every edge, and what is added to the local contrast so that
# empty regions are not amplified.
SUBTRACTED_NOISE, CONTRAST_FLOOR = 0.8, 0.5


def _slopes(track: Track) -> tuple[float, float]:
    """Return how far the head and the feet move down the picture, per pixel that they move to the right."""
    if track.facing or np.ptp(track.x) < 1:
        return 0.0, 0.0
    head, feet = np.polyfit(track.x, np.column_stack([track.top, track.bottom]), 1)[0].clip(-MAX_SLOPE, MAX_SLOPE)
    return float(head), float(feet)


def crop_transform(track: Track, place: int, zoom: int = 1) -> np.ndarray:
    """Return the affine map from a crop's pixels to the frame's."""
    scale = (track.bottom[place] - track.top[place]) / (BODY_PIXELS * zoom)
    across = track.direction * scale
    return np.array(
        [
            [across, 0, track.x[place] - across * (COLUMNS * zoom - 1) / 2 - 0.5],
            [0, scale, track.top[place] - scale * ((ROWS - BODY_PIXELS) * zoom - 1) / 2 - 0.5],
        ]
    )


def cut_out(foreground: Foreground, track: Track, level: bool = False) -> np.ndarray:
    """Return the walker's difference from the background, with shape (frames, ROWS, COLUMNS).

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
    """Apply a Gaussian blur to the last two axes.

    For many small images, two matrix products are faster than SciPy's filter. See `benchmarks/video_libraries.py`.
    """

    def matrix(size: int) -> np.ndarray:
        weights = np.exp(-0.5 * (np.subtract.outer(np.arange(size), np.arange(size)) / sigma) ** 2)
        weights[weights < 1e-4] = 0
        return (weights / weights.sum(1, keepdims=True)).astype(np.float32)

    return matrix(images.shape[-2]) @ images @ matrix(images.shape[-1]).T


def pool(images: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Average the last two axes over a grid of cells."""

    def matrix(cells: int, size: int) -> np.ndarray:
        return np.repeat(np.eye(cells, dtype=np.float32), size // cells, axis=1) * (cells / size)

    return matrix(rows, images.shape[-2]) @ images @ matrix(columns, images.shape[-1]).T


def _gradients(crops: np.ndarray, drop_lines: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the horizontal and vertical gradients of the sharp detail."""
    sharp = (crops - blur(crops, SHARPENING_SIGMA)).reshape(-1, COLUMNS)
    dx, dy = (cv2.Sobel(sharp, cv2.CV_32F, *axis, scale=1 / 8).reshape(crops.shape) for axis in ((1, 0), (0, 1)))
    # The crops were filtered as one tall image, which is wrong only where they meet.
    dx[:, [0, -1]] = dy[:, [0, -1]] = 0
    if drop_lines:
        dy -= np.sort(dy[..., 1::3], axis=2)[..., COLUMNS // 6, None]  # The median of every third pixel of each row.
    return dx, dy


def _edge_strength(crops: np.ndarray, energy: np.ndarray) -> np.ndarray:
    """Turn squared gradients into edge strengths, without noise or patterns on the clothes, and with even contrast."""
    strength = np.sqrt(energy)
    noise = max(MIN_NOISE, NOISE_OVER_MEDIAN * float(np.median(strength[::2, 1::3, ::3])))
    # One side of a true outline is background. An edge with foreground all round it is a pattern on the clothes.
    inside = cv2.erode(np.abs(crops).reshape(-1, COLUMNS), np.ones((3, 3), np.uint8)).reshape(crops.shape)
    strength = np.maximum(strength - SUBTRACTED_NOISE * noise, 0) * energy / (energy + (inside / 2) ** 2 + 1e-6)
    strength /= np.sqrt(blur(strength * strength, CONTRAST_SIGMA)) + CONTRAST_FLOOR * noise
    return strength


def outline(crops: np.ndarray, drop_lines: bool = False) -> np.ndarray:
    """Return the edge strength in four orientations, vertical first, with shape (frames, 4, ROWS, COLUMNS).

    Only sharp edges count, which leaves out shadows. Their sign is dropped and their contrast is evened out, so that a
    pale coat and a dark one give the same outline. `drop_lines` removes edges that cross the whole crop, such as the
    foot of a wall when the camera shakes.
    """
    dx, dy = _gradients(crops, drop_lines)
    energy = dx * dx + dy * dy
    # An edge is shared among the orientations by the fourth power of its cosine to each. These always sum to 1.5.
    shares = np.stack([dx, (dx + dy) * 0.5**0.5, dy, (dy - dx) * 0.5**0.5], axis=1)
    shares *= shares
    shares *= shares
    shares *= (_edge_strength(crops, energy) / (1.5 * energy * energy + 1e-6))[:, None]
    return shares
