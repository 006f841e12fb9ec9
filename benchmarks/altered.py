"""Real recordings with simulated shoes, or as another floor would have recorded them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage

import stepup
from eval.support.tables import write_table
from stepup.data.archive import write_archive
from stepup.data.layout import FOOTWEAR, TRIAL_ARCHIVE, TRIAL_TABLE
from stepup.data.raw import read_footsteps

FLOORS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "gain x 0.6, and 22% from step to step": lambda stride, rng: stride * 0.6 * rng.lognormal(0, 0.22, (2, 1, 1, 1)),
    "nothing read under 30 kPa": lambda stride, rng: stride * (stride >= 30),
    "5 kPa of noise on every cell": lambda stride, rng: (stride + 5 * rng.standard_normal(stride.shape, "f")).clip(0),
    "2 kPa of noise, and two blank columns": lambda stride, rng: (
        (stride + 2 * rng.standard_normal(stride.shape, "f")).clip(0) * (np.arange(40) >= 2)
    ),
}


def shod(footstep: np.ndarray, shoe: np.random.Generator) -> np.ndarray:
    """Cushioning, lugs and zones of stiffness. It shares no code with `simulate`'s shoes or with the augmentation."""
    soft = ndimage.gaussian_filter(footstep, (shoe.uniform(1, 3), shoe.uniform(1, 2), shoe.uniform(1, 2)))
    lugs = ndimage.gaussian_filter(shoe.normal(size=(75, 40)), 1.2) > shoe.uniform(-0.2, 0)
    zones = ndimage.gaussian_filter(np.exp(0.4 * np.kron(shoe.normal(size=(5, 2)), np.ones((15, 20)))), 2)
    pressure = soft ** shoe.uniform(0.7, 1) * ((0.25 + lugs) * zones).astype(np.float32)
    pressure *= footstep.sum((1, 2), keepdims=True) / np.maximum(pressure.sum((1, 2), keepdims=True), 1e-6)
    return pressure * (pressure > 5)


def write_with_shoes(barefoot: Path, output: Path) -> None:
    """Each person's footsteps in four equal parts, one for each footwear, with 22% gain noise."""
    rng = np.random.default_rng(0)
    for person, source in enumerate(stepup.load_dataset(barefoot).training.sources, 1):
        steps = [(raw.astype(np.float32), right) for _, raw, right in read_footsteps(source)]
        each = len(steps) // len(FOOTWEAR)
        for number, footwear in enumerate(FOOTWEAR):
            own, recordings = steps[number * each : (number + 1) * each], []
            for raw, right in own:
                mirror = np.s_[..., :: -1 if right else 1]
                shoe = np.random.default_rng([0 if footwear == "ST" else person, number])
                worn = raw if footwear == "BF" else shod(raw[mirror], shoe)[mirror]
                recordings.append((worn * rng.lognormal(0, 0.22)).astype(np.uint16))
            folder = output / f"{person:03}" / footwear / "W1"
            write_archive(folder / TRIAL_ARCHIVE, enumerate(recordings))
            same = {"ParticipantID": person, "Footwear": footwear, "Speed": "W1", "PassID": 0, "Exclude": 0}
            sides = {"FootstepID": range(each), "Side": ["Right" if right else "Left" for _, right in own]}
            write_table(folder / TRIAL_TABLE, {name: [value] * each for name, value in same.items()} | sides)
