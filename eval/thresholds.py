"""Choose a threshold, on the scale of the scores.

Measuring at a threshold is a separate step. For a fair result, measure on other people than those who set it.
"""

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Floats
from eval.curve import Curve
from eval.verification import fmr_fraction

# In floats, 29% of 100 claims is 28.999..., which must still count as 29.
ROUNDING_MARGIN = 1e-9


def _between(rejected: float, accepted: float) -> float:
    """Return a threshold midway between two scores. If no float lies between them, it is the accepted score."""
    middle = rejected / 2 + accepted / 2
    return float(middle if middle > rejected else accepted)


def _distinct_scores(curve: Curve) -> Floats:
    return np.unique(np.concatenate([curve.impostor, curve.genuine]))


def best_threshold(labels: ArrayLike, scores: ArrayLike) -> float:
    """Find the threshold with the best balanced accuracy on these scores.

    It will do less well on other people. For them, use `fit_threshold`.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.

    Returns:
        The threshold, midway between the highest rejected score and the lowest accepted score.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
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
    """Choose a threshold that will also suit new people.

    The best threshold depends on only a few claims. This function therefore takes the middle of all thresholds whose
    balanced accuracy is within one standard error of the best. If the classes do not overlap, that is the middle of the
    gap between them.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.

    Returns:
        The threshold, on the scale of the scores.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
    curve = Curve(labels, scores)
    distinct = _distinct_scores(curve)
    if len(distinct) == 1:
        return float(distinct[0])
    # All thresholds in the gap between two neighbouring scores give the same rates as the higher score.
    fmr, tmr = curve.rates(distinct[1:])
    gain = tmr - fmr
    best = np.argmax(gain)
    variance = fmr[best] * (1 - fmr[best]) / len(curve.impostor) + tmr[best] * (1 - tmr[best]) / len(curve.genuine)
    is_good = gain >= gain[best] - np.sqrt(variance)
    # Lay the good gaps end to end, and find the point halfway along them.
    covered = np.cumsum(np.diff(distinct) * is_good)
    gap = covered.searchsorted(covered[-1] / 2)
    middle = distinct[gap + 1] - (covered[gap] - covered[-1] / 2)
    return float(max(middle, np.nextafter(distinct[gap], np.inf)))


def threshold_at_fmr(labels: ArrayLike, scores: ArrayLike, fmr_percent: float) -> float:
    """Choose the threshold that accepts the most claims while the FMR stays at or below a target.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.
        fmr_percent: The highest FMR to allow on these scores, in percent, from 0 to below 100.

    Returns:
        The threshold, on the scale of the scores.

    Raises:
        InputError: The lengths differ, a class has no claim, a score is not finite,
            or `fmr_percent` is out of range.
    """
    curve = Curve(labels, scores)
    count = len(curve.impostor)
    allowed = min(int(fmr_fraction(fmr_percent) * count + ROUNDING_MARGIN), count - 1)
    highest_rejected = curve.impostor[-allowed - 1]
    distinct = _distinct_scores(curve)
    above = distinct[distinct > highest_rejected]
    return _between(highest_rejected, above[0]) if len(above) else float(np.nextafter(highest_rejected, np.inf))
