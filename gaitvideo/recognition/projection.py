"""PCA and LDA: from signatures to a space in which distance tells people apart."""

from dataclasses import dataclass

import numpy as np

from eval.matching.vectors import unit
from eval.support.errors import InputError
from gaitvideo.signatures.settings import Settings

# The share of the within-person variance that is added in every direction, since a few clips cannot estimate it.
SHRINKAGE = 0.005
# At most 1 / SHRINKAGE directions can hold more variance than is added, so further ones hardly change a score.
MAX_DIRECTIONS = 208
# With fewer clips per person, the differences between people would outweigh the little that is known of the noise.
MIN_CLIPS_FOR_BETWEEN = 3


def _exact_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sums of squares and directions, from the smaller Gram matrix."""
    rows, wide = rows.astype(float), len(rows) < rows.shape[1]
    squares, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    kept = np.flatnonzero(squares > max(1e-10 * squares[-1], 1e-12))[::-1]
    return squares[kept], (vectors[:, kept] / np.sqrt(squares[kept])).T @ rows if wide else vectors[:, kept].T


def principal_axes(rows: np.ndarray, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Mean squares and (directions, features) unit axes, largest first, without the empty ones.

    With `most`, a large array gives only that many, from a random sketch, in time that is linear in its size.
    scikit-learn's `randomized_svd` does the same, but importing it would take half of an enrolment's time.
    """
    count = len(rows)
    if most and min(rows.shape) > 2 * most:
        sketch = rows @ (np.random.default_rng(0).standard_normal((most, count), rows.dtype) @ rows).T
        rows = _exact_axes(sketch.T)[1].astype(rows.dtype) @ rows
    squares, axes = _exact_axes(rows)
    return squares / count, axes


def person_means(vectors: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each person's mean, in sorted order, and each row's place among them."""
    person = np.unique(people, return_inverse=True)[1]
    own_rows = np.split(np.argsort(person, kind="stable"), np.bincount(person).cumsum()[:-1])
    return np.array([vectors[rows].mean(0) for rows in own_rows]), person


@dataclass(frozen=True, eq=False)
class Whitening:
    """Shrinks the directions in which one person's clips differ: clothes, angle, pace."""

    axes: np.ndarray
    shrink: np.ndarray  # the share of each axis that is taken away
    scale: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, people: np.ndarray, between: float = 0, most: int | None = None) -> "Whitening":
        means, person = person_means(vectors, people)
        rows = vectors - means[person]
        floor = SHRINKAGE * float(np.einsum("ij,ij->i", rows, rows).mean())
        if floor < 1e-12:  # With one clip per person, there is nothing to learn from.
            return cls(rows[:0], np.empty(0, rows.dtype), np.ones(1, rows.dtype))
        if between and len(rows) >= MIN_CLIPS_FOR_BETWEEN * len(means):
            rows += between * (means - means.mean(0))[person]
        variances, axes = principal_axes(rows, most)
        parts = axes, 1 - (1 + variances / floor) ** -0.5, np.array([floor**-0.5])
        return cls(*(part.astype(rows.dtype) for part in parts))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        points = vectors - (vectors @ self.axes.T * self.shrink) @ self.axes
        points *= self.scale
        return points


@dataclass(frozen=True)
class Recipe:
    """How to project.

    `pca` is a count of components, a share of the variance under 1, or 0 for none. Classic LDA keeps one direction
    fewer than it has training people, too few to tell new people apart. With `open_set` it whitens and keeps them all,
    and compares by angle. `between` counts this share of the differences between people as noise too, so that no single
    trait, such as a long coat, rules every score. `pull` moves each enrolled clip this share of the way to its person's
    mean. `most` limits the directions that are fitted.
    """

    pca: float
    lda: bool
    open_set: bool
    between: float = 0
    pull: float = 0
    most: int | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.pca < 1 or (self.pca >= 1 and float(self.pca).is_integer())):
            remedy = "Give a count of components, a share under 1, or 0 for none"
            raise InputError(f"PCA cannot keep {self.pca}", remedy)

    @classmethod
    def of(cls, settings: Settings, pca: float | None = None, lda: bool = True) -> "Recipe":
        method, most = settings.method, MAX_DIRECTIONS if settings.version > 1 else None
        return cls(method.pca if pca is None else pca, lda, method.by_angle, method.between, method.pull, most)


def _components(centred: np.ndarray, recipe: Recipe) -> np.ndarray:
    few = recipe.most and 1 <= recipe.pca <= recipe.most / 2
    variances, axes = principal_axes(centred, recipe.most if few else None)
    count = recipe.pca if recipe.pca >= 1 else 1 + (variances.cumsum() < recipe.pca * variances.sum()).sum()
    return axes[: int(count)].T.astype(centred.dtype)


@dataclass(frozen=True, eq=False)
class Projection:
    """Fitted on some signatures; call it on any. It is wholly in `arrays`, so a gallery can store it."""

    recipe: Recipe
    arrays: dict[str, np.ndarray]

    @classmethod
    def fit(cls, vectors: np.ndarray, people: np.ndarray, recipe: Recipe) -> "Projection":
        arrays = {"centre": vectors.mean(0)}
        vectors = vectors - arrays["centre"]
        if recipe.pca and (components := _components(vectors, recipe)).size:
            arrays["components"] = components
            vectors = vectors @ components
        if recipe.lda:
            whitening = Whitening.fit(vectors, people, recipe.between, recipe.most)
            arrays |= vars(whitening)
            if not recipe.open_set:
                means = person_means(whitening(vectors), people)[0]
                if (axes := principal_axes(means - means.mean(0))[1]).size:
                    arrays["discriminants"] = axes.T.astype(vectors.dtype)
        return cls(recipe, arrays)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        arrays = self.arrays
        points = vectors - arrays["centre"] if "centre" in arrays else vectors
        if "components" in arrays:
            points = points @ arrays["components"]
        if "axes" in arrays:
            points = Whitening(arrays["axes"], arrays["shrink"], arrays["scale"])(points)
        if "discriminants" in arrays:
            points = points @ arrays["discriminants"]
        return unit(points) if self.recipe.open_set else points

    def pulled(self, points: np.ndarray, people: np.ndarray) -> np.ndarray:
        """Projected clips as they are enrolled: moved towards their person's mean."""
        if not self.recipe.pull:
            return points
        means, person = person_means(points, people)
        return unit(points + (self.recipe.pull / (1 - self.recipe.pull) * means)[person])
