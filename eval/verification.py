"""Verification metrics, by the conventions in `eval.curve`. Rates are in percent.

`labels` and `scores` each have the shape (claims,). A label is 1 for a genuine claim and 0 for an impostor claim, and a
higher score means more alike. An InputError is raised if the lengths differ, a class has no claim, or a score is not
finite. The functions that take a `Curve` let a caller sort the scores once for several figures.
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
    """Compute the figures of the leaderboard.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim. Higher means more alike.
        threshold: Claims with a score at or above this are accepted.

    Returns:
        In percent: `acc`, `fmr`, `fnmr`, `eer`, `bac`, `fnmr@fmr1`, and `error`, which is 100 minus `acc`.

    Raises:
        InputError: The lengths differ, a class has no claim, a score is not finite, or the threshold is NaN.
    """
    return measured_metrics(Curve(labels, scores), threshold)


def measured_metrics(curve: Curve, threshold: float) -> dict[str, float]:
    """As `leaderboard_metrics`, for scores that are already sorted into a curve."""
    metrics = {key: float(value) for key, value in curve_metrics(curve, threshold).items()}
    return metrics | {"fnmr@fmr1": _leaderboard_fnmr(curve)}


def curve_metrics(curve: Curve, threshold: float) -> dict[str, Floats]:
    """The leaderboard's keys for one curve, or for many resamples of it at once."""
    if math.isnan(threshold):
        raise InputError("the threshold is NaN", "Give a number")
    (false_matches, true_matches), (impostors, genuine) = curve.accepted(threshold), curve.totals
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
    """Where the curve runs along 1% FMR, the leaderboard's figure is wherever its root finder happens to stop."""
    allowed, remainder = divmod(len(curve.impostor), 100)
    if remainder or curve.rates(curve.impostor[-allowed])[0] != LEADERBOARD_FMR or scorer_raises(curve):
        return float(100 * curve.fnmr_at(LEADERBOARD_FMR))
    from scipy.optimize import brentq  # Slower to import than all the rest is to run.

    def spare_fmr(target: float) -> float:
        return LEADERBOARD_FMR - (1.0 if target >= 1 else float(curve.crossing(lambda _, tmr: tmr - target)[0]))

    return 100 * (1 - brentq(spare_fmr, 0, 1))


def scorer_raises(curve: Curve) -> bool:
    """As `leaderboard_would_fail`, for a curve."""
    return bool(curve.rates(curve.corners[1])[0] > LEADERBOARD_FMR)


def leaderboard_would_fail(labels: ArrayLike, scores: ArrayLike) -> bool:
    """Whether over 1% of impostors beat the best genuine score, which makes the organisers' scorer raise."""
    return scorer_raises(Curve(labels, scores))


def eer(labels: ArrayLike, scores: ArrayLike) -> float:
    """The equal error rate in percent: the FMR at the point of the curve where it equals the FNMR."""
    return float(100 * Curve(labels, scores).eer())


def fmr_fraction(fmr_percent: float) -> float:
    """A target FMR as a fraction. An InputError is raised unless it is from 0 to below 100 percent."""
    if not 0 <= fmr_percent < 100:
        raise InputError(f"the FMR is {fmr_percent}%", "Give a percentage from 0 to below 100")
    return fmr_percent / 100


def fnmr_at_fmr(labels: ArrayLike, scores: ArrayLike, fmr_percent: float) -> float:
    """The FNMR in percent where the curve reaches an FMR of `fmr_percent`. At 1, it is the leaderboard's figure."""
    curve, target = Curve(labels, scores), fmr_fraction(fmr_percent)
    return _leaderboard_fnmr(curve) if target == LEADERBOARD_FMR else float(100 * curve.fnmr_at(target))


def error_curve(labels: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """The FMR and the FNMR in percent at each corner of the curve, from accepting no claim to accepting all."""
    return _error_curve_of(Curve(labels, scores))


def _error_curve_of(curve: Curve) -> tuple[Floats, Floats]:
    impostors, genuine = curve.accepted_at_corners
    return 100 * (impostors / impostors[-1]), 100 * (1 - genuine / genuine[-1])


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The area under the ROC curve in percent: how often a genuine claim outscores an impostor. Ties count half."""
    return auc_of(Curve(labels, scores))


def auc_of(curve: Curve) -> float:
    """As `auc`, for a curve."""
    fmr, fnmr = _error_curve_of(curve)
    return float(100 - np.trapezoid(fnmr, fmr) / 100)


def min_dcf(
    labels: ArrayLike, scores: ArrayLike, prior: float = 0.01, miss_cost: float = 1, false_match_cost: float = 1
) -> float:
    """The lowest detection cost of any threshold. 0 is perfect, and 1 is the cost of ignoring the scores.

    Args:
        prior: The share of genuine claims that is expected in use, between 0 and 1.
        miss_cost: The cost of rejecting a genuine claim, above 0.
        false_match_cost: The cost of accepting an impostor claim, above 0.
    """
    return min_dcf_of(Curve(labels, scores), prior, miss_cost, false_match_cost)


def min_dcf_of(curve: Curve, prior: float = 0.01, miss_cost: float = 1, false_match_cost: float = 1) -> float:
    """As `min_dcf`, for a curve."""
    if not (0 < prior < 1 and miss_cost > 0 and false_match_cost > 0):
        raise InputError("the prior or a cost is out of range", "Give a prior between 0 and 1, and costs above 0")
    fmr, fnmr = _error_curve_of(curve)
    miss, false_match = prior * miss_cost, (1 - prior) * false_match_cost
    return float((miss * fnmr + false_match * fmr).min() / min(miss, false_match) / 100)


def cllr(labels: ArrayLike, log_likelihood_ratios: ArrayLike) -> float:
    """The cost of natural-log likelihood ratios, in bits. 0 is perfect, and always answering 0 costs 1.

    It has no meaning for other scores: use `min_cllr` for those.
    """
    curve = Curve(labels, log_likelihood_ratios)
    return float((np.logaddexp(0, -curve.genuine).mean() + np.logaddexp(0, curve.impostor).mean()) / math.log(4))


def min_cllr(labels: ArrayLike, scores: ArrayLike) -> float:
    """Cllr in bits, after the best calibration that keeps the order of the scores. It suits scores on any scale."""
    return min_cllr_of(Curve(labels, scores))


def min_cllr_of(curve: Curve) -> float:
    """As `min_cllr`, for a curve."""
    steps = np.diff(curve.accepted_at_corners)
    steps = steps[:, steps.any(axis=0)]
    # Isotonic regression: pool neighbours until the share of genuine claims falls all along the curve. SciPy has it,
    # but importing that would nearly double the time of `stepup score`: see `benchmarks/scoring.py`.
    while not (falls := np.diff(steps[1] / steps.sum(axis=0)) < 0).all():
        steps = np.add.reduceat(steps, np.flatnonzero(np.append(True, falls)), axis=1)
    mass = steps / steps.sum(axis=1, keepdims=True)
    return float((mass * np.log2(mass.sum(axis=0) / np.where(mass > 0, mass, 1))).sum() / 2)
