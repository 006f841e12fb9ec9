"""`report`: checking the options, and calling each section in turn."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from eval.groups import BANDS
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.origin import record_origin
from stepup.data.rows import participant_rows
from stepup.experiment.report.amounts import add_amounts
from stepup.experiment.report.claims import ClaimColumns, claims_table
from stepup.experiment.report.comparison import add_comparison
from stepup.experiment.report.document import Document
from stepup.experiment.report.files import PAGE, require_outputs, write_folder
from stepup.experiment.report.grids import add_grids
from stepup.experiment.report.groups import add_groups
from stepup.experiment.report.held_out import HeldOut, open_folders
from stepup.experiment.report.identification import add_identification
from stepup.experiment.report.members import add_members
from stepup.experiment.report.methods import add_methods, methods_paragraph
from stepup.experiment.report.mistakes import add_mistakes
from stepup.experiment.report.overview import add_overview

# The defaults of --references, --probes and --false-alarm.
REFERENCES = (1, 2, 5, 10)
PROBES = (1, 2, 3, 5)
FALSE_ALARM_PERCENT = 1.0


@dataclass(frozen=True, eq=False)
class Report:
    """What `report` found. Tables and figures are named as their files are.

    Attributes:
        tables: The tables, with rates in percent. The columns "X low" and "X high" hold the 95% interval of "X".
        figures: Matplotlib figures, which you may change and save again.
        claims: One row per claim: `TrueID`, `ClaimID`, `label`, the conditions of both sides, and the scores.
        methods: A paragraph that says how the main result was made.
        warnings: What a reader of these figures must know, such as that the people are simulated.
        page: The web page, or None if nothing was written.
        files: Every file that was written.
    """

    tables: dict[str, pd.DataFrame] = field(repr=False)
    figures: dict[str, Figure] = field(repr=False)
    claims: pd.DataFrame = field(repr=False)
    methods: str
    warnings: list[str]
    page: Path | None
    files: list[Path] = field(repr=False)


@dataclass(frozen=True)
class Options:
    # The columns of each further table of groups.
    by: Sequence[list[str]] = ()
    references: Sequence[int] = REFERENCES
    probes: Sequence[int] = PROBES
    false_alarm: float = FALSE_ALARM_PERCENT
    bands: int = BANDS
    command_line: str | None = None


def _compose(folders: Sequence[HeldOut], columns: ClaimColumns, options: Options) -> Document:
    held = folders[0]
    document = Document(f"Footstep verification on {held.record.data_name}")
    if simulated := [one.name for one in folders if one.record.is_simulated]:
        whose = "These people" if len(simulated) == len(folders) else f"The people of {', '.join(simulated)}"
        document.warning(f"{whose} are simulated. No figure about them is a StepUP result.")
    if held.sides > 1:
        document.paragraph(
            "Each sample is a single footstep, as in the 2025 edition, and meets only references of its own side. "
            "In this report, a number of strides therefore means that many footsteps per side."
        )
    if len(folders) > 1:
        add_comparison(document, folders)
    add_overview(document, held)
    add_groups(document, columns, options.by, options.bands)
    add_grids(document, held)
    add_amounts(document, held, options.references, options.probes)
    add_identification(document, held, options.false_alarm)
    add_mistakes(document, columns)
    add_members(document, folders)
    add_methods(document, folders, options.command_line)
    return document


def write_page(folder: Path) -> None:
    """Write only the web page of a run, into its own folder."""
    (held,) = open_folders([folder])
    _compose([held], ClaimColumns(held, held.record.participants), Options()).page().save(folder / PAGE)


def _counts(option: str, counts: int | Sequence[int]) -> list[int]:
    listed = np.ravel(counts).tolist()
    if not listed or not all(isinstance(count, int) and count >= 1 for count in listed):
        raise InputError(f"--{option} is {listed}", "Give whole numbers from 1, such as 1 2 5")
    return sorted(set(listed))


def _origin(folders: Sequence[HeldOut], options: dict[str, Any]) -> dict[str, Any]:
    """The record of how a report was made. Options that have their default value are left out."""
    defaults = {
        "references": list(REFERENCES),
        "probes": list(PROBES),
        "false_alarm": FALSE_ALARM_PERCENT,
        "bands": BANDS,
    }
    changed = {name: value for name, value in options.items() if name not in defaults or value != defaults[name]}
    origin = record_origin("report", changed, folders[0].record.about.origins[-1]["data"])
    origin["command_line"] += " " + shlex.join(one.name for one in folders)
    return origin


def report(
    runs: PathLike | Sequence[PathLike],
    output_dir: PathLike | None = None,
    *,
    by: str | Sequence[str] = (),
    references: Sequence[int] = REFERENCES,
    probes: Sequence[int] = PROBES,
    false_alarm: float = FALSE_ALARM_PERCENT,
    bands: int = BANDS,
    participants: PathLike | None = None,
) -> Report:
    """Make a paper's tables and figures from saved embeddings. Nothing is trained, and the data set is not needed.

    Args:
        runs: The output folder of `run` or `train`, or several. All are compared, and the first is studied in full.
        output_dir: Where `report.html`, `claims.csv`, the tables and the figures go. None writes nothing.
        by: Columns of the trial metadata or of `participant_metadata.csv`. Each gives a table of groups, and
            "Sex,Speed" crosses two.
        references: The numbers of reference strides to measure the EER for.
        probes: The numbers of probe strides to combine.
        false_alarm: The percentage of strangers' probes that open-set identification accepts.
        bands: The number of ranges into which a `by` column of numbers is split. With 0, every value is a group.
        participants: A table with a `ParticipantID` column, in place of the one that the run saved.

    Returns:
        The tables as pandas DataFrames, the figures, the claims and the paths of the files.

    Example:
        `stepup.report("best", by=["Age"]).tables["by_age"]`

    Raises:
        InputError: If a folder holds no finished run, a column is unknown, or an output would replace another file.
    """
    by = [by] if isinstance(by, str) else list(by)
    references, probes = _counts("references", references), _counts("probes", probes)
    if not 0 < false_alarm < 100:
        raise InputError(f"--false-alarm is {false_alarm}", "Give a percentage above 0 and below 100")
    folder = None if output_dir is None else Path(output_dir)
    if folder:
        require_outputs(folder)
    folders = open_folders([runs] if isinstance(runs, str | os.PathLike) else runs)
    held = folders[0]
    people = np.unique(held.record.person).tolist()
    columns = ClaimColumns(held, participant_rows(participants, people) if participants else held.record.participants)
    crossed = [columns.names_in(entry) for entry in by]
    claims = claims_table(columns, [name for names in crossed for name in names], folders[1:])

    given = {"by": by, "references": references, "probes": probes, "false_alarm": false_alarm, "bands": bands}
    paths = {"participants": Path(participants) if participants else None, "output_dir": folder and folder.resolve()}
    origin = _origin(folders, given | paths)

    options = Options(crossed, references, probes, false_alarm, bands, origin["command_line"])
    document = _compose(folders, columns, options)
    methods = methods_paragraph(held)
    files = write_folder(folder, document, claims, methods, {"origin": origin}) if folder else []
    tables = {name: table.frame for name, table in document.tables.items()}
    return Report(tables, document.figures, claims, methods, document.warnings, folder and folder / PAGE, files)
