"""The foreground model: what differs from the still scene, whatever the camera's exposure does."""

import cv2
import numpy as np

from gaitvideo.video.frames import Window

BACKGROUND_SAMPLES = 15


class Foreground:
    def __init__(self, window: Window) -> None:
        self.window = window
        self.samples = np.unique(np.linspace(0, len(window.frames) - 1, BACKGROUND_SAMPLES).round().astype(int))
        self.background = median_image([window.frames[index].grey for index in self.samples])
        step = max(1, min(window.shape) // 20)
        probes = np.array([frame.grey[::step, ::step].ravel() for frame in window.frames], np.float32)
        # Most of the picture is background, so the median ratio is the change of exposure.
        self.gains = np.median((self.background[::step, ::step].ravel() + np.float32(8)) / (probes + 8), axis=1)

    def difference(self, index: int) -> np.ndarray:
        """Frame minus background, in grey levels."""
        grey = self.window.frames[index].grey
        return cv2.addWeighted(grey, float(self.gains[index]), self.background, -1, 0, dtype=cv2.CV_32F)


def median_image(images: list[np.ndarray]) -> np.ndarray:
    """A sorting network on whole images, many times faster than sorting pixel by pixel."""
    for sweep in range(len(images)):
        for low in range(sweep % 2, len(images) - 1, 2):
            pair = images[low : low + 2]
            images[low : low + 2] = np.minimum(*pair), np.maximum(*pair)
    return images[len(images) // 2]
