"""Checkpoints of the 2026 winner's scripts and of the organisers' notebook, read as `reference` and `starter`."""

import re
from typing import Any

from stepup.models import reference, starter
from stepup.models.description import describe_recipe
from stepup.models.views import View

# Their files do not say who was trained on. This is their published split.
TRAINING_PEOPLE, VALIDATION_PEOPLE = range(1, 141), range(141, 151)
ORIGIN = {"command": "the 2026 winner's scripts"}


class _Placeholder:
    """Takes the place of an object in the file, so that the object's own code is never run."""

    def __init__(self, *_: object) -> None:
        self.state: object = None

    def __setstate__(self, state: object) -> None:
        self.state = state


# What their scripts save beside the weights: paths, the parsed command line, and NumPy numbers.
PLACEHOLDERS: list[Any] = [
    (_Placeholder, name)
    for name in (
        *(f"{module}.{system}Path" for module in ("pathlib", "pathlib._local") for system in ("Posix", "Windows")),
        *("argparse.Namespace", "numpy.dtype", "numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar"),
    )
]


def from_winner(content: dict[str, Any]) -> dict[str, Any] | None:
    """The content of one of our checkpoints, or None if `content` is not the winner's."""
    theirs = content.get("model", content.get("clf"))
    if not isinstance(theirs, dict) or not any(str(name).endswith("fusionlayer.weight") for name in theirs):
        return None
    weights = {}
    for name, tensor in theirs.items():
        if found := re.search(r"backbone\.conv(\d)\.(spatial|temporal)_conv\.(weight|bias)$", name):
            weights[f"convolutions.{2 * int(found[1]) - 2 + (found[2] == 'temporal')}.{found[3]}"] = tensor
        elif found := re.search(r"fusionlayer\.(weight|bias)$", name):
            weights[f"head.{found[1]}"] = tensor
    recipe = (reference if "convolutions.6.weight" in weights else starter).RECIPE
    arguments = content.get("args") or {}
    size = getattr(arguments, "state", arguments).get("sample_size") or recipe.view.size
    size = tuple(map(int, re.findall(r"\d+", size) if isinstance(size, str) else size))
    return describe_recipe(recipe.replace(view=View("minmax", size))) | {
        "weights": weights,
        "training_people": list(TRAINING_PEOPLE),
        "validation_people": list(VALIDATION_PEOPLE),
        "seed": 0,
        "step": 0,
        "history": [],
        "origin": ORIGIN,
        "resume": None,
    }
