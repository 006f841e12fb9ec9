"""Scoring submissions against the truth: the leaderboard's figures, how sure they are, and where they come from."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import eval
from eval.arrays import Flags, Floats
from eval.bootstrap import Estimate, estimate
from eval.breakdown import breakdown
from eval.resampling import resampled_unit
from eval.support.errors import InputError
from eval.support.files import PathLike, refuse_overwrite
from submissions.model import Submission, claim_faults
from submissions.reading import load_submissions, short_names, upload_warnings
from submissions.truth import Truth, read_truth

AT_THRESHOLD = ("acc", "fmr", "fnmr", "bac", "error")

Result = dict[str, Any]


def score(
    submissions: Sequence[Submission | PathLike],
    truth: Truth | PathLike,
    threshold: float | None = None,
    by: Sequence[str] = (),
    report: PathLike | None = None,
    figures: PathLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> list[Result]:
    """One result a submission, in the order given, as `stepup score --json` prints it.

    `threshold` replaces each submission's own. `by` names truth columns to break the figures down by. `report` is an
    HTML page to write, and `figures` a folder for its plots as PDF and PNG.
    """
    truth = truth if isinstance(truth, Truth) else read_truth(truth)
    inputs = load_submissions(submissions)
    if report is not None:
        refuse_overwrite(report, [truth.table.path, *(one.path for one in inputs if one.path)])
    if threshold is not None:
        if not math.isfinite(threshold):
            raise InputError(f"the threshold is {threshold}", "Give a finite number")
        inputs = [replace(one, threshold=threshold) for one in inputs]
    for one in inputs:
        for fault in claim_faults(one, len(truth.labels), truth.claims, str(truth.table.path)):
            raise fault
    columns = {name: truth.column(name) for name in ([by] if isinstance(by, str) else by)}

    systems = [(one.scores, one.threshold if one.has_threshold else math.inf) for one in inputs]
    estimates = estimate(truth.labels, systems, truth.people, truth.claimed, resamples, seed)
    names, rates = short_names(inputs), [one.measured["eer"] for one in estimates]
    best = int(np.argmin(rates))
    results = []
    for place, (one, estimated, system) in enumerate(zip(inputs, estimates, systems, strict=True)):
        result = {
            "name": names[place],
            "file": one.path,
            "rank": 1 + sum(rate < rates[place] for rate in rates),
            **_figures(one, truth.labels, estimated),
            "resampled": resampled_unit(truth.labels, truth.people, truth.claimed),
            "against_best": None if place == best else _against(estimated, estimates[best], names[best]),
            "by": {
                column: {name: _known(one, row) for name, row in breakdown(truth.labels, *system, groups).items()}
                for column, groups in columns.items()
            },
            "provenance": one.provenance,
        }
        results.append(result | {"warnings": _warnings(one, truth.labels, result["auc"])})
    if report is not None or figures is not None:
        from submissions.report import write_report  # Loads matplotlib.

        write_report(results, inputs, truth, report, figures)
    return results


def _known(submission: Submission, figures: dict[str, Any]) -> dict[str, Any]:
    """Without a threshold, the figures that need one are None."""
    return figures if submission.has_threshold else figures | dict.fromkeys(AT_THRESHOLD)


def _figures(submission: Submission, labels: Flags, estimated: Estimate) -> Result:
    scores, decides = submission.scores, submission.has_threshold
    hindsight = eval.best_threshold(labels, scores)
    best_bac = eval.leaderboard_metrics(labels, scores, hindsight)["bac"]
    return {
        **_known(submission, estimated.measured),
        "threshold": submission.threshold if decides else None,
        "best_threshold": hindsight,
        "best_bac": best_bac,
        "threshold_cost": max(best_bac - estimated.measured["bac"], 0.0) if decides else None,
        "auc": eval.auc(labels, scores),
        "min_dcf": eval.min_dcf(labels, scores),
        "cllr": _cllr_of_probabilities(labels, scores),
        "min_cllr": eval.min_cllr(labels, scores),
        "genuine": int(labels.sum()),
        "impostor": int((~labels).sum()),
        "intervals": _known(submission, {key: list(ends) for key, ends in estimated.intervals().items()}),
    }


def _cllr_of_probabilities(labels: Flags, scores: Floats) -> float | None:
    if scores.min() < 0 or scores.max() > 1:
        return None
    chance = np.clip(scores, 1e-15, 1 - 1e-15)
    return eval.cllr(labels, np.log(chance / (1 - chance)))


def _against(estimated: Estimate, best: Estimate, name: str) -> Result:
    gap = estimated.minus(best, "eer")
    return {"best": name, "eer": gap.value, "interval": [gap.low, gap.high], "clear": gap.is_clear}


def _warnings(submission: Submission, labels: Flags, auc: float) -> list[str]:
    warnings = upload_warnings(submission)
    if not submission.has_threshold:
        warnings.append("it has no threshold, so accuracy, FMR and FNMR are left out; give one with --threshold")
    if eval.leaderboard_would_fail(labels, submission.scores):
        warnings.append(
            "the upload would fail: the leaderboard's scorer raises when over 1% of impostors beat the best genuine "
            "score; FNMR at 1% FMR is truly 100"
        )
    # Three standard errors below chance, so that merely useless scores are not accused.
    if auc < 50 - 300 * math.sqrt((1 / labels.sum() + 1 / (~labels).sum()) / 12) or auc < 10:
        warnings.append(
            f"impostors score higher than genuine claims (AUC {auc:.1f}%), so the scores look like distances; "
            "use 1 - score, since higher must mean more alike"
        )
    return warnings
