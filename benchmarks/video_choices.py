"""Choose the body signature's weights and projection by nested folds of people, on KTH under $STEPUP_TEST_DATA.

Each outer fold chooses on about half of the people, and measures its choice on the other half. Both halves are measured
as `gaitvideo evaluate --split-by scenario` does with kNN: closed-set error, and EER with the projection fitted on other
people. The outer figures show how much of the gain carries over to people who had no part in the choice.
"""

import os
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

import gaitvideo
from eval import eer, group_folds, subject_folds
from gaitvideo.recognition.classify import knn
from gaitvideo.recognition.projection import Projection, ProjectionOptions, compact
from gaitvideo.signatures.body import PARTS, split_signature

REPEATS = 5
BAND_PARTS = "mean bands", "bands by phase", "swing"
# Factors on the weight of the bands, and the projection's `between` and `pull`.
CANDIDATES = list(product((0, 1, 2), (0, 0.3), (0, 0.25, 0.5)))


def reweighted(vectors: np.ndarray, bands: float) -> np.ndarray:
    shapes = {name: part.size for name, part in split_signature(vectors[0]).items()}
    return vectors * np.concatenate([np.full(shapes[name], bands if name in BAND_PARTS else 1) for name in PARTS])


class Candidate:
    """One choice of weights and projection, which can be measured on any set of clips."""

    def __init__(self, clips: list[gaitvideo.Clip], vectors: np.ndarray, options: ProjectionOptions) -> None:
        self.people = np.array([clip.subject for clip in clips])
        self.scenarios = np.array([clip.column("scenario") for clip in clips])
        self.found, self.vectors, self.options = vectors.any(1), compact(vectors.astype(float)), options

    def claims(self, tested: np.ndarray, fitting: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Labels, scores and right names. Without `fitting`, the projection is fitted on the enrolled clips."""
        labels, scores, right = [], [], []
        for gallery, probes in group_folds(self.scenarios[tested]):
            gallery, probes = tested[gallery][self.found[tested[gallery]]], tested[probes]
            rows = gallery if fitting is None else fitting[self.found[fitting]]
            project, people = Projection.fit(self.vectors[rows], self.people[rows], self.options), self.people[gallery]
            table = knn(
                project.pull_to_means(project(self.vectors[gallery]), people), people, project(self.vectors[probes])
            )
            own = self.people[probes, None] == np.unique(people)
            labels.append(own.ravel())
            scores.append(np.where(self.found[probes, None], table, -9).ravel())
            right.append(own[np.arange(len(own)), table.argmax(1)] & self.found[probes])
        return np.concatenate(labels), np.concatenate(scores), np.concatenate(right)

    def inner_loss(self, rows: np.ndarray) -> float:
        """Error plus EER, from these clips alone."""
        eers = [
            eer(*self.claims(rows[tested], rows[fitting])[:2])
            for seed in range(3)
            for fitting, tested in subject_folds(self.people[rows], 2, seed)
        ]
        return 100 * (1 - self.claims(rows, None)[2].mean()) + float(np.mean(eers))

    def outer(self, chosen_on: np.ndarray, tested: np.ndarray) -> tuple[float, float]:
        """Accuracy and EER of the tested people."""
        return 100 * self.claims(tested, None)[2].mean(), eer(*self.claims(tested, chosen_on)[:2])


def main() -> None:
    manifest = Path(os.environ["STEPUP_TEST_DATA"], "kth", "passes.csv")
    old, new = (gaitvideo.evaluate(manifest, gaitvideo.Settings(version=v), split_by="scenario") for v in (1, 2))
    first, shipped = (Candidate(one.clips, one.vectors, one.projection_options) for one in (old, new))
    candidates = {
        key: Candidate(
            new.clips, reweighted(new.vectors, key[0]), replace(new.projection_options, between=key[1], pull=key[2])
        )
        for key in CANDIDATES
    }
    figures: dict[str, list[tuple[float, float]]] = {"version 1": [], "chosen in each fold": [], "as shipped": []}
    choices = []
    for seed in range(REPEATS):
        for chosen_on, tested in subject_folds(first.people, 2, seed):
            choices.append(min(candidates, key=lambda key: candidates[key].inner_loss(chosen_on)))
            for name, candidate in zip(figures, (first, candidates[choices[-1]], shipped), strict=True):
                figures[name].append(candidate.outer(chosen_on, tested))
    print("| Settings | Accuracy among 6 or 7 people | Subject-disjoint EER |\n| --- | --- | --- |")
    for name, measured in figures.items():
        print("| {} | {:.1f} | {:.1f} |".format(name, *np.mean(measured, axis=0)))
    for name, values in zip(("bands", "between", "pull"), zip(*choices, strict=True), strict=True):
        print(f"Times chosen, {name}: {dict(sorted(Counter(values).items()))}")


if __name__ == "__main__":
    main()
