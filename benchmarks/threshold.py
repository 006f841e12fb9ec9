"""What the threshold of `run` costs on people who differ from the training people as a group.

    python benchmarks/threshold.py CADWALK_FOLDER SOLES.npz WORK_FOLDER

Finished work in WORK_FOLDER is kept. See `cohorts.py` for how the data sets are made.
"""

import sys
from pathlib import Path

import numpy as np
from cohorts import Cohort, other_build, other_floor, read_soles, real_people
from galleries import write_gallery

import eval
import stepup
from eval.matching.claims import Claims
from stepup.data.layout import TRAINING
from stepup.data.protocol import draw_references
from stepup.data.strides import Strides
from stepup.experiment.scorer import Scorer

STEPS, TRAINING_PEOPLE, DRAWS = 400, 25, 20
# People enrolled, and references per person.
GALLERIES = ((2, 5), (15, 5), (30, 5), (15, 1))


def draw_gallery(tested: Strides, people: int, references: int, rng: np.random.Generator) -> tuple[Claims, np.ndarray]:
    """Every other stride claims to be each enrolled person. Those who set no design choice are enrolled first."""
    enrolled = sorted(rng.permutation(tested.people), key=lambda person: person < 1000)[:people]
    enrolments = [draw_references(tested, person, rng, count=references) for person in enrolled]
    probes = np.setdiff1d(np.arange(len(tested)), np.concatenate(enrolments))
    claims = Claims(enrolments, probes.repeat(people), np.tile(np.arange(people), len(probes)))
    return claims, tested.person[claims.probe] == np.array(enrolled)[claims.target]


def measure(scorer: Scorer, embedded: list[np.ndarray], claims: Claims, labels: np.ndarray) -> list[float]:
    margins = scorer.margins(embedded, embedded, claims)
    found, best = (eval.leaderboard_metrics(labels, margins, at) for at in (0, eval.best_threshold(labels, margins)))
    return [found["eer"], found["fmr"], found["fnmr"], best["bac"] - found["bac"]]


def rows(root: Path, tests: dict[str, Strides], people: int, references: int) -> None:
    first = next(iter(tests.values()))
    write_gallery(root, first, draw_gallery(first, people, references, np.random.default_rng(0))[0])
    system = stepup.load_system(stepup.run(root, root.with_name(f"{root.name}-run"), steps=STEPS).system)
    for name, tested in tests.items():
        embedded, rng, found = system.transformed(tested), np.random.default_rng(1), []
        for _ in range(DRAWS if people < 15 else DRAWS // 4):
            claims, labels = draw_gallery(tested, people, references, rng)
            adapted = system.scorer.adapt(embedded, claims.enrolments)
            found.append([*measure(adapted, embedded, claims, labels), adapted.enrolled_fmr])
        cells = " | ".join(f"{value:.2f}" for value in np.mean(found, 0))
        print(f"| {root.name} | {name} | {people} x {references} | {cells} |", flush=True)


def main(cadwalk: Path, soles_file: Path, work: Path) -> None:
    everyone, soles = real_people(cadwalk), read_soles(soles_file)
    training = {person: strides for person, strides in everyone.items() if person <= TRAINING_PEOPLE}
    others = {person: strides for person, strides in everyone.items() if person > TRAINING_PEOPLE}
    seen, unseen = soles[::2], soles[1::2]
    worlds = {
        "barefoot": (
            Cohort(),
            {"same": Cohort(), "floor": Cohort(floor=other_floor), "build": Cohort(build=other_build)},
        ),
        "shod": (
            Cohort(seen),
            {
                "soles": Cohort(unseen),
                "soles and floor": Cohort(unseen, floor=other_floor),
                "soles and build": Cohort(unseen, build=other_build),
            },
        ),
    }
    print("| Training | Test people's | Gallery | EER | FMR | FNMR | Cost | Enrolled FMR |")
    for world, (cohort, differing) in worlds.items():
        if not (work / world).exists():
            for name, other in differing.items():
                other.write(work / "tests" / name, others, seed=2)
            cohort.write(work / world / TRAINING, training, seed=1)
        tests = {name: stepup.load_dataset(work / "tests" / name).training for name in differing}
        for size in GALLERIES:
            rows(work / world, {name: strides[strides.independent] for name, strides in tests.items()}, *size)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
