"""The organisers' measure, the EER of all pairs of strides, with an interval over people."""

from collections.abc import Sequence

import numpy as np

from eval import intervals
from stepup.data.protocol import ClaimSet
from stepup.data.strides import Strides
from stepup.training.record import Measured
from stepup.training.validation import all_pairs_eer

# Per fold. They make 125,000 pairs. More would not narrow the interval, which depends on the number of people.
PAIRED_STRIDES = 500


def paired_rows(claim_set: ClaimSet) -> np.ndarray:
    """Rows of the claim set's strides, in random order. Only probes are drawn, since references favour a few trials."""
    return np.random.default_rng(0).permutation(np.unique(claim_set.claims.probe))[:PAIRED_STRIDES]


def measure_all_pairs(embeddings: np.ndarray, strides: Strides) -> Measured | None:
    """From the unit (strides, features) rows of `strides`. None unless there are genuine and impostor pairs."""
    people, sides = strides.person, strides.side
    first, second = np.nonzero(np.tri(len(people), k=-1, dtype=bool) & (sides[:, None] == sides))
    labels = people[first] == people[second]
    if labels.all() or not labels.any():
        return None
    cosines = (embeddings @ embeddings.T)[first, second]
    low, high = intervals(labels, cosines, 0.0, people[first], people[second])["eer"]
    return all_pairs_eer(embeddings, people, sides), low, high


def mean_of_folds(folds: Sequence[Measured]) -> Measured:
    """Average the folds' rates. They hold different people, so their errors combine as independent errors do."""
    values, lows, highs = np.array(folds).T
    below, above = (np.linalg.norm(ends - values) / len(folds) for ends in (lows, highs))
    return float(values.mean()), float(values.mean() - below), float(values.mean() + above)
