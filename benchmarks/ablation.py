"""What each part of the compact recipe and its back end is worth, on folds of training people.

python benchmarks/ablation.py CADWALK_COMPETITION WORK_FOLDER
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from altered import write_with_shoes

import stepup
from eval import eer, subject_folds
from stepup.data.strides import Strides
from stepup.experiment.member import Backend, fit_member
from stepup.hardware import find_hardware
from stepup.models.compact import RECIPE
from stepup.training.loop import Training

STEPS = 400
FOLDS = 3
SWITCHES = ("soles", "people", "batches", "whitening", "S-norm")
LEFT_OUT = ((), ("S-norm",), ("whitening", "S-norm"), ("batches",), ("people",), ("soles",), RECIPE.augment)


def errors(strides: Strides) -> list[float]:
    """The EER of each row, averaged over folds. Each fold has a seed of its own."""
    hardware, found = find_hardware(), []
    for seed, (trained, tested) in enumerate(subject_folds(strides.person, FOLDS)):
        members = {}
        for off in LEFT_OUT:
            recipe = replace(
                RECIPE,
                epochs=1,
                augment=tuple(name for name in RECIPE.augment if name not in off),
                strides_per_person=None if "batches" in off else RECIPE.strides_per_person,
            )
            if recipe not in members:
                training = Training(recipe, strides[trained], strides[tested], hardware, seed, steps_per_epoch=STEPS)
                for step in range(STEPS):
                    training.step(step)
                members[recipe] = fit_member(recipe, training.learner.model, strides[trained], hardware)
            member, trials = members[recipe], training.trials
            held_out = member.embed(trials.strides, hardware)
            backend = Backend(None if "whitening" in off else 0.1, "S-norm" not in off)
            found.append(eer(trials.labels, member.scores(held_out, held_out, trials.claims, backend)))
    return np.reshape(found, (FOLDS, -1)).mean(0).tolist()


def main(cadwalk: Path, work: Path) -> None:
    shod, simulated = work / "cadwalk-with-shoes", work / "development"
    if not shod.exists():
        write_with_shoes(cadwalk, shod)
    if not simulated.exists():
        stepup.simulate(simulated, 40, test_people=20, seed=1)
    sets = {"CAD WALK": cadwalk, "CAD WALK, simulated shoes": shod, "Simulated people": simulated}
    columns = [errors(stepup.load_dataset(root).training) for root in sets.values()]
    print("|", " | ".join([*SWITCHES, *sets]), "|\n|" + " --- |" * (len(SWITCHES) + len(sets)))
    for off, row in zip(LEFT_OUT, zip(*columns, strict=True), strict=True):
        print("|", " | ".join(["-" if name in off else "yes" for name in SWITCHES] + [f"{x:.2f}" for x in row]), "|")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
