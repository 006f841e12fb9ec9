"""Verification metrics, by the conventions in `eval.curve`. Rates are in percent."""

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
    """The leaderboard's `acc`, `fmr`, `fnmr`, `eer`, `bac` and `fnmr@fmr1`, and `error`, which is 100 - `acc`."""
    curve = Curve(labels, scores)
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
    if remainder or curve.rates(curve.impostor[-allowed])[0] != LEADERBOARD_FMR or _scorer_raises(curve):
        return float(100 * curve.fnmr_at(LEADERBOARD_FMR))
    from scipy.optimize import brentq  # Slower to import than all the rest is to run.

    def spare_fmr(target: float) -> float:
        return LEADERBOARD_FMR - (1.0 if target >= 1 else float(curve.crossing(lambda _, tmr: tmr - target)[0]))

    return 100 * (1 - brentq(spare_fmr, 0, 1))


def _scorer_raises(curve: Curve) -> bool:
    return bool(curve.rates(curve.corners[1])[0] > LEADERBOARD_FMR)


def leaderboard_would_fail(labels: ArrayLike, scores: ArrayLike) -> bool:
    """Whether over 1% of impostors beat the best genuine score, which makes the organisers' scorer raise."""
    return _scorer_raises(Curve(labels, scores))


def eer(labels: ArrayLike, scores: ArrayLike) -> float:
    """The equal error rate: where the curve has FMR = FNMR."""
    return float(100 * Curve(labels, scores).eer())


def fmr_fraction(fmr_percent: float) -> float:
    if not 0 <= fmr_percent < 100:
        raise InputError(f"the FMR is {fmr_percent}%", "Give a percentage from 0 to below 100")
    return fmr_percent / 100


def fnmr_at_fmr(labels: ArrayLike, scores: ArrayLike, fmr_percent: float) -> float:
    """FNMR where the curve reaches an FMR. At 1% it is the leaderboard's figure."""
    curve, target = Curve(labels, scores), fmr_fraction(fmr_percent)
    return _leaderboard_fnmr(curve) if target == LEADERBOARD_FMR else float(100 * curve.fnmr_at(target))


def error_curve(labels: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """FMR and FNMR at each corner of the curve, from accepting nothing to accepting all."""
    curve = Curve(labels, scores)
    fmr, tmr = curve.rates(curve.corners)
    return 100 * fmr, 100 * (1 - tmr)


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """How often a genuine claim outscores an impostor's, a tie counting half."""
    fmr, fnmr = error_curve(labels, scores)
    return float(100 - np.trapezoid(fnmr, fmr) / 100)


def min_dcf(
    labels: ArrayLike, scores: ArrayLike, prior: float = 0.01, miss_cost: float = 1, false_match_cost: float = 1
) -> float:
    """The lowest detection cost of any threshold, where 1 is the cost of ignoring the scores."""
    if not (0 < prior < 1 and miss_cost > 0 and false_match_cost > 0):
        raise InputError("the prior or a cost is out of range", "Give a prior between 0 and 1, and costs above 0")
    fmr, fnmr = error_curve(labels, scores)
    miss, false_match = prior * miss_cost, (1 - prior) * false_match_cost
    return float((miss * fnmr + false_match * fmr).min() / min(miss, false_match) / 100)


def cllr(labels: ArrayLike, log_likelihood_ratios: ArrayLike) -> float:
    """The cost, in bits, of natural-log likelihood ratios: 0 is perfect, and always answering 0 costs 1."""
    curve = Curve(labels, log_likelihood_ratios)
    return float((np.logaddexp(0, -curve.genuine).mean() + np.logaddexp(0, curve.impostor).mean()) / math.log(4))


def min_cllr(labels: ArrayLike, scores: ArrayLike) -> float:
    """Cllr after the best calibration that keeps the scores' order, so it suits scores on any scale."""
    curve = Curve(labels, scores)
    steps = np.diff(curve.accepted(curve.corners))
    steps = steps[:, steps.any(axis=0)]
    # Pool neighbours until the share of genuine claims falls all along the curve: its convex hull.
    while not (falls := np.diff(steps[1] / steps.sum(axis=0)) < 0).all():
        steps = np.add.reduceat(steps, np.flatnonzero(np.append(True, falls)), axis=1)
    mass = steps / steps.sum(axis=1, keepdims=True)
    return float((mass * np.log2(mass.sum(axis=0) / np.where(mass > 0, mass, 1))).sum() / 2)
