"""Which strides make each batch, and their arrays on the device. A batch depends only on the seed and the step."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from eval.support.console import progress
from stepup.data.strides import Strides
from stepup.hardware import Hardware, to_device
from stepup.models.prepared import Prepared, footstep_bytes
from stepup.models.recipe import Recipe

# Data is copied to the device in parts of this size, so that the host needs little memory.
FOOTSTEPS_PER_COPY = 512


@lru_cache(maxsize=1)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


def steps_per_epoch(strides: int, batch_size: int) -> int:
    """Count the batches. A last one with an eighth of the size or less is left out, since processes cannot share it."""
    return max(1, math.ceil((strides - batch_size // 8) / batch_size))


class ByPerson:
    """Draws batches with several strides of each of a few people, from some `rows` of the strides."""

    def __init__(self, strides: Strides, rows: np.ndarray) -> None:
        self.order = rows[np.lexsort((strides.footwear[rows], strides.identity[rows]))]
        _, self.first, self.sizes = np.unique(strides.identity[self.order], return_index=True, return_counts=True)

    def draw(self, size: int, each: int, rng: np.random.Generator) -> np.ndarray:
        """Return the rows of `size` strides, with about `each` of them per person."""
        people = rng.permutation(len(self.first))[: max(2, size // each), None]
        each = math.ceil(size / len(people))
        # One stride from each equal slice of a person's strides, which are sorted by footwear.
        places = (np.arange(each) + rng.random((len(people), each))) / each
        return self.order[self.first[people] + (places * self.sizes[people]).astype(int)].T.ravel()[:size]


class Sampler:
    """Chooses the strides of each training step."""

    def __init__(self, strides: Strides, recipe: Recipe, seed: int) -> None:
        self.count, self.recipe, self.seed = len(strides), recipe, seed
        self.steps_per_epoch = steps_per_epoch(len(strides), recipe.batch_size)
        self.everyone, self.matched = ByPerson(strides, np.arange(len(strides))), []
        if recipe.matched_share:
            conditions = np.char.add(np.char.add(strides.footwear, "/"), strides.speed)
            groups = (ByPerson(strides, np.flatnonzero(conditions == one)) for one in np.unique(conditions))
            self.matched = [group for group in groups if len(group.first) > 1]
        # A trial's strides come from one source, and follow one another.
        self.trial = strides.locate(strides.feet[:, 0])[0]
        self.mixes_feet = recipe.mix_feet and strides.feet_per_sample == 2

    def rows(self, step: int) -> np.ndarray:
        size, each = self.recipe.batch_size, self.recipe.strides_per_person
        if each is None:
            epoch, batch = divmod(step, self.steps_per_epoch)
            return _shuffled(self.count, self.seed, epoch)[batch * size : (batch + 1) * size]
        rng = np.random.default_rng([self.seed, step])
        if self.matched and rng.random() < self.recipe.matched_share:
            return self.matched[rng.integers(len(self.matched))].draw(size, each, rng)
        return self.everyone.draw(size, each, rng)

    def rows_of_feet(self, rows: np.ndarray, step: int) -> np.ndarray:
        """For each of the batch's `rows`, the stride that each foot comes from. One column serves for all feet."""
        if not self.mixes_feet:
            return rows[:, None]
        first, end = (self.trial.searchsorted(self.trial[rows], side) for side in ("left", "right"))
        right_feet = np.random.default_rng([self.seed, step, 1]).integers(first, end)
        return np.column_stack([rows, right_feet])


class Loader:
    """Strides by row, in their stored type. They are read from the cache until `keep_on_device` is called."""

    def __init__(self, prepared: Prepared, hardware: Hardware) -> None:
        self.prepared, self.hardware = prepared, hardware
        self.resident: Tensor | None = None
        self.footsteps, places = np.unique(prepared.strides.feet, return_inverse=True)
        self.places = places.reshape(prepared.strides.feet.shape)

    def keep_on_device(self) -> None:
        """Copy all footsteps to the device, if they fit beside what is in use there."""
        count, take = len(self.footsteps), self.prepared.take
        if count * footstep_bytes(self.prepared.view) > self.hardware.resident_bytes():
            return
        first = to_device(take(self.footsteps[:1]), self.hardware.device)
        try:
            resident = first.new_empty(count, *first.shape[1:])
        except torch.OutOfMemoryError:  # Another process took the memory first.
            return
        with progress("Loading", count) as advance:
            for start in range(0, count, FOOTSTEPS_PER_COPY):
                part = slice(start, start + FOOTSTEPS_PER_COPY)
                resident[part] = torch.from_numpy(take(self.footsteps[part]))
                advance(len(self.footsteps[part]))
        self.resident = resident

    def __call__(self, rows: np.ndarray) -> Tensor:
        """`rows` names a stride for each sample, or has a column that names one for each foot."""
        chosen = self.places[rows.reshape(len(rows), -1), np.arange(self.prepared.strides.feet_per_sample)]
        if self.resident is None:
            return to_device(self.prepared.take(self.footsteps[chosen]), self.hardware.device)
        places = to_device(chosen.ravel(), self.hardware.device)
        return self.resident.index_select(0, places).unflatten(0, chosen.shape)
