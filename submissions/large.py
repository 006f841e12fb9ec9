"""Read long, regular files quickly with Arrow. For any other file these functions return None."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval.arrays import Floats, Indices
from eval.support.files import PathLike
from eval.support.tables import Header, Table, column_key

# Below this, importing Arrow takes longer than it saves.
LARGE_CHARACTERS = 500_000
# Columns that are parsed as numbers straight away. Nearly all their cells differ, so text would be slow.
NUMBER_TYPES = {"index": "int64", "": "int64", "score": "float64"}


@dataclass(frozen=True)
class LargeTable(Table):
    """A table that is stored by columns.

    A column is either an array of numbers, or a pair: its distinct cells, and the index of each row's cell among them.
    """

    columns: list[NDArray[Any] | tuple[list[str], Indices]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def distinct(self, name: str) -> tuple[list[str], Indices]:
        column = self.columns[self.place(name)]
        return column if isinstance(column, tuple) else super().distinct(name)

    def text(self, name: str) -> list[str]:
        column = self.columns[self.place(name)]
        if isinstance(column, tuple):
            return list(np.array(column[0], object)[column[1]])
        return list(map(str, column.tolist()))

    def array(self, name: str, convert: Callable[[str], object], expected: str) -> NDArray[Any]:
        column = self.columns[self.place(name)]
        if not isinstance(column, tuple):
            return column
        try:
            return np.array([convert(cell) for cell in column[0]])[column[1]]
        except (ValueError, KeyError):
            return super().array(name, convert, expected)  # It names the lines at fault.


def large_numbers(text: str) -> Floats | None:
    """The numbers of a long list with one per line, or None if it is short or holds anything else."""
    columns = _read(text, ",", 0, {"value": "float64"})
    return None if columns is None else np.from_dlpack(columns[0]).astype(np.float64)


def large_table(text: str, header: Header, path: PathLike) -> Table | None:
    """The table under `header`, or None if it is short, or has quotes, blank rows or rows of unequal length."""
    if '"' in text or "'" in text:
        return None
    types = {str(index): NUMBER_TYPES.get(column_key(name)) for index, name in enumerate(header.names)}
    read = _read(text, header.separator, header.index + 1, types)
    if read is None:
        return None
    columns: list[NDArray[Any] | tuple[list[str], Indices]] = []
    for column, number_type in zip(read, types.values(), strict=True):
        if number_type:
            columns.append(np.from_dlpack(column).copy())
        else:
            cells = [cell.strip() for cell in column.dictionary.to_pylist()]
            columns.append((cells, np.from_dlpack(column.indices).astype(np.intp)))
    # Only if every column has a blank cell can there be a blank row.
    if all(isinstance(column, tuple) and "" in column[0] for column in columns):
        return None
    if not all(np.isfinite(column).all() for column in columns if not isinstance(column, tuple)):
        return None
    first_line = header.index + 2
    return LargeTable(Path(path), header.names, [], range(first_line, first_line + len(read[0])), columns)


def _read(text: str, separator: str, skipped_lines: int, types: Mapping[str, str | None]) -> list[Any] | None:
    """One Arrow array per column. A column without a type is read as a dictionary of its different cells."""
    if len(text) < LARGE_CHARACTERS:
        return None
    import pyarrow
    from pyarrow import csv

    data = text.encode()
    text_type = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
    try:
        table = csv.read_csv(
            pyarrow.py_buffer(data),
            csv.ReadOptions(column_names=types, skip_rows=skipped_lines, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types={name: kind or text_type for name, kind in types.items()}, null_values=[]),
        )
    except pyarrow.ArrowInvalid:
        return None
    return [column.chunk(0) for column in table.combine_chunks().columns] if table.num_rows else None
