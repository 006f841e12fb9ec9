"""Verification metrics, which follow the conventions in `eval.curve`. Rates are in percent.

The functions that take a `Curve` let a caller sort the scores once for several metrics.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Floats
from eval.curve import Curve
from eval.support.errors import InputError

LEADERBOARD_FMR = 0.01
METRIC_NAMES = {
    "eer": "EER",
    "fnmr@fmr1": "FNMR at 1% FMR",
    "bac": "Balanced accuracy",
    "acc": "Accuracy",
    "fmr": "FMR",
    "fnmr": "FNMR",
    "error": "Error",
}


def leaderboard_metrics(labels: ArrayLike, scores: ArrayLike, threshold: float) -> dict[str, float]:
    """Compute the metrics of the leaderboard, as the organisers' published metric code does.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.
        threshold: Claims with a score at or above this are accepted.

    Returns:
        In percent: `acc` (accuracy), `error` (100 minus `acc`), `fmr`, `fnmr` and `bac` (balanced accuracy) at the
        threshold, and `eer` and `fnmr@fmr1` (the FNMR at 1% FMR), which do not depend on it.

    Raises:
        InputError: The lengths differ, a class has no claim, a score is not finite,
            or the threshold is NaN.
    """
    return measured_metrics(Curve(labels, scores), threshold)


def measured_metrics(curve: Curve, threshold: float) -> dict[str, float]:
    """Compute `leaderboard_metrics` from scores that are already sorted into a curve."""
    metrics = {key: float(value) for key, value in curve_metrics(curve, threshold).items()}
    return metrics | {"fnmr@fmr1": _leaderboard_fnmr(curve)}


def curve_metrics(curve: Curve, threshold: float) -> dict[str, Floats]:
    """Compute the leaderboard's metrics for one curve, or for many resamples of it at once."""
    if math.isnan(threshold):
        raise InputError("the threshold is NaN", "Give a number")
    false_matches, true_matches = curve.accepted(threshold)
    impostors, genuine = curve.totals
    misses = genuine - true_matches
    fmr, fnmr = 100 * false_matches / impostors, 100 * misses / genuine
    error = 100 * (false_matches + misses) / (impostors + genuine)
    return {
        "acc": 100 - error,
        "fmr": fmr,
        "fnmr": fnmr,
        "eer": 100 * curve.eer(),
        "bac": 100 - (fmr + fnmr) / 2,
        "fnmr@fmr1": 100 * curve.fnmr_at(LEADERBOARD_FMR),
        "error": error,
    }


def _leaderboard_fnmr(curve: Curve) -> float:
    """Compute the FNMR at 1% FMR as the organisers' code does.

    If the curve has a stretch at exactly 1% FMR, their result is the point of it at which `brentq` stops.
    """
    if not _has_stretch_at_leaderboard_fmr(curve) or scorer_raises(curve):
        return float(100 * curve.fnmr_at(LEADERBOARD_FMR))
    from scipy.optimize import brentq  # The import is slow, so only this case pays for it.

    def fmr_at(target_tmr: float) -> float:
        return 1.0 if target_tmr >= 1 else float(curve.crossing(lambda _, tmr: tmr - target_tmr)[0])

    return 100 * (1 - brentq(lambda tmr: LEADERBOARD_FMR - fmr_at(tmr), 0, 1))


def _has_stretch_at_leaderboard_fmr(curve: Curve) -> bool:
    """Whether some threshold accepts exactly 1% of the impostor claims."""
    allowed, remainder = divmod(len(curve.impostor), 100)
    return not remainder and bool(curve.rates(curve.impostor[-allowed])[0] == LEADERBOARD_FMR)


def scorer_raises(curve: Curve) -> bool:
    """Compute `leaderboard_would_fail` from a curve."""
    above_every_genuine_score = np.nextafter(curve.genuine[-1], np.inf)
    return bool(curve.rates(above_every_genuine_score)[0] > LEADERBOARD_FMR)


def leaderboard_would_fail(labels: ArrayLike, scores: ArrayLike) -> bool:
    """Tell whether the organisers' published metric code would stop with an error on these scores.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.

    Returns:
        True if over 1% of the impostor claims score higher than every genuine claim.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
    return scorer_raises(Curve(labels, scores))


def eer(labels: ArrayLike, scores: ArrayLike) -> float:
    """Compute the equal error rate: the FMR at the point of the ROC curve where it equals the FNMR.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.

    Returns:
        The EER in percent. 0 is perfect, and 50 is chance.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
    return float(100 * Curve(labels, scores).eer())


def fmr_fraction(fmr_percent: float) -> float:
    """Convert a target FMR to a fraction. An InputError is raised unless it is from 0 to below 100 percent."""
    if not 0 <= fmr_percent < 100:
        raise InputError(f"the FMR is {fmr_percent}%", "Give a percentage from 0 to below 100")
    return fmr_percent / 100


def fnmr_at_fmr(labels: ArrayLike, scores: ArrayLike, fmr_percent: float) -> float:
    """Compute the false non-match rate at the point of the ROC curve that has a given false match rate.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.
        fmr_percent: The FMR in percent, from 0 to below 100. With 1, the result is the leaderboard's `fnmr@fmr1`.

    Returns:
        The FNMR in percent.

    Raises:
        InputError: The lengths differ, a class has no claim, a score is not finite,
            or `fmr_percent` is out of range.
    """
    curve, target = Curve(labels, scores), fmr_fraction(fmr_percent)
    return _leaderboard_fnmr(curve) if target == LEADERBOARD_FMR else float(100 * curve.fnmr_at(target))


def error_curve(labels: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """Compute the two error rates at each corner of the ROC curve.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.

    Returns:
        The FMR and the FNMR in percent, each of shape (corners,). They run from accepting no claim to accepting all.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
    return _error_curve_of(Curve(labels, scores))


def _error_curve_of(curve: Curve) -> tuple[Floats, Floats]:
    impostors, genuine = curve.accepted_at_corners
    return 100 * (impostors / impostors[-1]), 100 * (1 - genuine / genuine[-1])


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """Compute the area under the ROC curve.

    This is how often a genuine claim scores higher than an impostor claim. A tie counts as one half.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.

    Returns:
        The area in percent. 100 is perfect, and 50 is chance.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
    return auc_of(Curve(labels, scores))


def auc_of(curve: Curve) -> float:
    """Compute `auc` from a curve."""
    fmr, fnmr = _error_curve_of(curve)
    return float(100 - np.trapezoid(fnmr, fmr) / 100)


def min_dcf(
    labels: ArrayLike, scores: ArrayLike, prior: float = 0.01, miss_cost: float = 1, false_match_cost: float = 1
) -> float:
    """Compute the lowest normalised detection cost that any threshold gives.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.
        prior: The share of genuine claims that is expected in use, between 0 and 1.
        miss_cost: The cost of rejecting a genuine claim, above 0.
        false_match_cost: The cost of accepting an impostor claim, above 0.

    Returns:
        The cost. 0 is perfect, and 1 is the cost of ignoring the scores.

    Raises:
        InputError: The lengths differ, a class has no claim, a score is not finite,
            or the prior or a cost is out of range.
    """
    return min_dcf_of(Curve(labels, scores), prior, miss_cost, false_match_cost)


def min_dcf_of(curve: Curve, prior: float = 0.01, miss_cost: float = 1, false_match_cost: float = 1) -> float:
    """Compute `min_dcf` from a curve."""
    if not (0 < prior < 1 and miss_cost > 0 and false_match_cost > 0):
        raise InputError("the prior or a cost is out of range", "Give a prior between 0 and 1, and costs above 0")
    fmr, fnmr = _error_curve_of(curve)
    miss, false_match = prior * miss_cost, (1 - prior) * false_match_cost
    return float((miss * fnmr + false_match * fmr).min() / min(miss, false_match) / 100)


def cllr(labels: ArrayLike, log_likelihood_ratios: ArrayLike) -> float:
    """Compute the cost of log-likelihood ratios, Cllr.

    It has no meaning for other scores. Use `min_cllr` for those.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        log_likelihood_ratios: The natural logarithm of the likelihood ratio of each claim, of shape (claims,).

    Returns:
        The cost in bits. 0 is perfect, and a system that always answers 0 costs 1.

    Raises:
        InputError: The lengths differ, a class has no claim, or a ratio is not finite.
    """
    curve = Curve(labels, log_likelihood_ratios)
    genuine_cost = np.logaddexp(0, -curve.genuine).mean()
    impostor_cost = np.logaddexp(0, curve.impostor).mean()
    return float((genuine_cost + impostor_cost) / 2 / math.log(2))


def min_cllr(labels: ArrayLike, scores: ArrayLike) -> float:
    """Compute Cllr after the best calibration that keeps the order of the scores.

    The scores may be on any scale.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.

    Returns:
        The cost in bits. 0 is perfect, and 1 is the cost of ignoring the scores.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
    return min_cllr_of(Curve(labels, scores))


def min_cllr_of(curve: Curve) -> float:
    """Compute `min_cllr` from a curve."""
    counts = _isotonic_bins(curve)
    class_shares = counts / counts.sum(axis=1, keepdims=True)
    # A claim costs the logarithm of 1 over the probability of its class in its bin. An empty cell costs nothing.
    costs = np.log2(class_shares.sum(axis=0) / np.where(class_shares > 0, class_shares, 1))
    return float((class_shares * costs).sum() / 2)


def _isotonic_bins(curve: Curve) -> Floats:
    """Count impostor claims (row 0) and genuine claims (row 1) in the bins of an isotonic regression.

    Neighbouring bins are merged until the share of genuine claims falls from each bin to the next. SciPy can do this,
    but its import would add over half to the time of a usual `stepup score`. `benchmarks/scoring.py` times both.
    """
    counts = np.diff(curve.accepted_at_corners)
    counts = counts.compress(counts.any(axis=0), axis=1)
    while True:
        genuine_share = counts[1] / counts.sum(axis=0)
        starts_bin = np.append(True, genuine_share[1:] < genuine_share[:-1])
        if starts_bin.all():
            return counts
        counts = np.add.reduceat(counts, np.flatnonzero(starts_bin), axis=1)
