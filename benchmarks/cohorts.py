"""Data sets made from real feet: in real sole patterns, on another floor, or of another build.

The feet are CAD WALK's. The soles are 15 StepUP peak images. How a foot presses through a sole is our own model, which
shares no code with `simulate` or with the augmentation. Nothing measured on these sets is a StepUP result.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

import stepup
from eval.support.tables import write_table
from stepup.data.archive import write_archive
from stepup.data.layout import TRIAL_ARCHIVE, TRIAL_TABLE
from stepup.data.raw import read_strides
from submissions import read_truth

CENTRE = np.array([37, 20])
STEP_GAIN, CELL_NOISE = 0.22, 0.2
FLOOR_KPA, CEILING_KPA = 5, 1500

# Changes a left footstep, or a mirrored right one.
Change = Callable[[np.ndarray], np.ndarray]


def real_people(cadwalk: Path) -> dict[int, list[np.ndarray]]:
    """Every person's separate strides: the training people 1-40, and the test people 1001-1015."""
    dataset = stepup.load_dataset(cadwalk / "competition")
    training, (references, probes) = dataset.training[dataset.training.independent], dataset.competition()
    walkers = read_truth(cadwalk / "truth.csv").people.astype(int)
    people: dict[int, dict[int, np.ndarray]] = {}
    for strides, owners in ((training, training.person), (references, references.person), (probes, walkers)):
        for row, stride in read_strides(strides):
            # A probe appears under several claims, and is kept once.
            people.setdefault(int(owners[row]), {}).setdefault(hash(stride.tobytes()), stride)
    return {person: list(strides.values()) for person, strides in people.items()}


def _box(touched: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cells = np.argwhere(touched)
    return (cells.min(0) + cells.max(0)) / 2, np.ptp(cells, axis=0) + 1


def _resampled(images: np.ndarray, matrix: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The last two axes, read at `centre + matrix @ (cell - CENTRE)` by nearest neighbour, as StepUP does it."""
    cells = np.indices(images.shape[-2:]).reshape(2, -1) - CENTRE[:, None]
    rows, columns = (matrix @ cells + centre[:, None]).round().astype(int)
    inside = (rows >= 0) & (rows < images.shape[-2]) & (columns >= 0) & (columns < images.shape[-1])
    return (images[..., rows * inside, columns * inside] * inside).reshape(images.shape)


def upright(footstep: np.ndarray) -> np.ndarray:
    """Turned onto the first principal axis of the touched cells, and centred."""
    cells = np.argwhere(footstep.max(0) > 10)
    down, across = np.linalg.eigh(np.cov(cells.T))[1][:, 1]
    down, across = np.sign(down) * np.array([down, across])
    return centred(_resampled(footstep, np.array([[down, -across], [across, down]]), cells.mean(0)))


def centred(footstep: np.ndarray) -> np.ndarray:
    """With the box of its touched cells in the middle of the frame."""
    return np.roll(footstep, (CENTRE - _box(footstep.max(0) > 10)[0]).round().astype(int), (1, 2))


def read_soles(path: Path) -> list[np.ndarray]:
    """Each person's sole as a pattern of gains, with 0 where it has a gap.

    A print does not say whether a heavy region is due to the sole or to its wearer. Half is put down to each.
    """
    prints, soles = np.load(path), []
    for person in np.unique(prints["person"]):
        peaks = prints["peak"][prints["person"] == person].astype(np.float32)
        peak = peaks[np.argmax((peaks > 12).sum((1, 2)))]
        touched = peak > 12
        load = ndimage.gaussian_filter(peak * touched, 4) / ndimage.gaussian_filter(touched * 1.0, 4).clip(1e-3)
        soles.append(touched * peak / np.sqrt(load.clip(1)))
    return soles


def shoe(sole: np.ndarray, foot_size: np.ndarray, rng: np.random.Generator) -> Change:
    """A shoe that fits a foot of this length and width. It cushions, has stiff zones, and changes the timing."""
    centre, size = _box(sole > 0)
    pattern = _resampled(sole, np.diag(size / (foot_size * rng.uniform(1.03, 1.12, 2))), centre)
    zones = ndimage.zoom(np.exp(0.3 * rng.standard_normal((5, 2))), (15, 20), order=1)
    gains, cushion, stiffness = (pattern * zones).astype(np.float32), rng.uniform(1.2, 2.2), rng.uniform(0.7, 1)
    time = np.linspace(0, 1, 101)[:, None]
    warp = rng.normal(0, 0.04) * np.sin(np.pi * time) + rng.normal(0, 0.02) * np.sin(2 * np.pi * time)
    # A heel or a rocker also moves the front of the foot in time against the back.
    roll = rng.normal(0, 0.04) * np.sin(np.pi * time) * np.linspace(-1, 1, 75)
    frames = (100 * (time + warp + roll)).round().clip(0, 100).astype(int)

    def wear(footstep: np.ndarray) -> np.ndarray:
        retimed = footstep[frames, np.arange(75)]
        pressure = ndimage.gaussian_filter(retimed, (1, cushion, cushion), truncate=3) ** stiffness * gains
        force = retimed.sum((1, 2), keepdims=True)
        return centred(pressure * force / pressure.sum((1, 2), keepdims=True).clip(1e-3))

    return wear


def other_floor(footstep: np.ndarray) -> np.ndarray:
    """A softer mat that reads less, saturates, and sees nothing under 20 kPa."""
    pressure = 400 * np.tanh(0.7 * ndimage.gaussian_filter(footstep, (0, 0.8, 0.8)) / 400)
    return pressure * (pressure > 20)


def other_build(footstep: np.ndarray) -> np.ndarray:
    """Shorter, wider feet with flatter pressure, which stay longer on the heel."""
    frames = (100 * np.linspace(0, 1, 101) ** 1.15).round().astype(int)
    return 2 * _resampled(footstep[frames], np.diag([1.12, 0.95]), CENTRE) ** 0.85


@dataclass(frozen=True)
class Cohort:
    """How a group of people is recorded. With `soles`, all share the first, and each owns two shoes of the others."""

    soles: Sequence[np.ndarray] = ()
    build: Change = np.asarray
    floor: Change = np.asarray

    def _footwear(self, foot_size: np.ndarray, rng: np.random.Generator) -> dict[str, Change]:
        if not self.soles:
            return {"BF": np.asarray}
        first, second = 1 + rng.permutation(len(self.soles) - 1)[:2]
        return {
            "P1": shoe(self.soles[first], foot_size, rng),
            "P2": shoe(self.soles[second], foot_size, rng),
            "ST": shoe(self.soles[0], foot_size, np.random.default_rng(int(self.soles[0].sum()))),
            "BF": np.asarray,
        }

    def write(self, root: Path, people: dict[int, list[np.ndarray]], seed: int) -> None:
        """Write the people in the public release's layout. Each real stride is used once, in one footwear."""
        for person, strides in people.items():
            rng = np.random.default_rng([seed, person])
            mirrored = (foot for left, right in strides for foot in (left, right[..., ::-1]))
            feet = [self.build(upright(foot.clip(0, CEILING_KPA).astype("f"))) for foot in mirrored]
            footwear = self._footwear(np.median([_box(foot.max(0) > 10)[1] for foot in feet], axis=0), rng)
            # The shoe that is enrolled gets more strides, so that some are left to probe it.
            bounds = (np.array([0.38, 0.6, 0.8])[: len(footwear) - 1] * len(strides)).astype(int)
            for (name, wear), rows in zip(footwear.items(), np.split(np.arange(len(strides)), bounds), strict=True):
                steps = [self._recorded(wear(feet[2 * row + side]), side, rng) for row in rows for side in (0, 1)]
                write_trial(root / f"{person:03}" / name / "W1", person, steps)

    def _recorded(self, footstep: np.ndarray, right: int, rng: np.random.Generator) -> np.ndarray:
        gains = rng.lognormal(0, STEP_GAIN) * rng.lognormal(0, CELL_NOISE, footstep.shape[1:])
        pressure = self.floor(footstep * gains.astype(np.float32))
        return (pressure * (pressure > FLOOR_KPA)).clip(0, CEILING_KPA).astype(np.uint16)[..., :: -1 if right else 1]


def write_trial(folder: Path, person: int, steps: list[np.ndarray]) -> None:
    write_archive(folder / TRIAL_ARCHIVE, enumerate(steps))
    same = {"ParticipantID": person, "Footwear": folder.parent.name, "Speed": "W1", "PassID": 0, "Exclude": 0}
    sides = {"FootstepID": range(len(steps)), "Side": ["Left", "Right"] * (len(steps) // 2)}
    write_table(folder / TRIAL_TABLE, {name: [value] * len(steps) for name, value in same.items()} | sides)
