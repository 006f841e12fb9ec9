"""Accuracy of each signature, detector and classifier, on the KTH walking passes under $STEPUP_TEST_DATA."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import gaitvideo
from gaitvideo.recognition.classify import CLASSIFIERS
from gaitvideo.recognition.evaluation import Evaluation
from gaitvideo.recognition.protocols import CLOSED_SET, SUBJECT_DISJOINT
from gaitvideo.recognition.results import Result


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")


def accuracy(result: Result) -> str:
    low, high = result.intervals["error"]
    return f"{100 - result.metrics['error']:.1f} ({100 - high:.0f}-{100 - low:.0f})"


def rate(result: Result, key: str) -> str:
    return "{:.1f} ({:.0f}-{:.0f})".format(result.metrics[key], *result.intervals[key])


def column(manifest: Path, settings: gaitvideo.Settings) -> tuple[dict[str, str], Evaluation]:
    by_scenario, by_pass = (gaitvideo.evaluate(manifest, settings, split_by=by) for by in ("scenario", "pass"))
    closed, disjoint = by_scenario.result(CLOSED_SET), by_scenario.result(SUBJECT_DISJOINT)
    passes, groups = len(by_scenario.clips), by_scenario.groups(closed)
    figures = {
        "Passes in which a walk is found": f"{passes - len(by_scenario.failures)} of {passes}",
        "Closed-set accuracy, split by scenario": accuracy(closed),
        "... probing d1, d2, d3, d4": ", ".join(f"{group['accuracy']:.0f}" for group in groups),
        "Closed-set accuracy, split by pass": accuracy(by_pass.result(CLOSED_SET)),
        "Subject-disjoint EER, split by scenario": rate(disjoint, "eer"),
        "Subject-disjoint FNMR at 1% FMR": rate(disjoint, "fnmr@fmr1"),
    }
    return figures, by_scenario


def main() -> None:
    data = Path(os.environ["STEPUP_TEST_DATA"])
    manifest, weights = data / "kth" / "passes.csv", data / "detector" / "FastestDet.onnx"
    systems = {
        "body, blob": gaitvideo.Settings("body"),
        "body, yolo": gaitvideo.Settings("body", "yolo", weights),
        "gei, blob": gaitvideo.Settings("gei"),
        "afh, blob": gaitvideo.Settings("afh"),
    }
    figures, evaluations = zip(*(column(manifest, settings) for settings in systems.values()), strict=True)
    print_table("With kNN", ["", *systems], [[name, *(own[name] for own in figures)] for name in figures[0]])

    def both(evaluation: Evaluation, classifier: str) -> str:
        closed, disjoint = (evaluation.result(protocol, classifier) for protocol in (CLOSED_SET, SUBJECT_DISJOINT))
        return f"{100 - closed.metrics['error']:.1f} / {disjoint.metrics['eer']:.1f}"

    rows = [[name, *(both(evaluation, name) for evaluation in evaluations)] for name in CLASSIFIERS]
    print_table("Closed-set accuracy / subject-disjoint EER, split by scenario", ["Classifier", *systems], rows)


if __name__ == "__main__":
    main()
