"""What a result records about how it was made, so that it can be repeated."""

import platform
import shlex
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata
from pathlib import PurePath
from typing import Any

# The packages whose versions can change a result.
PACKAGES = ("stepup-gait", "numpy", "pytorch-metric-learning", "scikit-learn", "scipy", "torch")


@cache
def package_version(name: str = "stepup-gait") -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "unknown"


def _recorded_value(value: Any) -> Any:
    # Results are uploaded and published, so they name files without the user's folders.
    if isinstance(value, PurePath):
        return value.name
    if isinstance(value, list | tuple):
        return [_recorded_value(one) for one in value]
    return value.item() if hasattr(value, "item") else value


def as_option(numbers: Iterable[int] | None) -> str | None:
    """Join a list of numbers into one word of a command line."""
    return None if numbers is None else ",".join(map(str, numbers))


def record_origin(command: str, options: Mapping[str, Any], data: str) -> dict[str, Any]:
    """Describe one call of a `stepup` command, in values that JSON can hold.

    `options` are its settings by their Python names; None and False stand for an option that was not given, and a
    list for one that was repeated. `data` is the fingerprint of the data set.
    """
    settings = {
        name: _recorded_value(value) for name, value in options.items() if value is not None and value is not False
    }
    words = ["stepup", command]
    for name, value in settings.items():
        flag = f"--{name.replace('_', '-')}"
        for one in value if isinstance(value, list) else [value]:
            words += [flag] if one is True else [flag, str(one)]
    return {
        "command": command,
        "command_line": shlex.join(words),
        "settings": settings,
        "versions": {"python": platform.python_version(), **{name: package_version(name) for name in PACKAGES}},
        "data": data,
    }
