"""The commands for raw recordings of a pressure mat."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import stepup
from eval.support.console import print_json, warn
from stepup.cli.options import Json, OutputDir, Seed
from stepup.cli.output import print_result

CellMm = Annotated[str, Option(metavar="ROWS,COLUMNS", help="Millimetres between rows, and between columns.")]
Hz = Annotated[float, Option(help="Frames per second.")]
Unit = Annotated[
    str | None,
    Option(
        help="The unit of the values: kPa, Pa, MPa, N/cm2, bar, psi, mmHg, N (per cell), or the kPa per unit. "
        "Default: the unit that gives a plausible body weight."
    ),
]
Mirrored = Annotated[bool, Option("--mirrored", help="The export shows the floor from below: left looks like right.")]
FramesLast = Annotated[bool, Option("--frames-last", help="Arrays are (rows, columns, frames), as often in MATLAB.")]


def import_recordings(
    source: Annotated[Path, Argument(help="A folder with one subfolder per person, or a manifest (file, person).")],
    cell_mm: CellMm,
    hz: Hz,
    output_dir: OutputDir,
    unit: Unit = None,
    mirrored: Mirrored = False,
    frames_last: FramesLast = False,
    as_json: Json = False,
) -> None:
    """Turn raw recordings of a pressure mat into a data set, with a page that shows every step.

    Example: stepup import recordings --cell-mm 7.62,5.08 --hz 126 --output-dir data
    """
    from stepup.recordings.importing import describe_import
    from stepup.recordings.mat import parse_cell_mm

    result = stepup.import_recordings(
        source, output_dir, parse_cell_mm(cell_mm), hz, unit=unit, mirrored=mirrored, frames_last=frames_last
    )
    for sentence in [*result.warnings, *(f"Not imported: {fault}" for fault in result.skipped)]:
        warn(sentence)
    if as_json:
        print_json(result.as_dict())
        return
    print(describe_import(result))
    if result.skipped:
        print(f"Files that were not imported: {len(result.skipped):,}. The warnings say why.")
    print(f"Check the steps in {result.page}")


def simulate_recordings(
    output_dir: OutputDir,
    people: Annotated[int, Option(help="How many people walk.")] = 8,
    walks: Annotated[int, Option(help="Recordings per person.")] = 4,
    steps: Annotated[int, Option(help="Footsteps per recording. Use 1 to simulate a pressure plate.")] = 4,
    cell_mm: CellMm = "10,10",
    hz: Hz = 100,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write raw recordings of simulated people who walk over a mat, to try 'stepup import'.

    Example: stepup simulate-recordings --output-dir recordings
    """
    from stepup.recordings.mat import parse_cell_mm

    cells = parse_cell_mm(cell_mm)
    files = stepup.simulate_recordings(output_dir, people, walks=walks, steps=steps, cell_mm=cells, hz=hz, seed=seed)
    if as_json:
        print_result({"root": output_dir, "cell_mm": cells, "hz": hz, "files": files})
    else:
        print(f"{output_dir}: {len(files):,} recordings of {people:,} simulated people")
        print(f"Import them with: stepup import '{output_dir}' --cell-mm {cell_mm} --hz {hz:g} --output-dir DATA")
