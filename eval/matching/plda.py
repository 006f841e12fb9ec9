"""Probabilistic linear discriminant analysis (PLDA), for embeddings of a few measured quantities.

A cosine compares only directions, which says little when there are only a few features. PLDA compares the values.
"""

from dataclasses import dataclass

import numpy as np

from eval.matching.whitening import group_means

# A share of the mean variance within a person is added along each axis, so that a constant feature does no harm.
VARIANCE_FLOOR = 0.05
# This share of the variance within a person is common to all references of an enrolment, as that of a shoe is.
COMMON_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Plda:
    # Of shape (features, features). Along these axes, the variance within a person is 1.
    axes: np.ndarray
    # The variance between people along each axis.
    between: np.ndarray

    @classmethod
    def fit(cls, samples: np.ndarray, people: np.ndarray) -> "Plda":
        """Fit on centred `samples` of shape (samples, features), whose owners are `people`."""
        from scipy.linalg import eigh

        means = group_means(samples.astype(np.float64), people)
        between, within = (rows.T @ rows / len(rows) for rows in (means, samples - means))
        within += (VARIANCE_FLOOR * np.trace(within) / len(within) + 1e-20) * np.eye(len(within))
        ratios, axes = eigh(between, within)
        # A person's mean is measured with an error, which would otherwise count as a difference between people.
        error = len(np.unique(people)) / len(people)
        return cls(axes.astype(np.float32), (ratios - error).clip(0).astype(np.float32))

    def scores(self, references: np.ndarray, probes: np.ndarray) -> np.ndarray:
        """For each probe, how much likelier it is to come from the person of the `references` than from anyone.

        This is a log-likelihood ratio, compressed by arcsinh so that one faulty reading cannot outweigh all else.
        """
        enrolled, probed = references.mean(0) @ self.axes, probes @ self.axes
        error = COMMON_SHARE + (1 - COMMON_SHARE) / len(references)
        trust = self.between / (self.between + error)
        if_same, if_other = 1 + self.between * (1 - trust), 1 + self.between
        ratios = probed**2 / if_other - (probed - trust * enrolled) ** 2 / if_same + np.log(if_other / if_same)
        return np.arcsinh(ratios.sum(1, dtype=np.float64) / 2)
