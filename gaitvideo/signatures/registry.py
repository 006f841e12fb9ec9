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

MAX_SIZE = 32_768


@dataclass(frozen=True)
class Method:
    """How a signature is computed and compared.

    `ceiling` is the distance between unit signatures beyond which a walk is not taken to repeat an enrolled one; see
    `eval.matching.open_set`. `pca` is the usual number of principal components, or 0 for none. With `by_angle`,
    the projection keeps every direction and signatures are compared by cosine; otherwise it is classic LDA. `between`
    and `pull` are explained in `Recipe`.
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
        return Method(body_v1.body_signature, body_v1.SIZE, 0.5, between=0, pull=0)
    return Method(body.body_signature, body.SIZE, 0.45)


def _afh(version: int, magnitude_bins: int) -> Method:
    compute = partial(afh.average_flow_histogram, magnitude_bins=magnitude_bins)
    return Method(compute, magnitude_bins * afh.ANGLE_BINS, 0.2, pca=5, by_angle=False, between=0, pull=0)


def _gei(version: int, magnitude_bins: int) -> Method:
    return Method(gei.gait_energy_image, math.prod(gei.SHAPE), 0.19)


SIGNATURES: dict[str, Callable[[int, int], Method]] = {"body": _body, "afh": _afh, "gei": _gei}
BUILT_IN_SIGNATURES = frozenset(SIGNATURES)


def signature_method(name: str, version: int, magnitude_bins: int) -> Method:
    return SIGNATURES[name](version, magnitude_bins)


def register_signature(name: str, compute: Callable[[Stretch], ArrayLike], size: int, ceiling: float = 0) -> None:
    """Add a signature, which `Settings(signature=name)` and `--signature` then accept.

    `compute` takes a `Stretch` of a few steps and returns `size` finite numbers. A clip's signature is their mean over
    its stretches. Galleries know a signature only by its name, so give a changed one a new name.

    `ceiling` is the distance between unit signatures that about 1% of pairs of different people come within, when
    filmed in one place. Without it, `identify` ranks people but names only a clip that is itself enrolled.

    Raises `InputError` for a built-in name, or a size outside 1 to 32,768.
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
