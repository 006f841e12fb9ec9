"""The table of claims, and the columns that `--by` can divide it by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from eval import into_bands
from eval.groups import MOST_UNBANDED_VALUES
from eval.support.console import warn
from eval.support.errors import InputError, abbreviate
from eval.support.names import value_key
from eval.support.tables import column_key, parse_number
from stepup.data.layout import SIDES
from stepup.data.rows import Row, holds_ids
from stepup.experiment.report.held_out import HeldOut


def _per_claim(values: Sequence[object] | np.ndarray, places: np.ndarray) -> pd.Categorical:
    """`values[places]` as a categorical, which saves memory when there are half a million claims."""
    return pd.Categorical(values)[places]


def _column_of(rows: Sequence[Row], name: str) -> list[str]:
    """A column of some rows. `F` and `f`, or `7` and `7.0`, are one value, spelled as it first appears."""
    spellings = {found for found in set().union(*rows) if column_key(found) == column_key(name)}
    cells = [next((row[found] for found in spellings if found in row), "") for row in rows]
    first: dict[str, str] = {}
    spelled = {cell: first.setdefault(value_key(cell), cell) for cell in dict.fromkeys(cells)}
    return [spelled[cell] for cell in cells]


def _warn_of_text_among_numbers(name: str, cells: Sequence[str]) -> None:
    """One cell such as "about 60" keeps a whole column from being put into bands."""
    filled, words = [cell for cell in cells if cell], []
    for cell in filled:
        try:
            parse_number(cell)
        except ValueError:
            words.append(repr(cell))
    if words and len(filled) - len(words) > MOST_UNBANDED_VALUES:
        cause = f"it has {abbreviate(words)} among its numbers"
        warn(f"Column '{name}' is not put into bands, since {cause}. Correct those cells.")


@dataclass(frozen=True, eq=False)
class ClaimColumns:
    """Every column that describes the claims: their own, those of the trials, and those of the participants."""

    held: HeldOut
    participants: Mapping[int, Row]

    @cached_property
    def usual(self) -> dict[str, pd.Categorical]:
        """The columns of `claims.csv`. They have the names and the meanings of those in `holdout`'s truth."""
        record, claims = self.held.record, self.held.record.claims

        def enrolled(values: np.ndarray) -> pd.Categorical:
            return _per_claim(["+".join(np.unique(values[rows])) for rows in claims.enrolments], claims.target)

        return {
            "TrueID": pd.Categorical(self.held.people),
            "ClaimID": pd.Categorical(self.held.claimed),
            "label": pd.Categorical(self.held.labels.astype(int)),
            "Fold": _per_claim(record.fold + 1, claims.probe),
            "Footwear": _per_claim(record.footwear, claims.probe),
            "Speed": _per_claim(record.speed, claims.probe),
            **({"Side": _per_claim(SIDES, record.side[claims.probe])} if self.held.sides > 1 else {}),
            "Shoe": _per_claim(["", "changed", "same"], self.held.labels * (1 + record.same_shoe)),
            "EnrolledFootwear": enrolled(record.footwear),
            "EnrolledSpeed": enrolled(record.speed),
            "References": _per_claim([len(rows) for rows in claims.enrolments], claims.target),
        }

    @cached_property
    def _names(self) -> dict[str, tuple[str, str]]:
        """For the key of each column, its name and where it is from. The first source that has a name wins."""
        sources = {"claim": [self.usual], "trial": self.held.record.rows, "participant": self.participants.values()}
        names: dict[str, tuple[str, str]] = {}
        for source, rows in sources.items():
            for name in dict.fromkeys(name for row in rows for name in row):
                names.setdefault(column_key(name), (name, source))
        return names

    def names_in(self, entry: str) -> list[str]:
        """Split one `--by` value into its columns. Raises InputError if one is unknown."""
        asked = [entry] if column_key(entry) in self._names else entry.split(",")
        if unknown := [name.strip() for name in asked if column_key(name) not in self._names]:
            remedy = f"Use one of: {', '.join(name for name, _ in self._names.values())}"
            remedy += "" if self.participants else ". --participants adds the columns of a table of people"
            raise InputError(f"has no column '{unknown[0]}'", remedy, self.held.folder)
        return list(dict.fromkeys(self._names[column_key(name)][0] for name in asked))

    def column(self, name: str) -> pd.Categorical:
        """A trial's column gives the value of the probe, and a participant's that of the claimed person."""
        source = self._names[column_key(name)][1]
        if source == "claim":
            return self.usual[name]
        if source == "trial":
            return _per_claim(_column_of(self.held.record.rows, name), self.held.record.claims.probe)
        people, places = np.unique(self.held.claimed, return_inverse=True)
        if absent := [person for person in people.tolist() if person not in self.participants]:
            remedy = "Add a row for each, whose other cells may be empty, and give that table with --participants"
            raise InputError(f"the table of participants has no row for people {abbreviate(absent)}", remedy)
        return _per_claim(_column_of([self.participants[person] for person in people.tolist()], name), places)

    def groups(self, names: Sequence[str], bands: int) -> np.ndarray:
        """The group of each claim as text, of shape (claims, columns)."""
        columns = []
        for name in names:
            column = self.column(name)
            text = column.categories.to_numpy().astype(str)[column.codes]
            if bands and not holds_ids(name) and name not in self.usual:
                _warn_of_text_among_numbers(name, column.categories.tolist())
                text = into_bands(text, bands)
            columns.append(text)
        return np.column_stack(columns)


def claims_table(columns: ClaimColumns, further: Sequence[str], others: Sequence[HeldOut]) -> pd.DataFrame:
    """One row per claim of the first folder. Another folder's score is blank for a claim that it does not share."""
    held = columns.held
    table: dict[str, object] = {name: np.asarray(columns.column(name)) for name in (*columns.usual, *further)}
    table["score"] = held.scores
    table |= {f"score of {name}": scores for name, scores in held.record.scores.items() if name != held.system}
    for other in others:
        scores = pd.Series(other.scores, index=other.record.keys)
        table[f"score in {other.name}"] = scores.reindex(held.record.keys).to_numpy()
    return pd.DataFrame(table)
