"""`run` on real feet in real sole patterns. The test people, and the soles that they wear, are new to it.

    python benchmarks/soles.py CADWALK_FOLDER SOLES.npz WORK_FOLDER

Finished work in WORK_FOLDER is kept. See `cohorts.py` for how the data sets are made.
"""

import sys
from pathlib import Path

from cohorts import Cohort, other_build, read_soles, real_people
from galleries import Result, draw_galleries, measure, pca_lda_matcher, separate_strides, system_matcher, write_gallery

import stepup
from stepup.data.layout import TRAINING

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


def row(*cells: str, result: Result) -> None:
    figures = result.eer_with_interval(), *(f"{result.eer_in_shoe(same):.2f}" for same in (True, False))
    print(f"| {' | '.join([*cells, *figures])} | {result.threshold_cost():.2f} |", flush=True)


def main(cadwalk: Path, soles_file: Path, work: Path) -> None:
    print("| System | Test people | EER (95% interval) | In the enrolled shoe | In another | Threshold's cost |")
    found: dict[str, list[Result]] = {"PCA + LDA": [], "run": []}
    for number in range(len(FOLDS)):
        folder = work / f"fold{number + 1}"
        if not (folder / "data").exists():
            write_fold(cadwalk, soles_file, folder, number)
        system = stepup.load_system(stepup.run(folder / "data", folder / "run", MINUTES).system)
        groups = [separate_strides(folder / group) for group in GROUPS]
        matchers = pca_lda_matcher(stepup.load_dataset(folder / "data").training), system_matcher(system)
        for (name, results), matcher in zip(found.items(), matchers, strict=True):
            results.append(measure(matcher, groups))
            row(name, folder.name, result=results[-1])
    for name, results in found.items():
        row(name, "all", result=Result.joined(results))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
