"""From a contact to an array of shape (101, 75, 40), by the organisers' steps."""

import math

import numpy as np

from stepup.data.layout import FOOTSTEP_SHAPE
from stepup.recordings.contact import Contact, floor_scale, to_the_right

CELL_MM = 5.0
HZ = 100.0
# Cells above this pressure decide where the print is centred, and which frames are kept.
TOUCH_KPA = 10.0
CENTRE = (37, 20)
# The print is first drawn on a square of this many cells, which has room to centre it afterwards.
CANVAS = 101


def _upright(contact: Contact, forward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The touched cells of the canvas, as (cells, 2) rows and columns, and their values as (frames, cells)."""
    from scipy.sparse import coo_array

    mat = contact.mat
    # On StepUP's own cells the organisers take the nearest cell. Other cells are averaged by the area that they cover.
    samples = 1 if mat.cell_mm == (CELL_MM, CELL_MM) else max(3, math.ceil(2 * CELL_MM / min(mat.cell_mm)))
    steps = ((np.arange(CANVAS * samples) + 0.5) / samples - CANVAS / 2) * CELL_MM
    scale = floor_scale(mat)
    down, across = -forward / scale, to_the_right(forward) / scale
    top, bottom, left, right = contact.box
    middle = np.round(contact.centre / scale) - (top, left)
    row, column = (
        np.rint(middle[axis] + np.add.outer(steps * down[axis], steps * across[axis])).astype(int) for axis in (0, 1)
    )
    # Each cell of the box holds its place in `contact.cells`. A border of -1 stands for all that is outside.
    places = np.full((bottom - top + 2, right - left + 2), -1)
    own_row, own_column = np.divmod(contact.cells, contact.readings.shape[2])
    places[own_row - top, own_column - left] = np.arange(len(contact.cells))
    source = places[row.clip(-1, len(places) - 1), column.clip(-1, places.shape[1] - 1)]
    hits = np.argwhere(source >= 0) // samples
    touched, target = np.unique(hits[:, 0] * CANVAS + hits[:, 1], return_inverse=True)
    shares = np.full(len(target), 1 / samples**2, np.float32)
    weights = coo_array((shares, (target, source[source >= 0])), shape=(len(touched), len(contact.cells)))
    return np.column_stack(np.divmod(touched, CANVAS)), (weights.tocsr() @ contact.values().T).T


def _at_stepup_rate(values: np.ndarray, hz: float) -> np.ndarray:
    """Repeated frames tell a model how long the stance lasted, so they must repeat as they would at 100 Hz."""
    if hz == HZ:
        return values
    count = max(1, round(len(values) * HZ / hz))
    times = ((np.arange(count) + 0.5) * len(values) / count - 0.5).clip(0, len(values) - 1)
    before = times.astype(int)
    after, share = np.minimum(before + 1, len(values) - 1), (times - before).astype(np.float32)[:, None]
    return values[before] * (1 - share) + values[after] * share


def normalise(contact: Contact, forward: np.ndarray, kpa_per_unit: float) -> np.ndarray:
    """A float32 footstep in kPa, with the toes (which point `forward` on the floor) at row 0. It is not mirrored."""
    frames, rows, columns = FOOTSTEP_SHAPE
    footstep = np.zeros(FOOTSTEP_SHAPE, np.float32)
    cells, values = _upright(contact, forward)
    if not len(cells):
        return footstep
    pressure = _at_stepup_rate(values * np.float32(kpa_per_unit), contact.mat.hz)
    touches = pressure > TOUCH_KPA if pressure.max() > TOUCH_KPA else pressure > 0
    outline, loaded = cells[touches.any(0)], np.flatnonzero(touches.any(1))
    cells = cells + CENTRE - (outline.min(0) + outline.max(0) + 1) // 2
    inside = ((cells >= 0) & (cells < (rows, columns))).all(1)
    nearest = np.rint(np.linspace(loaded[0], loaded[-1], frames)).astype(int)
    footstep[:, cells[inside, 0], cells[inside, 1]] = pressure[nearest][:, inside]
    return footstep
