"""A small 2-D network for each foot, with time bins as channels."""

import math

import torch
from torch import Tensor, nn

from stepup.models.layers import Neck, cell_timing, conv_block
from stepup.models.recipe import FootModel, Recipe
from stepup.models.views import View


class CompactNet(FootModel):
    searched = (("channels", (16, 24, 32, 48)), ("features", (128, 256, 512)))

    def __init__(self, size: tuple[int, ...], channels: int = 32, features: int = 256) -> None:
        super().__init__(size)
        time, length, width = size
        self.trunk = nn.Sequential(
            conv_block(time, channels, (3, 3)),
            conv_block(channels, 2 * channels, (3, 3), 2),
            conv_block(2 * channels, 3 * channels, (3, 3), 2),
        )
        self.trunk.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # Feet are centred, so where a feature lies matters: nothing is pooled.
        self.neck = Neck(3 * channels * math.ceil(length / 4) * math.ceil(width / 4), features)

    def foot(self, footsteps: Tensor) -> Tensor:
        return self.neck(self.trunk(cell_timing(footsteps).contiguous(memory_format=torch.channels_last)))


RECIPE = Recipe(
    "compact",
    CompactNet,
    View("relative", (16, 24, 12)),
    circle_gamma=32,
    batch_size=64,
    lr=4e-3,
    lr_gamma=None,
    weight_decay=0.05,
    strides_per_person=4,
    augment=("soles", "people"),
)
