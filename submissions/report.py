"""The page and the figures of `stepup score`."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from eval import breakdown, plots
from eval.report import Page
from eval.support.files import PathLike
from submissions import summary
from submissions.model import Submission
from submissions.summary import Results
from submissions.truth import Truth

MAX_HISTOGRAMS = 6
HARDEST_PEOPLE = 10


def write_report(
    results: Results, inputs: Sequence[Submission], truth: Truth, report: PathLike | None, folder: PathLike | None
) -> None:
    own = {result["name"]: one for result, one in zip(results, inputs, strict=True)}
    ranked = {result["name"]: own[result["name"]] for result in summary.ranked(results)}
    best_name, best = next(iter(ranked.items()))
    overall = _figures(ranked, truth)
    by_group = {column: _group_figure(best_name, best, truth, column) for column in results[0]["by"]}
    if folder is not None:
        extra = {f"det_by_{place}": one for place, one in enumerate(by_group.values(), 1) if one}
        for stem, (figure, _) in (overall | extra).items():
            for kind in ("pdf", "png"):
                plots.save_figure(figure, Path(folder, f"{stem}.{kind}"))
    if report is not None:
        page = Page("Verification report", "score report")
        _add_leaderboard(page, results, truth)
        _add_figures(page, results, list(overall.values()))
        for column, drawn in by_group.items():
            page.heading(f"By {column}")
            page.table(*summary.breakdown_table(results, column))
            if drawn:
                page.figure(*drawn)
        _add_hardest_people(page, best_name, best, truth)
        page.save(report)


def _figures(ranked: dict[str, Submission], truth: Truth) -> dict[str, tuple[Figure, str]]:
    """By file stem, each with its caption."""
    systems = {name: (truth.labels, one.scores) for name, one in ranked.items()}
    figures = {
        "det": (plots.det(systems), "DET curve: lower left is better. A dot marks the EER."),
        "roc": (plots.roc(systems), "ROC curve: upper left is better."),
    }
    for place, (name, one) in enumerate(list(ranked.items())[:MAX_HISTOGRAMS], 1):
        figure = plots.histograms(truth.labels, one.scores, one.threshold if one.has_threshold else None)
        figures[f"scores_{place}"] = figure, f"Scores of {name}."
    return figures


def _group_figure(name: str, submission: Submission, truth: Truth, column: str) -> tuple[Figure, str] | None:
    groups = truth.column(column)
    comparable = sorted(set(groups[truth.labels].tolist()) & set(groups[~truth.labels].tolist()))
    if not 2 <= len(comparable) <= len(plots.COLOURS):
        return None
    systems = {group: (truth.labels[groups == group], submission.scores[groups == group]) for group in comparable}
    return plots.det(systems), f"DET curve of {name} for each {column}."


def _add_leaderboard(page: Page, results: Results, truth: Truth) -> None:
    best = summary.ranked(results)[0]
    walkers = "" if truth.people is None else f", by {len(set(truth.people.tolist())):,} people"
    page.paragraph(
        f"{len(truth.labels):,} claims in {truth.table.path.name}{walkers}: {best['genuine']:,} genuine and "
        f"{best['impostor']:,} impostor. {best['name']} has {'the lowest' if len(results) > 1 else 'an'} equal error "
        f"rate{',' if len(results) > 1 else ' of'} {best['eer']:.2f}% ({summary.span(best['intervals']['eer'])})."
    )
    for result in results:
        for warning in result["warnings"]:
            page.warning(f"{result['name']}: {warning}.")
    page.heading("Leaderboard")
    page.paragraph(summary.interval_note(results))
    page.table(*summary.leaderboard_table(results))
    if len(results) > 1:
        page.heading("Is the lead real?")
        page.paragraph("Both sides are measured on the same resamples. A gap is clear if its interval leaves out zero.")
        page.table(*summary.comparison_table(results))


def _add_figures(page: Page, results: Results, figures: Sequence[tuple[Figure, str]]) -> None:
    page.heading("Error trade-off")
    for figure, caption in figures[:2]:
        page.figure(figure, caption)
    page.heading("Scores and thresholds")
    page.paragraph(
        "Points lost is the balanced accuracy given up against the best threshold in hindsight. "
        "For minDCF (1% genuine, equal costs) and Cllr, 0 is perfect and 1 is no better than ignoring the scores."
    )
    page.table(*summary.threshold_table(results))
    for figure, caption in figures[2:]:
        page.figure(figure, caption)


def _add_hardest_people(page: Page, name: str, submission: Submission, truth: Truth) -> None:
    ids = truth.people if truth.claimed is None else truth.claimed
    if ids is None or not submission.has_threshold:
        return
    people = breakdown(truth.labels, submission.scores, submission.threshold, ids)
    comparable = [(person, row) for person, row in people.items() if row["genuine"]]
    hardest = sorted(comparable, key=lambda item: -(item[1]["fnmr"] + (item[1]["fmr"] or 0)))[:HARDEST_PEOPLE]
    page.heading("Hardest people")
    role = "made by" if truth.claimed is None else "to be"
    page.paragraph(f"Claims {role} each person, as scored by {name}, with the highest FMR plus FNMR first.")
    page.table(*summary.group_table("Person", dict(hardest)))
