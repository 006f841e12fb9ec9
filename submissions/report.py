"""The page and the figures of `stepup score`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from eval import InputError, breakdown, format_interval, plots
from eval.arrays import Flags, Floats, number_values
from eval.groups import group_rows
from eval.report import Page, page_kind
from eval.support.files import PathLike, refuse_overwrite, remove_own, require_writable
from submissions import summary
from submissions.columns import Names
from submissions.model import Submission
from submissions.summary import Results
from submissions.truth import Truth

PAGE_KIND = "score report"
FIGURE_SUFFIXES = (".pdf", ".png")
MAX_HISTOGRAMS = 6
HARDEST_PEOPLE = 10


def require_outputs(
    report: PathLike | None, folder: PathLike | None, inputs: Sequence[object], submissions: int, breakdowns: int
) -> None:
    """Refuse, before any work is done, an output that would replace an input or another file."""
    if report is not None:
        refuse_overwrite(report, [path for path in inputs if isinstance(path, str | os.PathLike)])
        require_writable(report, page_kind(PAGE_KIND))
    if folder is None:
        return
    if Path(folder).exists() and not Path(folder).is_dir():
        raise InputError("is a file, not a folder for the figures", "Choose another output path", folder)
    histograms = [f"scores_{index + 1}" for index in range(min(submissions, MAX_HISTOGRAMS))]
    group_curves = [f"det_by_{index + 1}" for index in range(breakdowns)]
    for stem in ("det", "roc", *histograms, *group_curves):
        for suffix in FIGURE_SUFFIXES:
            require_writable(Path(folder, stem + suffix), plots.FIGURE)


def write_report(
    results: Results,
    inputs: Sequence[Submission],
    truth: Truth,
    groups: Mapping[str, Names],
    report: PathLike | None,
    folder: PathLike | None,
) -> None:
    """Write the page to `report` and the figures into `folder`. Either may be None."""
    own = {result["name"]: one for result, one in zip(results, inputs, strict=True)}
    ranked = {result["name"]: own[result["name"]] for result in summary.ranked(results)}
    best_name, best = next(iter(ranked.items()))
    overall = _figures(ranked, truth)
    by_group = {column: _group_figure(best_name, best, truth, column, values) for column, values in groups.items()}
    if folder is not None:
        extra = {f"det_by_{number}": one for number, one in enumerate(by_group.values(), 1) if one}
        _save_figures({stem: figure for stem, (figure, _) in (overall | extra).items()}, Path(folder))
    if report is not None:
        page = Page("Verification report", PAGE_KIND)
        _add_leaderboard(page, results, truth)
        _add_figures(page, results, list(overall.values()))
        for column, captioned in by_group.items():
            page.heading(f"By {column}")
            page.table(*summary.breakdown_table(results, column))
            for note in summary.breakdown_notes(results, column):
                page.paragraph(note)
            if captioned:
                page.figure(*captioned)
        _add_hardest_people(page, best_name, best, truth)
        page.save(report)


def _save_figures(figures: Mapping[str, Figure], folder: Path) -> None:
    """Save each by its stem, and remove those of an earlier call that are not drawn again."""
    paths = {folder / (stem + suffix): figure for stem, figure in figures.items() for suffix in FIGURE_SUFFIXES}
    for path, figure in paths.items():
        plots.save_figure(figure, path)
    numbered = [path for path in folder.iterdir() if re.fullmatch(r"(scores|det_by)_\d+\.(pdf|png)", path.name)]
    remove_own(set(numbered) - set(paths), plots.FIGURE)


def _figures(ranked: dict[str, Submission], truth: Truth) -> dict[str, tuple[Figure, str]]:
    """Draw the figures of all claims. Return each with its caption, under its file name without a suffix."""
    systems = {name: (truth.labels, one.scores) for name, one in ranked.items()}
    figures = {
        "det": (plots.det(systems), "DET curve: lower left is better. A dot marks the EER."),
        "roc": (plots.roc(systems), "ROC curve: upper left is better."),
    }
    for number, (name, one) in enumerate(list(ranked.items())[:MAX_HISTOGRAMS], 1):
        figure = plots.histograms(truth.labels, one.scores, one.threshold if one.has_threshold else None)
        figures[f"scores_{number}"] = figure, f"Scores of {name}."
    return figures


def _group_figure(
    name: str, submission: Submission, truth: Truth, column: str, groups: Names
) -> tuple[Figure, str] | None:
    systems = {
        summary.group_name(values) or summary.BLANK: (truth.labels[rows], submission.scores[rows])
        for values, rows in group_rows(truth.labels, groups).items()
        if 0 < truth.labels[rows].sum() < len(rows)
    }
    if not 2 <= len(systems) <= len(plots.COLOURS):
        return None
    return plots.det(systems), f"DET curve of {name} for each {column}."


def _add_leaderboard(page: Page, results: Results, truth: Truth) -> None:
    best = summary.ranked(results)[0]
    by_people = "" if truth.people is None else f", by {len(set(truth.people.tolist())):,} people"
    has_eer = "has the lowest equal error rate," if len(results) > 1 else "has an equal error rate of"
    page.paragraph(
        f"{len(truth.labels):,} claims in {truth.table.path.name}{by_people}: {best['genuine']:,} genuine and "
        f"{best['impostor']:,} impostor. {best['name']} {has_eer} "
        f"{best['eer']:.2f}% ({format_interval(best['intervals']['eer'])})."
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
        "'Points lost' is how much higher the balanced accuracy would be at the best threshold for these claims. "
        "For minDCF (1% genuine, equal costs) and the Cllr figures, 0 is perfect, "
        "and 1 is no better than ignoring the scores."
    )
    page.table(*summary.threshold_table(results))
    for figure, caption in figures[2:]:
        page.figure(figure, caption)


def _add_hardest_people(page: Page, name: str, submission: Submission, truth: Truth) -> None:
    ids = truth.people if truth.claimed is None else truth.claimed
    if ids is None or not submission.has_threshold:
        return
    names, person = number_values(ids)
    errors = (submission.scores >= submission.threshold) != truth.labels

    def rate_per_person(counted: Flags) -> Floats:
        return np.bincount(person, errors & counted) / np.maximum(np.bincount(person, counted), 1)

    fnmr, fmr = rate_per_person(truth.labels), rate_per_person(~truth.labels)
    enrolled = np.unique(person[truth.labels])
    hardest = enrolled[np.argsort(-(fnmr + fmr)[enrolled], kind="stable")[:HARDEST_PEOPLE]]
    rows = np.isin(person, hardest)
    people = breakdown(truth.labels[rows], submission.scores[rows], submission.threshold, ids[rows])
    page.heading("Hardest people")
    role = "made by" if truth.claimed is None else "to be"
    page.paragraph(
        f"Claims {role} each person, as scored by {name}, with the highest FMR plus FNMR first. "
        "The intervals are over that person's claims."
    )
    page.table(*summary.group_table("Person", {person_id: people[person_id] for person_id in names[hardest].tolist()}))
