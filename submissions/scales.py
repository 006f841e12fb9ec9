"""Putting one input on a scale it shares with others. Its threshold and validation scores take the same road."""

import numpy as np

from eval.arrays import Floats


class ZScale:
    def __init__(self, scores: Floats) -> None:
        self.mean, self.spread = scores.mean(), scores.std() if np.ptp(scores) else 1.0
        self.scores = self.apply(scores)

    def apply(self, values: Floats) -> Floats:
        return (values - self.mean) / self.spread

    def carry(self, threshold: float) -> float:
        return float(self.apply(np.asarray(threshold)))


class RankScale:
    """Ranks from 1/N to 1. Tied scores share their average rank, or with `ordinal` take ranks in row order."""

    def __init__(self, scores: Floats, ordinal: bool) -> None:
        order = np.argsort(scores, kind="stable")
        self.ordered, self.scores = scores[order], np.empty(len(scores))
        self.scores[order] = np.arange(1, len(scores) + 1) / len(scores) if ordinal else self.apply(self.ordered)

    def apply(self, values: Floats) -> Floats:
        below, up_to = self.ordered.searchsorted(values), self.ordered.searchsorted(values, "right")
        return (below + up_to + 1) / 2 / len(self.ordered)

    def carry(self, threshold: float) -> float:
        """Halfway between the ranks of the last claim rejected and the first accepted."""
        return float((self.ordered.searchsorted(threshold) + 0.5) / len(self.ordered))
