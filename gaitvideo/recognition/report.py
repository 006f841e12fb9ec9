"""The HTML report of an evaluation."""

import numpy as np

from eval import confusion_matrix
from eval.plots import confusion, det
from eval.report import Page, page_kind
from eval.support.console import format_interval
from eval.support.files import PathLike, refuse_overwrite, require_writable
from gaitvideo.recognition.plots import MAX_PEOPLE, parallel_coordinates
from gaitvideo.recognition.projection import Projection
from gaitvideo.recognition.protocols import CLOSED_SET, SUBJECT_DISJOINT
from gaitvideo.recognition.results import METRICS, NOBODY, Findings, Result, count_range
from gaitvideo.recognition.strangers import RATES, OpenSet

PAGE_KIND = "video report"
EXPLANATIONS = {
    SUBJECT_DISJOINT: "The projection is fitted on some people; the others are enrolled and probed.",
    CLOSED_SET: "Everyone is enrolled; the projection is fitted on the enrolled clips of each fold.",
}


def require_report_writable(path: PathLike, inputs: list[PathLike]) -> None:
    """Raise `InputError` if a report at `path` would replace anything but an earlier video report."""
    refuse_overwrite(path, inputs)
    require_writable(path, page_kind(PAGE_KIND))


def _add_protocol(page: Page, protocol: str, results: list[Result]) -> None:
    page.heading(protocol.capitalize())
    page.paragraph(EXPLANATIONS[protocol])
    page.paragraph(
        f"{len(results[0].true)} probes, each compared with {count_range(results[0].choices)} people. "
        "Figures are in percent, with 95% intervals over people."
    )
    rows = [
        [
            result.classifier,
            *((result.metrics[key], format_interval(result.intervals[key], decimals=1)) for key in METRICS),
        ]
        for result in results
    ]
    page.table(["Classifier", *METRICS.values()], rows)
    page.figure(det({result.classifier: (result.labels, result.scores) for result in results}), "DET curves")
    first = results[0]
    classes = [*np.unique(first.true), *np.setdiff1d(first.predicted, first.true)]
    counts = confusion_matrix(first.true, first.predicted, classes)
    names = ["(no answer)" if name == NOBODY else name for name in classes]
    page.figure(confusion(counts, names), f"Confusion matrix of {first.classifier}")


def _add_open_set(page: Page, open_set: OpenSet) -> None:
    page.heading("Strangers")
    page.paragraph(
        f"These are the decisions of identify, with {count_range(open_set.people_enrolled)} of the people enrolled and "
        "the others as strangers. An enrolled person who is not named is called unknown."
    )
    cells = [(rate, format_interval(interval, decimals=1)) for rate, interval in open_set.rates.values()]
    page.table(list(RATES.values()), [cells])


def _page(evaluation: Findings) -> Page:
    settings = evaluation.settings
    subjects = np.array([clip.subject for clip in evaluation.clips])
    page = Page("Gait recognition from video", PAGE_KIND)
    page.paragraph(
        f"{len(subjects)} clips of {len(set(subjects))} people, {evaluation.design}. "
        f"Signature: {settings.signature}. Detector: {settings.detector}. Failed clips: {len(evaluation.failures)}."
    )
    page.paragraph(
        "Only knn scores each claim on its own, as identify does. The other classifiers are trained to tell the "
        "enrolled people apart, and every impostor here is enrolled, so their EERs do not hold for strangers."
    )
    for note in evaluation.notes:
        page.warning(note)
    for protocol in EXPLANATIONS:
        if results := [result for result in evaluation.results if result.protocol == protocol]:
            _add_protocol(page, protocol, results)

    page.heading("Probed groups, with knn")
    page.table(*evaluation.group_table())
    if evaluation.open_set:
        _add_open_set(page, evaluation.open_set)

    page.heading("Signatures")
    found = evaluation.vectors.any(1)
    vectors, people = evaluation.vectors[found], subjects[found]
    page.figure(
        parallel_coordinates(Projection.fit(vectors, people, evaluation.projection_options)(vectors), people),
        f"Parallel coordinates: one line per clip, for up to {MAX_PEOPLE} people. This projection was fitted on all "
        "the clips, so people look further apart than new clips of them would.",
    )
    if evaluation.failures:
        page.heading("Failed clips, each counted as an error")
        page.table(["Clip", "Cause"], [(error.path, error.cause) for error in evaluation.failures.values()])
    return page


def write_report(evaluation: Findings, path: PathLike) -> None:
    require_report_writable(path, evaluation.inputs)
    _page(evaluation).save(path)
