"""PCA and LDA: mapping signatures into a space in which distance tells people apart."""

from dataclasses import dataclass

import numpy as np

from eval.matching.vectors import unit
from eval.support.errors import InputError
from gaitvideo.signatures.settings import Settings

# This share of the within-person variance is added in every direction, because a few clips cannot estimate it.
SHRINKAGE = 0.005
# At most 1 / SHRINKAGE directions can hold more variance than is added, so further directions hardly change a score.
MAX_DIRECTIONS = 208
# With fewer clips per person, the differences between people would outweigh the rough estimate of the noise.
MIN_CLIPS_FOR_BETWEEN = 3
# A sum of squares under the first value, or under this share of the largest one, is only rounding error.
NEGLIGIBLE, NEGLIGIBLE_SHARE = 1e-12, 1e-10


def _gram_eigenvectors(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues of `rows @ rows.T` that are not zero, largest first, and their vectors as columns."""
    squares, vectors = np.linalg.eigh(rows @ rows.T)
    kept = np.flatnonzero(squares > max(NEGLIGIBLE_SHARE * squares[-1], NEGLIGIBLE))[::-1]
    return squares[kept], vectors[:, kept]


def _exact_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum of squares along each principal axis, and the axes. The smaller Gram matrix is decomposed."""
    rows = rows.astype(float)
    if len(rows) >= rows.shape[1]:
        squares, vectors = _gram_eigenvectors(rows.T)
        return squares, vectors.T
    squares, vectors = _gram_eigenvectors(rows)
    return squares, (vectors / np.sqrt(squares)).T @ rows


def principal_axes(rows: np.ndarray, max_directions: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances and the (directions, features) unit axes of centred rows, largest first.

    Axes without variance are left out. If the array is much larger than `max_directions`, only that many are found, by
    a randomised method whose time is linear in the array's size.

    This replaces scikit-learn's `PCA`, which is slower and whose import would delay every enrolment. See
    `benchmarks/video_libraries.py`.
    """
    count = len(rows)
    if max_directions and min(rows.shape) > 2 * max_directions:
        mixtures = np.random.default_rng(0).standard_normal((max_directions, count), rows.dtype) @ rows
        _, basis = _exact_axes((rows @ mixtures.T).T)
        rows = basis.astype(rows.dtype) @ rows
    squares, axes = _exact_axes(rows)
    return squares / count, axes


def compact(vectors: np.ndarray) -> np.ndarray:
    """Return vectors with the same lengths and angles, but with at most as many columns as there are rows."""
    squares, directions = _gram_eigenvectors(vectors.astype(float))
    coordinates = (directions * np.sqrt(squares)).astype(vectors.dtype)
    coordinates[~vectors.any(1)] = 0  # Zeros mark a failed clip, so they must stay exact.
    return coordinates


def rows_by_person(person: np.ndarray) -> list[np.ndarray]:
    """Return the row numbers of each person. `person` numbers the people from 0."""
    return np.split(np.argsort(person, kind="stable"), np.bincount(person).cumsum()[:-1])


def person_means(vectors: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's mean vector, with people in sorted order, and the index of each row's person."""
    _, person = np.unique(people, return_inverse=True)
    return np.array([vectors[rows].mean(0) for rows in rows_by_person(person)]), person


@dataclass(frozen=True, eq=False)
class WithinPersonWhitening:
    """Shrinks the directions in which one person's clips differ, such as those of clothes, angle and pace.

    Galleries store the three arrays under the names of these fields.
    """

    axes: np.ndarray
    shrink: np.ndarray  # The share of each axis that is removed.
    scale: np.ndarray

    @classmethod
    def fit(
        cls, vectors: np.ndarray, people: np.ndarray, between: float = 0, max_directions: int | None = None
    ) -> "WithinPersonWhitening":
        means, person = person_means(vectors, people)
        noise = means[person]
        np.subtract(vectors, noise, out=noise)
        added_variance = SHRINKAGE * float(np.einsum("ij,ij->i", noise, noise).mean())
        if added_variance < NEGLIGIBLE:  # With one clip per person, there is nothing to learn from.
            return cls(noise[:0], np.empty(0, noise.dtype), np.ones(1, noise.dtype))
        if between and len(noise) >= MIN_CLIPS_FOR_BETWEEN * len(means):
            noise += (between * (means - means.mean(0)))[person]
        variances, axes = principal_axes(noise, max_directions)
        shrink = 1 - (1 + variances / added_variance) ** -0.5
        scale = np.array([added_variance**-0.5])
        return cls(*(array.astype(noise.dtype) for array in (axes, shrink, scale)))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        removed = (vectors @ self.axes.T * self.shrink) @ self.axes
        points = np.subtract(vectors, removed, out=removed)
        points *= self.scale
        return points


@dataclass(frozen=True)
class ProjectionOptions:
    """The steps of a projection.

    Attributes:
        pca: A number of principal components, a share of the variance under 1, or 0 for no PCA.
        lda: Whether LDA follows.
        by_angle: Whether LDA keeps every direction, and points are scaled to length 1. Classic LDA keeps one direction
            fewer than there are training people, which is too few to tell new people apart.
        between: The share of the differences between people that is also treated as noise, so that no single trait,
            such as a long coat, dominates the scores.
        pull: The share of the way to its person's mean that each enrolled clip is moved.
        max_directions: The greatest number of directions that are fitted on a large set of clips.
    """

    pca: float
    lda: bool
    by_angle: bool
    between: float = 0
    pull: float = 0
    max_directions: int | None = None

    def __post_init__(self) -> None:
        is_count = self.pca >= 1 and float(self.pca).is_integer()
        if not (is_count or 0 <= self.pca < 1):
            remedy = "Give a count of components, a share under 1, or 0 for none"
            raise InputError(f"PCA cannot keep {self.pca}", remedy)

    @classmethod
    def for_settings(cls, settings: Settings, pca: float | None = None, lda: bool = True) -> "ProjectionOptions":
        method = settings.method
        max_directions = MAX_DIRECTIONS if settings.version > 1 else None
        return cls(
            method.pca if pca is None else pca, lda, method.by_angle, method.between, method.pull, max_directions
        )


def _components(centred: np.ndarray, options: ProjectionOptions) -> np.ndarray:
    """Return the (features, components) matrix of the PCA."""
    # The randomised method is accurate only for the first of its directions.
    needs_few = options.max_directions and 1 <= options.pca <= options.max_directions / 2
    variances, axes = principal_axes(centred, options.max_directions if needs_few else None)
    count = options.pca if options.pca >= 1 else 1 + (variances.cumsum() < options.pca * variances.sum()).sum()
    return axes[: int(count)].T.astype(centred.dtype)


@dataclass(frozen=True, eq=False)
class Projection:
    """A fitted projection. Call it on signatures. All its state is in `arrays`, so that a gallery can store it."""

    options: ProjectionOptions
    arrays: dict[str, np.ndarray]

    @classmethod
    def fit(cls, vectors: np.ndarray, people: np.ndarray, options: ProjectionOptions) -> "Projection":
        arrays = {"centre": vectors.mean(0)}
        vectors = vectors - arrays["centre"]
        if options.pca and (components := _components(vectors, options)).size:
            arrays["components"] = components
            vectors = vectors @ components
        if options.lda:
            whitening = WithinPersonWhitening.fit(vectors, people, options.between, options.max_directions)
            arrays |= vars(whitening)
            if not options.by_angle:
                means = person_means(whitening(vectors), people)[0]
                if (axes := principal_axes(means - means.mean(0))[1]).size:
                    arrays["discriminants"] = axes.T.astype(vectors.dtype)
        return cls(options, arrays)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        arrays = self.arrays
        points = vectors - arrays["centre"] if "centre" in arrays else vectors
        if "components" in arrays:
            points = points @ arrays["components"]
        if "axes" in arrays:
            points = WithinPersonWhitening(arrays["axes"], arrays["shrink"], arrays["scale"])(points)
        if "discriminants" in arrays:
            points = points @ arrays["discriminants"]
        return unit(points) if self.options.by_angle else points

    def pull_to_means(self, points: np.ndarray, people: np.ndarray) -> np.ndarray:
        """Move projected clips towards their person's mean, as is done to enrolled clips."""
        if not self.options.pull:
            return points
        means, person = person_means(points, people)
        moved = (self.options.pull / (1 - self.options.pull) * means)[person]
        moved += points
        return unit(moved)
