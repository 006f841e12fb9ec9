"""The foreground: the difference of each frame from the still scene, corrected for changes of exposure."""

import cv2
import numpy as np

from gaitvideo.video.frames import Window

# The background is the median of this many frames, spread over the window.
BACKGROUND_SAMPLES = 15
# Exposure is measured on a grid with about this many pixels along the short side.
EXPOSURE_GRID = 20
# This many grey levels are added before dividing, so that noise in dark pixels does not dominate the ratio.
DARK_OFFSET = np.float32(8)


class Foreground:
    def __init__(self, window: Window) -> None:
        self.window = window
        self.samples = np.unique(np.linspace(0, len(window.frames) - 1, BACKGROUND_SAMPLES).round().astype(int))
        self.background = median_image([window.frames[index].grey for index in self.samples])
        step = max(1, min(window.shape) // EXPOSURE_GRID)
        grids = np.array([frame.grey[::step, ::step].ravel() for frame in window.frames], np.float32)
        # Most of the picture is background, so the median ratio is the change of exposure.
        ratios = (self.background[::step, ::step].ravel() + DARK_OFFSET) / (grids + DARK_OFFSET)
        self.gains = np.median(ratios, axis=1)

    def difference(self, index: int) -> np.ndarray:
        """Return the frame minus the background, in grey levels."""
        grey = self.window.frames[index].grey
        return cv2.addWeighted(grey, float(self.gains[index]), self.background, -1, 0, dtype=cv2.CV_32F)


def median_image(images: list[np.ndarray]) -> np.ndarray:
    """Return the median of each pixel. Sorting whole images pairwise is much faster than `np.median`.

    See `benchmarks/video_libraries.py`.
    """
    for sweep in range(len(images)):
        for low in range(sweep % 2, len(images) - 1, 2):
            pair = images[low : low + 2]
            images[low : low + 2] = np.minimum(*pair), np.maximum(*pair)
    return images[len(images) // 2]
