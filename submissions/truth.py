"""Read the truth about each claim: a list of ones and zeros, a trial list, or a table with further columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Flags, Indices, number_values
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.tables import Table, read_text
from submissions.columns import ClaimTable, Names, claim_table, plain_numbers
from submissions.keyed import ClaimKeys, key_columns, parse_label
from submissions.model import Submission, claim_faults, numbered_claims_fingerprint
from submissions.reading import in_order_of

LINES_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Truth:
    """What is known about each claim, in claim order. Every array but `ids` has the shape (claims,).

    Attributes:
        labels: True for a genuine claim.
        source: The table that it was read from.
        ids: The IDs of all people, as text.
        true_index: The index in `ids` of the person who made each claim, if that is known.
        claimed_index: The index in `ids` of the person whom they claimed to be, if that is known.
        keys: The (enrol, test) keys of a trial list.
    """

    labels: Flags
    source: ClaimTable
    ids: Names | None = None
    true_index: Indices | None = None
    claimed_index: Indices | None = None
    keys: ClaimKeys | None = None

    @property
    def table(self) -> Table:
        """The rows, in the order of the file."""
        return self.source.table

    @property
    def people(self) -> Names | None:
        """The `TrueID` of each claim as text, or None if it is not known."""
        return None if self.ids is None or self.true_index is None else self.ids[self.true_index]

    @property
    def claimed(self) -> Names | None:
        """The `ClaimID` of each claim as text, or None if it is not known."""
        return None if self.ids is None or self.claimed_index is None else self.ids[self.claimed_index]

    @cached_property
    def claims(self) -> str | None:
        """The `claims_fingerprint` of the claimed IDs, or None if they are not known."""
        if self.ids is None or self.claimed_index is None:
            return None
        return numbered_claims_fingerprint(self.ids, self.claimed_index)

    def column(self, name: str) -> Names:
        """Read a column of the table as text.

        Args:
            name: The name of the column. Case, spaces and underscores are ignored.

        Returns:
            The value of each claim, of shape (claims,).

        Raises:
            InputError: The table has no such column, or more than one.
        """
        return self.source.column(name)

    def match(self, submission: Submission) -> Submission:
        """Check that a submission is for these claims, and put its scores in their order.

        Args:
            submission: The submission. Only the scores of a trial list can be reordered.

        Returns:
            The submission, with one score per claim of this truth.

        Raises:
            InputError: The submission has another number of scores, or was made for other claims.
        """
        submission = in_order_of(submission, self.keys, str(self.table.path))
        # The enrol keys of a trial list need not be the IDs that a zip knows.
        claims = self.claims if submission.claims and not self.keys else None
        for fault in claim_faults(submission, len(self.labels), claims, str(self.table.path)):
            raise fault
        return submission

    def with_claimed(self, claimed: ArrayLike) -> "Truth":
        """Add claimed IDs to a truth that has no IDs of its own.

        Args:
            claimed: The claimed ID of each claim, of shape (claims,).

        Returns:
            A copy of the truth with those IDs.
        """
        ids, claimed_index = number_values(np.asarray(claimed))
        return replace(self, ids=ids.astype(str), claimed_index=claimed_index)


def read_truth(path: PathLike) -> Truth:
    """Read the labels of the claims, and whatever else the file says about them.

    Args:
        path: A file with 1 or 0 per line, a list of `enrol test target|nontarget`, or a table with a `label` column.
            A table is put in the order of its `Index`, if it has one.

    Returns:
        The truth, in claim order.

    Raises:
        InputError: The file cannot be read, a label is unclear, only one class occurs, or the labels contradict
            `TrueID` and `ClaimID`.
    """
    text = read_text(path)
    if (numbers := plain_numbers(text)) is not None and np.isin(numbers, (0, 1)).all():
        labels, source = numbers == 1, ClaimTable(Table(Path(path), [], [], []), np.arange(0))
    else:
        source = claim_table(text, "label", parse_label, path)
        labels = source.array("label", parse_label, "1 or 0, or target or nontarget")
    if labels.all() or not labels.any():
        raise InputError(f"has only the label {labels[0]:d}", "Give both genuine (1) and impostor (0) claims", path)
    truth = Truth(labels, source, keys=source.keys())
    columns = {role: name for role, name in _id_columns(truth).items() if _is_filled(source, name)}
    if not columns:
        return truth
    ids, indices = source.numbered(*columns.values())
    found = dict(zip(columns, indices, strict=True))
    truth = replace(truth, ids=ids, true_index=found.get("true"), claimed_index=found.get("claimed"))
    _refuse_contradictions(truth)
    return truth


def _id_columns(truth: Truth) -> dict[str, str]:
    """Name the columns that would hold the true and the claimed person."""
    columns = {"true": "TrueID", "claimed": "ClaimID"}
    if truth.keys and not truth.table.has("ClaimID"):
        enrolled, tested = zip(*truth.keys, strict=True)
        # A key on both sides names a recording. Otherwise the enrol key names the person who is claimed.
        if set(enrolled).isdisjoint(tested):
            return {"claimed": key_columns(truth.table)[0]}
    return columns


def _is_filled(source: ClaimTable, name: str) -> bool:
    """Whether the table has IDs in this column. A column that is only partly filled is refused."""
    table = source.table
    if not table.has(name) or not any(cells := table.distinct(name)[0]):
        return False
    if not all(cells):
        cause = f"column '{name}' is empty on line {table.lines[table.text(name).index('')]}"
        raise InputError(cause, "Give every claim an ID, or remove the column", table.path)
    return True


def _refuse_contradictions(truth: Truth) -> None:
    if truth.true_index is None or truth.claimed_index is None:
        return
    if len(wrong := np.flatnonzero((truth.true_index == truth.claimed_index) != truth.labels)):
        lines = ", ".join(map(str, truth.source.lines(wrong)[:LINES_SHOWN]))
        raise InputError(
            f"contradicts itself: {len(wrong):,} labels disagree with their TrueID and ClaimID, first on lines {lines}",
            "A label must be 1 exactly where the two IDs are equal. Check whether one column was sorted alone",
            truth.table.path,
        )
