"""Convert the values that callers pass into checked arrays."""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eval.support.errors import InputError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

# Whole numbers below this are counted, which is many times quicker than sorting them.
MAX_COUNTED_VALUE = 2**18


def as_vector(values: ArrayLike, name: str) -> NDArray[Any]:
    """Return a flat array that is not empty. An InputError calls the values `name`, such as "scores"."""
    vector = np.asarray(values)
    if vector.ndim != 1:
        raise InputError(f"the {name} have shape {vector.shape}", "Give a flat list with one value per trial")
    if not len(vector):
        raise InputError(f"the {name} are empty", "Give at least one trial")
    return vector


def as_numbers(values: ArrayLike, name: str) -> Floats:
    """Return a flat array of float64 that is not empty."""
    vector = as_vector(values, name)
    if vector.dtype.kind not in "biuf":
        raise InputError(f"the {name} are not all real numbers", "Convert them to floats")
    return vector.astype(np.float64, copy=False)


def as_labels(labels: ArrayLike) -> Flags:
    """Convert ones and zeros to booleans. Any other value raises an InputError."""
    vector = as_vector(labels, "labels")
    if vector.dtype == bool:
        return vector
    genuine = vector == 1
    if np.count_nonzero(genuine) + np.count_nonzero(vector == 0) != len(vector):
        invalid = vector[~genuine & (vector != 0)][:1].tolist()[0]
        raise InputError(f"the labels hold {invalid!r}", "Use 1 for a genuine claim and 0 for an impostor's")
    return genuine


def number_values(values: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """Return the distinct values in sorted order, and the index of each value among them."""
    if values.dtype.kind in "iu" and 0 <= values.min() <= values.max() < MAX_COUNTED_VALUE:
        present = np.bincount(values.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(present), (np.cumsum(present) - 1)[values]
    return np.unique(values, return_inverse=True)


def require_finite(values: Floats, name: str) -> Floats:
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise InputError(
            f"{len(bad)} of the {name} are NaN or infinite, the first at index {bad[0]}", "Give only finite numbers"
        )
    return values


def require_same_length(**named: Sized) -> None:
    if len(set(map(len, named.values()))) > 1:
        counts = ", ".join(f"{len(values)} {name}" for name, values in named.items())
        raise InputError(f"the lengths differ: {counts}", "Give one of each for every trial")
