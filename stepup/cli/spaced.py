"""Accept command lines in the form that the scripts of the 2026 winner take.

An option that may be repeated can take several numbers at once, as in `--top-k 100 200 400`. Options that only set the
caches of those scripts are ignored.
"""

import re
from itertools import pairwise
from typing import Any

from typer.core import TyperCommand

NUMBER = r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
NUMBER_LIST = re.compile(rf"{NUMBER}(,{NUMBER})*,?")
CACHE_OPTIONS = ("--reuse-embeds", "--snorm-chunk-size", "--cache-trials")


def _without_cache_options(words: list[str]) -> list[str]:
    kept = []
    for previous, word in pairwise(["", *words]):
        is_option = _option_name(word) in CACHE_OPTIONS
        is_its_value = previous in CACHE_OPTIONS and word.isdecimal()
        if not is_option and not is_its_value:
            kept.append(word)
    return kept


def _option_name(word: str) -> str:
    return word.partition("=")[0]


class SpacedNumbers(TyperCommand):
    """A command that reads `--top-k 100 200` or `--top-k 100,200` as `--top-k=100 --top-k=200`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeatable = {name for option in self.params if option.multiple for name in option.opts}
        rewritten: list[str] = []
        option = None
        for word in _without_cache_options(args):
            if option and NUMBER_LIST.fullmatch(word):
                if rewritten[-1] == option:
                    rewritten.pop()
                rewritten += [f"{option}={number}" for number in word.rstrip(",").split(",")]
            else:
                option = _option_name(word) if _option_name(word) in repeatable else None
                rewritten.append(word)
        return super().parse_args(ctx, rewritten)
