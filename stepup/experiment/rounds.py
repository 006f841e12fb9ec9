"""Adding rounds of members to a plan: one of given steps, or as many as there is time for while they help."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eval.support.console import note, warn
from eval.support.errors import InputError
from stepup.experiment.choice import choose, pick_for, pooled_labels, soft_error
from stepup.experiment.clock import FEWEST_STEPS, Clock
from stepup.experiment.ensemble import Ensemble
from stepup.experiment.member import RecipeError
from stepup.experiment.workers import Workers

DEFAULT_MINUTES = 30.0
# Time kept for starting Python, and for the choices and the report, which grow with the held-out claims.
CLOSING_SECONDS, CLOSING_SECONDS_PER_CLAIM = 11, 6e-5
# The passes over the data in a first round, where time allows. Small networks then mostly stop improving.
USUAL_PASSES = 40
# A recipe whose longest round is its best tries one this many times as long.
GROWTH = 3
# A round has helped if it lowers the held-out error by this share, and no round can help below this error.
LEAST_GAIN, NEGLIGIBLE_ERROR = 0.03, 0.0005
# No round is added once less than this share of the time is left.
UNUSED_SHARE = 0.22

ENDINGS = {
    "time": "The minutes are used.",
    "no gain": "More training has stopped helping on held-out people, so the rest of the minutes are not needed.",
    "nothing to train": "These recipes have nothing to train, so the rest of the minutes are not needed.",
}


def _add_timed_round(ensemble: Ensemble, name: str, steps: int = 0) -> None:
    """Plan a round of at least the usual length, or as long as the recipe itself says. The clock may shorten it."""
    epochs = ensemble.recipes[name].epochs
    most = max(ensemble.steps_for(name, USUAL_PASSES if epochs is None else epochs))
    most = max(most, steps) if epochs is None else most
    ensemble.plan.timing.most_steps[name] = most
    ensemble.plan.add_round(name, [most] * len(ensemble.plan.folds))


def _next_steps(ensemble: Ensemble, name: str) -> int:
    steps = {member.round: member.trained_steps for member in ensemble.plan.members if member.recipe == name}
    best = steps[pick_for(ensemble.folds(), name).rounds[0]]
    return GROWTH * best if 2 * best > max(steps.values()) else best


def _held_out_error(ensemble: Ensemble) -> float:
    folds = ensemble.folds()
    choice = choose(folds)
    return soft_error(pooled_labels(folds), np.concatenate([choice.margins_on(fold) for fold in folds]))


def _has_trained_enough(ensemble: Ensemble, name: str) -> bool:
    """Whether the latest round was not cut so short that it says little about what more training would do."""
    latest = [
        one for one in ensemble.plan.members if (one.recipe, one.round) == (name, ensemble.plan.latest_round(name))
    ]
    return 2 * min(member.trained_steps for member in latest) >= ensemble.plan.timing.most_steps.get(name, 0)


def _train_while_it_helps(ensemble: Ensemble, workers: Workers, clock: Clock, is_extension: bool) -> str:
    """Make the planned members, and then more rounds. Returns why it ended, as a key of `ENDINGS`.

    An extension, which is a finished run that was given more minutes, tries at least one round.
    """
    trainable, error = [name for name in ensemble.plan.timing.growing if ensemble.recipes[name].trains], np.inf
    while True:
        ensemble.make_members(workers, clock)
        if not trainable:
            return "nothing to train"
        shortest = [
            replace(one, steps=FEWEST_STEPS)
            for one in ensemble.plan.members
            if one.recipe in trainable and not one.round
        ]
        if clock.duration(shortest) > clock.left or (clock.left < UNUSED_SHARE * clock.span and not is_extension):
            return "time"
        error, before = _held_out_error(ensemble), error
        has_helped = NEGLIGIBLE_ERROR < error < (1 - LEAST_GAIN) * before
        if not (has_helped or is_extension) and all(_has_trained_enough(ensemble, name) for name in trainable):
            return "no gain"
        for name, steps in [(name, _next_steps(ensemble, name)) for name in trainable]:
            _add_timed_round(ensemble, name, steps)
        is_extension = False


def _warn_if_short(ensemble: Ensemble, deadline: float) -> None:
    if time.monotonic() > deadline:
        warn("Even the shortest training overran the minutes. For a better score, run again with more --minutes.")
    for name, recipe in ensemble.recipes.items():
        longest = max(member.trained_steps for member in ensemble.plan.members if member.recipe == name)
        if recipe.epochs and longest < min(ensemble.steps_for(name, recipe.epochs)):
            warn(f"The minutes allowed only {longest:,} steps of the {recipe.epochs} epochs of '{name}'. Give more.")


def _train_by_the_clock(ensemble: Ensemble, workers: Workers, new: Sequence[str], minutes: float | None) -> None:
    timing, has_members = ensemble.plan.timing, bool(ensemble.plan.members)
    has_more_minutes = (minutes or 0) > (timing.minutes or 0)
    if timing.ended and not (new or has_more_minutes):
        ensemble.make_members(workers, None)
        return
    is_extension = has_more_minutes and not new and not ensemble.unfinished
    if new or has_more_minutes:
        timing.growing = list(new if timing.ended and not has_more_minutes else ensemble.recipes)
    timing.minutes, timing.ended = minutes or timing.minutes or DEFAULT_MINUTES, None
    if new and has_members:
        # A recipe that is added gets its share of the minutes, even if the others have used them all.
        others = 60 * timing.minutes * (1 - len(new) / len(ensemble.recipes))
        ensemble.counted_from = max(ensemble.counted_from, time.monotonic() - others)
    for name in new:
        _add_timed_round(ensemble, name)
    deadline = ensemble.counted_from + 60 * timing.minutes
    claims = sum(len(rehearsal.labels) for rehearsal in ensemble.rehearsals)
    clock = Clock(ensemble.plan, deadline - CLOSING_SECONDS - CLOSING_SECONDS_PER_CLAIM * claims, workers.count)
    timing.ended = _train_while_it_helps(ensemble, workers, clock, is_extension)
    note(ENDINGS[timing.ended])
    _warn_if_short(ensemble, deadline)


def _train(
    ensemble: Ensemble, workers: Workers, named: Sequence[str], minutes: float | None, steps: int | None
) -> None:
    plan = ensemble.plan
    if steps and plan.timing.minutes and not plan.timing.ended and ensemble.unfinished:
        remedy = "Finish it first, with fewer --minutes if you like, or choose another --output-dir"
        raise InputError("holds an unfinished run that was planned by its minutes", remedy, ensemble.folder)
    new = [name for name in ensemble.recipes if plan.latest_round(name) < 0]
    longest = max((member.steps for member in plan.members), default=0)
    if not steps and (minutes or plan.timing.minutes or (new and not longest)):
        _train_by_the_clock(ensemble, workers, new, minutes)
        return
    # In a run without minutes, an added recipe trains as long as the longest member.
    for name in (named or list(ensemble.recipes)) if steps else new:
        wanted = (steps or longest) if ensemble.recipes[name].trains else 0
        if not any((member.recipe, member.steps) == (name, wanted) for member in plan.members):
            plan.add_round(name, [wanted] * len(plan.folds))
    ensemble.make_members(workers, None)


def train_members(
    ensemble: Ensemble, workers: Workers, named: Sequence[str], minutes: float | None, steps: int | None
) -> None:
    """Bring the plan up to what was asked for, and make its members. `named` are the recipes that the user gave."""
    try:
        _train(ensemble, workers, named, minutes, steps)
    except RecipeError as error:
        ensemble.give_up(str(error.path))
        cause = (
            f"the recipe '{error.path}' failed, and its unfinished members were taken out of the plan: {error.cause}"
        )
        raise InputError(cause, error.remedy) from error
