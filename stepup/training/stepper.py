"""One numbered step of training. Its batch and its random numbers depend only on the seed and that number."""

import numpy as np
import torch
from torch import Tensor

from eval.support.errors import InputError
from stepup.data.strides import Strides
from stepup.hardware import Hardware, memory_advice, to_device
from stepup.models.prepared import Prepared
from stepup.models.recipe import Recipe
from stepup.training.augment import augment, require_known
from stepup.training.batches import Loader, Sampler
from stepup.training.learner import Learner
from stepup.training.objective import SHORT_NAMES

# A pair loss is refused if under this share of the first batches can teach it anything.
BATCHES_CHECKED, LEAST_USEFUL_SHARE = 100, 0.05


class Stepper:
    def __init__(self, recipe: Recipe, strides: Strides, hardware: Hardware, seed: int) -> None:
        require_known(recipe.augment, recipe.view.size)
        self.recipe, self.hardware, self.seed = recipe, hardware, seed
        self.learner = Learner(recipe, len(np.unique(strides.identity)), seed, hardware)
        self.sampler = Sampler(strides, recipe, seed)
        columns = strides.identity, strides.footwear, strides.speed
        self.labels = np.stack([np.unique(column, return_inverse=True)[1] for column in columns])
        self._require_pairs()
        self.loader = Loader(Prepared(strides, recipe.view), hardware)
        self.has_stepped = False

    def _require_pairs(self) -> None:
        if self.recipe.loss not in ("circle", *SHORT_NAMES):
            return
        batches = (self.labels[0, self.sampler.rows(step)] for step in range(BATCHES_CHECKED))
        if np.mean([1 < len(set(people)) < len(people) for people in batches]) < LEAST_USEFUL_SHARE:
            raise learned_nothing(self.recipe)

    def compute(self, strides: Tensor, labels: Tensor) -> Tensor:
        named = dict(zip(("people", "footwear", "speed"), labels, strict=True))
        changed = augment(strides, self.recipe.augment, named, self.hardware.share(labels.shape[1]))
        return self.learner.step(changed, named["people"])

    def __call__(self, step: int, lr: float) -> Tensor:
        """Take the step, and return its loss without waiting for the device."""
        rows, device = self.sampler.rows(step), self.hardware.device
        seed = int(np.random.SeedSequence([self.seed, step]).generate_state(1)[0])
        with memory_advice(self.recipe.batch_size), torch.random.fork_rng([device] if self.hardware.is_gpu else []):
            # A user's code may draw random numbers too, on either device, and must draw the same ones when resumed.
            torch.default_generator.manual_seed(seed)
            if self.hardware.is_gpu:
                torch.cuda.manual_seed(seed)
            self.learner.set_rate(lr)
            strides = self.loader(self.sampler.rows_of_feet(rows, step)[self.hardware.share(len(rows))])
            loss = self.compute(strides, to_device(self.labels[:, rows], device))
        if not self.has_stepped:
            # The data gets the memory that a step leaves free.
            self.loader.keep_on_device()
            self.has_stepped = True
        return loss


def learned_nothing(recipe: Recipe) -> InputError:
    cause = f"batches of {recipe.batch_size} seldom or never hold two strides of one person and one of another"
    remedy = "Use a larger --batch-size, or a recipe with a strides_per_person of 2 or more"
    return InputError(f"{cause}, so the loss is 0 and nothing would be learned", remedy)
