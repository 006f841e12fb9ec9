"""What is read off one footstep: pressures in kPa, of shape (frames, length, width)."""

import numpy as np

CELL_CM = 0.5
# 1 kPa on a cell of 5 mm by 5 mm.
NEWTONS_PER_KPA = 0.025
# The organisers count a cell as touched above this.
TOUCHED_KPA = 10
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
    touched = pressure.max(axis=0) > TOUCHED_KPA
    rows = np.flatnonzero(touched.any(axis=1))
    return {
        "Peak pressure (kPa)": float(pressure.max()),
        "Peak force (N)": float(force(pressure).max()),
        "Contact area (cm²)": float(touched.sum() * CELL_CM**2),
        "Print length (cm)": float((rows[-1] - rows[0] + 1) * CELL_CM if len(rows) else 0),
    }
