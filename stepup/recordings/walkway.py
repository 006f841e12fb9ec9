"""The reverse of an import: placing footsteps on a simulated mat, to make a raw recording with known truth."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stepup.recordings.contact import floor_scale, to_the_right
from stepup.recordings.mat import Mat
from stepup.recordings.normalise import CELL_MM, TOUCH_KPA

# A sensor reads the mean pressure on its area, which is sampled at points about this far apart.
SAMPLE_MM = 2.5
# Means and standard deviations for adults who walk freely.
STEP_MM = (650.0, 35.0)
HALF_STEP_WIDTH_MM = (50.0, 18.0)
TOE_OUT_DEGREES = (7.0, 5.0)
STANCE_SECONDS = (0.68, 0.03)
# The next foot lands when this share of a stance has passed.
NEXT_LANDING = 0.82


@dataclass(frozen=True)
class Placement:
    """A footstep in kPa on 5 mm cells, toes at row 0, and where and when it lands: in millimetres and seconds."""

    footstep: np.ndarray
    right: bool
    centre: np.ndarray
    forward: np.ndarray
    start: float
    seconds: float


def heading(degrees: float) -> np.ndarray:
    """The direction on the floor: 0 is towards row 0, 90 towards the right, and 180 towards higher rows."""
    return np.array([-math.cos(math.radians(degrees)), math.sin(math.radians(degrees))])


def place_pass(
    footsteps: Sequence[tuple[np.ndarray, bool]],
    middle_mm: Sequence[float],
    degrees: float,
    start: float,
    rng: np.random.Generator,
    step_mm: float = STEP_MM[0],
) -> list[Placement]:
    """Place (footstep, is it a right foot) pairs along a straight line through `middle_mm`, from `start` seconds."""
    forward, placements = heading(degrees), []
    for number, (footstep, right) in enumerate(footsteps):
        outward = 1 if right else -1
        along = (number - (len(footsteps) - 1) / 2) * step_mm + rng.normal(0, STEP_MM[1])
        centre = middle_mm + along * forward + outward * rng.normal(*HALF_STEP_WIDTH_MM) * to_the_right(forward)
        toes = heading(degrees + outward * rng.normal(*TOE_OUT_DEGREES))
        seconds = rng.normal(*STANCE_SECONDS)
        placements.append(Placement(footstep, right, centre, toes, start, seconds))
        start += NEXT_LANDING * seconds
    return placements


def _as_sensed(placement: Placement, mat: Mat, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows and columns of the cells under a footstep, and what they read, as (frames, cells)."""
    from scipy.sparse import coo_array

    footstep, scale = placement.footstep, np.abs(floor_scale(mat))
    # Each cell of the footstep is split into split x split points, and each point adds its share to one sensor.
    split = math.ceil(CELL_MM / min(SAMPLE_MM, *scale / 2)) * 2
    touched = np.argwhere(footstep.any(0))
    within = (np.argwhere(np.ones((split, split))) + 0.5) / split
    points = ((touched[:, None] + within).reshape(-1, 2) - np.array(footstep.shape[1:]) / 2) * CELL_MM
    on_floor = placement.centre + points @ np.stack([-placement.forward, to_the_right(placement.forward)])
    sensors = np.floor(on_floor / scale).astype(int)
    on_mat = ((sensors >= 0) & (sensors < shape)).all(1)
    cells, target = np.unique(sensors[on_mat] @ (shape[1], 1), return_inverse=True)
    source = np.repeat(np.arange(len(touched)), split**2)[on_mat]
    shares = np.full(len(source), (CELL_MM / split) ** 2 / mat.cell_mm2, np.float32)
    weights = coo_array((shares, (target, source)), shape=(len(cells), len(touched))).tocsr()
    count = round(placement.seconds * mat.hz)
    nearest = ((np.arange(count) + 0.5) * len(footstep) / count).astype(int)
    pressure = (weights @ footstep[nearest][:, touched[:, 0], touched[:, 1]].T.astype(np.float32)).T
    rows, columns = np.divmod(cells, shape[1])
    return rows, shape[1] - 1 - columns if mat.mirrored else columns, pressure * (pressure >= TOUCH_KPA)


def record(
    placements: Sequence[Placement], mat: Mat, shape: tuple[int, int], seconds: float | None = None
) -> Iterator[np.ndarray]:
    """Yield the frames in kPa that a mat of `shape` (rows, columns) records, by default until the last foot is off."""
    sensed = [(round(placement.start * mat.hz), *_as_sensed(placement, mat, shape)) for placement in placements]
    frames = round(seconds * mat.hz) if seconds else max(first + len(values) for first, *_, values in sensed) + 2
    for number in range(frames):
        frame = np.zeros(shape, np.float32)
        for first, rows, columns, values in sensed:
            if 0 <= number - first < len(values):
                frame[rows, columns] += values[number - first]
        yield frame
