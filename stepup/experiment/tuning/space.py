"""The settings that are searched, around those of the starting recipe."""

import inspect
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from stepup.models.recipe import Recipe
from stepup.training.augment import CHANGES

# The learning rate is searched from its starting value divided by this, to that value multiplied by it.
RATE_RANGE = 8
AUGMENT, MODEL = "augment ", "model "


def _choices(start: Any, *others: Any) -> CategoricalDistribution:
    return CategoricalDistribution(sorted({start, *others}))


def search_space(recipe: Recipe) -> tuple[dict[str, BaseDistribution], dict[str, Any]]:
    """The range of each setting, and the value that the recipe itself has."""
    start: dict[str, Any] = {"lr": recipe.lr, "weight_decay": recipe.weight_decay, "batch_size": recipe.batch_size}
    space: dict[str, BaseDistribution] = {
        "lr": FloatDistribution(recipe.lr / RATE_RANGE, recipe.lr * RATE_RANGE, log=True),
        "weight_decay": _choices(recipe.weight_decay, 0.0, 0.01, 0.05, 0.2, 0.6),
        "batch_size": _choices(recipe.batch_size, max(8, recipe.batch_size // 2), 2 * recipe.batch_size),
    }
    if recipe.loss == "circle":
        start["circle_gamma"] = recipe.circle_gamma
        space["circle_gamma"] = _choices(recipe.circle_gamma, 8, 16, 32, 80, 256)
    if recipe.strides_per_person:
        start["strides_per_person"] = recipe.strides_per_person
        space["strides_per_person"] = _choices(recipe.strides_per_person, 2, 4, 8)
    for name in CHANGES if len(recipe.view.size) == 3 else ():
        start[AUGMENT + name], space[AUGMENT + name] = name in recipe.augment, _choices(False, True)
    for name, values in recipe.model.searched:
        own = recipe.model_options.get(name, inspect.signature(recipe.model).parameters[name].default)
        start[MODEL + name], space[MODEL + name] = own, _choices(own, *values)
    return space, start


def with_settings(recipe: Recipe, settings: dict[str, Any]) -> Recipe:
    """The recipe with the values of one point in its `search_space`."""
    plain = {name: value for name, value in settings.items() if not name.startswith((AUGMENT, MODEL))}
    changes = [name for name in CHANGES if settings.get(AUGMENT + name)] + list(filter(callable, recipe.augment))
    options = {name.removeprefix(MODEL): value for name, value in settings.items() if name.startswith(MODEL)}
    return recipe.replace(**plain, augment=tuple(changes), model_options=recipe.model_options | options)
