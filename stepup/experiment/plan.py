"""Which members to train and for how long, given the people, the device and the minutes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from eval import subject_folds
from eval.support.errors import InputError
from stepup.data.strides import Strides
from stepup.hardware import Hardware
from stepup.models.prepared import Prepared
from stepup.models.recipe import Recipe, as_input
from stepup.training.augment import augment
from stepup.training.batches import Loader, fits
from stepup.training.learner import Learner

FOLDS = 4
MOST_PEOPLE_IN_A_FOLD = 15
# Points on a member's training curve.
EPOCHS = 5
# Past either of these a member mostly learns its training people's shoes, so time is better spent on another seed.
MOST_PASSES = 40
MOST_STEPS = 20_000
MOST_SEEDS = 3
# Shares of the training time; a recipe not named here gets 1.
TIME_SHARES = {"compact": 2.0}
# The plan leaves this share of the minutes free, since timings are only estimates.
RESERVE = 0.12
# Fitting a member's back ends, and choosing among them, beside embedding.
SECONDS_PER_MEMBER = 0.7


@dataclass(frozen=True)
class Job:
    recipe: str
    fold: int
    seed: int
    # Zero for a model with nothing to train.
    steps: int
    training_seconds: float
    other_seconds: float

    @property
    def name(self) -> str:
        return f"{self.recipe}-fold{self.fold + 1}-seed{self.seed}"

    @property
    def seconds(self) -> float:
        return self.training_seconds + self.other_seconds


def held_out_people(people: list[int], seed: int) -> list[list[int]]:
    """Disjoint groups; each fold's members train on everyone outside its group."""
    if len(people) < 4:
        raise InputError(f"there are {len(people)} training people", "At least four are needed: add people")
    folds = subject_folds(people, min(FOLDS, len(people) // 2), seed)
    rng = np.random.default_rng(seed)
    return [sorted(people[row] for row in rng.permutation(rows)[:MOST_PEOPLE_IN_A_FOLD]) for _, rows in folds]


def closing_seconds(held_out_claims: int) -> float:
    """Time to keep for the choices, the estimate and the report, which grow with the held-out claims."""
    return 2 + 1e-4 * held_out_claims


def time_recipe(recipe: Recipe, strides: Strides, hardware: Hardware) -> tuple[float, float]:
    """Seconds for a training step, and for embedding one stride."""
    size = 8 if recipe.model.heavy and hardware.device.type == "cpu" else recipe.batch_size
    rows = np.arange(size) % len(strides)
    loader = Loader(Prepared(strides.sample(size), recipe.view), hardware, fits(strides, recipe.view, hardware))
    people = torch.arange(size, device=hardware.device) % (size // 2)
    learner = Learner(recipe, 0, hardware) if recipe.epochs else None
    model = learner.model if learner else recipe.build().to(hardware.device)
    timings = []
    for _ in range(3 if recipe.model.heavy else 9):
        started = time.perf_counter()
        batch = loader(rows)
        if learner:
            learner.step(augment(batch, recipe.augment, 0, people, slice(None)), people, recipe.lr).item()
        stepped = time.perf_counter()
        with torch.no_grad():
            model.eval()(as_input(loader(rows))).sum().item()
        timings.append([(stepped - started) * recipe.batch_size / size, (time.perf_counter() - stepped) / size])
    step, embedding = np.median(timings[1:], axis=0).tolist()
    return step if learner else 0.0, embedding


def _with_steps(job: Job, steps: float) -> Job:
    whole = EPOCHS * max(1, int(steps / EPOCHS))
    return replace(job, steps=whole, training_seconds=job.training_seconds * whole / job.steps)


def fit_to_time(jobs: Sequence[Job], seconds: float) -> list[Job]:
    """Shorten the training of all jobs alike, if they would overrun."""
    training = sum(job.training_seconds for job in jobs)
    available = seconds - sum(job.other_seconds for job in jobs)
    if available >= training:
        return list(jobs)
    return [_with_steps(job, job.steps * available / training) if job.steps else job for job in jobs]


def revised(jobs: Sequence[Job], done: int, elapsed: float, left: float) -> list[Job]:
    """The jobs after the first `done`, shortened if the machine has proved slower than planned."""
    planned, whole = sum(job.seconds for job in jobs[:done]), sum(job.seconds for job in jobs)
    # The first seconds say little about the rest, so the plan's own pace counts as if it had been seen too.
    slowness = max(1.0, (elapsed + whole / 20) / (planned + whole / 20))
    return fit_to_time(jobs[done:], left / slowness)


def plan_jobs(
    recipes: Sequence[Recipe],
    timings: Sequence[tuple[float, float]],
    folds: int,
    training_strides: int,
    embedded_strides: int,
    seconds: float,
    seed: int,
) -> list[Job]:
    others = [SECONDS_PER_MEMBER + embedding * embedded_strides for _, embedding in timings]
    shares = [TIME_SHARES.get(recipe.name, 1.0) if recipe.epochs else 0.0 for recipe in recipes]
    spare = max(0.0, seconds * (1 - RESERVE) / folds - sum(others))
    jobs = []
    for recipe, (step, _), other, share in zip(recipes, timings, others, shares, strict=True):
        if not share:
            jobs += [Job(recipe.name, fold, seed, 0, 0.0, other) for fold in range(folds)]
            continue
        allowed = spare * share / sum(shares) + other
        most = min(MOST_STEPS, MOST_PASSES * training_strides / recipe.batch_size)
        seeds = int(np.clip(allowed // (most * step + other), 1, MOST_SEEDS))
        steps = min(most, (allowed / seeds - other) / step)
        jobs += [
            _with_steps(Job(recipe.name, fold, seed + fold + folds * turn, 1, step, other), steps)
            for fold in range(folds)
            for turn in range(seeds)
        ]
    return sorted(jobs, key=lambda job: job.fold)
