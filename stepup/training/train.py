"""`train`: from a data set and some settings to `best.pt` and `last.pt`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from eval.support.console import note
from eval.support.errors import InputError
from eval.support.files import PathLike
from stepup.data.dataset import load_dataset
from stepup.data.metadata import some
from stepup.data.protocol import parse_people, split_people
from stepup.hardware import find_hardware, out_of_memory
from stepup.models import RecipeLike, find_recipe
from stepup.models.checkpoint import Checkpoint, load_checkpoint
from stepup.models.prepared import footstep_bytes
from stepup.models.recipe import Recipe
from stepup.training.loop import Training

DEFAULT_SEED = 1337


@dataclass(frozen=True)
class TrainResult:
    best: Path
    last: Path
    recipe: str
    training_people: list[int]
    validation_people: list[int]
    val_eer: float
    history: list[dict[str, float]]


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout as error:
        raise InputError("is in use by another run", "Wait for it, or choose another --output-dir", folder) from error


def _configure(recipe: Recipe, sample_size: Sequence[int] | None, **settings: Any) -> Recipe:
    if not recipe.epochs:
        raise InputError(f"the recipe '{recipe.name}' has nothing to train", "Use it with 'stepup run'")
    recipe = replace(recipe, **{name: value for name, value in settings.items() if value is not None})
    if sample_size is not None:
        if len(sample_size) != 3 or not all(4 <= side <= 256 for side in sample_size):
            raise InputError(f"{sample_size} is not a sample size", "Give three numbers from 4 to 256, like 64,64,32")
        time, length, width = sample_size
        recipe = replace(recipe, view=replace(recipe.view, size=(time, length, width)))
    gamma = 1 if recipe.lr_gamma is None else recipe.lr_gamma
    if recipe.epochs < 1 or recipe.batch_size < 2 or not 0 < recipe.lr < math.inf or not 0 < gamma <= 1:
        remedy = "Use at least 1 epoch, a batch of at least 2, a positive --lr, and an --lr-gamma above 0 and up to 1"
        raise InputError("a training setting is out of range", remedy)
    return recipe


def _refuse_huge_batch(recipe: Recipe, strides: int) -> None:
    """The system would kill the process before any error could be caught."""
    batch = recipe.batch_size if recipe.strides_per_person else min(recipe.batch_size, strides)
    activations = 6 * footstep_bytes(recipe.view) if recipe.model.heavy else 100 * math.prod(recipe.view.size)
    pairs = 4 * batch**3 if recipe.loss == "triplet" else 200 * batch**2
    if batch * activations + pairs > psutil.virtual_memory().available:
        raise out_of_memory(recipe.batch_size)


def _refuse_changes(last: Checkpoint, training: Training, path: Path) -> None:
    assert last.resume is not None
    before = vars(last.recipe) | {"seed": last.seed, "people": (last.training_people, last.validation_people)}
    now = vars(training.recipe) | {"seed": training.seed, "people": (training.people, training.validation_people)}
    before["data"], now["data"] = last.resume["data"], training.data
    # More epochs only lengthen a schedule that does not depend on its end.
    free = {"model", "epochs"} if last.recipe.lr_gamma and training.recipe.epochs >= last.recipe.epochs else {"model"}
    if changed := [name for name in before if name not in free and before[name] != now[name]]:
        cause = f"was trained with other settings: {', '.join(changed)}"
        raise InputError(cause, "Resume with the same ones, or choose another --output-dir", path)


def train(
    dataset_root: PathLike,
    output_dir: PathLike,
    recipe: RecipeLike | None = None,
    *,
    loss: str | None = None,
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
) -> TrainResult:
    """Train a recipe (by default `reference`). A setting left out is the recipe's or, on `resume`, the saved run's."""
    folder, hardware = Path(output_dir), find_hardware(device, float32)
    best_path, last_path = folder / "best.pt", folder / "last.pt"
    if (last_path.exists() or best_path.exists()) and not resume:
        raise InputError("already holds a run", "Add --resume to go on with it, or choose another --output-dir", folder)
    last = load_checkpoint(last_path, recipe) if resume and (last_path.exists() or best_path.exists()) else None
    if last and last.resume is None:
        raise InputError("has no optimiser state", "Restore the run's own last.pt", last_path)
    settings = {"loss": loss, "epochs": epochs, "batch_size": batch_size, "lr": lr, "lr_gamma": lr_gamma}
    chosen = _configure(last.recipe if last else find_recipe(recipe or "reference"), sample_size, **settings)
    if seed is None:
        seed = last.seed if last else DEFAULT_SEED
    if val_people is None:
        asked = last.validation_people if last else None
    else:
        asked = parse_people(val_people) if isinstance(val_people, str) else list(val_people)

    strides = load_dataset(dataset_root).training
    people, held_out = split_people(strides.people, asked)
    training_strides = strides.of_people(people)
    _refuse_huge_batch(chosen, len(training_strides))
    if chosen.batch_size < 8 * hardware.world and hardware.world > 1:
        raise InputError("the batch is too small to share", f"Use a --batch-size of {8 * hardware.world} or more")
    if hardware.leads:
        note(f"Training {chosen.name} on {hardware}: {len(people)} people, {len(training_strides):,} strides")
        note(f"{len(held_out)} of {len(strides.people)} people validate: {some(held_out, 15)}")
    with sole_writer(folder) if hardware.leads else nullcontext():
        training = Training(chosen, training_strides, strides.of_people(held_out), hardware, seed, num_workers)
        if last:
            _refuse_changes(last, training, last_path)
            training.restore(last)
        history = training.run(folder, max_steps).history
    val_eer = min(row["val_eer"] for row in history)
    return TrainResult(best_path, last_path, chosen.name, people, held_out, val_eer, history)
