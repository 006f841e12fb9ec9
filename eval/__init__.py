"""Metrics, thresholds, intervals, splits and reports, computed from labels and scores.

Rates are in percent. Figures are in `eval.plots` and HTML pages in `eval.report`. Import those two separately, since
they load matplotlib.
"""

from eval.bootstrap import Difference, intervals, mean_interval, paired_difference
from eval.breakdown import breakdown
from eval.classification import balanced_accuracy, classification_error, confusion_matrix
from eval.export import save_table
from eval.groups import into_bands
from eval.identification import Rate, cmc, open_set_rate, rank_k
from eval.splits import gallery_probe_split, group_folds, require_disjoint, subject_folds
from eval.support.console import format_interval
from eval.support.errors import InputError
from eval.thresholds import best_threshold, fit_threshold, threshold_at_fmr
from eval.verification import (
    auc,
    cllr,
    eer,
    error_curve,
    fnmr_at_fmr,
    leaderboard_metrics,
    leaderboard_would_fail,
    min_cllr,
    min_dcf,
)

__all__ = [
    "Difference",
    "InputError",
    "Rate",
    "auc",
    "balanced_accuracy",
    "best_threshold",
    "breakdown",
    "classification_error",
    "cllr",
    "cmc",
    "confusion_matrix",
    "eer",
    "error_curve",
    "fit_threshold",
    "fnmr_at_fmr",
    "format_interval",
    "gallery_probe_split",
    "group_folds",
    "intervals",
    "into_bands",
    "leaderboard_metrics",
    "leaderboard_would_fail",
    "mean_interval",
    "min_cllr",
    "min_dcf",
    "open_set_rate",
    "paired_difference",
    "rank_k",
    "require_disjoint",
    "save_table",
    "subject_folds",
    "threshold_at_fmr",
]
