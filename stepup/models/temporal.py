"""A 1-D network over time, with both feet's frames as channels, on log pressure."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from stepup.models import compact
from stepup.models.layers import BatchNorm, Neck, conv_block, unit_force
from stepup.models.recipe import StrideModel
from stepup.models.views import View

# The lengths of the convolutions, in frames.
KERNELS = (1, 3, 7)
# The features are averaged over this many equal parts of the stance.
PHASES = 4


def _branches(channels: int) -> nn.ModuleList:
    # Time is the width of an image one row high, since only 2-D convolutions have channels-last kernels.
    return nn.ModuleList(conv_block(channels, channels // len(KERNELS), (1, frames)) for frames in KERNELS)


class TemporalNet(StrideModel):
    searched = (("channels", (48, 96, 192)), ("depth", (1, 2, 3)))

    def __init__(
        self, size: tuple[int, ...], feet: int = 2, channels: int = 96, depth: int = 1, features: int = 256
    ) -> None:
        """Each frame becomes `channels` values, which pass through `depth` blocks of convolutions over time."""
        super().__init__(size)
        if channels % len(KERNELS):
            raise ValueError(f"channels must be a multiple of {len(KERNELS)}")
        self.frame = nn.Linear(feet * size[1] * size[2], channels, bias=False)
        self.norm = BatchNorm(channels)
        self.branches = _branches(channels)
        self.later_blocks = nn.ModuleList(_branches(channels) for _ in range(depth - 1))
        self.neck = Neck(channels * PHASES, features)

    def forward(self, strides: Tensor) -> Tensor:
        frames = unit_force(strides).square().log1p().transpose(1, 2).flatten(2)
        series = self.norm(self.frame(frames)[:, None].permute(0, 3, 1, 2))
        for block in (self.branches, *self.later_blocks):
            series = series + torch.cat([branch(series) for branch in block.children()], 1)
        return self.neck(nn.functional.adaptive_avg_pool2d(series, (1, PHASES)))[:, None]


RECIPE = replace(compact.RECIPE, name="temporal", model=TemporalNet, view=View("relative", (24, 16, 8)))
