"""Divide claims into groups: by one column, by several crossed columns, or by bands of a number."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eval.arrays import Flags, Indices, number_values, require_same_length
from eval.support.errors import InputError
from eval.support.names import natural_order
from eval.support.tables import parse_number

# By default, a column of numbers is divided into quartiles.
BANDS = 4
# A column with no more different numbers than this holds categories, such as sessions.
MOST_UNBANDED_VALUES = 8
# Each group needs a bootstrap of its own, so a column of unique values would take very long.
MAX_GROUPS = 2000
MISSING = {"", "n/a", "na", "nan", "none", "#n/a"}


def into_bands(values: ArrayLike, bands: int = BANDS) -> NDArray[np.str_]:
    """Put a column of numbers, such as age, into bands that hold about equally many rows.

    Args:
        values: Numbers, or text, of shape (rows,). A blank, `N/A` or NaN is a missing value.
        bands: The most bands to make. With 0, every value stays as it is.

    Returns:
        The band of each row as text, such as "19 to 24", of shape (rows,). A missing number gets a blank. A column
        that holds text, or at most eight different numbers, is only converted to text.
    """
    column = np.asarray(values).astype(str)
    cells, cell_of_row = np.unique(column, return_inverse=True)
    try:
        numbers = np.array([np.nan if cell.strip().casefold() in MISSING else parse_number(cell) for cell in cells])
    except ValueError:
        return column
    known = ~np.isnan(numbers)
    if bands < 1 or len(np.unique(numbers[known])) <= MOST_UNBANDED_VALUES:
        return column
    upper_edges = np.nanquantile(numbers[cell_of_row], np.arange(1, bands + 1) / bands, method="inverted_cdf")
    band = upper_edges.searchsorted(numbers)
    names = np.full(len(cells), "", object)
    for index in np.unique(band[known]):
        low, high = numbers[band == index].min(), numbers[band == index].max()
        names[band == index] = f"{low:g}" if low == high else f"{low:g} to {high:g}"
    return names.astype(str)[cell_of_row]


def group_rows(labels: Flags, groups: ArrayLike) -> dict[Any, Indices]:
    """Find the claims of each group.

    A column that is blank on every impostor claim and on no genuine claim, such as `Shoe`, divides only the genuine
    claims. Each of its groups then also gets all impostor claims that agree in the other columns.

    Args:
        labels: True for a genuine claim, of shape (claims,).
        groups: The group of each claim, of shape (claims,), or several columns to cross, of shape (claims, columns).

    Returns:
        The rows of each group, by its value, or by a tuple of values if columns are crossed.

    Raises:
        InputError: The lengths differ, or there are more than `MAX_GROUPS` groups.
    """
    table = np.asarray(groups)
    if table.ndim not in (1, 2) or not table.size:
        raise InputError(f"the groups have shape {table.shape}", "Give one value, or one row of values, per claim")
    require_same_length(labels=labels, groups=table)
    columns = [_as_values(column) for column in table.reshape(len(table), -1).T]
    impostor_columns = [column for column in columns if not np.array_equal(column == "", ~labels)]
    if len(impostor_columns) == len(columns):
        found = _rows_by_value(columns, np.arange(len(labels)))
    else:
        genuine = _rows_by_value(columns, np.flatnonzero(labels))
        impostors = _rows_by_value(impostor_columns, np.flatnonzero(~labels))
        found = {}
        for name, rows in genuine.items():
            impostor_group = tuple(column[rows[:1]].tolist()[0] for column in impostor_columns)
            found[name] = np.sort(np.append(rows, impostors.get(impostor_group, rows[:0])))
    ordered = sorted(found, key=lambda name: [natural_order(value) for value in name])
    return {name if table.ndim == 2 else name[0]: found[name] for name in ordered}


def _as_values(column: NDArray[Any]) -> NDArray[Any]:
    """Give a column from pandas one type. It holds Python objects, with None or NaN for a blank."""
    if column.dtype != object:
        return column
    return np.array(
        ["" if value is None or (isinstance(value, float) and np.isnan(value)) else value for value in column]
    )


def _rows_by_value(columns: list[NDArray[Any]], rows: Indices) -> dict[tuple[Any, ...], Indices]:
    """Divide `rows` by their combination of values in `columns`."""
    if not len(rows):
        return {}
    group = np.zeros(len(rows), np.intp)
    for column in columns:
        values, value_of_row = number_values(column[rows])
        present, group = number_values(group * len(values) + value_of_row)
        if len(present) > MAX_GROUPS:
            cause = f"there would be {len(present):,} groups, over the limit of {MAX_GROUPS:,}"
            raise InputError(cause, "Use columns with fewer different values")
    rows_by_group = rows[np.argsort(group, kind="stable")]
    group_ends = np.cumsum(np.bincount(group))
    parts = np.split(rows_by_group, group_ends[:-1])
    return {tuple(column[part[:1]].tolist()[0] for column in columns): part for part in parts}
