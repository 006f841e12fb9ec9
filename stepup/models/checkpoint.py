"""Checkpoints: tensors and plain values only, so that opening one never runs code."""

import hashlib
import io
import zipfile
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from eval.support.errors import InputError
from eval.support.files import PathLike, atomic_write
from eval.support.kinds import Kind, marked
from stepup.models import BUILT_IN, RecipeLike, find_recipe
from stepup.models.recipe import Recipe, StrideModel, sample_output
from stepup.models.views import View

FORMAT_VERSION = 1
MAX_BYTES = 4 * 2**30


def tensor_file(kind: str) -> Kind:
    return Kind(kind, (".pt", ".pth"), marked(rb"\APK.*stepup-gait " + kind.encode()))


def save_tensors(path: PathLike, kind: str, content: dict[str, Any]) -> None:
    # Through memory, because torch reports a full disk as a fault of its own.
    buffer = io.BytesIO()
    torch.save({"format": f"stepup-gait {kind}", "format_version": FORMAT_VERSION, **content}, buffer)
    with atomic_write(path, tensor_file(kind)) as stream:
        stream.write(buffer.getbuffer())


def load_tensors(path: PathLike, kind: str) -> dict[str, Any]:
    remedy = f"Give a {kind} that stepup wrote, or copy it again"
    if not Path(path).is_file():
        raise InputError("is not a file", remedy, path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"is over the limit of {MAX_BYTES >> 30} GB", remedy, path)
            if archive.testzip():
                raise zipfile.BadZipFile
        content = torch.load(path, map_location="cpu", weights_only=True)
    except InputError:
        raise
    except Exception as error:  # The unpickler raises whatever the damage leads it to.
        raise InputError("is damaged, or holds pickled objects, which are never loaded", remedy, path) from error
    if not isinstance(content, dict) or content.get("format") != f"stepup-gait {kind}":
        raise InputError(f"is not a stepup-gait {kind}", remedy, path)
    if content.get("format_version") != FORMAT_VERSION:
        raise InputError(f"has format version {content.get('format_version')}", "Upgrade stepup-gait", path)
    return content


def describe_recipe(recipe: Recipe) -> dict[str, Any]:
    settings = {
        field.name: getattr(recipe, field.name) for field in fields(recipe) if field.name not in ("model", "view")
    }
    return {"recipe": settings, "preprocessing": asdict(recipe.view)}


def _with_weights(recipe: Recipe, weights: dict[str, Tensor]) -> StrideModel:
    model = recipe.build()
    model.load_state_dict(weights)
    return model.eval()


def describe_model(recipe: Recipe, weights: dict[str, Tensor]) -> dict[str, Any]:
    described = describe_recipe(recipe) | {"weights": {name: tensor.cpu() for name, tensor in weights.items()}}
    if recipe.name not in BUILT_IN:
        described["sample_output"] = sample_output(_with_weights(recipe, weights), recipe.view)
    return described


def restore_model(content: dict[str, Any], own: RecipeLike | None, path: PathLike) -> tuple[Recipe, StrideModel]:
    """The saved settings and weights, in the model class of the built-in recipe of that name, or the user's `own`."""
    name = content["recipe"]["name"]
    if own is None and name not in BUILT_IN:
        raise InputError(f"was trained with your own recipe '{name}'", "Name its file with --recipe", path)
    recipe = find_recipe(own or name)
    if recipe.name != name:
        raise InputError(f"was trained with the recipe '{name}', not '{recipe.name}'", "Use that one", path)
    recipe = replace(recipe, **content["recipe"], view=View(**content["preprocessing"]))
    remedy = "Use the model's code as it was in training, or train again in another folder"
    try:
        model = _with_weights(recipe, content["weights"])
    except RuntimeError as error:
        raise InputError("does not fit its recipe's model", remedy, path) from error
    if (before := content.get("sample_output")) is not None:
        now = sample_output(model, recipe.view)
        if now.shape != before.shape or (now - before).norm() > 1e-3 * before.norm():
            raise InputError(f"was trained before the model of recipe '{name}' was edited", remedy, path)
    return recipe, model


def weights_key(weights: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name, tensor in weights.items():
        digest.update(name.encode() + tensor.cpu().double().numpy().tobytes())
    return digest.hexdigest()[:24]


@dataclass(frozen=True, eq=False)
class Checkpoint:
    recipe: Recipe
    weights: dict[str, Tensor]
    training_people: list[int]
    validation_people: list[int]
    seed: int
    step: int
    history: list[dict[str, float]]
    # Only `last.pt` has this.
    resume: dict[str, Any] | None = None

    def save(self, path: PathLike) -> None:
        save_tensors(path, "checkpoint", vars(self) | describe_model(self.recipe, self.weights))

    def model(self) -> StrideModel:
        return _with_weights(self.recipe, self.weights)


def load_checkpoint(path: PathLike, recipe: RecipeLike | None = None) -> Checkpoint:
    """`recipe` is needed only for a model of the user's own."""
    content = load_tensors(path, "checkpoint")
    try:
        saved = {field.name: content[field.name] for field in fields(Checkpoint)}
        return replace(Checkpoint(**saved), recipe=restore_model(content, recipe, path)[0])
    except (KeyError, TypeError) as error:
        raise InputError("lacks part of a checkpoint", "Give one that stepup wrote", path) from error
