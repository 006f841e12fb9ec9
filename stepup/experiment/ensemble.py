"""Carrying out a plan: each member is trained, or resumed, and then embeds all that will be scored."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from eval.support.console import note
from eval.support.errors import InputError
from eval.support.files import fingerprint, write_text
from eval.support.kinds import Kind, marked
from eval.support.tables import read_text
from stepup.data.dataset import Dataset
from stepup.data.protocol import validation_trials
from stepup.experiment import plan
from stepup.experiment.choice import Fold
from stepup.experiment.member import BACKENDS, WHITENING_STRIDES, Member, fit_member
from stepup.hardware import Hardware, memory_advice
from stepup.models.checkpoint import describe_recipe, load_checkpoint
from stepup.models.prepared import content_key
from stepup.models.recipe import Recipe
from stepup.training.loop import Training

PLAN_VERSION = 1
PLAN = Kind("run plan", (".json",), marked(rb'"held_out"'))


@dataclass(frozen=True, eq=False)
class Fitted:
    """A finished member, with its reduced embeddings of its fold's trials."""

    job: plan.Job
    member: Member
    history: list[dict[str, float]]
    held_out: np.ndarray
    references: np.ndarray
    probes: np.ndarray


class Ensemble:
    def __init__(
        self, dataset: Dataset, folder: Path, recipes: Sequence[Recipe], hardware: Hardware, seed: int
    ) -> None:
        self.dataset, self.folder, self.hardware, self.seed = dataset, folder, hardware, seed
        self.recipes = {recipe.name: recipe for recipe in recipes}
        self.references, self.probes = dataset.competition()
        self.groups = plan.held_out_people(dataset.training.people, seed)
        self.trials = [validation_trials(dataset.training.of_people(group)) for group in self.groups]
        self.plan_path = folder / "plan.json"
        described = [describe_recipe(recipe) for recipe in recipes]
        self.inputs = {"training data": content_key(dataset.training), "recipes": fingerprint(described), "seed": seed}

    def save_plan(self, jobs: Sequence[plan.Job], minutes: float) -> None:
        content = {"format_version": PLAN_VERSION, "inputs": self.inputs, "minutes": minutes, "held_out": self.groups}
        write_text(self.plan_path, json.dumps(content | {"jobs": list(map(asdict, jobs))}, indent=1), PLAN)

    def saved_plan(self, minutes: float | None) -> tuple[list[plan.Job], float] | None:
        remedy = "Choose another --output-dir, or remove this one"
        if not self.plan_path.exists():
            if any((self.folder / name).exists() for name in ("submission.zip", "report.html", "system.pt", "members")):
                raise InputError("holds results that this run would replace", remedy, self.folder)
            return None
        try:
            saved = json.loads(read_text(self.plan_path))
            version, jobs = saved["format_version"], [plan.Job(**job) for job in saved["jobs"]]
            changed = [name for name, value in self.inputs.items() if saved["inputs"][name] != value]
            changed += ["minutes"] * (minutes not in (None, saved["minutes"]))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError("is damaged", remedy, self.plan_path) from error
        if version != PLAN_VERSION:
            raise InputError(f"has format version {version}", "Upgrade stepup-gait", self.plan_path)
        if changed:
            raise InputError(f"holds a run with other {' and '.join(changed)}", remedy, self.folder)
        return jobs, saved["minutes"]

    def new_plan(self, deadline: float) -> list[plan.Job]:
        training, recipes = self.dataset.training, list(self.recipes.values())
        timings = []
        for recipe in recipes:
            with memory_advice(recipe.batch_size):
                timings.append(plan.time_recipe(recipe, training, self.hardware))
        validated = (plan.EPOCHS + 1) * len(self.trials[0].strides)
        embedded = min(len(training) // 2, WHITENING_STRIDES) + len(self.references) + len(self.probes) + validated
        left = deadline - time.monotonic()
        return plan.plan_jobs(recipes, timings, len(self.groups), len(training), embedded, left, self.seed)

    def fit(self, job: plan.Job) -> Fitted:
        """Train a member, or go on from its checkpoint, then embed with it."""
        recipe, group, everyone = self.recipes[job.recipe], self.groups[job.fold], self.dataset.training
        strides, history = everyone.of_people(set(everyone.people) - set(group)), []
        if job.steps:
            folder, recipe = self.folder / "members" / job.name, replace(recipe, epochs=plan.EPOCHS)
            last = load_checkpoint(folder / "last.pt", recipe) if (folder / "last.pt").exists() else None
            if last is None or last.step < job.steps:
                held_out, per_epoch = everyone.of_people(group), job.steps // plan.EPOCHS
                training = Training(recipe, strides, held_out, self.hardware, job.seed, steps_per_epoch=per_epoch)
                if last:
                    training.restore(last)
                training.run(folder, quiet=True)
                # The last weights, not the best: choosing an epoch would spend the held-out people.
                last = load_checkpoint(folder / "last.pt", recipe)
            model, history = last.model(), last.history
        else:
            model = recipe.build()
        member = fit_member(recipe, model, strides, self.hardware)
        parts = (self.trials[job.fold].strides, self.references, self.probes)
        return Fitted(job, member, history, *(member.embed(part, self.hardware) for part in parts))

    def fit_all(self, jobs: list[plan.Job], minutes: float, deadline: float) -> list[Fitted]:
        fitted, started = [], time.monotonic()
        for index in range(len(jobs)):
            note(f"Member {index + 1} of {len(jobs)}: {jobs[index].name}")
            fitted.append(self.fit(jobs[index]))
            # If the machine has slowed down, members not yet begun train less, and the saved plan says so.
            rest, left = jobs[index + 1 :], deadline - time.monotonic() - plan.RESERVE / 3 * 60 * minutes
            shorter = plan.revised(jobs, index + 1, time.monotonic() - started, left)
            if shorter != rest and not any((self.folder / "members" / job.name).exists() for job in rest):
                jobs[index + 1 :] = shorter
                self.save_plan(jobs, minutes)
        return fitted

    def fold(self, index: int, fitted: Sequence[Fitted]) -> Fold:
        scores = defaultdict(list)
        for one in fitted:
            if one.job.fold == index:
                claims = self.trials[index].claims
                scores[one.job.recipe].append(
                    [one.member.scores(one.held_out, one.held_out, claims, backend) for backend in BACKENDS]
                )
        by_backend = {name: dict(zip(BACKENDS, np.mean(seeds, 0), strict=True)) for name, seeds in scores.items()}
        return Fold(self.trials[index], by_backend)
