"""The groups of `score --by`, from columns of the truth or from a table of participants."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eval.groups import BANDS, MISSING, into_bands
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.names import value_key
from eval.support.tables import read_table
from submissions.columns import ClaimTable, Names
from submissions.truth import Truth

PARTICIPANTS = "participant_metadata.csv"
PARTICIPANT_ID = "ParticipantID"


def conditions(
    truth: Truth, by: Sequence[str], participants: PathLike | None = None, bands: int = BANDS
) -> dict[str, Names]:
    """For each entry of `by`, the group of each claim, of shape (claims, columns).

    An entry names one column, or several to cross with commas between them. Numbers are put into `bands`, unless the
    name of their column ends in "ID". An InputError lists the columns if one is not found.
    """
    found = {}
    for entry in by:
        names = [entry] if truth.table.has(entry) else [name.strip() for name in entry.split(",")]
        columns = [(name, _column(truth, name, participants)) for name in names]
        found[entry] = np.column_stack([into_bands(cells, 0 if _holds_ids(name) else bands) for name, cells in columns])
    return found


def find_participants(*folders: Path | None) -> Path | None:
    """The table of participants in the first of these folders that has one."""
    return next((folder / PARTICIPANTS for folder in folders if folder and (folder / PARTICIPANTS).is_file()), None)


def _holds_ids(name: str) -> bool:
    return name.casefold().endswith("id")


def _column(truth: Truth, name: str, participants: PathLike | None) -> Names:
    if name.casefold() == "claimid" and truth.claimed is not None:
        return truth.claimed
    if truth.table.has(name):
        return truth.column(name)
    table = None if participants is None else read_table(participants, [PARTICIPANT_ID])
    if table is None or not table.has(name):
        known = [known for known in (*truth.table.names, *(table.names if table else ())) if known]
        remedy = f"Use one of: {', '.join(known)}" if known else "Give a truth table with that column"
        more = "" if table else ". --participants adds the columns of a table of people"
        raise InputError(f"has no column '{name}'", remedy + more, truth.table.path)
    return _participant_column(truth, ClaimTable(table, np.arange(len(table))), name)


def _participant_column(truth: Truth, participants: ClaimTable, name: str) -> Names:
    """The value of the claimed person of each claim, or of the true person if only that one is known."""
    person = truth.true_index if truth.claimed_index is None else truth.claimed_index
    path = participants.table.path
    if truth.ids is None or person is None:
        cause = f"names no people, so '{name}' cannot be looked up in {path}"
        raise InputError(cause, "Add a ClaimID column, or give --dataset-root", truth.table.path)
    values: dict[str, str] = {}
    for participant, cell in zip(
        participants.table.text(PARTICIPANT_ID), participants.column(name).tolist(), strict=True
    ):
        value = "" if cell.casefold() in MISSING else cell
        if participant and values.setdefault(value_key(participant), value) != value:
            raise InputError(
                f"gives participant {participant} two values of '{name}'", "Keep one row per participant", path
            )
    if absent := [
        participant for participant in truth.ids[np.unique(person)].tolist() if value_key(participant) not in values
    ]:
        cause = f"has no row for {len(absent)} of the people in the claims, such as {absent[0]}"
        raise InputError(cause, f"Add a row with that {PARTICIPANT_ID}; its other cells may be empty", path)
    return np.array([values.get(value_key(participant), "") for participant in truth.ids.tolist()])[person]
