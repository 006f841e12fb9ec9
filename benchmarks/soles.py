"""`run` on real feet in real sole patterns. The test people, and the soles that they wear, are new to it.

    python benchmarks/soles.py CADWALK_FOLDER SOLES.npz WORK_FOLDER [CHECKOUT_OF_RELEASE_0.1]

Finished work in WORK_FOLDER is kept. See `cohorts.py` for how the data sets are made.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from cohorts import Cohort, other_build, read_soles, real_people
from galleries import (
    Matcher,
    Result,
    draw_galleries,
    measure,
    pca_lda_matcher,
    separate_strides,
    system_matcher,
    write_gallery,
)

import stepup
from eval.matching.claims import Claims
from stepup.data.layout import TRAINING
from stepup.data.protocol import competition_claims
from stepup.data.strides import Strides
from submissions import read_submission

MINUTES = 5
# The test people of each fold. Those of the first, and their soles, had no part in designing the recipes.
FOLDS = (range(1001, 1016), range(1, 21), range(21, 41))
# How the test people of a fold are recorded. Each entry is another draw of their shoes.
GROUPS = ("shoes-1", "shoes-2", "shoes-3", "other-build")


def write_fold(cadwalk: Path, soles_file: Path, folder: Path, number: int) -> None:
    everyone, soles = real_people(cadwalk), read_soles(soles_file)
    tested = {person: everyone.pop(person) for person in FOLDS[number]}
    is_unseen = [(place + 1) % len(FOLDS) == number for place in range(len(soles))]
    seen, unseen = ([sole for sole, new in zip(soles, is_unseen, strict=True) if new == kind] for kind in (0, 1))
    for seed, group in enumerate(GROUPS):
        # Everyone shares the first sole, so each draw starts with another one.
        rotated = unseen[seed:] + unseen[:seed]
        cohort = Cohort(rotated, build=other_build) if group == "other-build" else Cohort(rotated)
        cohort.write(folder / group, tested, seed + 1)
    Cohort(seen).write(folder / "data" / TRAINING, everyone, seed=0)
    first = separate_strides(folder / GROUPS[0])
    write_gallery(folder / "data", first, next(draw_galleries(first)))


def release_1_matcher(checkout: Path, folder: Path) -> Matcher:
    """Release 0.1 does its own run. We score with its system, after checking that we get the scores of its zip."""
    data, output = folder.resolve() / "data", folder.resolve() / "release-0.1"
    if not (output / "system.pt").exists():
        command = ["run", "--dataset-root", data, "--output-dir", output, "--minutes", str(MINUTES)]
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        subprocess.run([sys.executable, "-m", "stepup", *command], cwd=checkout, env=environment, check=True)
    system, parts = stepup.load_system(output), stepup.load_dataset(data).competition()
    ours = system.scorer.scores(*map(system.transformed, parts), competition_claims(*parts))
    np.testing.assert_allclose(ours, read_submission(output / "submission.zip").scores, atol=1e-3)

    def of_group(strides: Strides) -> Callable[[Claims], np.ndarray]:
        embedded = system.transformed(strides)
        return partial(system.scorer.margins, embedded, embedded)

    return of_group


def row(*cells: str, result: Result) -> None:
    figures = result.eer_with_interval(), *(f"{result.eer_in_shoe(same):.2f}" for same in (True, False))
    print(f"| {' | '.join([*cells, *figures])} | {result.threshold_cost():.2f} |", flush=True)


def main(cadwalk: Path, soles_file: Path, work: Path, release_1: Path | None = None) -> None:
    print("| System | Test people | EER (95% interval) | In the enrolled shoe | In another | Threshold's cost |")
    found: dict[str, list[Result]] = {}
    for number in range(len(FOLDS)):
        folder = work / f"fold{number + 1}"
        if not (folder / "data").exists():
            write_fold(cadwalk, soles_file, folder, number)
        system = stepup.load_system(stepup.run(folder / "data", folder / "run", MINUTES).system)
        groups = [separate_strides(folder / group) for group in GROUPS]
        matchers = {"PCA + LDA": pca_lda_matcher(stepup.load_dataset(folder / "data").training)}
        if release_1:
            matchers["run, release 0.1"] = release_1_matcher(release_1, folder)
        for name, matcher in (matchers | {"run": system_matcher(system)}).items():
            found.setdefault(name, []).append(measure(matcher, groups))
            row(name, folder.name, result=found[name][-1])
    for name, results in found.items():
        row(name, "all", result=Result.joined(results))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
