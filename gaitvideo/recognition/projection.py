"""PCA and LDA: from signatures to a space in which distance tells people apart."""

from dataclasses import dataclass

import numpy as np

from eval.support.errors import InputError
from gaitvideo.signatures.settings import SignatureName

# The share of the within-person variance that is added in every direction, since a few clips cannot estimate it.
SHRINKAGE = 0.005
AFH_COMPONENTS = 5


def principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean squares and directions, largest first, without the empty ones. Works from the smaller Gram matrix."""
    wide = len(rows) < rows.shape[1]
    squares, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    kept = np.flatnonzero(squares > max(1e-10 * squares[-1], 1e-20))[::-1]
    axes = (vectors[:, kept] / np.sqrt(squares[kept])).T @ rows if wide else vectors[:, kept].T
    return squares[kept] / len(rows), axes


def person_means(vectors: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each person's mean, in sorted order, and each row's place among them."""
    names, person = np.unique(people, return_inverse=True)
    return np.array([vectors[person == place].mean(0) for place in range(len(names))]), person


class Whitening:
    """Shrinks the directions in which one person's clips differ: clothes, angle, pace."""

    def __init__(self, vectors: np.ndarray, people: np.ndarray) -> None:
        means, person = person_means(vectors, people)
        variances, self._axes = principal_axes(vectors - means[person])
        floor = SHRINKAGE * variances.sum() or 1.0
        self._shrink, self._scale = 1 - (1 + variances / floor) ** -0.5, floor**-0.5

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - (vectors @ self._axes.T * self._shrink) @ self._axes) * self._scale


@dataclass(frozen=True)
class Recipe:
    """`pca` is a count of components, a share of the variance under 1, or 0 for none.

    Classic LDA keeps one direction fewer than it has training people, too few to tell new people apart. With
    `open_set` it whitens and keeps them all, and compares by angle.
    """

    pca: float
    lda: bool
    open_set: bool

    def __post_init__(self) -> None:
        if not (0 <= self.pca < 1 or (self.pca >= 1 and float(self.pca).is_integer())):
            raise InputError(
                f"PCA cannot keep {self.pca}", "Give a count of components, a share under 1, or 0 for none"
            )

    @classmethod
    def of(cls, signature: SignatureName, pca: float | None = None, lda: bool = True) -> "Recipe":
        usual = AFH_COMPONENTS if signature == "afh" else 0
        return cls(usual if pca is None else pca, lda, signature == "body")


class Projection:
    """Fitted on some signatures; call it on any."""

    def __init__(self, vectors: np.ndarray, people: np.ndarray, recipe: Recipe) -> None:
        self._open_set = recipe.open_set
        self._centre = vectors.mean(0, dtype=float)
        self._components = self._discriminants = None
        self._whitening = None
        vectors = vectors - self._centre
        if recipe.pca:
            variances, axes = principal_axes(vectors)
            count = recipe.pca if recipe.pca >= 1 else 1 + (variances.cumsum() < recipe.pca * variances.sum()).sum()
            if len(axes):
                self._components = axes[: int(count)].T
                vectors = vectors @ self._components
        if recipe.lda:
            self._whitening = Whitening(vectors, people)
            if not recipe.open_set:
                means = person_means(self._whitening(vectors), people)[0]
                axes = principal_axes(means - means.mean(0))[1]
                self._discriminants = axes.T if len(axes) else None

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        points = vectors - self._centre
        if self._components is not None:
            points = points @ self._components
        if self._whitening is not None:
            points = self._whitening(points)
        if self._discriminants is not None:
            points = points @ self._discriminants
        return unit_rows(points) if self._open_set else points


def unit_rows(points: np.ndarray) -> np.ndarray:
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
