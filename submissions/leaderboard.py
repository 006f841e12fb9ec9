"""Scoring submissions against the truth: the leaderboard's figures, how sure they are, and where they come from."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eval.bootstrap import Estimate, estimate
from eval.breakdown import breakdown
from eval.groups import BANDS
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.thresholds import best_threshold_of
from eval.verification import auc_of, cllr, curve_metrics, min_cllr_of, min_dcf_of, scorer_raises
from submissions.columns import Names
from submissions.conditions import conditions
from submissions.direction import looks_reversed
from submissions.model import Submission, claims_fingerprint
from submissions.reading import load_submissions, short_names, upload_warnings
from submissions.review import threshold_faults
from submissions.summary import group_name
from submissions.truth import Truth, read_truth

AT_THRESHOLD = ("acc", "fmr", "fnmr", "bac", "error")
# An AUC below this, in percent, is what scores in the wrong order give.
CHANCE_AUC = 55

Result = dict[str, Any]


def score(
    submissions: Sequence[Submission | PathLike],
    truth: Truth | PathLike | None = None,
    threshold: float | None = None,
    by: Sequence[str] = (),
    report: PathLike | None = None,
    figures: PathLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
    *,
    claimed: ArrayLike | None = None,
    participants: PathLike | None = None,
    bands: int = BANDS,
    llr: bool = False,
) -> list[Result]:
    """Score submissions as the leaderboard does, and compare each with the best.

    Args:
        submissions: The submissions, or their paths.
        truth: The truth, or its path. Leave it out if the first submission is a table that holds the labels too.
        threshold: Replaces the threshold of every submission.
        by: Columns to break the figures down by. "Shoe,Speed" crosses two.
        report: An HTML page to write.
        figures: A folder for the plots, as PDF and PNG.
        resamples: How many bootstrap resamples measure the variance.
        seed: The seed of those resamples.
        claimed: The claimed ID of each probe, for a truth that names no people. By default, those that a zip stores.
        participants: A table with a `ParticipantID` column, whose other columns `by` can then name.
        bands: How many bands a `by` column of numbers is put into. With 0, each value is a group.
        llr: The scores are natural-log likelihood ratios, so their Cllr is reported.

    Returns:
        One result per submission, in the order given, as `stepup score --json` prints it. Rates are in percent.

    Raises:
        InputError: A file cannot be read, the files are for different claims, or an output would replace another file.
    """
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"the threshold is {threshold}", "Give a finite number")
    if report is not None or figures is not None:
        from submissions import report as pages  # Loads matplotlib.

        pages.require_outputs(report, figures, [truth, *submissions], len(submissions), len(by))
    inputs, truth = _load(submissions, truth)
    truth = _with_people(truth, inputs, claimed)
    inputs = [truth.match(one if threshold is None else replace(one, threshold=threshold)) for one in inputs]
    groups = conditions(truth, [by] if isinstance(by, str) else by, participants, bands)

    systems = [(one.scores, one.threshold if one.has_threshold else math.inf) for one in inputs]
    estimates = estimate(truth.labels, systems, truth.walker, truth.target, resamples, seed)
    names, rates = short_names(inputs), [one.measured["eer"] for one in estimates]
    best = int(np.argmin(rates))
    results = []
    for place, (one, estimated) in enumerate(zip(inputs, estimates, strict=True)):
        result = {
            "name": names[place],
            "file": one.path,
            "rank": 1 + sum(rate < rates[place] for rate in rates),
            **_figures(one, estimated),
            "cllr": cllr(truth.labels, one.scores) if llr else None,
            "against_best": None if place == best else _against(estimated, estimates[best], names[best]),
            "by": {name: _by_group(one, truth, columns, resamples, seed) for name, columns in groups.items()},
            "provenance": one.provenance,
        }
        results.append(result | {"warnings": _warnings(one, truth, estimated, result["auc"])})
    if report is not None or figures is not None:
        pages.write_report(results, inputs, truth, groups, report, figures)
    return results


def _load(
    submissions: Sequence[Submission | PathLike], truth: Truth | PathLike | None
) -> tuple[list[Submission], Truth]:
    if truth is None or isinstance(truth, Truth):
        inputs = load_submissions(submissions)
        return inputs, truth or _own_truth(inputs[0])
    with ThreadPoolExecutor(1) as other_thread:  # Long files are inflated and parsed outside Python's global lock.
        reading = other_thread.submit(read_truth, truth)
        return load_submissions(submissions), reading.result()


def _with_people(truth: Truth, inputs: Sequence[Submission], claimed: ArrayLike | None) -> Truth:
    """The truth, with claimed IDs from the probe set or from a zip if it names nobody itself."""
    if claimed is not None:
        probes = np.asarray(claimed).tolist()
        if len(probes) != len(truth.labels) or truth.claims not in (None, claims_fingerprint(probes)):
            cause = f"is for other claims than the {len(probes):,} of the data set"
            raise InputError(cause, "Give the data set that this truth belongs to", truth.table.path)
    elif not truth.keys:
        claimed = next((one.claimed for one in inputs if one.claimed is not None), None)
    fits = claimed is not None and np.shape(claimed) == truth.labels.shape
    return truth.with_claimed(claimed) if claimed is not None and fits and truth.ids is None else truth


def _own_truth(submission: Submission) -> Truth:
    if not (submission.path and submission.has_labels):
        remedy = "Give --truth, or a table with both a 'score' and a 'label' column"
        raise InputError("holds no labels", remedy, submission.path)
    return read_truth(submission.path)


def _known(submission: Submission, figures: dict[str, Any]) -> dict[str, Any]:
    """Without a threshold, the figures that need one are None."""
    return figures if submission.has_threshold else figures | dict.fromkeys(AT_THRESHOLD)


def _figures(submission: Submission, estimated: Estimate) -> Result:
    curve, decides = estimated.curve, submission.has_threshold
    hindsight = best_threshold_of(curve)
    best_bac = float(curve_metrics(curve, hindsight)["bac"])
    return {
        **_known(submission, estimated.measured),
        "threshold": submission.threshold if decides else None,
        "best_threshold": hindsight,
        "best_bac": best_bac,
        "threshold_cost": max(best_bac - estimated.measured["bac"], 0.0) if decides else None,
        "auc": auc_of(curve),
        "min_dcf": min_dcf_of(curve),
        "min_cllr": min_cllr_of(curve),
        "genuine": len(curve.genuine),
        "impostor": len(curve.impostor),
        "intervals": _known(submission, {key: list(ends) for key, ends in estimated.intervals().items()}),
        "resampled": estimated.drawn.unit,
    }


def _by_group(submission: Submission, truth: Truth, columns: Names, resamples: int, seed: int) -> Result:
    threshold = submission.threshold if submission.has_threshold else math.inf
    found = breakdown(truth.labels, submission.scores, threshold, columns, truth.walker, truth.target, resamples, seed)
    return {
        group_name(values): _known(submission, row) | {"intervals": _known(submission, row["intervals"])}
        for values, row in found.items()
    }


def _against(estimated: Estimate, best: Estimate, name: str) -> Result:
    """Between claims of unknown people, equal systems often differ by more than the interval. They get no verdict."""
    gap, is_known = estimated.minus(best, "eer"), estimated.drawn.unit == "people"
    return {
        "best": name,
        "eer": gap.value,
        "interval": [gap.low, gap.high] if is_known else None,
        "clear": gap.is_clear if is_known else None,
    }


def _warnings(submission: Submission, truth: Truth, estimated: Estimate, auc: float) -> list[str]:
    warnings = [
        *submission.notes,
        *upload_warnings(submission),
        *(fault.cause for fault in threshold_faults(submission)),
    ]
    if not submission.has_threshold:
        warnings.append("it has no threshold, so accuracy, FMR and FNMR are left out; give one with --threshold")
    if scorer_raises(estimated.curve):
        warnings.append(
            "the upload would fail: the leaderboard's scorer raises when over 1% of impostors beat the best genuine "
            "score; FNMR at 1% FMR is truly 100"
        )
    if looks_reversed(truth.labels, auc):
        warnings.append(
            f"impostors score higher than genuine claims (AUC {auc:.1f}%), so the scores look like distances; "
            "use 1 - score, since higher must mean more alike"
        )
    elif auc < CHANCE_AUC:
        warnings.append(
            f"the scores are hardly better than chance (AUC {auc:.1f}%); "
            f"check that they are in the same order as {truth.table.path.name}"
        )
    return warnings
