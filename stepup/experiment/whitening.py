"""Within-class whitening: shrink the directions in which one person's footsteps differ, such as those of a shoe."""

from dataclasses import dataclass

import numpy as np
import torch

from stepup.experiment.backends import unit

COMPONENTS = 256


@dataclass(frozen=True, eq=False)
class Whitening:
    """Applied to each part of an embedding, such as each foot."""

    mean: np.ndarray
    axes: np.ndarray
    # Within one person, along each axis, relative to their mean.
    variances: np.ndarray

    def project(self, embeddings: np.ndarray) -> np.ndarray:
        parts = torch.from_numpy(embeddings.reshape(-1, len(self.mean)) - self.mean)
        return (parts @ torch.from_numpy(self.axes)).numpy().reshape(len(embeddings), -1, self.axes.shape[1])

    def scale(self, projected: np.ndarray, shrinkage: float) -> np.ndarray:
        """Unit embeddings. The more `shrinkage`, the less the variances are trusted."""
        return unit(unit(projected / np.sqrt(self.variances + shrinkage)).reshape(len(projected), -1))


def fit_whitening(embeddings: np.ndarray, people: np.ndarray, parts: int) -> Whitening:
    rows = torch.from_numpy(embeddings).reshape(len(embeddings) * parts, -1)
    mean = rows.mean(0)
    rows = rows - mean
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        # Half as many components as rows at most, or some directions would seem not to vary at all.
        principal = torch.svd_lowrank(rows, min(COMPONENTS, rows.shape[1], max(1, len(rows) // 2)))[2]
    reduced = (rows @ principal).double()
    classes = torch.from_numpy(np.unique(people[:, None] * parts + np.arange(parts), return_inverse=True)[1].ravel())
    sizes = classes.bincount()
    centres = reduced.new_zeros(len(sizes), reduced.shape[1]).index_add_(0, classes, reduced) / sizes[:, None]
    within = reduced - centres[classes]
    variances, turn = torch.linalg.eigh(within.T @ within)
    variances = variances.clamp(min=0) / variances.mean().clamp(min=1e-30)
    return Whitening(mean.numpy(), (principal @ turn.float()).numpy(), variances.float().numpy())
