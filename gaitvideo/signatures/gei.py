"""The Gait Energy Image: the mean of the centred silhouettes, at one height, over whole cycles."""

import cv2
import numpy as np

from gaitvideo.walks.silhouettes import CONTRAST
from gaitvideo.walks.stretch import Stretch

SHAPE = 64, 44
# The middle 64 x 44 pixels of every 72 x 48 crop.
IN_CROP = np.s_[:, 4:68, 2:46]


def _silhouettes(stretch: Stretch) -> np.ndarray:
    contrasts = np.abs(stretch.crops[IN_CROP])
    if stretch.from_silhouettes:
        return contrasts / CONTRAST
    # In video, Otsu's threshold separates the walker from the background. It is applied to square roots, scaled back
    # to 0-255, so that low-contrast clothes are kept beside high-contrast ones.
    roots = (16 * np.sqrt(contrasts)).clip(0, 255).astype(np.uint8)
    return roots > cv2.threshold(roots.reshape(len(roots), -1), 0, 1, cv2.THRESH_OTSU)[0]


def gait_energy_image(stretch: Stretch) -> np.ndarray:
    """Return the 64 x 44 values, from 0 to 1, as a vector. For a stretch shorter than a cycle, one step is used."""
    whole_steps = 2 * (stretch.steps // 2) or 1
    elapsed = stretch.track.times - stretch.track.times[0]
    return _silhouettes(stretch)[elapsed < whole_steps / stretch.rhythm.cadence].mean(0).ravel()
