"""A run's plan: the people of each fold, and each member's recipe, seed and steps. It alone decides the result."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from eval import require_disjoint
from eval.support.errors import InputError
from eval.support.files import write_text
from eval.support.kinds import Kind, marked
from eval.support.tables import read_text
from stepup.data.protocol import split_people
from stepup.models.description import Description

FORMAT, VERSION = "stepup-gait plan", 3
PLAN = Kind("run plan", (".json",), marked(rb'\A\{\s*"format(": "stepup-gait plan"|_version": 1,\s*"inputs")'))
PLAN_FILE = "plan.json"
FOLDS = 4
# This limit holds unless the user gives the number of folds. More held-out people would leave fewer to train on.
MOST_PEOPLE_IN_A_FOLD = 15


@dataclass(frozen=True)
class Member:
    """One model, trained on everyone outside its fold. A round is one member of a recipe in each fold."""

    recipe: str
    fold: int
    seed: int
    # Zero for a model with nothing to train.
    steps: int
    round: int = 0
    # The step at which time ran out, if it did. The schedule of the learning rate still follows `steps`.
    stopped_at: int | None = None

    @property
    def name(self) -> str:
        return f"{self.recipe}-fold{self.fold + 1}-seed{self.seed}"

    @property
    def trained_steps(self) -> int:
        return self.stopped_at or self.steps


@dataclass
class Timing:
    """What the clock remembers between two starts of a run. It has no effect on the members that are listed."""

    minutes: float | None = None
    seconds_used: float = 0.0
    # For each recipe: the most steps for its latest round, and the seconds for one step and for the rest of a member.
    most_steps: dict[str, int] = field(default_factory=dict)
    pace: dict[str, tuple[float, float]] = field(default_factory=dict)
    # The recipes that may get further rounds.
    growing: list[str] = field(default_factory=list)
    # Whether larger members of the recipes' families may be added. Not if the user named the recipes.
    tries_sizes: bool = False
    # The sizes that the run has added by itself. If one of them fails, the run goes on without it.
    tried_sizes: list[str] = field(default_factory=list)
    # Why no more members are added, or None while there may be more.
    ended: str | None = None


@dataclass
class Plan:
    # The fingerprint of the training data.
    data: str
    seed: int
    folds: list[list[int]]
    # Threads per member. Their number changes the rounding, so it is part of the plan.
    threads: int
    recipes: dict[str, Description] = field(default_factory=dict)
    members: list[Member] = field(default_factory=list)
    timing: Timing = field(default_factory=Timing)
    # One record per start that changed the plan: the command, its settings and the package versions.
    origins: list[dict[str, Any]] = field(default_factory=list)

    def latest_round(self, recipe: str) -> int:
        """-1 if the recipe has no member yet."""
        return max((member.round for member in self.members if member.recipe == recipe), default=-1)

    def add_round(self, recipe: str, steps: Iterable[int]) -> None:
        """`steps` has one number per fold."""
        number = self.latest_round(recipe) + 1
        for fold, count in enumerate(steps):
            self.members.append(Member(recipe, fold, self.seed + fold + len(self.folds) * number, count, number))

    def update(self, member: Member) -> None:
        self.members = [member if old.name == member.name else old for old in self.members]

    def save(self, path: Path) -> None:
        write_text(path, json.dumps({"format": FORMAT, "format_version": VERSION, **asdict(self)}, indent=1), PLAN)


def draw_folds(people: list[int], seed: int, count: int | None = None) -> list[list[int]]:
    """Disjoint groups of people. With a `count`, everyone is in one.

    The people on whom `train` validates come first, so that its zips and a run's can be fused on the same claims.
    """
    if len(people) < 4:
        raise InputError(f"there are {len(people)} training people", "At least four are needed: add people")
    if count is not None and not 2 <= count <= len(people) // 2:
        raise InputError(
            f"{len(people)} people cannot make {count} folds", f"Give --folds from 2 to {len(people) // 2}"
        )
    others, first = split_people(people)
    order = first + np.random.default_rng(seed).permutation(others).tolist()
    groups = np.array_split(order, count or min(FOLDS, len(people) // 2))
    return [sorted(group[: None if count else MOST_PEOPLE_IN_A_FOLD].tolist()) for group in groups]


def read_plan_file(path: Path) -> dict[str, Any]:
    remedy = "Give the plan.json of a run, or choose another --output-dir"
    try:
        content = json.loads(read_text(path))
        version = content["format_version"]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError("is damaged, or is not a run's plan", remedy, path) from error
    if version not in range(1, VERSION + 1):
        raise InputError(f"has format version {version}", "Upgrade stepup-gait", path)
    return content


def require_consistent(plan: Plan, people: list[int]) -> None:
    """Raises ValueError or TypeError for a plan that was edited into one that cannot be carried out fairly."""
    for place, fold in enumerate(plan.folds):
        require_disjoint(fold, [person for earlier in plan.folds[:place] for person in earlier], "people")
        if len(set(fold)) < 2 or not set(fold) < set(people):
            raise ValueError(f"fold {place + 1} needs at least two of the training people, and not all")
    numbers = [plan.seed, plan.threads - 1, len(plan.folds) - 2]
    rounds: dict[tuple[str, int], list[int]] = {}
    for member in plan.members:
        rounds.setdefault((member.recipe, member.round), []).append(member.fold)
        numbers += [member.seed, member.round, member.trained_steps, member.steps - member.trained_steps]
    if not all(isinstance(number, int) and number >= 0 for number in numbers):
        raise ValueError("a seed, a number of steps, the threads or the number of folds is out of range")
    if any(sorted(folds) != list(range(len(plan.folds))) for folds in rounds.values()):
        raise ValueError("each round of a recipe needs one member in each fold")
    if len({member.name for member in plan.members}) < len(plan.members):
        raise ValueError("two members of a recipe and a fold have the same seed")
    if {recipe for recipe, _ in rounds} != set(plan.recipes):
        raise ValueError("its members and its recipes do not agree")


def restore_plan(content: dict[str, Any]) -> Plan:
    saved = {name: value for name, value in content.items() if not name.startswith("format")}
    members = [Member(**member) for member in content["members"]]
    return replace(Plan(**saved), members=members, timing=Timing(**content.get("timing", {})))
