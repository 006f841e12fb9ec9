"""A 1-D network over time, with both feet's frames as channels, on log pressure."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from stepup.models import compact
from stepup.models.layers import BatchNorm, Neck, conv_block, unit_force
from stepup.models.recipe import StrideModel
from stepup.models.views import View

CHANNELS = 96
KERNELS = (1, 3, 7)
PHASES = 4


class TemporalNet(StrideModel):
    def __init__(self, size: tuple[int, ...], feet: int = 2) -> None:
        super().__init__(size)
        self.frame = nn.Linear(feet * size[1] * size[2], CHANNELS, bias=False)
        self.norm = BatchNorm(CHANNELS)
        # Time is the width of an image one row high, since only 2-D convolutions have channels-last kernels.
        self.branches = nn.ModuleList(conv_block(CHANNELS, CHANNELS // len(KERNELS), (1, k)) for k in KERNELS)
        self.neck = Neck(CHANNELS * PHASES, 256)

    def forward(self, strides: Tensor) -> Tensor:
        frames = unit_force(strides).square().log1p().transpose(1, 2).flatten(2)
        series = self.norm(self.frame(frames)[:, None].permute(0, 3, 1, 2))
        series = series + torch.cat([branch(series) for branch in self.branches], 1)
        return self.neck(nn.functional.adaptive_avg_pool2d(series, (1, PHASES)))[:, None]


RECIPE = replace(compact.RECIPE, name="temporal", model=TemporalNet, view=View("relative", (24, 16, 8)))
