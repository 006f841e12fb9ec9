"""Verification figures for each condition or person, all at one threshold."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import as_labels, as_numbers, as_vector, require_finite, require_same_length
from eval.verification import METRIC_NAMES, leaderboard_metrics


def breakdown(labels: ArrayLike, scores: ArrayLike, threshold: float, groups: ArrayLike) -> dict[Any, dict[str, Any]]:
    """For each group, `leaderboard_metrics` and the `genuine` and `impostor` counts. One class leaves some None."""
    labels, scores = as_labels(labels), require_finite(as_numbers(scores, "scores"), "scores")
    groups = as_vector(groups, "groups")
    require_same_length(labels=labels, scores=scores, groups=groups)
    order = np.argsort(groups, kind="stable")
    names, starts = np.unique(groups[order], return_index=True)
    figures = {}
    for name, rows in zip(names.tolist(), np.split(order, starts[1:]), strict=True):
        genuine = int(labels[rows].sum())
        row: dict[str, Any] = {"genuine": genuine, "impostor": len(rows) - genuine}
        if 0 < genuine < len(rows):
            figures[name] = row | leaderboard_metrics(labels[rows], scores[rows], threshold)
        else:
            error = float(100 * np.mean((scores[rows] >= threshold) != labels[rows]))
            known = {"acc": 100 - error, "error": error, "fnmr" if genuine else "fmr": error}
            figures[name] = row | dict.fromkeys(METRIC_NAMES) | known
    return figures
