"""Planning by the minutes, on a pretended machine whose time and speed the tests set."""

import time
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

import stepup
from eval import InputError
from stepup.experiment import growth
from stepup.experiment.ensemble import Ensemble
from stepup.experiment.member import FinishedMember, RecipeError
from stepup.experiment.plan import Plan, Timing, draw_folds
from stepup.experiment.rehearsal import SCORINGS
from stepup.experiment.rounds import CLOSING_SECONDS, train_members
from stepup.hardware import find_hardware, out_of_memory
from stepup.models.prepared import Preparation

STEP_SECONDS = {"profile": 0, "compact": 0.4, "temporal": 0.1}
SIZE_SECONDS = {
    "compact-fine": 0.5,
    "compact-large": 50,
    "inception-small": 0.2,
    "inception-medium": 0.6,
    "inception": 9,
}


class Machine:
    """Stands in for the workers. `slowness(now)` scales all work, and `gap(steps)` is how good a member is."""

    def __init__(self, count, slowness=lambda now: 1, gap=lambda steps: steps**0.2, useful=None):
        self.count, self.slowness, self.gap, self.useful = count, slowness, gap, useful
        self.hardware = find_hardware("cpu")
        self.now, self.running, self.made = 0.0, [], []

    @property
    def free(self):
        return len(self.running) < self.count

    def start(self, task):
        member, now, steps = task.member, self.now, 0
        while steps < member.steps and now - self.now < task.seconds:
            now, steps = now + (STEP_SECONDS | SIZE_SECONDS)[member.recipe] * self.slowness(now), steps + 1
        pace = (now - self.now) / max(steps, 1), 1.0 * self.slowness(now)
        member = replace(member, stopped_at=steps if steps < member.steps else None)
        labels = np.pad(task.rehearsal.labels, (0, task.rehearsal.length - len(task.rehearsal.labels)))
        gap = self.gap(steps) if self.useful in (None, member.recipe) else 0
        scores = gap * labels + np.random.default_rng(member.fold).normal(size=len(labels))
        embedded = SimpleNamespace(rehearsed=dict.fromkeys(SCORINGS, scores))
        self.running.append((now + pace[1], FinishedMember(member, {}, [], embedded, pace)))

    def next_finished(self):
        self.running.sort(key=lambda job: job[0])
        self.now, fitted = self.running.pop(0)
        self.made.append(fitted.member)
        return fitted


@pytest.fixture
def start(data, tmp_path, monkeypatch):
    monkeypatch.setattr(growth, "step_seconds", lambda recipe, _: SIZE_SECONDS[recipe.name])
    monkeypatch.setattr("stepup.experiment.ensemble.prepare", Mock())

    def begin(machine, minutes, tries_sizes=False, **recipes):
        monkeypatch.setattr(time, "monotonic", lambda: machine.now)
        dataset = stepup.load_dataset(data)
        recipes = {name: stepup.find_recipe(name).replace(batch_size=8) for name in STEP_SECONDS} | recipes
        plan = Plan("", 0, draw_folds(dataset.training.people, 0), 1, timing=Timing(tries_sizes=tries_sizes))
        origin = {"data": "", "versions": {"stepup-gait": ""}}
        ensemble = Ensemble(dataset, tmp_path, plan, recipes, origin, machine.now)
        train_members(ensemble, machine, [], minutes, None)
        return ensemble

    return begin


def longest(ensemble, recipe):
    """The steps of the shortest member in the recipe's longest round."""
    rounds = {member.round for member in ensemble.plan.members}
    own = [
        [one.trained_steps for one in ensemble.plan.members if (one.recipe, one.round) == (recipe, at)] for at in rounds
    ]
    return max(min(steps) for steps in own if steps)


@pytest.mark.parametrize("count", [1, 2, 3, 8])
@pytest.mark.parametrize("minutes", [2, 5, 20])
def test_most_of_the_time_is_used_and_no_more(start, count, minutes):
    machine = Machine(count, gap=lambda steps: np.log1p(steps) / 3)
    ensemble = start(machine, minutes)
    assert 0.75 * 60 * minutes < machine.now + CLOSING_SECONDS < 60 * minutes and ensemble.plan.timing.ended == "time"


@pytest.mark.parametrize("busy_until", [10, 60])
def test_a_busy_start_does_not_cut_the_training_short(start, busy_until):
    machine = Machine(2, slowness=lambda now: 8 if now < busy_until else 1)
    assert longest(start(machine, 5), "compact") > 100 and 225 < machine.now + CLOSING_SECONDS < 300


def test_a_machine_that_slows_down_ends_in_time(start):
    start(machine := Machine(2, slowness=lambda now: 1 if now < 100 else 3), 5)
    assert 225 < machine.now < 300


def test_training_ends_when_it_stops_helping_and_more_minutes_retrain_nothing(start, capsys):
    ensemble = start(machine := Machine(2, gap=lambda steps: 2), 600)
    assert machine.now < 0.3 * 600 * 60 and "stopped helping" in capsys.readouterr().err
    before, made = list(ensemble.plan.members), len(machine.made)
    train_members(ensemble, machine, [], 600, None)
    assert len(machine.made) == made
    train_members(ensemble, machine, [], 900, None)
    assert ensemble.plan.members[: len(before)] == before
    assert machine.made[made:] and not {one.name for one in machine.made[made:]} & {one.name for one in before}


def test_a_recipes_own_epochs_are_obeyed(start):
    ensemble = start(Machine(2), 30, temporal=stepup.find_recipe("temporal").replace(batch_size=8, epochs=3))
    own = ensemble.steps_for("temporal", 3)
    assert all(member.steps == own[member.fold] for member in ensemble.plan.members if member.recipe == "temporal")


def interrupt(machine, ensemble, minutes, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(machine, "start", Mock(side_effect=KeyboardInterrupt))
        train_members(ensemble, machine, [], minutes, None)


def test_a_stopped_run_takes_fewer_minutes(start, monkeypatch):
    ensemble = start(machine := Machine(2), 2)
    interrupt(machine, ensemble, 300, monkeypatch)
    train_members(ensemble, machine, [], 4, None)
    assert machine.now < 240


def test_an_added_recipe_gets_its_time_even_if_it_was_stopped(start, monkeypatch):
    ensemble = start(machine := Machine(2), 5)
    before = len(ensemble.plan.members)
    monkeypatch.setitem(STEP_SECONDS, "added", 0.1)
    ensemble.recipes["added"] = ensemble.recipes["temporal"].replace(name="added")
    interrupt(machine, ensemble, 5, monkeypatch)
    train_members(ensemble, machine, [], 5, None)
    assert longest(ensemble, "added") > 150 and {one.recipe for one in ensemble.plan.members[before:]} == {"added"}


def test_more_minutes_try_larger_sizes_and_only_the_useful_one_goes_on(start):
    def run_for(minutes):
        machine = Machine(2, gap=lambda steps: np.log1p(steps) / 3, useful="compact-fine")
        ensemble = start(machine, minutes, tries_sizes=True)
        assert machine.now + CLOSING_SECONDS < 60 * minutes
        return ensemble

    assert set(run_for(2).recipes) == set(STEP_SECONDS)
    ensemble = run_for(240)
    assert {"compact-fine", "inception-small", "inception-medium"} <= set(ensemble.recipes)
    assert "compact-large" not in ensemble.recipes
    assert longest(ensemble, "compact-fine") > max(longest(ensemble, name) for name in ("compact", "temporal"))
    assert growth.Standing.of(ensemble).choice.shares["compact-fine"] > 0.5


def test_named_recipes_get_no_other_sizes(start):
    assert set(start(Machine(2), 240).recipes) == set(STEP_SECONDS)


@pytest.mark.parametrize("lacking", ["disk", "memory"])
def test_a_size_that_does_not_fit_is_left_out_and_the_run_says_so(start, monkeypatch, capsys, lacking):
    if lacking == "disk":
        monkeypatch.setattr(growth, "preparation_needed", lambda *_: Preparation(0, 10**10, 0.3))
    else:
        monkeypatch.setattr(growth, "step_seconds", Mock(side_effect=out_of_memory(64)))
    ensemble = start(Machine(2, gap=lambda steps: 2), 600, tries_sizes=True)
    assert set(ensemble.recipes) == set(STEP_SECONDS) and ensemble.plan.timing.ended == "too large"
    assert "'compact-fine' is not tried" in capsys.readouterr().err


@pytest.mark.parametrize("stage", ["preparing", "training"])
def test_a_size_that_fails_does_not_stop_the_run(start, monkeypatch, capsys, stage):
    machine = Machine(2, gap=lambda steps: np.log1p(steps) / 3)
    finish = machine.next_finished

    def fail_if_fine():
        if (done := finish()).member.recipe == "compact-fine":
            raise RecipeError("the loss turned NaN", "", "compact-fine")
        return done

    if stage == "training":
        machine.next_finished = fail_if_fine
    else:
        monkeypatch.setattr("stepup.experiment.ensemble.prepare", Mock(side_effect=InputError("is read-only", "")))
    ensemble = start(machine, 240, tries_sizes=True)
    assert ensemble.plan.timing.ended and not ensemble.unfinished and "'compact-fine'" in capsys.readouterr().err
    assert "compact-fine" not in {*ensemble.recipes, *ensemble.plan.timing.most_steps}
