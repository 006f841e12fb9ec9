"""The registry of signatures. Everything that differs from one signature to another is recorded here."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from eval.support.errors import InputError
from gaitvideo.signatures import afh, body, body_v1, gei
from gaitvideo.walks.stretch import Stretch

# With longer signatures, a gallery of 10,000 clips would approach the size limit of its file.
MAX_SIZE = 32_768


@dataclass(frozen=True)
class Method:
    """How a signature is computed and compared.

    Attributes:
        compute: The function from a stretch of walking to its signature.
        size: The number of values in the signature.
        ceiling: The greatest distance between unit signatures at which a walk can count as a close match to an enrolled
            one. See `eval.matching.open_set`.
        pca: The default number of principal components, or 0 for no PCA.
        by_angle: Whether signatures are compared by cosine. See `ProjectionOptions`, also for the next two.
        between: The share of the differences between people that is treated as noise.
        pull: How far each enrolled clip is moved towards its person's mean.
    """

    compute: Callable[[Stretch], ArrayLike]
    size: int
    ceiling: float
    pca: int = 0
    by_angle: bool = True
    between: float = 0.3
    pull: float = 0.25


def _body(version: int, magnitude_bins: int) -> Method:
    if version == 1:
        return Method(body_v1.body_signature, body_v1.SIZE, ceiling=0.5, between=0, pull=0)
    return Method(body.body_signature, body.SIZE, ceiling=0.45)


def _afh(version: int, magnitude_bins: int) -> Method:
    compute = partial(afh.average_flow_histogram, magnitude_bins=magnitude_bins)
    return Method(compute, magnitude_bins * afh.ANGLE_BINS, ceiling=0.2, pca=5, by_angle=False, between=0, pull=0)


def _gei(version: int, magnitude_bins: int) -> Method:
    return Method(gei.gait_energy_image, math.prod(gei.SHAPE), ceiling=0.19)


SIGNATURES: dict[str, Callable[[int, int], Method]] = {"body": _body, "afh": _afh, "gei": _gei}
BUILT_IN_SIGNATURES = frozenset(SIGNATURES)


def signature_method(name: str, version: int, magnitude_bins: int) -> Method:
    return SIGNATURES[name](version, magnitude_bins)


def register_signature(name: str, compute: Callable[[Stretch], ArrayLike], size: int, ceiling: float = 0) -> None:
    """Add a signature, which `Settings(signature=name)` and `--signature` then accept.

    Args:
        name: The signature's name. Galleries know a signature only by its name, so give a changed one a new name.
        compute: A function that takes a `Stretch`, which is a few steps of one walker, and returns `size` finite
            numbers. A clip's signature is the mean over its stretches.
        size: The number of values that `compute` returns, from 1 to 32,768.
        ceiling: The distance, between signatures scaled to length 1, within which about 1% of the pairs of different
            people lie when they are filmed in one place. With the default of 0, `identify` ranks people but names only
            a clip that is itself enrolled.

    Raises:
        InputError: If the name is built in, or the size is out of range.
    """
    if name in BUILT_IN_SIGNATURES:
        raise InputError(f"the signature '{name}' is built in", "Give yours another name")
    if not 1 <= size <= MAX_SIZE:
        raise InputError(f"the signature '{name}' has {size} numbers", f"Give 1 to {MAX_SIZE}")

    def checked(stretch: Stretch) -> np.ndarray:
        vector = np.asarray(compute(stretch), float).ravel()
        if len(vector) != size or not np.isfinite(vector).all():
            cause = f"the signature '{name}' gave {np.isfinite(vector).sum()} finite numbers of {len(vector)}"
            raise InputError(cause, f"Return {size} finite numbers")
        return vector

    SIGNATURES[name] = lambda version, magnitude_bins: Method(checked, size, ceiling)
