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
from stepup.models.views import View

FOOTSTEPS_PER_COPY = 512


@lru_cache(maxsize=1)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


class Sampler:
    def __init__(self, strides: Strides, recipe: Recipe, seed: int) -> None:
        self.count, self.recipe, self.seed = len(strides), recipe, seed
        # A last batch too small to share among processes is left out.
        self.steps_per_epoch = max(1, math.ceil((len(strides) - recipe.batch_size // 8) / recipe.batch_size))
        self.order = np.lexsort((strides.footwear, strides.person))
        _, self.first, self.sizes = np.unique(strides.person[self.order], return_index=True, return_counts=True)

    def rows(self, step: int) -> np.ndarray:
        size, each = self.recipe.batch_size, self.recipe.strides_per_person
        if each is None:
            epoch, batch = divmod(step, self.steps_per_epoch)
            return _shuffled(self.count, self.seed, epoch)[batch * size : (batch + 1) * size]
        rng = np.random.default_rng([self.seed, step])
        people = rng.permutation(len(self.first))[: max(2, size // each), None]
        each = math.ceil(size / len(people))
        # One stride from each equal slice of a person's strides, which are sorted by footwear.
        places = (np.arange(each) + rng.random((len(people), each))) / each
        return self.order[self.first[people] + (places * self.sizes[people]).astype(int)].T.ravel()[:size]


def fits(strides: Strides, view: View, hardware: Hardware) -> bool:
    return len(np.unique(strides.feet)) * footstep_bytes(view) <= hardware.resident_bytes()


class Loader:
    """Strides by row, in their stored type: kept on the device if they fit, or else read from the cache."""

    def __init__(self, prepared: Prepared, hardware: Hardware, resident: bool | None = None) -> None:
        self.prepared, self.device = prepared, hardware.device
        self.resident = None
        footsteps, places = np.unique(prepared.strides.feet, return_inverse=True)
        self.places = places.reshape(-1, 2)
        if fits(prepared.strides, prepared.view, hardware) if resident is None else resident:
            first = to_device(prepared.take(footsteps[:1]), self.device)
            self.resident = first.new_empty(len(footsteps), *first.shape[1:])
            with progress("Loading", len(footsteps)) as advance:
                for start in range(0, len(footsteps), FOOTSTEPS_PER_COPY):
                    part = slice(start, start + FOOTSTEPS_PER_COPY)
                    self.resident[part] = torch.from_numpy(prepared.take(footsteps[part]))
                    advance(len(footsteps[part]))

    def __call__(self, rows: np.ndarray) -> Tensor:
        if self.resident is None:
            return to_device(self.prepared.take(self.prepared.strides.feet[rows]), self.device)
        places = to_device(self.places[rows].ravel(), self.device)
        return self.resident.index_select(0, places).unflatten(0, (-1, 2))
