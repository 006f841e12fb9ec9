"""Each built-in recipe alone: its accuracy and its cost on the first fold of `soles.py`, which must have run.

    python benchmarks/families.py WORK_FOLDER [RECIPE ...]

Each trains on one thread, for the same number of passes over the data, and is scored by the usual back end.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from galleries import Matcher, measure, separate_strides
from soles import GROUPS

import stepup
from eval.matching.claims import Claims
from stepup.data.strides import Strides
from stepup.experiment.embedded import fit_backend
from stepup.experiment.member import limited_threads
from stepup.experiment.rehearsal import scorings_of
from stepup.hardware import find_hardware
from stepup.models.embed import embed_strides
from stepup.models.prepared import footstep_bytes, prepare
from stepup.training.loop import Training

PASSES = 10
RECIPES = (
    *("force", "kinetics", "timing", "profile", "compact-small", "compact", "compact-fine"),
    *("temporal", "inception-small", "inception-medium", "inception", "starter", "reference"),
)
# At its published size, `reference` would take hours on a CPU.
SMALLER = {"reference": stepup.View("minmax", (28, 28, 21))}
CPU = find_hardware("cpu")


def matcher_of(recipe: stepup.Recipe, model: stepup.StrideModel, training: Strides) -> Matcher:
    def embed(strides: Strides) -> np.ndarray:
        return embed_strides(model, recipe.view, strides, CPU, saved=False)

    backend = fit_backend(training, embed, recipe.sample_output(model).shape[1])
    usual = scorings_of(backend)[0]

    def of_group(strides: Strides) -> Callable[[Claims], np.ndarray]:
        rows = backend.transform(embed(strides))
        return lambda claims: backend.adapt(rows, claims.enrolments).scores(rows, rows, claims, [usual])[usual]

    return of_group


def row(name: str, training: Strides, groups: list[Strides]) -> None:
    recipe = stepup.find_recipe(name)
    recipe = recipe.replace(view=SMALLER.get(name, recipe.view), epochs=PASSES if recipe.trains else 0)
    prepare([training, *groups], [recipe.view])
    model, pace = recipe.build(), "-"
    if recipe.trains:
        # The steps are taken directly, so the people given for validation are never looked at.
        loop, started = Training(recipe, training, groups[0], CPU, seed=0), time.process_time()
        for step in range(loop.steps):
            loop.step(step)
        model, pace = loop.learner.model, f"{PASSES * len(training) / (time.process_time() - started):,.0f}"
    weights = sum(parameter.numel() for parameter in model.parameters())
    result = measure(matcher_of(recipe, model, training), groups)
    cells = name, result.eer_with_interval(), f"{weights:,}", pace, f"{footstep_bytes(recipe.view) / 1000:.1f}"
    print(f"| {' | '.join(cells)} |", flush=True)


def main(folder: Path, names: list[str]) -> None:
    print("| Recipe | EER (95% interval) | Weights | Strides trained per CPU second | kB per prepared footstep |")
    training, groups = stepup.load_dataset(folder / "data").training, [separate_strides(folder / one) for one in GROUPS]
    with limited_threads(1):
        for name in names or RECIPES:
            row(name, training, groups)


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "fold1", sys.argv[2:])
