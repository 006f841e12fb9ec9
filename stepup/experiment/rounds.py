"""Adding rounds of members to a plan: one of given steps, or as many as there is time for while they help."""

import time
from collections.abc import Sequence
from dataclasses import replace

from eval.support.console import note, warn
from eval.support.errors import InputError
from stepup.experiment.choice import pick_for
from stepup.experiment.clock import FEWEST_STEPS, Clock
from stepup.experiment.ensemble import Ensemble
from stepup.experiment.growth import Standing, affordable_sizes, untried_sizes
from stepup.experiment.member import RecipeError
from stepup.experiment.workers import Workers

DEFAULT_MINUTES = 30.0
# Time kept for starting Python, and for the choices and the report, which grow with the held-out claims.
CLOSING_SECONDS, CLOSING_SECONDS_PER_CLAIM = 11, 6e-5
# A recipe's first round has at most this many passes over the data, and at most this many steps. It is kept short so
# that the held-out people can say where the rest of the time should go.
USUAL_PASSES, FIRST_STEPS = 40, 400
# A recipe whose longest round is its best tries one this many times as long.
GROWTH = 3
# No round is added once less than this share of the time is left.
UNUSED_SHARE = 0.22

ENDINGS = {
    "time": "The minutes are used.",
    "no gain": "More training has stopped helping on held-out people, so the rest of the minutes are not needed.",
    "too large": "More training has stopped helping on held-out people, and the next larger models do not fit in the "
    "minutes, the disk or the memory.",
    "nothing to train": "These recipes have nothing to train, so the rest of the minutes are not needed.",
}


def _add_timed_round(ensemble: Ensemble, name: str, steps: int = 0) -> None:
    """Plan a round of at least the usual length, or as long as the recipe itself says. The clock may shorten it."""
    epochs = ensemble.recipes[name].epochs
    if epochs is None:
        most = max(steps, min(FIRST_STEPS, max(ensemble.steps_for(name, USUAL_PASSES))))
    else:
        most = max(ensemble.steps_for(name, epochs))
    ensemble.plan.timing.most_steps[name] = most
    ensemble.plan.add_round(name, [most] * len(ensemble.plan.folds))


def _next_steps(ensemble: Ensemble, name: str) -> int:
    steps = {member.round: member.trained_steps for member in ensemble.plan.members if member.recipe == name}
    best = steps[pick_for(ensemble.folds(), name).rounds[0]]
    return GROWTH * best if 2 * best > max(steps.values()) else best


def _is_out_of_time(ensemble: Ensemble, clock: Clock, trainable: Sequence[str], is_extension: bool) -> bool:
    first_round = [one for one in ensemble.plan.members if one.recipe in trainable and not one.round]
    if clock.duration([replace(one, steps=FEWEST_STEPS) for one in first_round]) > clock.left:
        return True
    return clock.left < UNUSED_SHARE * clock.span and not is_extension


def _train_while_it_helps(ensemble: Ensemble, workers: Workers, clock: Clock, is_extension: bool) -> str:
    """Make the planned members, and then more rounds. Returns why it ended, as a key of `ENDINGS`.

    An extension, which is a finished run that was given more minutes, tries at least one round.
    """
    timing = ensemble.plan.timing
    while True:
        ensemble.make_members(workers, clock)
        trainable = [name for name in timing.growing if ensemble.recipes[name].trains]
        if not trainable:
            return "nothing to train"
        if _is_out_of_time(ensemble, clock, trainable, is_extension):
            return "time"
        standing = Standing.of(ensemble)
        if not (standing.has_errors_left or is_extension):
            return "no gain"
        longer = [name for name in trainable if standing.deserves_a_round(name)]
        larger = affordable_sizes(ensemble, clock, workers.hardware.alone)
        if not (longer or larger or is_extension):
            return "too large" if untried_sizes(ensemble) else "no gain"
        next_steps = {name: _next_steps(ensemble, name) for name in (longer if longer or larger else trainable)}
        next_steps |= {recipe.name: 0 for recipe in larger if ensemble.add_size(recipe)}
        for name, steps in next_steps.items():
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
