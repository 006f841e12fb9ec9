"""Noticing scores that run the wrong way, as distances do."""

import math
from collections.abc import Sequence

import numpy as np

from eval.arrays import Flags, Floats
from eval.support.errors import InputError
from eval.verification import auc
from submissions.model import Submission

# Scores that are merely useless must not be accused, so the evidence must be this many standard errors strong.
STANDARD_ERRORS = 3.5
# An AUC under this, in percent, is no accident even on few claims.
SURELY_REVERSED_AUC = 10
# With very many claims, unrelated systems can have a tiny negative correlation that is not chance.
CLEARLY_NEGATIVE = -0.05
REMEDY = "Higher must mean more alike: use 1 - score, and 1 - threshold"


def looks_reversed(labels: Flags, area: float) -> bool:
    """Whether an AUC of `area` percent on these labels is clearly below chance."""
    standard_error = 100 * math.sqrt((1 / labels.sum() + 1 / (~labels).sum()) / 12)
    return area < max(50 - STANDARD_ERRORS * standard_error, SURELY_REVERSED_AUC)


def refuse_reversed(inputs: Sequence[Submission], names: Sequence[str]) -> None:
    """Raise an InputError that names the input whose scores fall where they should rise, if there is one."""
    for name, one in zip(names, inputs, strict=True):
        found = one.validation
        if found and looks_reversed(found.labels, area := auc(found.labels, found.scores)):
            cause = f"runs the other way: impostors score higher than genuine claims in validation (AUC {area:.1f}%)"
            raise InputError(cause, REMEDY, one.path or name)
    correlations = _correlations([one.scores for one in inputs])
    opposed = correlations < min(CLEARLY_NEGATIVE, -STANDARD_ERRORS / math.sqrt(len(inputs[0].scores)))
    if not opposed.any():
        return

    def suspicion(place: int) -> tuple[bool, int, float]:
        one = inputs[place]
        # Most claims are by impostors, so reversed scores put most claims on the high side.
        high_side = one.scores >= (one.threshold if one.has_threshold else one.scores.mean())
        return one.validation is None, int(opposed[place].sum()), float(high_side.mean())

    suspect = max(np.flatnonzero(opposed.any(axis=1)).tolist(), key=suspicion)
    other = int(correlations[suspect].argmin())
    cause = (
        f"runs the other way from {names[other]} (correlation {correlations[suspect, other]:.2f}), "
        "and is the one that looks like distances"
    )
    raise InputError(cause, REMEDY, inputs[suspect].path or names[suspect])


def _correlations(columns: Sequence[Floats]) -> Floats:
    """Between each pair of columns, and 0 for a constant one."""
    standard = np.array([(one - one.mean()) / one.std() if np.ptp(one) else 0 * one for one in columns])
    return standard @ standard.T / standard.shape[1]
