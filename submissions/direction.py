"""Detect reversed scores, such as distances, for which a lower score means more alike."""

import math
from collections.abc import Sequence

import numpy as np

from eval.arrays import Flags, Floats
from eval.support.errors import InputError
from eval.verification import auc
from submissions.model import Submission

# Scores count as reversed only if they are this many standard errors worse than chance. Random scores rarely are.
STANDARD_ERRORS = 3.5
# An AUC under this, in percent, counts as reversed even on few claims.
SURELY_REVERSED_AUC = 10
# With very many claims, unrelated systems can have a tiny negative correlation that is not chance.
CLEARLY_NEGATIVE = -0.05
REMEDY = "Higher must mean more alike: use 1 - score, and 1 - threshold"


def looks_reversed(labels: Flags, area: float) -> bool:
    """Whether an AUC of `area` percent on these labels is clearly below chance."""
    # This is the standard error of the AUC of random scores, by Mann and Whitney's formula for large samples.
    standard_error = 100 * math.sqrt((1 / labels.sum() + 1 / (~labels).sum()) / 12)
    return area < max(50 - STANDARD_ERRORS * standard_error, SURELY_REVERSED_AUC)


def refuse_reversed(inputs: Sequence[Submission], names: Sequence[str]) -> None:
    """Raise an InputError that names an input with reversed scores, if there is one."""
    for name, one in zip(names, inputs, strict=True):
        found = one.validation
        if found and looks_reversed(found.labels, area := auc(found.labels, found.scores)):
            cause = f"runs the other way: impostors score higher than genuine claims in validation (AUC {area:.1f}%)"
            raise InputError(cause, REMEDY, one.path or name)
    correlations = _correlations([one.scores for one in inputs])
    opposed = correlations < min(CLEARLY_NEGATIVE, -STANDARD_ERRORS / math.sqrt(len(inputs[0].scores)))
    if not opposed.any():
        return

    def suspicion(index: int) -> tuple[bool, int, float]:
        """Suspect first an input with no validation, then one that opposes more others, then one that accepts more."""
        one = inputs[index]
        # Most claims are by impostors, so reversed scores put most claims on the high side.
        high_side = one.scores >= (one.threshold if one.has_threshold else one.scores.mean())
        return one.validation is None, int(opposed[index].sum()), float(high_side.mean())

    suspect = max(np.flatnonzero(opposed.any(axis=1)).tolist(), key=suspicion)
    other = int(correlations[suspect].argmin())
    cause = (
        f"runs the other way from {names[other]} (correlation {correlations[suspect, other]:.2f}), "
        "and is the one that looks like distances"
    )
    raise InputError(cause, REMEDY, inputs[suspect].path or names[suspect])


def _correlations(columns: Sequence[Floats]) -> Floats:
    """Return the correlation of each pair of columns. It is 0 if a column is constant."""
    standard = np.array([(one - one.mean()) / one.std() if np.ptp(one) else 0 * one for one in columns])
    return standard @ standard.T / standard.shape[1]
