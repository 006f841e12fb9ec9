"""Whether the references and probes were recorded and stored as the training footsteps were.

A fault of this kind leaves every array well formed, and yet makes everyone summary alike to a model.
"""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from eval.support.console import warn
from eval.support.errors import InputError, abbreviate
from stepup.data.dataset import Dataset
from stepup.data.footstep import Footstep, averaging_matrix
from stepup.data.layout import PROBE, REFERENCE
from stepup.data.raw import read_footsteps
from stepup.data.strides import Source, Strides

# Only a small sample is compared, so that the check takes little time.
TRAINING_TRIALS = 40
FOOTSTEPS_PER_TRIAL = 4
TEST_FOOTSTEPS = 96
FEWEST_FOOTSTEPS = 4
# Each footstep is reduced to a sketch with this many frames, rows and columns.
SKETCH_SHAPE = (3, 8, 4)
LENGTH_AXIS, WIDTH_AXIS = 1, 2
# A test for flipped feet is trusted if it passes this share of the training footsteps.
RELIABLE_SHARE = 0.9
# It reports a fault if it finds this share of the references or probes flipped.
FLIPPED_SHARE = 0.75
# Strong shrinkage, in units of the mean variance, makes that test hold for other shoes too.
SHRINKAGE = 4
# A cell is stuck if it reads at least a tenth of a typical pressure for nearly all of the stance, as no foot does.
STUCK_LEVEL = 0.1
STUCK_FRAMES_SHARE = 0.97
# A stuck sensor is reported if it is stuck in most references or probes, and in few training footsteps.
STUCK_IN_TEST_SHARE = 0.5
STUCK_IN_TRAINING_SHARE = 0.1
# The total force may differ by this factor before another unit is suspected.
FORCE_FACTOR = 5
HOW_TO_SKIP = "If the data is right, add --no-compare"


@dataclass(frozen=True)
class Summary:
    """The features of one footstep that are compared. A right foot is mirrored first."""

    sketch: np.ndarray
    # For each cell, whether it is stuck.
    stuck: np.ndarray
    force: float


def _summarise(raw: np.ndarray, right: bool) -> Summary | None:
    try:
        footstep = Footstep(raw, right)
    except FloatingPointError:
        return None  # Other checks report values that are not finite.
    if footstep.contact is None:
        return None
    pressure = footstep.contact.pressure[..., :: -1 if right else 1]
    time, length, width = map(averaging_matrix, pressure.shape, SKETCH_SHAPE)
    sketch = length @ np.tensordot(time, pressure, 1) @ width.T
    typical = np.vdot(footstep.peak, footstep.peak) / footstep.peak.sum()
    offset = np.median(raw[::10])  # Every tenth frame is enough to find what an unloaded cell reads.
    stuck = (raw >= STUCK_LEVEL * typical + offset).mean(0) >= STUCK_FRAMES_SHARE
    return Summary(np.sqrt(sketch.clip(0) / sketch.mean()), stuck, float(pressure.sum()))


def _summaries_by_side(sources: list[Source], count: int) -> tuple[list[Summary], list[Summary]]:
    """Summarise the first `count` footsteps of each source. Return the left feet and the right feet."""
    sides: tuple[list[Summary], list[Summary]] = [], []
    for source in sources:
        for _, raw, right in islice(read_footsteps(source), count):
            if summary := _summarise(raw, right):
                sides[right].append(summary)
    return sides


def _random_subset(items: tuple, count: int) -> list:
    return [items[place] for place in np.sort(np.random.default_rng(0).permutation(len(items))[:count])]


def _asymmetries(summaries: list[Summary], axis: int) -> np.ndarray:
    """Each sketch minus its flipped copy, as one row per footstep. Flipping a footstep changes the sign of its row."""
    return np.array([(summary.sketch - np.flip(summary.sketch, axis)).ravel() for summary in summaries])


def _is_flipped(training: list[Summary], tested: list[Summary], axis: int) -> bool:
    """Whether most of the `tested` footsteps are more like the training ones after a flip along this axis."""
    known = _asymmetries(training, axis)
    # The linear discriminant between the training footsteps and their flipped copies.
    covariance = np.cov(known.T)
    shrunk = covariance + SHRINKAGE * covariance.diagonal().mean() * np.eye(len(covariance))
    direction = np.linalg.solve(shrunk, known.mean(0))
    is_reliable = np.mean(known @ direction > 0) >= RELIABLE_SHARE
    return bool(is_reliable and np.mean(_asymmetries(tested, axis) @ direction < 0) >= FLIPPED_SHARE)


def _stuck_place(training: list[Summary], tested: list[Summary]) -> str | None:
    in_training = np.mean([summary.stuck for summary in training], 0)
    in_test = np.mean([summary.stuck for summary in tested], 0)
    stuck = (in_test > STUCK_IN_TEST_SHARE) & (in_training < STUCK_IN_TRAINING_SHARE)
    if not stuck.any():
        return None
    rows, columns = (np.flatnonzero(stuck.any(axis)) for axis in (1, 0))
    if len(rows) < len(columns):
        return f"row {abbreviate(rows)}"
    if len(columns) < len(rows):
        return f"column {abbreviate(columns)}"
    return f"cells in row {abbreviate(rows)}, column {abbreviate(columns)}"


def _fault(training: list[Summary], left: list[Summary], right: list[Summary]) -> tuple[str, str] | None:
    """The likely cause and its remedy, or None. The order matters: each fault would mislead the tests after it."""
    if place := _stuck_place(training, left) or _stuck_place(training, right):
        return f"seems to have a stuck sensor: {place} is loaded throughout, unlike in training", "Set it to 0"
    # Only the roll from heel to toe shows the direction in every shoe, and it cannot tell these two apart.
    if any(_is_flipped(training, side, LENGTH_AXIS) for side in (left, right)):
        return (
            "seems to hold feet upside down, or time running backwards",
            "Put the toes at row 0, and the landing first",
        )
    mirrored = [_is_flipped(training, side, WIDTH_AXIS) for side in (left, right)]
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
    keys = _random_subset(tuple(range(len(strides))), TEST_FOOTSTEPS // strides.feet_per_sample)
    right = tuple((strides.side[keys] == 1).tolist()) if strides.feet_per_sample == 1 else None
    return [replace(strides.sources[0], keys=tuple(keys), right=right)]


def compare_with_training(dataset: Dataset) -> tuple[list[InputError], list[str]]:
    """Return the faults of the references and probes, and notes on differences that the default recipes tolerate."""
    faults: list[InputError] = []
    notes: list[str] = []
    if not (dataset.references and dataset.probes):
        return faults, notes
    trials = _random_subset(dataset.training.sources, TRAINING_TRIALS)
    training = [summary for side in _summaries_by_side(trials, FOOTSTEPS_PER_TRIAL) for summary in side]
    for part, strides in ((REFERENCE, dataset.references), (PROBE, dataset.probes)):
        path: Path = dataset.root / part.folder / part.archive
        left, right = _summaries_by_side(_test_sources(strides), TEST_FOOTSTEPS)
        if min(map(len, (training, left, right))) < FEWEST_FOOTSTEPS:
            continue
        if found := _fault(training, left, right):
            faults.append(InputError(found[0], f"{found[1]}. {HOW_TO_SKIP}", path))
        force = np.median([summary.force for summary in left + right])
        ratio = force / np.median([summary.force for summary in training])
        if not 1 / FORCE_FACTOR < ratio < FORCE_FACTOR:
            notes.append(f"{path}: its forces are {ratio:.3g} times those in training, so its unit may not be kPa.")
    return faults, notes


def require_resemblance(dataset: Dataset) -> None:
    faults, notes = compare_with_training(dataset)
    if faults:
        raise faults[0]
    for sentence in notes:
        warn(sentence)
