"""Within-class whitening: shrink the directions in which one person's samples differ, such as those of a shoe."""

from dataclasses import dataclass

import numpy as np

COMPONENTS = 256
# Above this many features, a randomised PCA is faster than an exact one.
MOST_EXACT_FEATURES = 1024
# Differences between a person's conditions count this many times as much as differences within one condition.
# Averaging the references removes part of the second kind, and none of the first.
CONDITION_WEIGHT = 5


def group_means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the mean of the rows that have the same value in `groups`."""
    group = np.unique(groups, return_inverse=True)[1]
    membership = (group == np.arange(group.max() + 1)[:, None]).astype(rows.dtype)
    return (membership @ rows / membership.sum(1, keepdims=True))[group]


def _within_axes(rows: np.ndarray, people: np.ndarray, sessions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances within a person, relative to their mean, and the axes along which they lie."""
    session_means = group_means(rows, sessions)
    between_sessions, within_sessions = session_means - group_means(rows, people), rows - session_means
    scatter = CONDITION_WEIGHT * between_sessions.T @ between_sessions + within_sessions.T @ within_sessions
    variances, axes = np.linalg.eigh(scatter)
    return variances.clip(0) / max(variances.mean(), 1e-30), axes


def _sum_and_difference(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]


@dataclass(frozen=True, eq=False)
class Whitening:
    """An embedding may join several parts of equal length.

    Two parts are taken to be a left and a right foot, and their sum and their difference are whitened separately. A
    pair of shoes changes both feet alike, so the difference keeps the person and loses much of the shoe. Any other
    number of parts share one whitening.
    """

    # Of shape (features,), or (2, features) for a pair.
    mean: np.ndarray
    # Of shape (features, axes).
    axes: np.ndarray
    # Within one person, along each axis, relative to their mean. A pair has a row for the sum and for the difference.
    variances: np.ndarray
    # Only for a pair: one further rotation of the axes for the sum, and one for the difference.
    rotations: np.ndarray | None = None

    @classmethod
    def fit(
        cls, embeddings: np.ndarray, people: np.ndarray, parts: int = 1, conditions: np.ndarray | None = None
    ) -> "Whitening":
        """Fit on float32 `embeddings` of shape (samples, features).

        `people` names the owner of each sample, and `conditions` its condition, such as the footwear.
        """
        from sklearn.decomposition import PCA

        by_part = embeddings.reshape(len(embeddings), parts, -1)
        mean = by_part.mean(0) if parts == 2 else by_part.mean((0, 1))
        rows = (by_part - mean).reshape(len(embeddings) * parts, -1)
        # Half as many components as rows at most, or many directions would seem not to vary at all.
        count = min(COMPONENTS, rows.shape[1], max(1, len(rows) // 2))
        solver = "covariance_eigh" if rows.shape[1] <= MOST_EXACT_FEATURES else "randomized"
        with np.errstate(invalid="ignore", divide="ignore"):  # It divides by a total variance that may be 0.
            axes = PCA(count, svd_solver=solver, iterated_power=2, random_state=0).fit(rows).components_.T
        reduced = (rows @ axes).astype(np.float64)

        # A session is one person in one condition.
        person = np.unique(people, return_inverse=True)[1]
        condition = 0 if conditions is None else np.unique(conditions, return_inverse=True)[1]
        session = person + len(person) * condition
        if parts == 2:
            halves = _sum_and_difference(reduced.reshape(-1, 2, count))
            variances, rotations = zip(*(_within_axes(half, person, session) for half in halves), strict=True)
            return cls(*(np.array(array, np.float32) for array in (mean, axes, variances, rotations)))
        # Each part of a person is a class of its own.
        person, session = ((column[:, None] * parts + np.arange(parts)).ravel() for column in (person, session))
        shared_variances, rotation = _within_axes(reduced, person, session)
        return cls(*(np.array(array, np.float32) for array in (mean, axes @ rotation, shared_variances)))

    def transform(self, embeddings: np.ndarray) -> np.ndarray:
        """From (samples, features) to (samples, parts, axes), centred and rotated but not yet scaled."""
        centred = embeddings.reshape(len(embeddings), -1, len(self.axes)) - self.mean
        reduced = np.stack([part @ self.axes for part in centred.swapaxes(0, 1)], 1)
        if self.rotations is None:
            return reduced
        halves = zip(_sum_and_difference(reduced), self.rotations, strict=True)
        return np.stack([half @ rotation for half, rotation in halves], 1)

    def one_foot(self, transformed: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """Keep one foot of each transformed pair, and ignore the other. `sides` has 0 for left and 1 for right.

        The result is that of a pair whose two feet differ from their means in the same way, so its difference is zero.
        """
        if self.rotations is None:
            return transformed
        sums, differences = transformed.swapaxes(0, 1)
        on_axes_of_sum = differences @ self.rotations[1].T @ self.rotations[0]
        twice_the_foot = np.where(sides[:, None], sums - on_axes_of_sum, sums + on_axes_of_sum)
        return np.stack([twice_the_foot, np.zeros_like(differences)], 1)

    def scale(self, transformed: np.ndarray, shrinkage: float) -> np.ndarray:
        """Even out the variances. The more `shrinkage`, the less they are trusted."""
        return transformed / np.sqrt(self.variances + np.float32(shrinkage))
