"""A recipe as plain values, for checkpoints and plans. A user's own code is only named, never stored."""

from typing import Any

from eval.support.errors import InputError
from eval.support.files import PathLike
from stepup.models.catalogue import MODELS, RecipeLike, find_recipe
from stepup.models.own_code import is_own_name, same_setting
from stepup.models.recipe import Recipe
from stepup.models.views import View

Description = dict[str, Any]


def holds_own_code(value: Any) -> bool:
    if isinstance(value, tuple | list | dict):
        return any(map(holds_own_code, value.values() if isinstance(value, dict) else value))
    return is_own_name(value)


def describe_recipe(recipe: Recipe) -> Description:
    model = next((name for name in MODELS if find_recipe(name).model is recipe.model), recipe.plain["model"])
    view = {"kind": recipe.view.name, "size": recipe.view.size}
    return {"recipe": recipe.plain | {"model": model}, "preprocessing": view}


def has_own_code(recipe: Recipe) -> bool:
    return holds_own_code(describe_recipe(recipe))


def changed_settings(saved: Description, now: Description) -> list[str]:
    """The names of the settings in which two descriptions differ."""
    before, after = (one["recipe"] | {"view": one["preprocessing"]} for one in (saved, now))
    return [name for name in before if not same_setting(before[name], after.get(name))]


def restore_recipe(described: Description, own: RecipeLike | None, path: PathLike, to_train: bool = False) -> Recipe:
    """The recipe that `described` records in the file `path`. The user's own code is taken from the recipe `own`.

    Embedding needs only the model and the view. With `to_train`, an own loss, augmentation or optimiser is needed too.
    """
    settings, view = dict(described["recipe"]), described["preprocessing"]
    name, model = settings["name"], settings.pop("model")
    if own is None:
        if holds_own_code(described if to_train else (model, view, settings.get("model_options"))):
            raise InputError(f"was trained with your own recipe '{name}'", "Name its file with --recipe", path)
        return Recipe(model=find_recipe(model).model, view=View(**view), **settings)
    given = find_recipe(own)
    if given.name != name:
        raise InputError(f"was trained with the recipe '{name}', not '{given.name}'", "Use that one", path)
    kind = given.view.kind if is_own_name(view["kind"]) else view["kind"]
    plain = {setting: value for setting, value in settings.items() if not holds_own_code(value)}
    return given.replace(**plain, view=View(kind, view["size"]))
