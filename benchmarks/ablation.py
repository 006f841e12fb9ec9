"""What each part of the back end and the augmentation is worth, on the first fold of `soles.py`. Run that first.

python benchmarks/ablation.py WORK_FOLDER
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from galleries import Result, measure, separate_strides
from soles import GROUPS

import stepup
from eval import eer
from eval.matching.backend import Backend, Scoring
from eval.matching.claims import Claims
from stepup.data.strides import Strides
from stepup.experiment.embedded import backend_strides
from stepup.experiment.rehearsal import SCORINGS
from stepup.hardware import find_hardware
from stepup.models.embed import embed_strides
from stepup.training.loop import Training

STEPS, SEEDS = 400, 3
USUAL = SCORINGS[0]
# For each row: how it differs from the usual back end.
BACK_ENDS = {
    "Nothing": {},
    "Rivals": {"scoring": replace(USUAL, rivals=False)},
    "Rivals and adaptation": {"scoring": replace(USUAL, rivals=False), "adapts": False},
    "S-norm": {"scoring": replace(USUAL, top_k=None)},
    "The sum and difference of the feet": {"parts": 1},
    "The weight of footwear in the whitening": {"knows_footwear": False},
    "Whitening": {"scoring": replace(USUAL, shrinkage=None)},
}
Embed = Callable[[Strides], np.ndarray]


def embedder(recipe: stepup.Recipe, training: Strides, tested: Strides, seed: int) -> Embed:
    model, hardware = recipe.build(), find_hardware()
    if recipe.trains:
        # The steps are taken directly, so the people given for validation are never looked at.
        loop = Training(recipe, training, tested, hardware, seed, steps=STEPS)
        for step in range(STEPS):
            loop.step(step)
        model = loop.learner.model
    return partial(embed_strides, model, recipe.view, hardware=hardware)


def tested(
    embed: Embed,
    training: Strides,
    groups: list[Strides],
    scoring: Scoring = USUAL,
    parts: int = 2,
    adapts: bool = True,
    knows_footwear: bool = True,
) -> Result:
    strides = backend_strides(training)
    backend = Backend.fit(embed(strides), strides.identity, parts, strides.footwear if knows_footwear else None)

    def of_group(group: Strides) -> Callable[[Claims], np.ndarray]:
        rows = backend.transform(embed(group))

        def score(claims: Claims) -> np.ndarray:
            adapted = backend.adapt(rows, claims.enrolments) if adapts else backend
            return adapted.scores(rows, rows, claims, [scoring])[scoring]

        return score

    return measure(of_group, groups)


def main(folder: Path) -> None:
    training, groups = stepup.load_dataset(folder / "data").training, [separate_strides(folder / one) for one in GROUPS]
    small = stepup.find_recipe("compact-small")

    def seeds_of(recipe: stepup.Recipe) -> list[Embed]:
        return [embedder(recipe, training, groups[0], seed) for seed in range(SEEDS if recipe.trains else 1)]

    def mean_eer(embedders: list[Embed], **changes: object) -> str:
        results = [tested(embed, training, groups, **changes) for embed in embedders]
        return f"{np.mean([eer(result.labels, result.scores) for result in results]):.1f}"

    columns = seeds_of(stepup.find_recipe("timing")), seeds_of(small)
    print("| Left out | `timing` | `compact-small` |")
    for name, changes in BACK_ENDS.items():
        print(f"| {name} | {' | '.join(mean_eer(column, **changes) for column in columns)} |", flush=True)
    for name in small.augment:
        without = small.replace(augment=tuple(other for other in small.augment if other != name))
        print(f"| The augmentation `{name}` | | {mean_eer(seeds_of(without))} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "fold1")
