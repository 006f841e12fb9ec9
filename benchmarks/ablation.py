"""What each part of the compact recipe and its back end is worth, on folds of training people.

python benchmarks/ablation.py CADWALK_COMPETITION WORK_FOLDER
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from altered import write_with_shoes

import stepup
from eval import eer, subject_folds
from eval.matching.backend import Scoring
from stepup.data.protocol import validation_trials
from stepup.data.strides import Strides
from stepup.experiment.embedded import fit_backend
from stepup.experiment.rehearsal import COHORT_SHARE
from stepup.hardware import find_hardware
from stepup.models.compact import RECIPE
from stepup.models.embed import embed_strides
from stepup.training.loop import Training

STEPS = 400
FOLDS = 3
SWITCHES = ("soles", "people", "batches", "whitening", "S-norm")
LEFT_OUT = ((), ("S-norm",), ("whitening", "S-norm"), ("batches",), ("people",), ("soles",), RECIPE.augment)


def errors(strides: Strides) -> list[float]:
    """The EER of each row, averaged over folds. Each fold has a seed of its own."""
    hardware, found = find_hardware(), []
    for seed, (trained, tested) in enumerate(subject_folds(strides.person, FOLDS)):
        members, trials = {}, validation_trials(strides[tested])
        for off in LEFT_OUT:
            recipe = replace(
                RECIPE,
                augment=tuple(name for name in RECIPE.augment if name not in off),
                strides_per_person=None if "batches" in off else RECIPE.strides_per_person,
            )
            if recipe not in members:
                training = Training(recipe, strides[trained], strides[tested], hardware, seed, steps=STEPS)
                for step in range(STEPS):
                    training.step(step)
                embed = partial(embed_strides, training.learner.model, recipe.view, hardware=hardware, saved=False)
                backend = fit_backend(strides[trained], embed, parts=2)
                members[recipe] = backend, backend.transform(embed(trials.strides))
            backend, held_out = members[recipe]
            scoring = Scoring(None if "whitening" in off else 0.1, None if "S-norm" in off else COHORT_SHARE)
            found.append(eer(trials.labels, backend.scores(held_out, held_out, trials.claims, [scoring])[scoring]))
    return np.reshape(found, (FOLDS, -1)).mean(0).tolist()


def main(cadwalk: Path, work: Path) -> None:
    shod = work / "cadwalk-with-shoes"
    if not shod.exists():
        write_with_shoes(cadwalk, shod)
    sets = {"CAD WALK": cadwalk, "CAD WALK, simulated shoes": shod}
    columns = [errors(stepup.load_dataset(root).training) for root in sets.values()]
    print("|", " | ".join([*SWITCHES, *sets]), "|\n|" + " --- |" * (len(SWITCHES) + len(sets)))
    for off, row in zip(LEFT_OUT, zip(*columns, strict=True), strict=True):
        print("|", " | ".join(["-" if name in off else "yes" for name in SWITCHES] + [f"{x:.2f}" for x in row]), "|")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
