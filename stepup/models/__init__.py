"""The recipes. Each built-in one is the `RECIPE` of the module with its name."""

import runpy
import sys
from importlib import import_module
from pathlib import Path

from eval.support.errors import InputError
from eval.support.files import PathLike
from stepup.models.recipe import Recipe

BUILT_IN = ("reference", "compact", "temporal", "profile")

RecipeLike = PathLike | Recipe


def find_recipe(recipe: RecipeLike) -> Recipe:
    """A recipe itself, a built-in one by name, or the `RECIPE` of a Python file that the user names."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe in BUILT_IN:
        return import_module(f"{__name__}.{recipe}").RECIPE
    if Path(recipe).suffix != ".py" or not Path(recipe).is_file():
        raise InputError(f"there is no recipe '{recipe}'", f"Choose {', '.join(BUILT_IN)}, or a .py file of your own")
    # As when Python runs the file, it can import its neighbours; but none of them may hide a package.
    if (folder := str(Path(recipe).resolve().parent)) not in sys.path:
        sys.path.append(folder)
    found = runpy.run_path(str(recipe)).get("RECIPE")
    if not isinstance(found, Recipe):
        raise InputError("defines no RECIPE", "End it with RECIPE = stepup.Recipe(...)", recipe)
    return found
