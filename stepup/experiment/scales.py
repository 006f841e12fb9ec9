"""Putting scores into [0, 1], as a submission must."""

import numpy as np

# A fitted system's scores are margins over its threshold, so the threshold always lands here.
THRESHOLD = 0.5


def cosine_to_score(cosines: np.ndarray) -> np.ndarray:
    return np.clip((1 + cosines) / 2, 0, 1)
