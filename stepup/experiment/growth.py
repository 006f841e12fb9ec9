"""What deserves the next round of a timed run: longer training of some recipes, and larger sizes of others."""

import time
from dataclasses import dataclass

import numpy as np
import torch

from eval.support.console import note
from eval.support.errors import InputError
from stepup.experiment.choice import Choice, Fold, choose, pooled_labels, recipe_error, soft_error
from stepup.experiment.clock import Clock
from stepup.experiment.embedded import BACKEND_STRIDES
from stepup.experiment.ensemble import Ensemble
from stepup.experiment.plan import Member
from stepup.hardware import Hardware, memory_advice
from stepup.models.catalogue import find_recipe
from stepup.models.prepared import Preparation, preparation_needed
from stepup.models.recipe import Recipe
from stepup.models.sizes import NEXT_SIZE
from stepup.training.augment import augment
from stepup.training.learner import Learner

# A round has helped if it lowers the recipe's held-out error by this share, and no round can help below this error.
LEAST_GAIN, NEGLIGIBLE_ERROR = 0.03, 0.0005
# A recipe with less than this share of the fusion gets further rounds only while each lowers its error by this much.
LEAST_SHARE, FAST_GAIN = 0.05, 0.15
# A larger size is tried only if members of this many steps fit in this share of the time that is left.
FAIR_STEPS, TIME_SHARE_OF_A_SIZE = 300, 0.5
# Its prepared data may take at most this share of the free disk space.
DISK_SHARE_OF_A_SIZE = 0.25
# A training step costs about this many times as much per stride as embedding does.
TRAINING_TO_EMBEDDING = 3
# Of these steps, only the last is timed, since the first ones set up libraries and memory.
TIMED_STEPS = 3


@dataclass(frozen=True, eq=False)
class Standing:
    """What the held-out people say about the finished members."""

    ensemble: Ensemble
    folds: list[Fold]
    choice: Choice

    @classmethod
    def of(cls, ensemble: Ensemble) -> "Standing":
        folds = ensemble.folds()
        return cls(ensemble, folds, choose(folds))

    @property
    def has_errors_left(self) -> bool:
        margins = np.concatenate([self.choice.margins_on(fold) for fold in self.folds])
        return soft_error(pooled_labels(self.folds), margins) > NEGLIGIBLE_ERROR

    def _was_cut_short(self, name: str) -> bool:
        """Whether the latest round was so short that it says little about what more training would do."""
        plan = self.ensemble.plan
        latest = [one for one in plan.members if (one.recipe, one.round) == (name, plan.latest_round(name))]
        return 2 * min(member.trained_steps for member in latest) < plan.timing.most_steps.get(name, 0)

    def deserves_a_round(self, name: str) -> bool:
        latest = self.ensemble.plan.latest_round(name)
        if not latest or self._was_cut_short(name):
            return True
        gain = 1 - recipe_error(self.folds, name) / max(recipe_error(self.folds, name, before_round=latest), 1e-12)
        return gain > (LEAST_GAIN if self.choice.shares.get(name, 0) >= LEAST_SHARE else FAST_GAIN)


def step_seconds(recipe: Recipe, hardware: Hardware) -> float:
    """How long one training step takes, measured on noise. Raises `InputError` if it does not fit in memory."""
    people = torch.arange(recipe.batch_size, device=hardware.device) // (recipe.strides_per_person or 2)
    with memory_advice(recipe.batch_size), torch.random.fork_rng([hardware.device] if hardware.is_gpu else []):
        learner = Learner(recipe, recipe.batch_size, 0, hardware)
        noise = torch.rand(recipe.batch_size, recipe.feet, *recipe.view.size, device=hardware.device)
        for _ in range(TIMED_STEPS):
            started = time.monotonic()
            learner.step(augment(noise, recipe.augment, {"people": people}, slice(None)), people).item()
    return time.monotonic() - started


def untried_sizes(ensemble: Ensemble) -> list[Recipe]:
    """The next size of each family."""
    if not ensemble.plan.timing.tries_sizes:
        return []
    names = [NEXT_SIZE[name] for name in ensemble.plan.timing.growing if name in NEXT_SIZE]
    tried = {*ensemble.recipes, *ensemble.plan.timing.tried_sizes}
    feet = ensemble.training[0].feet_per_sample
    return [find_recipe(name).replace(feet=feet) for name in names if name not in tried]


def _measure_pace(ensemble: Ensemble, recipe: Recipe, hardware: Hardware) -> tuple[float, float]:
    step = step_seconds(recipe, hardware)
    embedded = min(BACKEND_STRIDES, len(ensemble.training[0])) + sum(map(len, ensemble.competition))
    embedded += len(ensemble.rehearsals[0].claim_set.strides)
    return step, embedded * step / (TRAINING_TO_EMBEDDING * recipe.batch_size)


def _seconds_for_a_fair_test(ensemble: Ensemble, clock: Clock, recipe: Recipe, needed: Preparation) -> float:
    members = [Member(recipe.name, fold, 0, FAIR_STEPS) for fold in range(len(ensemble.plan.folds))]
    return needed.seconds + clock.duration(members)


def affordable_sizes(ensemble: Ensemble, clock: Clock, hardware: Hardware) -> list[Recipe]:
    """The next size of each family, if the time, the disk and the memory allow a fair test of it."""
    found, seconds = [], TIME_SHARE_OF_A_SIZE * clock.left
    for recipe in untried_sizes(ensemble):
        needed = preparation_needed(ensemble.parts, recipe.view, ensemble.preparing_workers)
        if needed.disk_share > DISK_SHARE_OF_A_SIZE:
            note(f"'{recipe.name}' is not tried: its prepared data would take {needed.bytes / 1e9:.1f} GB of disk")
            continue
        try:
            clock.pace[recipe.name] = clock.pace.get(recipe.name) or _measure_pace(ensemble, recipe, hardware)
        except InputError as error:
            note(f"'{recipe.name}' is not tried: {error.cause}")
            continue
        if (needed_seconds := _seconds_for_a_fair_test(ensemble, clock, recipe, needed)) <= seconds:
            found.append(recipe)
            seconds -= needed_seconds
    return found
