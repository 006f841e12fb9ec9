"""Checkpoints: tensors and plain values only, so that opening one never runs code."""

import hashlib
import io
import zipfile
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from eval.support.errors import InputError
from eval.support.files import DIGEST_CHARACTERS, PathLike, atomic_write
from eval.support.kinds import Kind, marked, refuse_other_kind
from stepup.models.catalogue import VERSION_1_RECIPES, RecipeLike
from stepup.models.description import describe_recipe, restore_recipe
from stepup.models.own_code import OWN, is_own_name
from stepup.models.recipe import Recipe, StrideModel
from stepup.models.winner import PLACEHOLDERS, from_winner

FORMAT_VERSION = 3
MAX_BYTES = 4 * 2**30
# How `eval.support.kinds.describe` names each kind of file.
DESCRIBED = {"checkpoint": "a stepup checkpoint", "system": "a system from 'stepup run'"}
# An own model or view counts as edited when its answer to a fixed input moves by more than this share.
EDIT_TOLERANCE = 1e-3


def tensor_file(kind: str) -> Kind:
    return Kind(kind, (".pt", ".pth"), marked(rb"\APK.*stepup-gait " + kind.encode()))


def save_tensors(path: PathLike, kind: str, content: dict[str, Any]) -> None:
    # It is saved to memory first, because torch gives a misleading error when the disk is full.
    buffer = io.BytesIO()
    torch.save({"format": f"stepup-gait {kind}", "format_version": FORMAT_VERSION, **content}, buffer)
    with atomic_write(path, tensor_file(kind)) as stream:
        stream.write(buffer.getbuffer())


def load_tensors(path: PathLike, kind: str) -> dict[str, Any]:
    """Open one of our PyTorch files, of the given `kind`. Raises `InputError` if it is anything else."""
    remedy = f"Give a {kind} that stepup wrote, or copy it again"
    if not Path(path).is_file():
        raise InputError("is not a file", remedy, path)
    refuse_other_kind(
        Path(path), DESCRIBED.get(kind, "a PyTorch file"), f"Give a {kind} that stepup wrote", "a PyTorch file", "a zip"
    )
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"is over the limit of {MAX_BYTES >> 30} GB", remedy, path)
            if archive.testzip():
                raise zipfile.BadZipFile
        with torch.serialization.safe_globals(PLACEHOLDERS):
            content = torch.load(path, map_location="cpu", weights_only=True)
        if kind == "checkpoint" and isinstance(content, dict) and (converted := from_winner(content)):
            return converted
    except InputError as error:
        raise InputError(error.cause, error.remedy, path) from error
    except Exception as error:  # The unpickler raises whatever the damage leads it to.
        raise InputError("is damaged, or holds pickled objects, which are never loaded", remedy, path) from error
    if not isinstance(content, dict) or content.get("format") != f"stepup-gait {kind}":
        raise InputError(f"is not a stepup-gait {kind}", remedy, path)
    if content.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"has format version {content.get('format_version')}", "Upgrade stepup-gait", path)
    return content


def with_weights(recipe: Recipe, weights: dict[str, Tensor]) -> StrideModel:
    model = recipe.build()
    model.load_state_dict(weights)
    return model.eval()


def describe_model(recipe: Recipe, weights: dict[str, Tensor]) -> dict[str, Any]:
    """Return what a file stores of a model. For a user's own code, sample outputs are added, to notice later edits."""
    described = describe_recipe(recipe) | {"weights": {name: tensor.cpu() for name, tensor in weights.items()}}
    if is_own_name(described["recipe"]["model"]):
        described["sample_output"] = recipe.sample_output(with_weights(recipe, weights))
    if is_own_name(recipe.view.name):
        described["sample_view"] = torch.from_numpy(recipe.view.sample())
    return described


def _upgraded(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew a model by its recipe's name, and always chose `best.pt` by the validation claims."""
    settings = content["recipe"]
    model = settings["name"] if settings["name"] in VERSION_1_RECIPES else OWN
    return content | {"recipe": {"model": model, "best_by": "claims", "feet": 2} | settings}


def _differs(before: Tensor, now: Tensor) -> bool:
    return now.shape != before.shape or bool((now - before).norm() > EDIT_TOLERANCE * before.norm())


def restore_model(content: dict[str, Any], own: RecipeLike | None, path: PathLike) -> tuple[Recipe, StrideModel]:
    """The recipe and model that `describe_model` gave. The user's own code is taken from the recipe `own`."""
    recipe = restore_recipe(_upgraded(content), own, path)
    remedy = "Use the code as it was in training, or train again in another folder"
    try:
        model = with_weights(recipe, content["weights"])
    except RuntimeError as error:
        raise InputError("does not fit its recipe's model", remedy, path) from error
    if "sample_output" in content and _differs(content["sample_output"], recipe.sample_output(model)):
        raise InputError(f"was trained before the model of recipe '{recipe.name}' was edited", remedy, path)
    if "sample_view" in content and _differs(content["sample_view"], torch.from_numpy(recipe.view.sample())):
        raise InputError(f"was trained before the view of recipe '{recipe.name}' was edited", remedy, path)
    return recipe, model


def weights_key(weights: dict[str, Tensor]) -> str:
    """Return a fingerprint of the weights."""
    digest = hashlib.sha256()
    for name, tensor in weights.items():
        digest.update(name.encode() + tensor.cpu().double().numpy().tobytes())
    return digest.hexdigest()[:DIGEST_CHARACTERS]


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """One trained model, and how it was trained.

    Attributes:
        recipe: The recipe, with the settings of that training.
        weights: The model's state dictionary.
        training_people: The IDs of the people whom it was trained on.
        validation_people: The IDs of the people who were held out.
        seed: The seed of the training.
        step: How many training steps the weights have had.
        history: One row per validation, with `epoch`, `step`, `loss`, `val_eer` in percent and `seconds`.
        resume: The state of the optimiser. Only `last.pt` has it.
        origin: The command, settings, package versions and data fingerprint. It is empty for format version 1.
    """

    recipe: Recipe
    weights: dict[str, Tensor]
    training_people: list[int]
    validation_people: list[int]
    seed: int
    step: int
    history: list[dict[str, float]]
    resume: dict[str, Any] | None = None
    origin: dict[str, Any] = field(default_factory=dict)

    def save(self, path: PathLike) -> None:
        """Write the checkpoint to `path`. Only an earlier checkpoint is replaced."""
        save_tensors(path, "checkpoint", vars(self) | describe_model(self.recipe, self.weights))

    def model(self) -> StrideModel:
        """Return the trained model, on the CPU and in evaluation mode."""
        return with_weights(self.recipe, self.weights)


def load_checkpoint(path: PathLike, recipe: RecipeLike | None = None) -> Checkpoint:
    """Open a checkpoint, without running any code that it may hold.

    Args:
        path: A `best.pt` or `last.pt`, written by `train` or by the 2026 winner's scripts.
        recipe: Needed only for a model or a view of your own.

    Raises:
        InputError: For any other file, and if your own model or view has been edited since training.
    """
    content: dict[str, Any] = {"origin": {}} | load_tensors(path, "checkpoint")
    try:
        saved = {field.name: content[field.name] for field in fields(Checkpoint)}
        return replace(Checkpoint(**saved), recipe=restore_model(content, recipe, path)[0])
    except (KeyError, TypeError) as error:
        raise InputError("lacks part of a checkpoint", "Give one that stepup wrote", path) from error
