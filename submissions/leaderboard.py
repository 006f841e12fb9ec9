"""Score submissions against the truth: the leaderboard's metrics, their intervals, and results for each group."""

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
# An AUC below this, in percent, is near chance. The usual cause is that the scores are in the wrong order.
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
        by: Columns to break the metrics down by. "Shoe,Speed" crosses two.
        report: An HTML page to write.
        figures: A folder for the plots, as PDF and PNG.
        resamples: How many bootstrap resamples are used to estimate the variance.
        seed: The seed of those resamples.
        claimed: The claimed ID of each probe, of shape (claims,), for a truth without IDs. By default, the IDs that a
            zip stores are used.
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

    systems = [(one.scores, _threshold_or_infinity(one)) for one in inputs]
    estimates = estimate(truth.labels, systems, truth.true_index, truth.claimed_index, resamples, seed)
    names, rates = short_names(inputs), [one.measured["eer"] for one in estimates]
    best = int(np.argmin(rates))
    results = []
    for index, (one, estimated) in enumerate(zip(inputs, estimates, strict=True)):
        result = {
            "name": names[index],
            "file": one.path,
            "rank": 1 + sum(rate < rates[index] for rate in rates),
            **_metrics(one, estimated),
            "cllr": cllr(truth.labels, one.scores) if llr else None,
            "against_best": None if index == best else _against_best(estimated, estimates[best], names[best]),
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
    if truth.ids is not None or claimed is None or np.shape(claimed) != truth.labels.shape:
        return truth
    return truth.with_claimed(claimed)


def _own_truth(submission: Submission) -> Truth:
    if not (submission.path and submission.has_labels):
        remedy = "Give --truth, or a table with both a 'score' and a 'label' column"
        raise InputError("holds no labels", remedy, submission.path)
    return read_truth(submission.path)


def _blank_without_threshold(submission: Submission, metrics: dict[str, Any]) -> dict[str, Any]:
    """Set the metrics that need a threshold to None, if the submission has none."""
    return metrics if submission.has_threshold else metrics | dict.fromkeys(AT_THRESHOLD)


def _threshold_or_infinity(submission: Submission) -> float:
    """Any number will do in place of a missing threshold, since the metrics at it are left out."""
    return submission.threshold if submission.has_threshold else math.inf


def _metrics(submission: Submission, estimated: Estimate) -> Result:
    curve, has_threshold = estimated.curve, submission.has_threshold
    best_threshold = best_threshold_of(curve)
    best_bac = float(curve_metrics(curve, best_threshold)["bac"])
    return {
        **_blank_without_threshold(submission, estimated.measured),
        "threshold": submission.threshold if has_threshold else None,
        "best_threshold": best_threshold,
        "best_bac": best_bac,
        "threshold_cost": max(best_bac - estimated.measured["bac"], 0.0) if has_threshold else None,
        "auc": auc_of(curve),
        "min_dcf": min_dcf_of(curve),
        "min_cllr": min_cllr_of(curve),
        "genuine": len(curve.genuine),
        "impostor": len(curve.impostor),
        "intervals": _blank_without_threshold(
            submission, {key: list(ends) for key, ends in estimated.intervals().items()}
        ),
        "resampled": estimated.drawn.unit,
    }


def _by_group(submission: Submission, truth: Truth, columns: Names, resamples: int, seed: int) -> Result:
    threshold, ids = _threshold_or_infinity(submission), (truth.true_index, truth.claimed_index)
    groups = {}
    for values, metrics in breakdown(
        truth.labels, submission.scores, threshold, columns, *ids, resamples, seed
    ).items():
        intervals = _blank_without_threshold(submission, metrics["intervals"])
        groups[group_name(values)] = _blank_without_threshold(submission, metrics) | {"intervals": intervals}
    return groups


def _against_best(estimated: Estimate, best: Estimate, name: str) -> Result:
    """Compare the EER with that of the best submission.

    There is no verdict if people are unknown, because equal systems often differ by more than an interval over claims.
    """
    gap, knows_people = estimated.minus(best, "eer"), estimated.drawn.unit == "people"
    return {
        "best": name,
        "eer": gap.value,
        "interval": [gap.low, gap.high] if knows_people else None,
        "clear": gap.is_clear if knows_people else None,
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
            "the upload would fail: the organisers' published metric code stops with an error when over 1% of impostor "
            "claims score higher than every genuine claim; the FNMR at 1% FMR is then 100%"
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
