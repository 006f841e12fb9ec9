"""Printing that several commands share."""

import json
import os
from dataclasses import asdict, is_dataclass
from typing import Any

from eval.support.console import print_json


def print_result(result: object) -> None:
    """Print a result as JSON. It may hold dataclasses and paths."""

    def plain(value: Any) -> object:
        return asdict(value) if is_dataclass(value) and not isinstance(value, type) else os.fspath(value)

    print_json(json.loads(json.dumps(result, default=plain)))


def print_enrolled_fmr(percent: float | None) -> None:
    if percent is not None:
        print(f"FMR among the enrolled people, from their references alone: {percent:.2f}%")


def is_main_process() -> bool:
    """Under torchrun, only the first process prints."""
    return os.environ.get("RANK", "0") == "0"
