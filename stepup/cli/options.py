"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from eval.support.errors import InputError

Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
DatasetRoot = Annotated[Path, Option(help="The folder that holds '1 - Training', or the public release's 001, 002...")]
OutputDir = Annotated[Path, Option(help="Where the results go.")]
Seed = Annotated[int, Option(min=0, help="Seed of every random choice.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1...")]
Workers = Annotated[int | None, Option(min=0, help="Workers that prepare recordings. Default: one per core.")]
Threshold = Annotated[float | None, Option(help="Use this threshold in place of a fitted one.")]
Float32 = Annotated[bool, Option("--float32", help="Turn mixed precision off.")]
Claims = Annotated[int, Option(min=2, help="The most claims to make. No stride is used twice.")]
Compare = Annotated[bool, Option(help="Stop if the references or probes seem mirrored, upside down or faulty.")]
Edition = Annotated[
    int | None, Option(help="2025 for single footsteps, 2026 for strides. Default: as the references are, or 2026.")
]


def parse_sample_size(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(side) for side in re.split("[,xX]", text)]
    except ValueError:
        raise InputError(f"'{text}' is not a sample size", "Write time,length,width, like 64,64,32") from None
