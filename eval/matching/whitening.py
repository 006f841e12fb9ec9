"""Within-class whitening: shrink the directions in which one person's samples differ, such as those of a shoe."""

from dataclasses import dataclass

import numpy as np

COMPONENTS = 256
# Above this many features, a randomised PCA is faster than an exact one.
MOST_EXACT_FEATURES = 1024


@dataclass(frozen=True, eq=False)
class Whitening:
    """An embedding may join several parts of equal length, such as two feet. All get the same whitening."""

    mean: np.ndarray
    axes: np.ndarray
    # Within one person, along each axis, relative to their mean.
    variances: np.ndarray

    @classmethod
    def fit(cls, embeddings: np.ndarray, people: np.ndarray, parts: int = 1) -> "Whitening":
        """Fit on float32 `embeddings` of shape (samples, features), whose owners are `people`."""
        from sklearn.decomposition import PCA

        rows = embeddings.reshape(len(embeddings) * parts, -1)
        # Half as many components as rows at most, or some directions would seem not to vary at all.
        count = min(COMPONENTS, rows.shape[1], max(1, len(rows) // 2))
        solver = "covariance_eigh" if rows.shape[1] <= MOST_EXACT_FEATURES else "randomized"
        with np.errstate(invalid="ignore", divide="ignore"):  # It divides by a total variance that may be 0.
            pca = PCA(count, svd_solver=solver, iterated_power=2, random_state=0).fit(rows)
        reduced = pca.transform(rows).astype(np.float64)
        person = np.unique(people, return_inverse=True)[1]
        classes = (person[:, None] * parts + np.arange(parts)).ravel()
        centres = np.zeros((classes.max() + 1, count))
        np.add.at(centres, classes, reduced)
        within = reduced - (centres / np.bincount(classes)[:, None])[classes]
        variances, turn = np.linalg.eigh(within.T @ within)
        variances = variances.clip(0) / max(variances.mean(), 1e-30)
        return cls(*(array.astype(np.float32) for array in (pca.mean_, pca.components_.T @ turn, variances)))

    def transform(self, embeddings: np.ndarray) -> np.ndarray:
        """From (samples, features) to (samples, parts, axes), centred and turned but not yet scaled."""
        parts = embeddings.reshape(-1, len(self.mean)) - self.mean
        return (parts @ self.axes).reshape(len(embeddings), -1, self.axes.shape[1])

    def scale(self, transformed: np.ndarray, shrinkage: float) -> np.ndarray:
        """Even out the variances. The more `shrinkage`, the less they are trusted."""
        return transformed / np.sqrt(self.variances + np.float32(shrinkage))
