"""One person's recordings in one condition, numbered as a trial of a data set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from pathlib import Path

import numpy as np

from eval.support.tables import write_table
from stepup.data.archive import MAX_STACKED_FOOTSTEPS, Header, write_archive, write_stacked
from stepup.data.layout import FOOTSTEP_SHAPE, STRIDE_SHAPE, TRIAL_ARCHIVE, TRIAL_TABLE
from stepup.data.strides import pair_footsteps
from stepup.recordings.exclusions import INCOMPLETE, Reason
from stepup.recordings.normalise import CELL_MM
from stepup.recordings.walk import Step, Walk, mark_outliers

# The organisers' columns, and then ours.
COLUMNS = (
    *("ParticipantID", "Footwear", "Speed", "FootstepID", "PassID", "StartFrame", "EndFrame"),
    *("Ymin", "Ymax", "Xmin", "Xmax", "Orientation", "Side", "Standing", "Incomplete", "Rscore", "Outlier", "Exclude"),
    *("RotationAngle", "FootLength", "FootWidth", "MeanPressure", "ExcludeReason", "Recording"),
)


@dataclass(frozen=True, eq=False)
class Row:
    """A footstep with its numbers in the trial."""

    footstep_id: int
    pass_id: int
    step: Step
    walk: Walk


def _alternate(singles: list[Step]) -> list[Step]:
    """Order single steps as left and right in turn. The side with more steps goes first, which gives the most pairs."""
    by_side = [[step for step in singles if step.right == right and not step.excluded] for right in (False, True)]
    in_turn = [step for pair in zip_longest(*sorted(by_side, key=len, reverse=True)) for step in pair if step]
    return in_turn + [step for step in singles if step.excluded]


def number_steps(walks: Sequence[Walk]) -> list[Row]:
    """Number the steps of one person's walks in one condition.

    A plate holds one whole step per pass, which could never be part of a stride. Such single steps are compared with
    one another for outliers, and joined into one last pass in which left and right alternate.
    """
    source = {step: walk for walk in walks for step in walk.steps}
    passes = [list(steps) for walk in walks for _, steps in groupby(walk.steps, lambda step: step.pass_id)]
    kept_by_pass = [[step for step in steps if not step.excluded] for steps in passes]
    singles = [kept[0] for kept in kept_by_pass if len(kept) == 1]
    if len(singles) > 1:
        compared = mark_outliers(singles)
        source |= {new: source[old] for new, old in zip(compared, singles, strict=True)}
        passes = [[step for step in steps if step not in singles] for steps in passes] + [_alternate(compared)]
    numbered = [(pass_id, step) for pass_id, steps in enumerate(filter(None, passes)) for step in steps]
    return [Row(footstep_id, pass_id, step, source[step]) for footstep_id, (pass_id, step) in enumerate(numbered)]


def pair_rows(rows: Sequence[Row]) -> list[tuple[int, int, bool]]:
    """The strides of a trial, as `pair_footsteps` gives them when the data set is loaded later."""
    return pair_footsteps(
        [row.footstep_id for row in rows],
        [row.pass_id for row in rows],
        [row.step.right for row in rows],
        [bool(row.step.excluded) for row in rows],
    )


def strides_of(walks: Sequence[Walk], overlapping: bool = False) -> np.ndarray:
    """The strides in one person's walks, as an import would form them.

    Args:
        walks: Results of `read_walk`. Single steps from different walks are paired, left with right.
        overlapping: Whether a footstep may be in two strides, as in training.

    Returns:
        A float32 array of shape (strides, 2, 101, 75, 40) in kPa: left, then right. It is empty if there is no stride.
    """
    rows = number_steps(walks)
    pairs = [pair for *pair, independent in pair_rows(rows) if independent or overlapping]
    strides = np.empty((len(pairs), *STRIDE_SHAPE), np.float32)
    for stride, pair in zip(strides, pairs, strict=True):
        stride[:] = [rows[place].step.footstep() for place in pair]
    return strides


def _metadata_row(row: Row, person: int, source: str) -> dict[str, object]:
    step, contact, recording = row.step, row.step.contact, row.walk.recording
    towards_higher_rows = bool(step.forward[0] > 0)
    down, right = -step.forward if towards_higher_rows else step.forward
    cells = {
        "ParticipantID": person,
        "Footwear": recording.footwear,
        "Speed": recording.speed,
        "FootstepID": row.footstep_id,
        "PassID": row.pass_id,
        "StartFrame": contact.start,
        "EndFrame": contact.end,
        **dict(zip(("Ymin", "Ymax", "Xmin", "Xmax"), contact.box, strict=True)),
        "Orientation": int(towards_higher_rows),
        "Side": step.side,
        "Standing": int(step.excluded in (Reason.STANDING, Reason.TURNING)),
        "Incomplete": int(step.excluded in INCOMPLETE),
        "Rscore": round(step.outlier_score, 2),
        "Outlier": int(step.excluded is Reason.OUTLIER),
        "Exclude": int(step.excluded is not None),
        "RotationAngle": round(math.degrees(math.atan2(right, -down)), 1),
        "FootLength": round(contact.length / CELL_MM),
        "FootWidth": round(contact.width / CELL_MM),
        "MeanPressure": round(float(contact.readings.value.mean()) * step.kpa_per_unit, 1),
        "ExcludeReason": str(step.excluded or ""),
        "Recording": source,
    }
    return {name: cells[name] for name in COLUMNS} | dict(recording.columns)


def write_trial(folder: Path, rows: Sequence[Row], person: int, sources: Sequence[str]) -> None:
    """Write `metadata.csv` and `pipeline_1.npz`. `sources` names each row's recording."""
    cells = [_metadata_row(row, person, source) for row, source in zip(rows, sources, strict=True)]
    write_table(folder / TRIAL_TABLE, {name: [row[name] for row in cells] for name in cells[0]})
    footsteps = (row.step.footstep() for row in rows)
    if len(rows) <= MAX_STACKED_FOOTSTEPS:
        write_stacked(folder / TRIAL_ARCHIVE, footsteps, Header((len(rows), *FOOTSTEP_SHAPE), False, np.dtype("<f4")))
    else:
        write_archive(folder / TRIAL_ARCHIVE, enumerate(footsteps))
