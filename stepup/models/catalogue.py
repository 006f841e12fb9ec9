"""Finding a recipe: a built-in one by name, or a user's own in a TOML or Python file."""

import os
import runpy
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.tables import read_text
from stepup.models.recipe import Recipe
from stepup.models.sizes import SIZES
from stepup.models.views import View

# Each is the `RECIPE` of the module with its name. Checkpoints know a built-in model by this name.
MODELS = ("reference", "compact", "temporal", "profile", "starter", "inception", "timing", "kinetics", "force")
BUILT_IN = (*MODELS, *SIZES)
# In a file of format version 1, any other name is that of a user's own recipe.
VERSION_1_RECIPES = MODELS[:4]

RecipeLike = PathLike | Recipe


def find_recipe(recipe: RecipeLike) -> Recipe:
    """Return a `Recipe`.

    Args:
        recipe: The name of a built-in recipe, a `.toml` file, or a `.py` file that defines `RECIPE`. A `Recipe` is
            returned as it is.

    Raises:
        InputError: If there is no such recipe, or one of its settings is wrong.
    """
    if isinstance(recipe, Recipe):
        return recipe
    if recipe in SIZES:
        return SIZES[str(recipe)]
    if recipe in MODELS:
        return import_module(f"stepup.models.{recipe}").RECIPE
    path = Path(recipe)
    if path.suffix.lower() not in (".py", ".toml") or not path.is_file():
        remedy = f"Choose {', '.join(BUILT_IN)}, or a .toml or .py file of your own"
        raise InputError(f"there is no recipe '{recipe}'", remedy)
    try:
        return _from_python(path) if path.suffix.lower() == ".py" else _from_toml(path)
    except InputError as error:
        raise InputError(error.cause, error.remedy, error.path or path) from error


def as_recipes(recipes: RecipeLike | Sequence[RecipeLike] | None) -> list[RecipeLike]:
    return [recipes] if isinstance(recipes, str | os.PathLike | Recipe) else list(recipes or ())


def recipe_option(recipe: RecipeLike) -> str:
    """What to write after --recipe, without any folder."""
    return recipe.name if isinstance(recipe, Recipe) else Path(recipe).name


def _from_python(path: Path) -> Recipe:
    # As when Python runs the file, it can import its neighbours; but none of them may hide a package.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    # A loss with weights, if it is made in the file, then starts from the same ones each time.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        found = runpy.run_path(str(path)).get("RECIPE")
    if not isinstance(found, Recipe):
        raise InputError("defines no RECIPE", "End it with RECIPE = stepup.Recipe(...)")
    return found


def _from_toml(path: Path) -> Recipe:
    try:
        written = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"is not TOML ({error})", 'Write one setting per line, such as loss = "triplet"') from error
    # TOML has no value for "nothing".
    settings: dict[str, Any] = {
        name.lower().replace("-", "_"): None if value == "none" else value for name, value in written.items()
    }
    known = [
        "base",
        "sample_size",
        *(field.name for field in fields(Recipe) if field.name not in ("model", "feet", "plain")),
    ]
    if unknown := [name for name in settings if name not in known]:
        raise InputError(f"has the unknown setting '{unknown[0]}'", f"Choose among {', '.join(known)}")
    if (start := str(settings.pop("base", None))) not in BUILT_IN and not start.lower().endswith(".py"):
        remedy = f'Add a line such as base = "compact", with one of {", ".join(BUILT_IN)} or a .py file'
        raise InputError("does not name the built-in recipe that it starts from", remedy)
    base = find_recipe(start if start in BUILT_IN else path.parent / start)
    if isinstance(names := settings.get("augment"), list) and "own" in names:
        settings["augment"] = [name for name in names if name != "own"] + list(filter(callable, base.augment))
    view = View(settings.pop("view", base.view.kind), settings.pop("sample_size", base.view.size))
    return base.replace(**{"name": path.stem, "view": view} | settings)
