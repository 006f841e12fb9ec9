"""From a contact to an array of shape (101, 75, 40), by the organisers' steps."""

import math

import numpy as np

from stepup.data.layout import FOOTSTEP_SHAPE
from stepup.recordings.contact import Contact, floor_scale, to_the_right

# The cell size and the frame rate of StepUP's floor.
CELL_MM = 5.0
HZ = 100.0
# Cells above this pressure decide where the print is centred, and which frames are kept.
TOUCH_KPA = 10.0
# The row and the column at which the organisers centre a print.
CENTRE = (37, 20)
# The print is first drawn on a square of this many cells, which has room to centre it afterwards.
CANVAS = 101
# The parameter of the cubic kernel. It is sharper than the usual -0.5, which undoes part of the blur of large cells.
# It was chosen on CAD WALK's training people.
SHARPNESS = -0.9


def _cubic(distance: np.ndarray) -> np.ndarray:
    """Keys' cubic kernel, which reaches two cells each way."""
    near = ((SHARPNESS + 2) * distance - (SHARPNESS + 3)) * distance**2 + 1
    far = SHARPNESS * (distance - 1) * (distance - 2) ** 2
    return np.select([distance <= 1, distance < 2], [near, far])


def _taps(places: np.ndarray, cell_mm: float, nearest: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each place along one axis, the cells to interpolate from and their weights: both (places, taps)."""
    if nearest:
        return np.rint(places).astype(int)[:, None], np.ones((len(places), 1))
    stretch = max(1, CELL_MM / cell_mm)  # Cells that are finer than ours are averaged.
    reach = math.ceil(2 * stretch)
    cells = np.floor(places).astype(int)[:, None] + np.arange(1 - reach, reach + 1)
    return cells, _cubic(np.abs(cells - places[:, None]) / stretch) / stretch


def _upright(contact: Contact, forward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Resample a contact onto the canvas, with its toes towards row 0.

    Return the canvas cells near the print, as (cells, 2) rows and columns, and their values, as (frames, cells).
    """
    from scipy.sparse import coo_array

    mat, scale = contact.mat, floor_scale(contact.mat)
    top, bottom, left, right = contact.box
    box_shape = np.array([bottom - top + 1, right - left + 1])
    canvas = np.argwhere(np.ones((CANVAS, CANVAS)))
    offsets = (canvas - CANVAS // 2) * CELL_MM @ np.stack([-forward, to_the_right(forward)])
    places = np.round(contact.centre / scale) - (top, left) + offsets / scale
    near = ((places > -1) & (places < box_shape)).all(1)
    # Each cell of the box holds its place in `contact.cells`. A border of -1 stands for all that is outside.
    box = np.full(box_shape + 1, -1)
    own_rows, own_columns = np.divmod(contact.cells, contact.readings.shape[2])
    box[own_rows - top, own_columns - left] = np.arange(len(contact.cells))

    nearest = mat.cell_mm == (CELL_MM, CELL_MM)  # As the organisers do on their own floor.
    rows, by_row = _taps(places[near, 0], mat.cell_mm[0], nearest)
    columns, by_column = _taps(places[near, 1], mat.cell_mm[1], nearest)
    source = box[rows.clip(-1, box_shape[0])[:, :, None], columns.clip(-1, box_shape[1])[:, None]]
    shares = (by_row[:, :, None] * by_column[:, None]).astype(np.float32)
    loaded = source >= 0
    weights = coo_array((shares[loaded], (loaded.nonzero()[0], source[loaded])), (len(source), len(contact.cells)))
    values = (weights.tocsr() @ contact.values().T).T
    if not nearest:
        # Interpolation leaves a rim that is fainter than the sensor can read. Remove it, and restore the force.
        values *= values >= contact.readings.value.min()
        sums = values.sum(1)
        values *= (contact.load * mat.cell_mm2 / CELL_MM**2 / np.where(sums > 0, sums, 1))[:, None]
    return canvas[near], values


def _at_stepup_rate(values: np.ndarray, hz: float) -> np.ndarray:
    """Interpolate to 100 Hz.

    Frames are later repeated to make 101. A model can tell the length of the stance from these repeats, so they must
    be the same as on StepUP's floor.
    """
    if hz == HZ:
        return values
    count = max(1, round(len(values) * HZ / hz))
    times = ((np.arange(count) + 0.5) * len(values) / count - 0.5).clip(0, len(values) - 1)
    before = times.astype(int)
    after = np.minimum(before + 1, len(values) - 1)
    share = (times - before).astype(np.float32)[:, None]
    return values[before] * (1 - share) + values[after] * share


def normalise(contact: Contact, forward: np.ndarray, kpa_per_unit: float) -> np.ndarray:
    """A float32 footstep in kPa, with the toes (which point `forward` on the floor) at row 0. It is not mirrored."""
    frames, rows, columns = FOOTSTEP_SHAPE
    footstep = np.zeros(FOOTSTEP_SHAPE, np.float32)
    cells, values = _upright(contact, forward)
    if not values.any():
        return footstep
    pressure = _at_stepup_rate(values * np.float32(kpa_per_unit), contact.mat.hz)
    touches = pressure > TOUCH_KPA if pressure.max() > TOUCH_KPA else pressure > 0
    outline = cells[touches.any(0)]
    loaded = np.flatnonzero(touches.any(1))
    cells = cells + CENTRE - (outline.min(0) + outline.max(0) + 1) // 2
    inside = ((cells >= 0) & (cells < (rows, columns))).all(1)
    nearest = np.rint(np.linspace(loaded[0], loaded[-1], frames)).astype(int)
    footstep[:, cells[inside, 0], cells[inside, 1]] = pressure[nearest][:, inside]
    return footstep
