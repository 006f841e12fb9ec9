"""What a search writes: the best recipe as TOML, and a page."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import tomli_w
from matplotlib.figure import Figure

from eval import plots
from eval.report import Page
from eval.support.errors import InputError
from eval.support.files import write_text
from eval.support.kinds import Kind
from stepup.models.catalogue import RecipeLike
from stepup.models.description import describe_recipe, has_own_code, holds_own_code
from stepup.models.recipe import Recipe

# Once the user has edited it, it is theirs and is not replaced.
TUNED_RECIPE = Kind("tuned recipe", (".toml",))
PAGE_KIND = "tuning report"


def base_of(recipe: Recipe, given: RecipeLike, folder: Path) -> str:
    """What a TOML file in `folder` must start from, to have this recipe's model and other code."""
    if not has_own_code(recipe):
        return describe_recipe(recipe)["recipe"]["model"]
    if isinstance(given, Recipe) or Path(given).suffix.lower() != ".py":
        raise InputError("a TOML file cannot hold this recipe's own code", "Give the .py file that defines the recipe")
    return Path(os.path.relpath(Path(given).resolve(), folder.resolve())).as_posix()


def write_recipe(path: Path, recipe: Recipe, base: str, remark: str) -> None:
    described = describe_recipe(recipe)
    settings = {name: value for name, value in described["recipe"].items() if name not in ("model", "feet")}
    settings |= {"view": described["preprocessing"]["kind"], "sample_size": recipe.view.size}
    plain = {name: "none" if value is None else value for name, value in settings.items() if not holds_own_code(value)}
    if "augment" not in plain:
        plain["augment"] = [change if isinstance(change, str) else "own" for change in recipe.augment]
    write_text(path, f"# {remark}\n{tomli_w.dumps({'base': base} | plain)}", TUNED_RECIPE)


def _history(study: optuna.Study) -> Figure:
    figure, axes = plots.new_figure()
    done = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    numbers, errors = [trial.number + 1 for trial in done], [trial.value or 0.0 for trial in done]
    pruned = [trial for trial in study.get_trials(states=[optuna.trial.TrialState.PRUNED]) if trial.value is not None]
    axes.plot(
        [trial.number + 1 for trial in pruned],
        [trial.value for trial in pruned],
        "x",
        color=plots.GREY,
        label="Stopped early",
    )
    axes.plot(numbers, errors, "o", color=plots.COLOURS[0], label="Finished")
    axes.step(numbers, np.minimum.accumulate(errors), where="post", color=plots.COLOURS[1], label="Best so far")
    axes.set(xlabel="Trial", ylabel="Smoothed EER (%)", ylim=(0, None))
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend(frameon=False)
    return figure


def _importance(study: optuna.Study) -> Figure | None:
    if len({trial.value for trial in study.get_trials(states=[optuna.trial.TrialState.COMPLETE])}) < 3:
        return None
    shares = optuna.importance.get_param_importances(study)
    figure, axes = plots.new_figure()
    axes.barh(list(shares)[::-1], [100 * share for share in shares.values()][::-1])
    axes.set(xlabel="Importance (%)")
    return figure


def write_page(
    path: Path, study: optuna.Study, start: dict[str, Any], sentences: list[str], warning: str | None
) -> None:
    page = Page("Search for better settings", PAGE_KIND)
    if warning:
        page.warning(warning)
    for sentence in sentences:
        page.paragraph(sentence)
    cells = [
        [name, *(f"{one:.4g}" if isinstance(one, float) else one for one in (value, study.best_params[name]))]
        for name, value in start.items()
    ]
    page.table(["Setting", "Start", "Best"], cells)
    page.figure(_history(study), "Each trial's error on the people who guided the search. The first is the start.")
    if importance := _importance(study):
        page.figure(importance, "Which settings mattered. With few trials this is only a hint.")
    page.save(path)
