"""Every accuracy figure in docs/video.md, on the KTH walking passes under $STEPUP_TEST_DATA."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

import gaitvideo
from eval import eer, group_folds
from gaitvideo.recognition.classify import CLASSIFIERS, knn
from gaitvideo.recognition.evaluation import Evaluation
from gaitvideo.recognition.matching import match, stranger_threshold
from gaitvideo.recognition.projection import Projection
from gaitvideo.recognition.protocols import CLOSED_SET, SUBJECT_DISJOINT
from gaitvideo.recognition.results import Result

# No setting was chosen by how well these people are recognised.
HELD_BACK = ["person03", "person07", "person11", "person15", "person23"]
DEALS = 10


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")


def accuracy(result: Result) -> str:
    low, high = result.intervals["error"]
    return f"{100 - result.metrics['error']:.1f} ({100 - high:.0f}-{100 - low:.0f})"


def rate(result: Result, key: str) -> str:
    return "{:.1f} ({:.0f}-{:.0f})".format(result.metrics[key], *result.intervals[key])


def held_back_eer(evaluation: Evaluation) -> float:
    """With the projection fitted on the other eight people."""
    people, scenarios = labels(evaluation)
    found, held = np.count_nonzero(evaluation.vectors, axis=1) > 0, np.isin(people, HELD_BACK)
    points = Projection(evaluation.vectors[found & ~held], people[found & ~held], evaluation.recipe)(evaluation.vectors)
    points, people, found = points[held], people[held], found[held]
    genuine: list[bool] = []
    scores: list[float] = []
    for gallery, probes in group_folds(scenarios[held]):
        gallery = gallery[found[gallery]]
        table = np.where(found[probes, None], knn(points[gallery], people[gallery], points[probes]), -1e9)
        scores.extend(table.ravel())
        genuine.extend((people[probes, None] == np.unique(people[gallery])).ravel())
    return eer(genuine, scores)


def labels(evaluation: Evaluation) -> tuple[np.ndarray, np.ndarray]:
    clips = evaluation.clips
    return np.array([clip.subject for clip in clips]), np.array([clip.column("scenario") for clip in clips])


def column(manifest: Path, settings: gaitvideo.Settings) -> tuple[dict[str, str], Evaluation]:
    deals = [gaitvideo.evaluate(manifest, settings, split_by="scenario", seed=seed) for seed in range(DEALS)]
    by_scenario, by_pass = deals[0], gaitvideo.evaluate(manifest, settings, split_by="pass")
    closed, disjoint = by_scenario.result(CLOSED_SET), by_scenario.result(SUBJECT_DISJOINT)
    eers = [deal.result(SUBJECT_DISJOINT).metrics["eer"] for deal in deals]
    right, passes = closed.true == closed.predicted, len(by_scenario.clips)
    scenario = labels(by_scenario)[1][closed.probes]
    figures = {
        "Passes in which a walk is found": f"{passes - len(by_scenario.failures)} of {passes}",
        "Closed-set accuracy, split by scenario": accuracy(closed),
        "... probing d1, d2, d3, d4": ", ".join(
            f"{100 * right[scenario == s].mean():.0f}" for s in np.unique(scenario)
        ),
        "... probing the five held-back people": f"{100 * right[np.isin(closed.true, HELD_BACK)].mean():.1f}",
        "Closed-set accuracy, split by pass": accuracy(by_pass.result(CLOSED_SET)),
        "Subject-disjoint EER, split by scenario": rate(disjoint, "eer"),
        f"... lowest and highest of seeds 0-{DEALS - 1}": f"{min(eers):.1f}, {max(eers):.1f}",
        "... among the five held-back people": f"{held_back_eer(by_scenario):.1f}",
        "Subject-disjoint FNMR at 1% FMR": rate(disjoint, "fnmr@fmr1"),
    }
    return figures, by_scenario


def open_set(evaluation: Evaluation, enrolled_count: int) -> list[str]:
    """As `identify` decides: some people are enrolled from three scenarios, and everyone is probed in the fourth."""
    people, scenarios = labels(evaluation)
    vectors, found = evaluation.vectors, np.count_nonzero(evaluation.vectors, axis=1) > 0
    right, wrong, strangers = [], [], []
    for seed in range(DEALS):
        known = np.isin(people, np.random.default_rng(seed).permutation(np.unique(people))[:enrolled_count])
        for scenario in np.unique(scenarios):
            gallery, probes = known & found & (scenarios != scenario), scenarios == scenario
            scores = match(vectors[gallery], people[gallery], vectors[probes], "body")
            named = found[probes] & (scores.max(1) > stranger_threshold(vectors[gallery], people[gallery], "body"))
            first = np.unique(people[gallery])[scores.argmax(1)] == people[probes]
            right.extend((named & first)[known[probes]])
            wrong.extend((named & ~first)[known[probes]])
            strangers.extend(named[~known[probes]])
    return [str(enrolled_count), *(f"{100 * np.mean(share):.1f}" for share in (right, wrong, strangers))]


def main() -> None:
    data = Path(os.environ["STEPUP_TEST_DATA"])
    manifest, weights = data / "kth" / "passes.csv", data / "detector" / "FastestDet.onnx"
    systems = {
        "body, blob": gaitvideo.Settings("body"),
        "body, yolo": gaitvideo.Settings("body", "yolo", weights),
        "afh, blob": gaitvideo.Settings("afh"),
        "afh, yolo": gaitvideo.Settings("afh", "yolo", weights),
    }
    figures, evaluations = zip(*(column(manifest, settings) for settings in systems.values()), strict=True)
    print_table("With kNN", ["", *systems], [[name, *(own[name] for own in figures)] for name in figures[0]])

    def both(evaluation: Evaluation, classifier: str) -> str:
        closed, disjoint = (evaluation.result(protocol, classifier) for protocol in (CLOSED_SET, SUBJECT_DISJOINT))
        return f"{100 - closed.metrics['error']:.1f} / {disjoint.metrics['eer']:.1f}"

    rows = [[name, *(both(evaluation, name) for evaluation in evaluations)] for name in CLASSIFIERS]
    print_table("Closed-set accuracy / subject-disjoint EER, split by scenario", ["Classifier", *systems], rows)
    wider = [gaitvideo.evaluate(manifest, systems["afh, blob"], split_by=by, pca=0.99) for by in ("scenario", "pass")]
    print_table("afh, blob, kNN, --pca 0.99", ["By scenario", "By pass"], [[both(one, "knn") for one in wider]])
    header = ["People enrolled", "Named rightly", "Named wrongly", "Strangers given a name"]
    print_table("identify", header, [open_set(evaluations[0], count) for count in (2, 3, 4, 7, 10)])


if __name__ == "__main__":
    main()
