"""`train`: from a data set and some settings to `best.pt` and `last.pt`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from eval.support.console import note
from eval.support.errors import InputError
from eval.support.files import PathLike, require_writable
from eval.support.origin import as_option, record_origin
from stepup.data.dataset import feet_of_edition, load_dataset
from stepup.data.fingerprints import strides_key, version_1_key
from stepup.data.metadata import abbreviate
from stepup.data.protocol import as_people, split_people
from stepup.data.strides import Strides
from stepup.hardware import find_hardware, out_of_memory
from stepup.models.catalogue import RecipeLike, find_recipe, recipe_option
from stepup.models.checkpoint import Checkpoint, load_checkpoint
from stepup.models.description import changed_settings, describe_recipe, restore_recipe
from stepup.models.prepared import footstep_bytes, prepare
from stepup.models.recipe import DEFAULT_EPOCHS, Recipe
from stepup.models.views import View
from stepup.training.loop import Training, require_own_outputs
from stepup.training.record import RECORD, RECORD_FILE
from stepup.training.recording import record_training

DEFAULT_SEED = 1337


@dataclass(frozen=True)
class TrainResult:
    best: Path
    last: Path
    recipe: str
    training_people: list[int]
    validation_people: list[int]
    # The EER in percent of the weights in `best`: on claims as in the competition, and on all pairs of strides.
    val_eer: float
    history: list[dict[str, float]]
    all_pairs_eer: float | None = None


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout as error:
        raise InputError("is in use by another run", "Wait for it, or choose another --output-dir", folder) from error


def _configure(recipe: Recipe, sample_size: Sequence[int] | None, **settings: Any) -> Recipe:
    given = {name: value for name, value in settings.items() if value is not None}
    if not recipe.trains or given.get("epochs") == 0:
        raise InputError(f"the recipe '{recipe.name}' has nothing to train", "Give it epochs, or use 'stepup run'")
    if given.get("loss", recipe.loss) != recipe.loss:
        given["loss_options"] = {}
    if sample_size is not None:
        given["view"] = View(recipe.view.kind, tuple(sample_size))
    return recipe.replace(**{"epochs": recipe.epochs or DEFAULT_EPOCHS} | given)


def _with_edits(last: Checkpoint, given: Recipe | None) -> Recipe:
    """The saved recipe, with the settings that have been edited in the `given` one since the run began."""
    if not (given and (before := last.origin.get("recipe"))):
        return last.recipe
    return last.recipe.replace(
        **{name: getattr(given, name) for name in changed_settings(before, describe_recipe(given))}
    )


def _refuse_huge_batch(recipe: Recipe, strides: int) -> None:
    """The system would kill the process before any error could be caught."""
    batch = recipe.batch_size if recipe.strides_per_person else min(recipe.batch_size, strides)
    activations = (
        6 * footstep_bytes(recipe.view) if recipe.model.large_activations else 100 * math.prod(recipe.view.size)
    )
    pairs = 4 * batch**3 if recipe.loss == "triplet" else 200 * batch**2
    if batch * activations + pairs > psutil.virtual_memory().available:
        raise out_of_memory(recipe.batch_size)


def _refuse_changes(last: Checkpoint, training: Training, strides: Strides, path: Path) -> None:
    assert last.resume is not None
    # Format version 1 kept neither of these two entries.
    before = last.resume.get("recipe") or describe_recipe(last.recipe)
    same_data = last.resume.get("strides") == training.data or last.resume.get("data") == version_1_key(strides)
    changed = changed_settings(before, describe_recipe(training.recipe))
    if "epochs" in changed and training.steps >= last.step:
        changed.remove("epochs")
    changed += ["seed"] * (last.seed != training.seed)
    changed += ["people"] * (last.validation_people != training.validation_people) + ["data"] * (not same_data)
    if changed:
        cause = f"was trained with other settings: {', '.join(changed)}"
        raise InputError(cause, "Resume with the same ones, or choose another --output-dir", path)


def train(
    dataset_root: PathLike,
    output_dir: PathLike,
    recipe: RecipeLike | None = None,
    *,
    loss: Any = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    lr_gamma: float | None = None,
    sample_size: Sequence[int] | None = None,
    num_workers: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    float32: bool = False,
    val_people: str | Sequence[int] | None = None,
    max_steps: int | None = None,
    resume: bool = False,
    edition: int | None = None,
) -> TrainResult:
    """Train a recipe (by default `reference`), and write `best.pt`, `last.pt` and `train.log` into `output_dir`.

    A setting left out is the recipe's or, on `resume`, the saved run's. A resumed run may be given more `epochs`.
    """
    folder, hardware = Path(output_dir), find_hardware(device, float32)
    best_path, last_path = folder / "best.pt", folder / "last.pt"
    if (last_path.exists() or best_path.exists()) and not resume:
        raise InputError("already holds a run", "Add --resume to go on with it, or choose another --output-dir", folder)
    require_own_outputs(folder)
    require_writable(folder / RECORD_FILE, RECORD)
    last = load_checkpoint(last_path, recipe) if resume and (last_path.exists() or best_path.exists()) else None
    if last and last.resume is None:
        raise InputError("has no optimiser state", "Restore the run's own last.pt", last_path)
    if last and recipe is None:
        restore_recipe(describe_recipe(last.recipe), None, last_path, to_train=True)
    settings = {"loss": loss, "epochs": epochs, "batch_size": batch_size, "lr": lr, "lr_gamma": lr_gamma}
    given = find_recipe(recipe or "reference")
    as_given = last.origin.get("recipe") if last and recipe is None else describe_recipe(given)
    chosen = _configure(_with_edits(last, given if recipe else None) if last else given, sample_size, **settings)
    if seed is None:
        seed = last.seed if last else DEFAULT_SEED
    asked = last.validation_people if last and val_people is None else as_people(val_people)

    strides = (
        load_dataset(dataset_root).with_feet(feet_of_edition(edition) or (last.recipe.feet if last else None)).training
    )
    chosen = chosen.replace(feet=strides.feet_per_sample)
    options = {"dataset_root": Path(dataset_root).resolve(), "recipe": recipe_option(recipe or chosen), **settings}
    options |= {"loss": loss if isinstance(loss, str) else None, "sample_size": as_option(sample_size), "seed": seed}
    options |= {"val_people": as_option(asked), "float32": float32, "max_steps": max_steps, "resume": resume}
    options["edition"] = edition
    origin = record_origin("train", options, strides_key(strides)) | {"recipe": as_given}
    people, held_out = split_people(strides.people, asked)
    training_strides = strides.of_people(people)
    _refuse_huge_batch(chosen, len(training_strides))
    if chosen.batch_size < 8 * hardware.world and hardware.world > 1:
        raise InputError("the batch is too small to share", f"Use a --batch-size of {8 * hardware.world} or more")
    if hardware.is_main_process:
        note(f"Training {chosen.name} on {hardware}: {len(people)} people, {len(training_strides):,} strides")
        note(f"{len(held_out)} of {len(strides.people)} people validate: {abbreviate(held_out, 15)}")
    with sole_writer(folder) if hardware.is_main_process else nullcontext():
        prepare([strides], [chosen.view], num_workers)
        training = Training(chosen, training_strides, strides.of_people(held_out), hardware, seed, origin)
        if last:
            _refuse_changes(last, training, training_strides, last_path)
            training.restore(last)
        done = training.run(folder, max_steps)
        record_training(training, done, Path(dataset_root), strides, folder)
    assert done.best is not None
    errors = done.best["val_eer"], done.history, done.best.get("all_pairs_eer")
    return TrainResult(best_path, last_path, chosen.name, people, held_out, *errors)
