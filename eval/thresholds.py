"""Choosing a threshold. Measuring at one is a separate step, which is best taken on other people.

`labels`, `scores` and the errors are as in `eval.verification`. A threshold is on the scale of the scores.
"""

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Floats
from eval.curve import Curve
from eval.verification import fmr_fraction


def _between(rejected: float, accepted: float) -> float:
    middle = rejected / 2 + accepted / 2
    return float(middle if middle > rejected else accepted)


def _distinct_scores(curve: Curve) -> Floats:
    return np.unique(np.concatenate([curve.impostor, curve.genuine]))


def best_threshold(labels: ArrayLike, scores: ArrayLike) -> float:
    """The threshold with the best balanced accuracy on these very scores. On other people it will do less well."""
    return best_threshold_of(Curve(labels, scores))


def best_threshold_of(curve: Curve) -> float:
    """Compute `best_threshold` from scores that are already sorted into a curve."""
    impostors, genuine = curve.accepted_at_corners
    gains = genuine / len(curve.genuine) - impostors / len(curve.impostor)
    # The best corner is at a genuine score, and every second corner is one. Of equally good ones, take the lowest.
    at_genuine_scores = slice(-2, 0, -2)
    lowest_accepted = curve.corners[at_genuine_scores][gains[at_genuine_scores].argmax()]
    rejected = [side[: side.searchsorted(lowest_accepted)] for side in (curve.impostor, curve.genuine)]
    highest_rejected = [side[-1] for side in rejected if len(side)]
    return _between(max(highest_rejected), lowest_accepted) if highest_rejected else float(lowest_accepted)


def fit_threshold(labels: ArrayLike, scores: ArrayLike) -> float:
    """A threshold for new people: the middle of all those within one standard error of the best balanced accuracy.

    The best threshold rests on only a few claims. When the classes do not overlap, this is the middle of the gap.
    """
    curve = Curve(labels, scores)
    distinct = _distinct_scores(curve)
    if len(distinct) == 1:
        return float(distinct[0])
    fmr, tmr = curve.rates(distinct[1:])  # Each holds from just above the score before it.
    gain = tmr - fmr
    best = np.argmax(gain)
    variance = fmr[best] * (1 - fmr[best]) / len(curve.impostor) + tmr[best] * (1 - tmr[best]) / len(curve.genuine)
    widths = np.diff(distinct) * (gain >= gain[best] - np.sqrt(variance))
    covered = np.cumsum(widths)
    gap = covered.searchsorted(covered[-1] / 2)
    middle = distinct[gap + 1] - (covered[gap] - covered[-1] / 2)
    return float(max(middle, np.nextafter(distinct[gap], np.inf)))


def threshold_at_fmr(labels: ArrayLike, scores: ArrayLike, fmr_percent: float) -> float:
    """The most lenient threshold at which the FMR of these scores is at most `fmr_percent`, from 0 to below 100."""
    curve = Curve(labels, scores)
    count = len(curve.impostor)
    allowed = min(int(fmr_fraction(fmr_percent) * count + 1e-9), count - 1)
    highest_rejected = curve.impostor[-allowed - 1]
    distinct = _distinct_scores(curve)
    above = distinct[distinct > highest_rejected]
    return _between(highest_rejected, above[0]) if len(above) else float(np.nextafter(highest_rejected, np.inf))
