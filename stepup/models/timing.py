"""Fixed features with no training: when each part of the foot is loaded, and the curve of the total force."""

import torch
from torch import Tensor

from stepup.models import compact
from stepup.models.layers import LoadCurves, force_curve
from stepup.models.recipe import FootModel, Recipe

# The force curve has few values beside the cells, so it is scaled up to keep its place in the embedding.
FORCE_CURVE_WEIGHT = 5


class TimingFeatures(FootModel):
    def __init__(self, size: tuple[int, ...]) -> None:
        super().__init__(size)
        self.curves = LoadCurves(size[1:], (size[1] // 2, size[2] // 2), share_of_frame=True)

    def foot(self, footsteps: Tensor) -> Tensor:
        return torch.cat([self.curves(footsteps).flatten(1), FORCE_CURVE_WEIGHT * force_curve(footsteps)], 1)


RECIPE = Recipe("timing", TimingFeatures, compact.RECIPE.view, epochs=0)
