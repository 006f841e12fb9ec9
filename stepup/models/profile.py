"""The member that needs no training: blurred pressure and cell timing, which its whitening alone makes telling."""

import torch
from torch import Tensor

from stepup.models import compact
from stepup.models.layers import cell_timing, unit_force
from stepup.models.recipe import FootModel, Recipe
from stepup.models.views import gaussian_resampler

# The width of the smoothing, in cells of the halved grid.
BLUR = 0.6


class Profile(FootModel):
    along: Tensor
    across: Tensor

    def __init__(self, size: tuple[int, ...]) -> None:
        super().__init__(size)
        for name, side in zip(("along", "across"), size[1:], strict=True):
            self.register_buffer(name, torch.from_numpy(gaussian_resampler(side, side // 2, BLUR)))

    def foot(self, footsteps: Tensor) -> Tensor:
        roots = (self.along @ footsteps.square() @ self.across.T).sqrt()
        return torch.cat([unit_force(roots), cell_timing(roots)], 1).flatten(1)


RECIPE = Recipe("profile", Profile, compact.RECIPE.view, epochs=0)
