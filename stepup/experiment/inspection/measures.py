"""Measurements of one footstep. Each function takes pressures in kPa, of shape (frames, length, width)."""

import numpy as np

from stepup.recordings.normalise import CELL_MM, TOUCH_KPA

CELL_CM = CELL_MM / 10
# The force of 1 kPa on one cell.
NEWTONS_PER_KPA = CELL_MM**2 / 1000
# Under this share of the highest force, the centre of pressure follows the sensor's noise more than the foot.
FAINT_FORCE_SHARE = 0.03


def force(pressure: np.ndarray) -> np.ndarray:
    """The vertical force in newtons, in each frame."""
    return NEWTONS_PER_KPA * pressure.sum(axis=(1, 2), dtype=np.float64)


def centre_of_pressure(pressure: np.ndarray) -> np.ndarray:
    """(row, column) in each frame, of shape (frames, 2). It is NaN where the foot carries almost no load."""
    load = pressure.clip(0).astype(np.float64)
    totals = load.sum(axis=(1, 2))
    totals[totals <= FAINT_FORCE_SHARE * totals.max()] = np.nan
    moments = [sums @ np.arange(sums.shape[1]) for sums in (load.sum(axis=2), load.sum(axis=1))]
    return np.column_stack(moments) / totals[:, None]


def summary(pressure: np.ndarray) -> dict[str, float]:
    touched = pressure.max(axis=0) > TOUCH_KPA
    rows = np.flatnonzero(touched.any(axis=1))
    return {
        "Peak pressure (kPa)": float(pressure.max()),
        "Peak force (N)": float(force(pressure).max()),
        "Contact area (cm²)": float(touched.sum() * CELL_CM**2),
        "Print length (cm)": float((rows[-1] - rows[0] + 1) * CELL_CM if len(rows) else 0),
    }
