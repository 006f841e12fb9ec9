"""Fixed features with no training: what the `relative` view discards, which is the force and the stance's duration."""

from collections.abc import Sequence

import torch
from torch import Tensor

from eval.support.errors import InputError
from stepup.models.recipe import FootModel, Recipe
from stepup.models.views import MEASURES, View

# Embeddings are scaled to length 1. Beside a constant 1, values this small keep their size when that is done.
SCALE = 0.02


class Measures(FootModel):
    def __init__(self, size: tuple[int, ...], measures: Sequence[str] = ("force", "duration")) -> None:
        super().__init__(size)
        if not measures or not set(measures) <= set(MEASURES):
            raise InputError(f"the measures are {measures!r}", f"Give a list of some of {', '.join(MEASURES)}")
        self.columns = [list(MEASURES).index(name) for name in measures]

    def foot(self, footsteps: Tensor) -> Tensor:
        return torch.cat([SCALE * footsteps[:, self.columns], torch.ones_like(footsteps[:, :1])], 1)


RECIPE = Recipe("force", Measures, View("measures", (len(MEASURES),)), epochs=0)
