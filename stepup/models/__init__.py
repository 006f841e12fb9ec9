"""The recipes. Each built-in one is the `RECIPE` of the module with its name."""

import runpy
from importlib import import_module
from pathlib import Path

from eval.errors import InputError
from stepup.models.recipe import Recipe

BUILT_IN = ("reference", "compact", "temporal", "profile")


def find_recipe(recipe: str | Recipe) -> Recipe:
    """A recipe itself, a built-in one by name, or the `RECIPE` of a Python file that the user names."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe in BUILT_IN:
        return import_module(f"{__name__}.{recipe}").RECIPE
    if not recipe.endswith(".py") or not Path(recipe).is_file():
        raise InputError(f"there is no recipe '{recipe}'", f"Choose {', '.join(BUILT_IN)}, or a .py file of your own")
    found = runpy.run_path(recipe).get("RECIPE")
    if not isinstance(found, Recipe):
        raise InputError("defines no RECIPE", "End it with RECIPE = stepup.Recipe(...)", recipe)
    return found
