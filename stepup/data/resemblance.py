"""Whether the references and probes were recorded and stored as the training footsteps were.

A fault of this kind leaves every array well formed, and yet makes everyone look alike to a model.
"""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from eval.support.console import warn
from eval.support.errors import InputError
from stepup.data.dataset import Dataset
from stepup.data.footstep import Footstep, averaging_matrix
from stepup.data.layout import PROBE, REFERENCE
from stepup.data.metadata import abbreviate
from stepup.data.raw import read_footsteps
from stepup.data.strides import Source, Strides

# The samples that are compared.
TRAINING_TRIALS, FOOTSTEPS_PER_TRIAL, TEST_STRIDES = 40, 4, 48
# A footstep is sketched as its pressure in this many parts of the stance, of its length and of its width.
SKETCH = (3, 8, 4)
# A cue is used if it is right for this share of the training footsteps. It shows a fault if wrong for this share.
RELIABLE, WRONG = 0.9, 0.75
FEWEST_FOOTSTEPS = 4
# A cell is stuck if it reads a tenth of a typical contact or more for this share of the stance. No foot's cell does.
STUCK_SHARE, STUCK_LEVEL = 0.97, 0.1
# The total force may differ by this factor before another unit is suspected.
FORCE_FACTOR = 5
GO_ON = "If the data is right, add --no-compare"


@dataclass(frozen=True)
class Look:
    """What is compared of one footstep. A right foot is mirrored first."""

    sketch: np.ndarray
    # For each cell, whether it is stuck.
    stuck: np.ndarray
    force: float


def _look(raw: np.ndarray, right: bool) -> Look | None:
    try:
        footstep = Footstep(raw, right)
    except FloatingPointError:
        return None  # Other checks name it.
    if footstep.contact is None:
        return None
    pressure = footstep.contact.pressure[..., :: -1 if right else 1]
    time, length, width = map(averaging_matrix, pressure.shape, SKETCH)
    sketch = length @ np.tensordot(time, pressure, 1) @ width.T
    typical = np.vdot(footstep.peak, footstep.peak) / footstep.peak.sum()
    stuck = (raw >= STUCK_LEVEL * typical + np.median(raw[::10])).mean(0) >= STUCK_SHARE
    return Look(np.sqrt(sketch.clip(0) / sketch.mean()), stuck, float(pressure.sum()))


def _looks(sources: list[Source], each: int) -> tuple[list[Look], list[Look]]:
    """Of the left feet and of the right feet, among the first of `each` source."""
    sides: tuple[list[Look], list[Look]] = [], []
    for source in sources:
        for _, raw, right in islice(read_footsteps(source), each):
            if look := _look(raw, right):
                sides[right].append(look)
    return sides


def _spread(items: tuple, count: int) -> list:
    return [items[place] for place in np.sort(np.random.default_rng(0).permutation(len(items))[:count])]


def _is_reversed(training: list[Look], tested: list[Look], axes: tuple[int, ...]) -> bool:
    """Whether most of the `tested` footsteps are more like the training ones after a flip along these sketch axes."""
    known, asked = (
        np.array([(look.sketch - np.flip(look.sketch, axes)).ravel() for look in one]) for one in (training, tested)
    )
    # A linear discriminant between the footsteps and their flips. Strong shrinkage makes it hold in other shoes.
    covariance = np.cov(known.T)
    direction = np.linalg.solve(covariance + 4 * covariance.diagonal().mean() * np.eye(len(covariance)), known.mean(0))
    return bool(np.mean(known @ direction > 0) >= RELIABLE and np.mean(asked @ direction < 0) >= WRONG)


def _stuck_place(training: list[Look], tested: list[Look]) -> str | None:
    usual = np.mean([look.stuck for look in training], 0)
    stuck = (np.mean([look.stuck for look in tested], 0) > 0.5) & (usual < 0.1)
    if not stuck.any():
        return None
    rows, columns = (np.flatnonzero(stuck.any(axis)) for axis in (1, 0))
    if len(rows) < len(columns):
        return f"row {abbreviate(rows)}"
    return (
        f"column {abbreviate(columns)}"
        if len(columns) < len(rows)
        else f"cells in row {abbreviate(rows)}, column {abbreviate(columns)}"
    )


def _fault(training: list[Look], left: list[Look], right: list[Look]) -> tuple[str, str] | None:
    """The likely cause and its remedy. Each fault hides the cues to those after it."""
    if place := _stuck_place(training, left) or _stuck_place(training, right):
        return f"seems to have a stuck sensor: {place} is loaded throughout, unlike in training", "Set it to 0"
    # Only the roll from heel to toe shows the direction in every shoe, and it cannot tell these two apart.
    if any(_is_reversed(training, side, (1,)) for side in (left, right)):
        return (
            "seems to hold feet upside down, or time running backwards",
            "Put the toes at row 0, and the landing first",
        )
    mirrored = [_is_reversed(training, side, (2,)) for side in (left, right)]
    if all(mirrored):
        return (
            "seems to have left and right swapped, or both mirrored",
            "Store strides as (left, right), or correct the Side column. Mirror nothing",
        )
    if any(mirrored):
        return (
            f"seems to hold {'left' if mirrored[0] else 'right'} feet that are already mirrored",
            "Store them as recorded",
        )
    return None


def _test_sources(strides: Strides) -> list[Source]:
    keys = _spread(tuple(range(len(strides))), 2 * TEST_STRIDES // strides.feet_per_sample)
    right = tuple((strides.side[keys] == 1).tolist()) if strides.feet_per_sample == 1 else None
    return [replace(strides.sources[0], keys=tuple(keys), right=right)]


def compare_with_training(dataset: Dataset) -> tuple[list[InputError], list[str]]:
    """Faults of the references and probes, and notes on differences that the default recipes cope with."""
    faults: list[InputError] = []
    notes: list[str] = []
    if not (dataset.references and dataset.probes):
        return faults, notes
    trials = _spread(dataset.training.sources, TRAINING_TRIALS)
    training = [look for side in _looks(trials, FOOTSTEPS_PER_TRIAL) for look in side]
    for part, strides in ((REFERENCE, dataset.references), (PROBE, dataset.probes)):
        path: Path = dataset.root / part.folder / part.archive
        left, right = _looks(_test_sources(strides), 2 * TEST_STRIDES)
        if min(map(len, (training, left, right))) < FEWEST_FOOTSTEPS:
            continue
        if found := _fault(training, left, right):
            faults.append(InputError(found[0], f"{found[1]}. {GO_ON}", path))
        ratio = np.median([look.force for look in left + right]) / np.median([look.force for look in training])
        if not 1 / FORCE_FACTOR < ratio < FORCE_FACTOR:
            notes.append(f"{path}: its forces are {ratio:.3g} times those in training, so its unit may not be kPa.")
    return faults, notes


def require_resemblance(dataset: Dataset) -> None:
    faults, notes = compare_with_training(dataset)
    if faults:
        raise faults[0]
    for sentence in notes:
        warn(sentence)
