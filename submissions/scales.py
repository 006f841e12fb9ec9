"""Changes of scale that keep the order of scores."""

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Floats

# A real number this far from 0 is mapped halfway from 0.5 to the end of the range.
HALFWAY_VALUE = 4


def real_to_score(values: ArrayLike) -> Floats:
    """Map any real numbers into (0, 1), with 0 at 0.5. A logistic curve would round large ones to a tie at 1."""
    return 0.5 + np.arctan(np.asarray(values, np.float64) / HALFWAY_VALUE) / np.pi


class RankScale:
    """The ranks of some scores, from 1/N to 1. Ties share their average rank, or with `ordinal` go by row."""

    def __init__(self, scores: Floats, ordinal: bool) -> None:
        from scipy.stats import rankdata

        self._ordered = np.sort(scores)
        self.ranks: Floats = rankdata(scores, "ordinal" if ordinal else "average") / len(scores)

    def ranks_of(self, others: Floats) -> Floats:
        """The ranks that other scores, such as validation scores, would have among these."""
        below, up_to = self._ordered.searchsorted(others), self._ordered.searchsorted(others, "right")
        return (below + up_to + 1) / 2 / len(self._ordered)

    def threshold_rank(self, threshold: float) -> float:
        """Convert a threshold: it goes halfway between the ranks of the last claim rejected and the first accepted."""
        return float((self._ordered.searchsorted(threshold) + 0.5) / len(self._ordered))
