"""The truth about each claim: the leaderboard's list of ones and zeros, or a table that says more."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eval.arrays import Flags
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.names import value_key
from eval.support.tables import Table, parse_flag, read_text
from submissions.columns import claim_table
from submissions.model import claims_fingerprint

MAX_NAME_LENGTH = 200  # Every cell of a text array is as wide as the widest.

Names = NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class Truth:
    """In claim order. `people` is the `TrueID` column, `claimed` is `ClaimID`, and `claims` is its fingerprint."""

    labels: Flags
    people: Names | None
    claimed: Names | None
    claims: str | None
    table: Table

    def column(self, name: str) -> Names:
        return _one_spelling(self.table.text(name))


def read_truth(path: PathLike) -> Truth:
    """Read 1 or 0 a line, or a table with a `label` column, which is put in the order of its `Index` if it has one."""
    table = claim_table(read_text(path), "label", parse_flag, path)
    labels = np.array(table.flags("label"))
    if labels.all() or not labels.any():
        raise InputError(f"has only the label {labels[0]:d}", "Give both genuine (1) and impostor (0) claims", path)
    people, claimed = (_ids(table, name) for name in ("TrueID", "ClaimID"))
    return Truth(labels, people, claimed, None if claimed is None else claims_fingerprint(claimed.tolist()), table)


def _ids(table: Table, name: str) -> Names | None:
    if not table.has(name) or not any(cells := table.text(name)):
        return None
    if not all(cells):
        raise InputError(
            f"column '{name}' is empty on line {table.lines[cells.index('')]}",
            "Give every claim an ID, or remove the column",
            table.path,
        )
    return _one_spelling(cells)


def _one_spelling(cells: list[str]) -> Names:
    """`BF` and `bf`, or `007` and `7`, are one value, spelled as it first appears."""
    first: dict[str, str] = {}
    spelling = {cell: first.setdefault(value_key(cell), cell[:MAX_NAME_LENGTH]) for cell in dict.fromkeys(cells)}
    return np.array([spelling[cell] for cell in cells])
