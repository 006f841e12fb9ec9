"""Results of `score` and `fuse` as tables and sentences, for the terminal and the report alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from eval.support.console import format_interval
from eval.verification import METRIC_NAMES

Results = Sequence[Mapping[str, Any]]
Rows = tuple[list[str], list[list[Any]]]

SHOWN = ("eer", "fnmr@fmr1", "bac", "acc", "fmr", "fnmr")
SHOWN_BY_GROUP = ("eer", "fnmr@fmr1", "bac", "fmr", "fnmr")
COST_NAMES = {"min_dcf": "minDCF", "cllr": "Cllr", "min_cllr": "minCllr"}
SOURCES = {
    "given": "as given",
    "equal": "equal",
    "validation": "fitted on the validation claims that the inputs share",
    "own validation": "fitted on each input's own validation claims, since they share none",
    "inputs": "carried over from the inputs",
    "validation and inputs": "partly fitted on those claims and partly carried over from the inputs",
}
BLANK = "(blank)"
OVER_CLAIMS = "*"
COMPARISONS = {True: "worse", False: "no clear difference", None: "none: people are unknown"}
VERDICTS = {
    "better": "Fusion beat the best input",
    "worse": "Fusion was worse than the best input",
    "unclear": "Fusion did not clearly beat the best input",
}


def ranked(results: Results) -> Results:
    return sorted(results, key=lambda result: result["rank"])


def group_name(values: Sequence[str]) -> str:
    """One name for a group of crossed columns."""
    return values[0] if len(values) == 1 else " / ".join(value or BLANK for value in values)


def _with_intervals(metrics: Mapping[str, Any], keys: Sequence[str]) -> list[tuple[float | None, str]]:
    return [(metrics[key], format_interval(metrics["intervals"][key])) for key in keys]


def leaderboard_table(results: Results) -> Rows:
    """Each cell after the name is a (value, interval) pair."""
    rows = [[result["name"], *_with_intervals(result, SHOWN)] for result in ranked(results)]
    return ["Submission", *(METRIC_NAMES[key] for key in SHOWN)], rows


def interval_note(results: Results) -> str:
    if results[0]["resampled"] == "people":
        return "Figures are in percent, with 95% intervals from resampling people."
    return (
        "Figures are in percent, with 95% intervals from resampling claims. They are too narrow for new people.\n"
        "For intervals over several people and for verdicts, give --dataset-root, or a truth with TrueID and ClaimID."
    )


def comparison_table(results: Results) -> Rows:
    gaps = [(result["name"], result["against_best"]) for result in ranked(results) if result["against_best"]]
    rows = [
        [name, f"{gap['eer']:+z.2f}", format_interval(gap["interval"], signed=True) or None, COMPARISONS[gap["clear"]]]
        for name, gap in gaps
    ]
    return [f"Against {ranked(results)[0]['name']}", "EER difference", "Paired interval", "Verdict"], rows


def threshold_table(results: Results) -> Rows:
    def digits(value: float | None, style: str) -> str | None:
        return None if value is None else f"{value:{style}}"

    costs = {key: name for key, name in COST_NAMES.items() if results[0][key] is not None}
    rows = [
        [
            result["name"],
            *(digits(result[key], ".4g") for key in ("threshold", "best_threshold")),
            *(result[key] for key in ("threshold_cost", "auc")),
            *(digits(result[key], ".3f") for key in costs),
        ]
        for result in ranked(results)
    ]
    return ["Submission", "Threshold", "Best in hindsight", "Points lost", "AUC", *costs.values()], rows


def group_table(title: str, groups: Mapping[str, Mapping[str, Any]], mark_claims: bool = False) -> Rows:
    """With `mark_claims`, the groups whose intervals are over claims get a mark."""
    rows = []
    for name, metrics in groups.items():
        mark = f" {OVER_CLAIMS}" if mark_claims and metrics["resampled"] == "claims" else ""
        counts = metrics["genuine"], metrics["impostor"]
        rows.append([f"{name or BLANK}{mark}", *counts, *_with_intervals(metrics, SHOWN_BY_GROUP)])
    return [title, "Genuine", "Impostor", *(METRIC_NAMES[key] for key in SHOWN_BY_GROUP)], rows


def breakdown_table(results: Results, column: str) -> Rows:
    """One row per group, or with several submissions one row per group and submission."""
    rows_by_submission = {}
    for result in ranked(results):
        header, rows = group_table(column, result["by"][column], mark_claims=result["resampled"] == "people")
        rows_by_submission[result["name"]] = rows
    if len(results) == 1:
        return header, rows
    merged = []
    for same_group in zip(*rows_by_submission.values(), strict=True):
        for index, (name, (group, *cells)) in enumerate(zip(rows_by_submission, same_group, strict=True)):
            merged.append([group if index == 0 else "", name, *cells])
    return [column, "Submission", *header[1:]], merged


def breakdown_notes(results: Results, column: str) -> list[str]:
    result, notes = results[0], []
    groups = result["by"][column].values()
    if sum(group["impostor"] for group in groups) > result["impostor"]:
        notes.append("Groups share impostor claims, since a column has values only for genuine claims.")
    if result["resampled"] == "people" and any(group["resampled"] == "claims" for group in groups):
        notes.append(f"{OVER_CLAIMS} One person only: the intervals are over claims, and hold for that person alone.")
    return notes


def weights_table(provenance: Mapping[str, Any]) -> Rows:
    header = ["Input", "Weight"]
    columns = [provenance["inputs"], [f"{weight:z.3f}" for weight in provenance["weights"]]]
    if provenance["validation"]:
        header, columns = [*header, "Validation EER"], [*columns, provenance["validation"]["input_eers"]]
    return header, [list(row) for row in zip(*columns, strict=True)]


def fusion_sentences(provenance: Mapping[str, Any], threshold: float) -> list[str]:
    done = (
        f"Fused by {provenance['method']}. The weights are {SOURCES[provenance['weights_from']]}; "
        f"the threshold, {threshold:.4g}, is {SOURCES[provenance['threshold_from']]}."
    )
    if not (found := provenance["validation"]):
        return [done, "Whether fusion helped is not known: check with `stepup score` where you have the truth."]
    unseen = ", each scored with weights fitted on the others" if provenance["weights_from"] == "validation" else ""
    return [
        done,
        f"{VERDICTS[found['verdict']]}, {found['best_input']}, on {found['people']} validation people{unseen}: "
        f"EER {found['fused_eer']:.2f}%, a difference of {found['difference']:+z.2f} points "
        f"(95% interval {format_interval(found['interval'], signed=True)}).",
    ]
