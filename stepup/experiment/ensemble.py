"""Carrying out a plan: which members are finished, and making the others."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eval.support.console import note
from eval.support.errors import InputError
from stepup.data.dataset import Dataset
from stepup.experiment.choice import Fold
from stepup.experiment.clock import FEWEST_STEPS, Clock
from stepup.experiment.member import FinishedMember, RecipeError, Task, load_member
from stepup.experiment.plan import PLAN_FILE, Member, Plan
from stepup.experiment.rehearsal import GallerySize, Rehearsal
from stepup.experiment.workers import Workers
from stepup.models.description import describe_recipe
from stepup.models.prepared import prepare
from stepup.models.recipe import Recipe
from stepup.training.batches import steps_per_epoch

# A member is made again if the time turns out to allow this many times its steps.
REPLACE_FACTOR = 2
# A round may take up to this many times its usual steps, rather than leave too little time for another round.
STRETCH = 3


class Ensemble:
    """A run in progress: its data, its plan, and the members that are finished."""

    def __init__(
        self,
        dataset: Dataset,
        folder: Path,
        plan: Plan,
        recipes: dict[str, Recipe],
        origin: dict[str, Any],
        started: float,
        preparing_workers: int | None = None,
    ) -> None:
        self.folder, self.plan, self.recipes, self.origin = folder, plan, recipes, origin
        self.preparing_workers = preparing_workers
        everyone, size = dataset.training, GallerySize.of(dataset.references)
        self.competition = dataset.competition() if dataset.references else ()
        self.parts = everyone, *self.competition
        self.training = [everyone.of_people(set(everyone.people) - set(fold)) for fold in plan.folds]
        self.rehearsals = [Rehearsal(everyone.of_people(fold), size) for fold in plan.folds]
        self.counted_from = started - plan.timing.seconds_used
        self.fitted = {member.name: found for member in plan.members if (found := load_member(self._task(member)))}

    def _task(self, member: Member) -> Task:
        data = self.training[member.fold], self.rehearsals[member.fold], self.competition
        folder = self.folder / "members" / member.name
        return Task(member, self.recipes[member.recipe], *data, folder, self.plan.threads, self.origin)

    def add_size(self, recipe: Recipe) -> bool:
        """Prepare the data of a larger size and put it in the plan, which then needs a round. False if that fails."""
        try:
            prepare(self.parts, [recipe.view], self.preparing_workers)
            self.recipes[recipe.name], self.plan.recipes[recipe.name] = recipe, describe_recipe(recipe)
            self.plan.timing.growing.append(recipe.name)
        except InputError as error:
            note(f"'{recipe.name}' is not tried: {error}")
        self.plan.timing.tried_sizes.append(recipe.name)
        return recipe.name in self.recipes

    def steps_for(self, recipe: str, epochs: int) -> list[int]:
        """For each fold, the steps in that many passes over its training strides."""
        return [epochs * steps_per_epoch(len(strides), self.recipes[recipe].batch_size) for strides in self.training]

    def save_plan(self) -> None:
        self.plan.timing.seconds_used = time.monotonic() - self.counted_from
        self.plan.save(self.folder / PLAN_FILE)

    @property
    def unfinished(self) -> list[Member]:
        return [member for member in self.plan.members if member.name not in self.fitted]

    def _replan(self, clock: Clock, adjustable: list[Member], fixed: list[Member]) -> list[Member]:
        """Return the `adjustable` members with the steps that fit in the time, within each recipe's limit."""
        most = self.plan.timing.most_steps
        open_ended = {name: STRETCH * steps for name, steps in most.items() if self.recipes[name].epochs is None}
        revised = []
        for member in clock.fitted_to_time(adjustable, fixed, most | open_ended):
            if epochs := self.recipes[member.recipe].epochs:
                member = replace(member, steps=min(member.steps, self.steps_for(member.recipe, epochs)[member.fold]))
            elif member.steps == open_ended.get(member.recipe):
                # There is plenty of time, so this round keeps its usual length and another can follow.
                member = replace(member, steps=most[member.recipe])
            revised.append(member)
        return revised

    def _revise(self, clock: Clock, begun_before: set[str], fresh: Sequence[str]) -> None:
        """Give the waiting members the steps that now fit. A `fresh` member that was far shorter is made again."""
        waiting = [member for member in self.unfinished if member not in clock.ends]
        fixed = [member for member in waiting if member.name in begun_before]
        adjustable = [member for member in waiting if member.name not in begun_before]
        trained = [self.fitted[name].member for name in fresh if self.fitted[name].member.steps]
        for short in sorted(trained, key=lambda member: member.trained_steps):
            possible = self._replan(clock, [*adjustable, short], fixed)[-1].steps
            # The fewest steps are planned even when there is no time for them.
            if possible >= REPLACE_FACTOR * max(short.trained_steps, FEWEST_STEPS):
                adjustable.append(short)
                del self.fitted[short.name]
        for member in self._replan(clock, adjustable, fixed):
            self.plan.update(member)

    def make_members(self, workers: Workers, clock: Clock | None) -> None:
        """Make every member of the plan. A `clock` sets the steps of each just before it begins."""
        finished_before, running = set(self.fitted), set()
        begun_before = {member.name for member in self.unfinished if (self._task(member).folder / "last.pt").exists()}
        while True:
            if clock:
                fresh = [name for name in self.fitted if name not in finished_before | begun_before]
                self._revise(clock, begun_before, fresh)
            self.save_plan()
            if not self.unfinished:
                return
            waiting = [member for member in self.unfinished if member.name not in running]
            if waiting and workers.free and (member := clock.next_member(waiting) if clock else waiting[0]):
                others = [other for other in waiting if other is not member]
                note(f"Making {member.name}" + (f": {member.trained_steps:,} steps" if member.steps else ""))
                running.add(member.name)
                task = self._task(member)
                workers.start(replace(task, seconds=clock.start(member, others)) if clock else task)
                continue
            if not (done := self._next_finished(workers, clock)):
                continue
            running.remove(done.member.name)
            self.fitted[done.member.name] = done
            self.plan.update(done.member)
            if clock:
                clock.finish(done.member, done.pace)

    def _next_finished(self, workers: Workers, clock: Clock | None) -> FinishedMember | None:
        """Wait for a member. None if it belongs to a size that the run added by itself, and that has failed."""
        try:
            done = workers.next_finished()
        except RecipeError as error:
            if (recipe := str(error.path)) not in self.plan.timing.tried_sizes:
                raise
            note(f"The run goes on without more of '{recipe}': {error.cause}")
            self.give_up(recipe)
            if clock:
                clock.ends = {member: end for member, end in clock.ends.items() if member.recipe != recipe}
            return None
        return done if done.member.name in {member.name for member in self.unfinished} else None

    def give_up(self, recipe: str) -> None:
        """Take a recipe's unfinished rounds out of the plan, so that the rest of the run can still be used."""
        failed = {(recipe, member.round) for member in self.unfinished if member.recipe == recipe}
        self.plan.members = [member for member in self.plan.members if (member.recipe, member.round) not in failed]
        self.plan.timing.growing = [name for name in self.plan.timing.growing if name != recipe]
        if self.plan.latest_round(recipe) < 0:
            for by_recipe in (self.recipes, self.plan.recipes, self.plan.timing.pace, self.plan.timing.most_steps):
                by_recipe.pop(recipe, None)
        self.save_plan()

    def in_order(self) -> list[FinishedMember]:
        """The finished members in the plan's order, whichever process made them."""
        return [self.fitted[member.name] for member in self.plan.members]

    def folds(self) -> list[Fold]:
        folds = [Fold(rehearsal, {}) for rehearsal in self.rehearsals]
        for one in self.in_order():
            folds[one.member.fold].scores.setdefault(one.member.recipe, {})[one.member.round] = one.embedded.rehearsed
        return folds
