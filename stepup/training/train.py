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
from eval.support.errors import InputError, abbreviate
from eval.support.files import PathLike, require_writable
from eval.support.origin import as_option, record_origin
from stepup.data.dataset import feet_of_edition, load_dataset
from stepup.data.fingerprints import strides_key, version_1_key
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

# The 2026 winner's seed.
DEFAULT_SEED = 1337
# Each process needs this many strides of a batch, so that none is left without any in an epoch's last batch.
FEWEST_STRIDES_PER_PROCESS = 8
# Rough needs of memory. A large model holds this many copies of a prepared footstep per stride, and a small one needs
# this many bytes per value of its view. A loss needs this many bytes per pair or triplet of strides.
COPIES_PER_STRIDE, BYTES_PER_VALUE, BYTES_PER_PAIR, BYTES_PER_TRIPLET = 6, 100, 200, 4


@dataclass(frozen=True)
class TrainResult:
    """What `train` wrote and measured. Error rates are in percent.

    Attributes:
        best: The checkpoint with the lowest validation EER.
        last: The latest checkpoint, from which training can resume.
        recipe: The recipe's name.
        training_people: The IDs of the people who were trained on.
        validation_people: The IDs of the people who were held out.
        val_eer: The EER of `best` on claims like the competition's.
        history: One row per epoch, with `epoch`, `step`, `loss`, `val_eer`, `all_pairs_eer` and `seconds`.
        all_pairs_eer: The EER of `best` on all pairs of validation strides.
    """

    best: Path
    last: Path
    recipe: str
    training_people: list[int]
    validation_people: list[int]
    val_eer: float
    history: list[dict[str, float]]
    all_pairs_eer: float | None = None


@contextmanager
def exclusive_folder(folder: Path) -> Iterator[None]:
    """Lock an output folder, so that two commands cannot write to it at once."""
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


def _resumable(path: Path, recipe: RecipeLike | None) -> Checkpoint:
    last = load_checkpoint(path, recipe)
    if last.resume is None:
        raise InputError("has no optimiser state", "Restore the run's own last.pt", path)
    if recipe is None:
        # This raises an error if training needs a loss, augmentation or optimiser of the user's own.
        restore_recipe(describe_recipe(last.recipe), None, path, to_train=True)
    return last


def _refuse_huge_batch(recipe: Recipe, strides: int) -> None:
    """Stop if a batch cannot fit in memory. The system would kill the process before an error could be caught."""
    batch = recipe.batch_size if recipe.strides_per_person else min(recipe.batch_size, strides)
    if recipe.model.large_activations:
        activations = COPIES_PER_STRIDE * footstep_bytes(recipe.view)
    else:
        activations = BYTES_PER_VALUE * math.prod(recipe.view.size)
    pairs = BYTES_PER_TRIPLET * batch**3 if recipe.loss == "triplet" else BYTES_PER_PAIR * batch**2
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
    same_people = last.validation_people == training.validation_people
    is_same = {"seed": last.seed == training.seed, "people": same_people, "data": same_data}
    changed += [name for name, same in is_same.items() if not same]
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
    """Train one recipe, and write `best.pt`, `last.pt` and `train.log`.

    A setting that you leave out is taken from the recipe or, when resuming, from the saved training.

    Args:
        dataset_root: The data set. It needs no references or probes.
        output_dir: The folder for the results.
        recipe: A name, a `.toml` or `.py` file, or a `Recipe`. The default is "reference", which is slow on a CPU.
        loss: Any loss that `Recipe` accepts.
        epochs: Passes over the data. A resumed training may be given more.
        batch_size: Strides per step, over all processes.
        lr: The learning rate.
        lr_gamma: The learning rate is multiplied by this after each epoch.
        sample_size: The size of the view, as (time, length, width).
        num_workers: How many workers prepare the data. By default, one per core.
        seed: It decides the starting weights, the batches and the augmentation. The default is 1337.
        device: "auto", "cpu", "cuda", "cuda:1" and so on.
        float32: Turn mixed precision off.
        val_people: The people to hold out, as IDs or a text such as "141-150". By default, the last fifteenth.
        max_steps: Stop at this step. The training can be resumed from there.
        resume: Continue from the `last.pt` in `output_dir`, if there is one.
        edition: 2025 for single footsteps, or 2026 for strides. By default that of the references, or else 2026.

    Returns:
        The paths of the checkpoints, and the error rates on the validation people.

    Raises:
        InputError: If the data set or a setting is wrong, the batch does not fit in memory, the loss becomes NaN, or
            `output_dir` already holds a training that is not being resumed.
    """
    folder, hardware = Path(output_dir), find_hardware(device, float32)
    best_path, last_path = folder / "best.pt", folder / "last.pt"
    has_begun = last_path.exists() or best_path.exists()
    if has_begun and not resume:
        raise InputError("already holds a run", "Add --resume to continue it, or choose another --output-dir", folder)
    require_own_outputs(folder)
    require_writable(folder / RECORD_FILE, RECORD)
    last = _resumable(last_path, recipe) if has_begun else None
    settings = {"loss": loss, "epochs": epochs, "batch_size": batch_size, "lr": lr, "lr_gamma": lr_gamma}
    given = find_recipe(recipe or "reference")
    as_given = last.origin.get("recipe") if last and recipe is None else describe_recipe(given)
    chosen = _configure(_with_edits(last, given if recipe else None) if last else given, sample_size, **settings)
    if seed is None:
        seed = last.seed if last else DEFAULT_SEED
    asked = last.validation_people if last and val_people is None else as_people(val_people)

    feet = feet_of_edition(edition) or (last.recipe.feet if last else None)
    strides = load_dataset(dataset_root).with_feet(feet).training
    chosen = chosen.replace(feet=strides.feet_per_sample)
    options = {"dataset_root": Path(dataset_root).resolve(), "recipe": recipe_option(recipe or chosen), **settings}
    options |= {"loss": loss if isinstance(loss, str) else None, "sample_size": as_option(sample_size), "seed": seed}
    options |= {"val_people": as_option(asked), "float32": float32, "max_steps": max_steps, "resume": resume}
    options["edition"] = edition
    origin = record_origin("train", options, strides_key(strides)) | {"recipe": as_given}
    people, held_out = split_people(strides.people, asked)
    training_strides = strides.of_people(people)
    _refuse_huge_batch(chosen, len(training_strides))
    if hardware.world > 1 and chosen.batch_size < (fewest := FEWEST_STRIDES_PER_PROCESS * hardware.world):
        raise InputError("the batch is too small to share", f"Use a --batch-size of {fewest} or more")
    if hardware.is_main_process:
        note(f"Training {chosen.name} on {hardware}: {len(people)} people, {len(training_strides):,} strides")
        note(f"{len(held_out)} of {len(strides.people)} people validate: {abbreviate(held_out, 15)}")
    with exclusive_folder(folder) if hardware.is_main_process else nullcontext():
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
