"""`stepup report` and `stepup inspect`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import stepup
from eval.groups import BANDS
from eval.support.console import print_table, warn
from stepup.cli.options import DatasetRoot, Json, OutputDir
from stepup.cli.output import print_result

# The tables that are printed. All are in the output folder.
PRINTED = ("folders", "seeds", "paired", "systems")


def report(
    runs: Annotated[list[Path], Argument(help="Output folders of 'run' or 'train'. The first is studied in full.")],
    output_dir: OutputDir,
    by: Annotated[
        list[str] | None,
        Option(help="Group the claims by a column of the metadata, or by two: Age,Speed. May be repeated."),
    ] = None,
    references: Annotated[list[int] | None, Option(help="Numbers of reference strides. Default: 1 2 5 10.")] = None,
    probes: Annotated[list[int] | None, Option(help="Numbers of probe strides to combine. Default: 1 2 3 5.")] = None,
    false_alarm: Annotated[float, Option(help="Percentage of strangers accepted in open-set identification.")] = 1.0,
    bands: Annotated[
        int, Option(min=0, help="Split a --by column of numbers into this many ranges. 0 keeps every value.")
    ] = BANDS,
    participants: Annotated[Path | None, Option(help="A table to use in place of participant_metadata.csv.")] = None,
    as_json: Json = False,
) -> None:
    """Write a paper's tables and figures from saved embeddings: report.html, claims.csv, CSV, LaTeX, PDF and PNG.

    Example: stepup report best --by Sex --by Age,Speed --output-dir tables
    """
    from stepup.experiment.report.build import PROBES, REFERENCES
    from stepup.experiment.report.document import as_shown

    result = stepup.report(
        runs,
        output_dir,
        by=by or (),
        references=references or REFERENCES,
        probes=probes or PROBES,
        false_alarm=false_alarm,
        bands=bands,
        participants=participants,
    )
    if as_json:
        tables = {name: json.loads(frame.to_json(orient="records")) for name, frame in result.tables.items()}
        summary = {name: getattr(result, name) for name in ("page", "files", "methods", "warnings")}
        print_result(summary | {"tables": tables})
        return
    for shown in (as_shown(result.tables[name]) for name in PRINTED if name in result.tables):
        print_table(list(shown), shown.to_numpy().tolist())
        print()
    for warning in result.warnings:
        warn(warning)
    print(f"Wrote {result.page}, claims.csv, {len(result.tables)} tables and {len(result.figures)} figures")


def inspect(
    dataset_root: DatasetRoot,
    output: Annotated[Path, Option(help="The page to write, such as probe.html.")],
    probe: Annotated[int | None, Option(help="The Index of a probe.")] = None,
    reference: Annotated[int | None, Option(help="The Index of a reference.")] = None,
    person: Annotated[int | None, Option(help="The ID of a training person, or of an enrolled one.")] = None,
    footwear: Annotated[str | None, Option(help="With --person, the footwear to show in detail, such as P1.")] = None,
    speed: Annotated[str | None, Option(help="With --person, the speed to show, such as W4.")] = None,
    as_json: Json = False,
) -> None:
    """Draw a probe, a reference or a person on one web page: pressure, roll, force, and what each view keeps.

    Example: stepup inspect --dataset-root data --person 7 --output person7.html
    """
    result = stepup.inspect(
        dataset_root, output, probe=probe, reference=reference, person=person, footwear=footwear, speed=speed
    )
    if as_json:
        print_result(result)
    else:
        print(f"Wrote {result.page}: {result.title}")
