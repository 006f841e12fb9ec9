"""Making one member of a run: train it, fit its back end, and embed all that will be scored."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from eval.support.errors import InputError
from eval.support.files import fingerprint, remove_own
from stepup.data.strides import Strides
from stepup.experiment.embedded import Embedded, fit_backend
from stepup.experiment.plan import Member
from stepup.experiment.rehearsal import SCORINGS, Rehearsal, scorings_of
from stepup.experiment.system import Network, backend_tensors, restore_backend
from stepup.hardware import Hardware
from stepup.models.checkpoint import Checkpoint, load_checkpoint, load_tensors, save_tensors, tensor_file, weights_key
from stepup.models.description import changed_settings, describe_recipe
from stepup.models.embed import embed_strides
from stepup.models.recipe import Recipe
from stepup.training.loop import Training

EMBEDDINGS = "member's embeddings"
ARRAYS = ("held_out", "references", "probes")


class RecipeError(InputError):
    """A member cannot be made as its recipe stands. `path` is the recipe's name."""


@dataclass(frozen=True, eq=False)
class Task:
    """All that making a member needs, so that any process can do it."""

    member: Member
    recipe: Recipe
    # Everyone outside the member's fold.
    training: Strides
    rehearsal: Rehearsal
    # The references and the probes, or nothing.
    competition: tuple[Strides, ...]
    folder: Path
    threads: int
    origin: dict[str, Any]
    # Training stops after this long.
    seconds: float = math.inf


@dataclass(frozen=True, eq=False)
class FinishedMember:
    """A finished member."""

    member: Member
    weights: dict[str, Tensor]
    history: list[dict[str, float]]
    embedded: Embedded
    # The seconds for one step and for all else, if it has just been made from the start.
    pace: tuple[float, float] | None = None


def _saved_checkpoint(task: Task) -> Checkpoint | None:
    if not (path := task.folder / "last.pt").exists():
        return None
    # The checkpoint may be that of a recipe which failed, and was then corrected.
    described = (load_tensors(path, "checkpoint").get("resume") or {}).get("recipe")
    if described and changed_settings(described, describe_recipe(task.recipe)):
        return None
    last, member = load_checkpoint(path, task.recipe), task.member
    if last.training_people != task.training.people:
        cause = f"was not trained on exactly the people outside fold {member.fold + 1} of the plan"
        raise InputError(cause, "Remove its folder, so that it is trained again", path)
    # A checkpoint with other steps is from a short first member, which the plan has replaced.
    planned = (last.resume or {}).get("steps", member.steps)
    return last if (planned, last.seed) == (member.steps, member.seed) and last.step <= member.trained_steps else None


def _embeddings_key(task: Task, network: Network) -> str:
    answer = task.recipe.sample_output(network.model).round(decimals=3).tolist()
    model = weights_key(network.model.state_dict()), answer, task.recipe.view.key
    people = task.training.people, task.rehearsal.claim_set.fingerprint, vars(task.rehearsal.size)
    code = task.origin["versions"]["stepup-gait"], list(map(repr, SCORINGS))
    return fingerprint(model, people, task.origin["data"], code)


def _saved_embeddings(task: Task, network: Network) -> Embedded | None:
    with suppress(InputError):
        saved = load_tensors(task.folder / "embeddings.pt", EMBEDDINGS)
        if saved["key"] == _embeddings_key(task, network):
            backend = restore_backend(saved)
            rehearsed = dict(zip(scorings_of(backend), saved["rehearsed"].numpy(), strict=True))
            arrays = {name: saved[name].numpy() for name in ARRAYS}
            return Embedded(backend, **arrays, rehearsed=rehearsed)
    return None


def _embed(task: Task, network: Network, hardware: Hardware) -> Embedded:
    recipe, model = network
    backend = fit_backend(
        task.training,
        lambda strides: embed_strides(model, recipe.view, strides, hardware, saved=model.large_activations),
        parts=recipe.sample_output(model).shape[1],
    )
    scored = (
        network.transformed(one, backend, hardware) for one in (task.rehearsal.claim_set.strides, *task.competition)
    )
    embedded = Embedded.rehearse(backend, task.rehearsal, *scored)
    arrays = {name: getattr(embedded, name) for name in ARRAYS}
    arrays["rehearsed"] = np.stack([*embedded.rehearsed.values()])
    content = {name: torch.from_numpy(array) for name, array in arrays.items()} | backend_tensors(backend)
    save_tensors(task.folder / "embeddings.pt", EMBEDDINGS, content | {"key": _embeddings_key(task, network)})
    return embedded


def load_member(task: Task) -> FinishedMember | None:
    """The member as it was saved, or None if some of its work is still to be done."""
    last = _saved_checkpoint(task) if task.member.steps else None
    if task.member.steps and not (last and last.history and last.history[-1]["step"] == task.member.trained_steps):
        return None
    model = last.model() if last else task.recipe.build(task.member.seed)
    embedded = _saved_embeddings(task, Network(task.recipe, model))
    return FinishedMember(task.member, model.state_dict(), last.history if last else [], embedded) if embedded else None


@contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    """Limit the threads of torch and of NumPy's linear algebra inside this block."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with threadpool_limits(threads, "blas"):
            yield
    finally:
        torch.set_num_threads(before)


def _load_libraries() -> None:
    """Import them now, so that this does not count towards a member's pace, and the limit on threads reaches them."""
    import sklearn.decomposition  # noqa: F401

    torch.optim.SGD([torch.zeros(1)])  # The first optimiser imports much more of torch.


def make_member(task: Task, hardware: Hardware) -> FinishedMember:
    """Train a member, or resume it from its checkpoint, and then embed with it."""
    try:
        return _make(task, hardware)
    except InputError as error:
        if error.path:  # A file is at fault, not the recipe.
            raise
        raise RecipeError(error.cause, error.remedy, task.recipe.name) from error


def _make(task: Task, hardware: Hardware) -> FinishedMember:
    _load_libraries()
    member, started = task.member, time.monotonic()
    history, step_seconds, steps_taken, last = [], 0.0, 0, None
    with limited_threads(task.threads):
        if member.steps:
            held_out = task.rehearsal.claim_set.strides
            training = Training(task.recipe, task.training, held_out, hardware, member.seed, task.origin, member.steps)
            if last := _saved_checkpoint(task):
                training.restore(last)
            else:
                remove_own(task.folder.glob("*.pt"), tensor_file("checkpoint"))
            done = training.run(task.folder, member.stopped_at, task.seconds, quiet=True)
            member = replace(member, stopped_at=done.step if done.step < member.steps else None)
            # The last weights are used. If the held-out people chose the best step, their error would be too low.
            model, history, steps_taken = training.learner.model, done.history, done.step
            step_seconds = training.timed_seconds / max(1, training.timed_steps)
            del training  # Frees the data on the device.
        else:
            model = task.recipe.build(member.seed)
        embedded = _embed(task, Network(task.recipe, model), hardware)
    pace = step_seconds, max(0.0, time.monotonic() - started - steps_taken * step_seconds)
    return FinishedMember(member, model.cpu().state_dict(), history, embedded, None if last else pace)
