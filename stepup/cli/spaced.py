"""Command lines as the winner's scripts take them.

An option that may be repeated takes several numbers at once, as in `--top-k 100 200 400`. Options that only tuned
those scripts' caches are passed over.
"""

import re
from itertools import pairwise
from typing import Any

from typer.core import TyperCommand

NUMBER = r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
CACHE_OPTIONS = ("--reuse-embeds", "--snorm-chunk-size", "--cache-trials")


def _without_cache_options(words: list[str]) -> list[str]:
    return [
        word
        for before, word in pairwise(["", *words])
        if word.partition("=")[0] not in CACHE_OPTIONS and not (before in CACHE_OPTIONS and word.isdecimal())
    ]


class SpacedNumbers(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeatable = {name for option in self.params if option.multiple for name in option.opts}
        rewritten: list[str] = []
        option = None
        for word in _without_cache_options(args):
            if option and re.fullmatch(rf"{NUMBER}(,{NUMBER})*,?", word):
                if rewritten[-1] == option:
                    rewritten.pop()
                rewritten += [f"{option}={number}" for number in word.rstrip(",").split(",")]
            else:
                option = name if (name := word.partition("=")[0]) in repeatable else None
                rewritten.append(word)
        return super().parse_args(ctx, rewritten)
