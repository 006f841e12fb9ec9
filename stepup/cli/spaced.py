"""Lets an option that may be repeated take several numbers at once, as in `--top-k 100 200 400`."""

import re
from typing import Any

from typer.core import TyperCommand

NUMBER = r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


class SpacedNumbers(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeatable = {name for option in self.params if option.multiple for name in option.opts}
        rewritten: list[str] = []
        option = None
        for word in args:
            if option and re.fullmatch(rf"{NUMBER}(,{NUMBER})*,?", word):
                if rewritten[-1] == option:
                    rewritten.pop()
                rewritten += [f"{option}={number}" for number in word.rstrip(",").split(",")]
            else:
                option = name if (name := word.partition("=")[0]) in repeatable else None
                rewritten.append(word)
        return super().parse_args(ctx, rewritten)
