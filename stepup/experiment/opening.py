"""Finding a run's plan and its recipes: in its folder, in a file that the user names, or afresh."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from eval.support.errors import InputError
from eval.support.files import PathLike, fingerprint
from stepup.data.fingerprints import strides_key, version_1_key
from stepup.data.strides import Strides
from stepup.experiment.estimate import FUSION, WITH_OTHER_PROBES
from stepup.experiment.plan import Member, Plan, Timing, draw_folds, read_plan_file, require_consistent, restore_plan
from stepup.models.catalogue import VERSION_1_RECIPES, RecipeLike, find_recipe
from stepup.models.description import changed_settings, describe_recipe, restore_recipe
from stepup.models.recipe import DEFAULT_EPOCHS, Recipe
from stepup.training.train import DEFAULT_SEED

ELSEWHERE = "Choose another --output-dir, or remove this one"
VERSION_1_SETTINGS = (
    *("name", "loss", "circle_gamma", "batch_size", "lr", "lr_gamma"),
    *("weight_decay", "strides_per_person", "augment"),
)


def by_name(recipes: Sequence[RecipeLike], feet: int | None = None) -> dict[str, Recipe]:
    found = [recipe.replace(feet=feet or recipe.feet) for recipe in map(find_recipe, recipes)]
    names = [name.casefold() for name in (FUSION, WITH_OTHER_PROBES, *(recipe.name for recipe in found))]
    if len(set(names)) < len(names):
        raise InputError("two recipes have the same name, or one is named as the fusion is", "Give each its own name")
    return {recipe.name: recipe for recipe in found}


def _version_1_description(recipe: Recipe) -> dict[str, Any]:
    described = describe_recipe(recipe)
    settings = {name: described["recipe"][name] for name in VERSION_1_SETTINGS}
    return described | {"recipe": settings | {"epochs": DEFAULT_EPOCHS if recipe.epochs is None else recipe.epochs}}


def _from_version_1(content: dict[str, Any], training: Strides, given: Mapping[str, Recipe], path: Path) -> Plan:
    """It held only fingerprints of its data and its recipes, and gave further seeds in place of rounds."""
    inputs, folds, recipes = content["inputs"], content["held_out"], {}
    for name in dict.fromkeys(job["recipe"] for job in content["jobs"]):
        if name not in given and name not in VERSION_1_RECIPES:
            raise InputError(f"was made with your own recipe '{name}'", "Name its file with --recipe", path)
        recipes[name] = given.get(name) or find_recipe(name)
    if fingerprint([_version_1_description(recipe) for recipe in recipes.values()]) != inputs["recipes"]:
        raise InputError("was made with other settings of its recipes", ELSEWHERE, path)
    members = [
        Member(job["recipe"], job["fold"], job["seed"], job["steps"], (job["seed"] - inputs["seed"]) // len(folds))
        for job in content["jobs"]
    ]
    data = strides_key(training) if inputs["training data"] == version_1_key(training) else inputs["training data"]
    seconds = sum(job["training_seconds"] + job["other_seconds"] for job in content["jobs"])
    described = {name: describe_recipe(recipe) for name, recipe in recipes.items()}
    return Plan(
        data, inputs["seed"], folds, 1, described, members, Timing(content["minutes"], seconds, ended="planned")
    )


def planned_feet(path: PathLike) -> int | None:
    """The feet per sample in a plan file, if it exists and says so."""
    with suppress(InputError, KeyError, AttributeError, StopIteration, TypeError):  # `load_plan` names the damage.
        return int(next(iter(read_plan_file(Path(path))["recipes"].values()))["recipe"]["feet"])
    return None


def load_plan(path: Path, training: Strides, data: str, given: Mapping[str, Recipe]) -> Plan:
    """The plan in a file, which must have been made for the `training` strides, whose fingerprint is `data`."""
    content = read_plan_file(path)
    try:
        plan = (
            _from_version_1(content, training, given, path) if content["format_version"] == 1 else restore_plan(content)
        )
        if plan.data != data:
            remedy = "Give the data set that it was made for, or start a new run in another --output-dir"
            raise InputError("was made for other training data", remedy, path)
        require_consistent(plan, training.people)
    except InputError as error:
        raise InputError(error.cause, error.remedy, error.path or path) from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"is damaged ({error})", "Restore it, or start a new run in another folder", path) from error
    return plan


def _require_same_split(plan: Plan, people: list[int], seed: int | None, folds: int | None, path: PathLike) -> None:
    changed = []
    if seed not in (None, plan.seed):
        changed.append("seed")
    if folds and (len(plan.folds) != folds or sum(map(len, plan.folds)) != len(people)):
        changed.append("folds")
    if changed:
        raise InputError(f"is a plan with other {' and '.join(changed)}", f"Leave that out. Or: {ELSEWHERE}", path)


def open_plan(
    training: Strides,
    own: Path,
    named: PathLike | None,
    given: Mapping[str, Recipe],
    *,
    seed: int | None,
    folds: int | None,
    threads: int,
) -> Plan:
    """The plan that the user `named`, or else the one in the run's `own` file, or else a new one without members."""
    data = strides_key(training)
    found = [load_plan(Path(path), training, data, given) for path in (named, own.exists() and own) if path]
    if not found:
        seed = DEFAULT_SEED if seed is None else seed
        return Plan(data, seed, draw_folds(training.people, seed, folds), threads)
    plan, saved = found[0], found[-1]
    _require_same_split(plan, training.people, seed, folds, named or own)
    # Recipes may have been added to the named plan when it was first run in this folder.
    added = [member for member in saved.members if member.recipe not in plan.recipes and member.recipe in given]
    if (plan.folds, plan.threads) != (saved.folds, saved.threads) or not set(saved.members) <= {*plan.members, *added}:
        raise InputError(f"holds a run with another plan than {named}", ELSEWHERE, own.parent)
    if named:
        recipes_of(saved, recipes_of(plan, given, Path(named)), own)
        seconds_used = saved.timing.seconds_used if own.exists() else 0.0
        plan.timing = Timing(seconds_used=seconds_used, tries_sizes=plan.timing.tries_sizes)
    return plan


def recipes_of(plan: Plan, given: Mapping[str, Recipe], path: Path) -> dict[str, Recipe]:
    """The plan's recipes, followed by those `given` that are new to it. Own code comes from those given."""
    recipes = {}
    for name, described in plan.recipes.items():
        if name in given and (changed := changed_settings(described, describe_recipe(given[name]))):
            cause = f"holds the recipe '{name}' with other settings: {', '.join(changed)}"
            raise InputError(cause, "Give the changed recipe another name, or choose another --output-dir", path)
        recipes[name] = given.get(name) or restore_recipe(described, None, path, to_train=True)
    return by_name(list((recipes | dict(given)).values()))
