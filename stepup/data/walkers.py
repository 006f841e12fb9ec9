"""Simulated people, shoes and footsteps.

A foot is twelve soft pads, each loaded for its own part of the stance. A person sets where the pads lie, how much
they carry and when. A shoe shifts and softens them, changes their loads more than a person does, and passes them
to the floor only where its sole touches.
"""

from dataclasses import dataclass

import numpy as np

from stepup.data.layout import FOOTSTEP_SHAPE
from stepup.data.soles import Sole, new_sole

# Along (toe 0, heel 1), across (in lengths, inner side positive), radius, load, time of the peak, duration.
PADS = np.array(
    [
        [0.90, 0.025, 0.055, 1.00, 0.14, 0.17],  # heel, inner
        [0.89, -0.035, 0.055, 1.00, 0.11, 0.17],  # heel, outer
        [0.68, -0.070, 0.060, 0.25, 0.36, 0.18],  # outer edge
        [0.50, -0.100, 0.060, 0.30, 0.46, 0.19],
        [0.56, 0.020, 0.060, 0.08, 0.44, 0.17],  # arch
        [0.27, 0.115, 0.045, 0.55, 0.72, 0.19],  # ball, inner to outer
        [0.25, 0.030, 0.040, 0.65, 0.76, 0.19],
        [0.28, -0.050, 0.040, 0.55, 0.72, 0.19],
        [0.34, -0.125, 0.040, 0.35, 0.62, 0.19],
        [0.07, 0.110, 0.038, 0.40, 0.90, 0.13],  # toes, inner to outer
        [0.07, 0.010, 0.028, 0.12, 0.90, 0.12],
        [0.14, -0.080, 0.030, 0.08, 0.86, 0.12],
    ]
)
# How far each source of change moves a pad: along, across, log radius, log load, time, log duration.
BY_PERSON = np.array([0.012, 0.010, 0.10, 0.25, 0.030, 0.12])
BY_SHOE = np.array([0.014, 0.012, 0.12, 0.33, 0.015, 0.07])
BY_STEP = np.array([0.004, 0.004, 0.05, 0.20, 0.020, 0.08])
# Frames in a stance, depth of the dip between the two peaks of force, and the tilt towards push-off.
GAITS = {"W1": (68, 0.28, 0.0), "W2": (80, 0.18, -0.15), "W3": (88, 0.14, 0.0), "W4": (56, 0.42, -0.04)}
# Standard deviations of log force and log length. With the other sources of change, they give the spreads of real
# barefoot StepUP steps: 0.30 between people and 0.23 within one for force, and 0.08 and 0.03 for length.
FORCE_BY_PERSON, FORCE_BY_STEP = 0.30, 0.22
LENGTH_BY_PERSON, LENGTH_BY_STEP = 0.08, 0.025
# The typical sum of kPa at the peak, which is 675 N, and the typical length in cells.
TYPICAL_FORCE = 27_000
TYPICAL_LENGTH = 50
# People are drawn within this many standard deviations, so that the longest shoe fits in the frame.
MOST_DEVIATIONS = 2.5
# Sensors differ in gain, and a foot lands on other sensors each time.
SENSOR_GAIN_NOISE = 0.2
# A pad fades to nothing at this share of its peak. A sole spreads the load further than skin does.
SKIN_CUT_OFF, SOLE_CUT_OFF = 0.04, 0.005
SENSOR_CEILING_KPA = 1500
# No bare pad reaches further from the midline, in lengths, so cells beyond need not be computed.
WIDEST_REACH = 0.3
SENSOR_FLOOR_KPA = 10


@dataclass(frozen=True)
class Shoe:
    """How a shoe changes a footstep.

    Attributes:
        pads: How it moves each pad, in the columns of `BY_SHOE`.
        growth: Its length as a multiple of the foot's.
        softness: How far it spreads each pad's load, in lengths.
        sole: None for a bare foot.
    """

    pads: np.ndarray
    growth: float
    softness: float
    sole: Sole | None


@dataclass(frozen=True)
class Walker:
    """One simulated person.

    Attributes:
        length: Of the foot, in cells.
        width: Relative to a typical foot of that length.
        force: The sum of kPa at the peak of a step.
        pads: How the person moves each pad of the left and of the right foot, in the columns of `BY_PERSON`.
        by_speed: Further such moves at each speed.
        force_shape: The weights of six cosine waves that shape the force over the stance.
    """

    length: float
    width: float
    force: float
    pads: np.ndarray
    by_speed: dict[str, np.ndarray]
    force_shape: np.ndarray


BAREFOOT = Shoe(np.zeros_like(PADS), 1.0, 0.02, None)


def _moves(rng: np.random.Generator, spread: np.ndarray) -> np.ndarray:
    return rng.normal(size=PADS.shape) * spread


def new_shoe(rng: np.random.Generator) -> Shoe:
    return Shoe(_moves(rng, BY_SHOE), rng.uniform(1.10, 1.18), rng.uniform(0.055, 0.09), new_sole(rng))


def new_walker(rng: np.random.Generator) -> Walker:
    both = _moves(rng, BY_PERSON)
    size, weight = rng.normal(size=2).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
    return Walker(
        length=TYPICAL_LENGTH * np.exp(LENGTH_BY_PERSON * size),
        width=rng.normal(1, 0.05),
        force=TYPICAL_FORCE * np.exp(FORCE_BY_PERSON * weight),
        pads=np.stack([both + _moves(rng, BY_PERSON / 2) for _ in range(2)]),
        by_speed={speed: _moves(rng, BY_PERSON / 3) for speed in GAITS},
        force_shape=rng.normal(0, 0.025, 6),
    )


def _force(walker: Walker, speed: str, time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    _, dip, tilt = GAITS[speed]
    humps = np.sin(np.pi * time) + (dip + 0.1) * np.sin(3 * np.pi * time)
    ripples = np.cos(np.pi * np.outer(time, np.arange(1, 7))) @ (walker.force_shape + rng.normal(0, 0.02, 6))
    return walker.force * rng.lognormal(0, FORCE_BY_STEP) * humps * np.exp(ripples + tilt * (time - 0.5))


def footstep(walker: Walker, shoe: Shoe, speed: str, right: bool, rng: np.random.Generator) -> np.ndarray:
    """One footstep in kPa, stretched to 101 frames by repeating frames."""
    frames, rows, columns = FOOTSTEP_SHAPE
    moves = (walker.pads[int(right)] + walker.by_speed[speed] + shoe.pads + _moves(rng, BY_STEP)).T
    along, across, peak = (PADS[:, column] + moves[column] for column in (0, 1, 4))
    radius, load, duration = (PADS[:, column] * np.exp(moves[column]) for column in (2, 3, 5))

    y, x = np.indices((rows, columns)).reshape(2, -1) - rng.normal([rows / 2, columns / 2], 0.7)[:, None]
    turn, length = rng.normal(0, 0.035), walker.length * shoe.growth * rng.lognormal(0, LENGTH_BY_STEP)
    cell_along = (y * np.cos(turn) + x * np.sin(turn)) / length + 0.5
    cell_across = (x * np.cos(turn) - y * np.sin(turn)) / length / walker.width
    contact = (
        1.0 * (np.abs(cell_across) < WIDEST_REACH) if shoe.sole is None else shoe.sole.contact(cell_along, cell_across)
    )
    cells = np.flatnonzero(contact)
    cell_along, cell_across, contact = cell_along[cells], cell_across[cells], contact[cells]
    spread = np.hypot(0.75 * radius, shoe.softness)[:, None]
    distance = ((cell_along - along[:, None]) / (1.2 * spread)) ** 2 + ((cell_across - across[:, None]) / spread) ** 2
    pads = np.maximum(np.exp(-distance / 2) - (SKIN_CUT_OFF if shoe.sole is None else SOLE_CUT_OFF), 0)
    pads *= contact * rng.lognormal(0, SENSOR_GAIN_NOISE, len(cells))
    # A pad that lies over a gap in the sole carries nothing, and the others take its load.
    carried = pads.sum(1)
    load = load * (carried > 0)
    pads /= np.where(carried > 0, carried, 1)[:, None]

    recorded = int(np.clip(GAITS[speed][0] * rng.lognormal(0, 0.06), 30, frames))
    time = (np.arange(recorded) + 0.5) / recorded
    shares = load * np.exp(-(((time[:, None] - peak) / duration) ** 2) / 2)
    shares *= (_force(walker, speed, time, rng) / shares.sum(1))[:, None]
    sensed = np.minimum(shares.astype(np.float32) @ pads.astype(np.float32), SENSOR_CEILING_KPA).astype(np.uint16)
    sensed *= sensed >= SENSOR_FLOOR_KPA
    pressure = np.zeros((recorded, rows * columns), np.uint16)
    pressure[:, cells] = sensed
    stretched = pressure[np.arange(frames) * recorded // frames].reshape(FOOTSTEP_SHAPE)
    return np.ascontiguousarray(stretched[..., ::-1]) if right else stretched
