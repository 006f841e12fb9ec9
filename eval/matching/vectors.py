"""Arithmetic on embeddings."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale each vector along the last axis to length 1. A vector of zeros stays zeros."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
