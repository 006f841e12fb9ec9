"""A small 2-D network for each foot, with time bins as channels."""

import math

import torch
from torch import Tensor, nn

from stepup.models.layers import LoadCurves, Neck, cell_timing, conv_block, unit_force
from stepup.models.recipe import FootModel, Recipe
from stepup.models.views import View


class CompactNet(FootModel):
    searched = (("channels", (16, 24, 32, 48)), ("depth", (1, 2)), ("features", (128, 256, 512)))

    def __init__(
        self,
        size: tuple[int, ...],
        channels: int = 32,
        features: int = 256,
        stages: int = 3,
        depth: int = 1,
        coarse: bool = False,
        pressure: bool = False,
    ) -> None:
        """
        Args:
            size: Of the view: time, length and width.
            channels: Of the first stage. Each later stage has this many more, at half the resolution.
            features: Per foot.
            stages: How many resolutions there are.
            depth: Convolutions per stage.
            coarse: Start at half the view's resolution, with the gaps in the sole filled in.
            pressure: Also show the network each cell's mean pressure, which the cell timing leaves out.
        """
        super().__init__(size)
        if coarse and pressure:
            raise ValueError("give either coarse or pressure")
        grid = (size[1] // 2, size[2] // 2) if coarse else size[1:]
        self.timing = LoadCurves(size[1:], grid) if coarse else cell_timing
        self.shows_pressure = pressure
        blocks, before = [], size[0] + pressure
        for stage in range(stages):
            after = (stage + 1) * channels
            blocks.append(conv_block(before, after, (3, 3), 2 if stage else 1))
            blocks += [conv_block(after, after, (3, 3)) for _ in range(depth - 1)]
            before = after
        self.trunk = nn.Sequential(*blocks)
        self.trunk.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # Feet are centred, so where a feature lies matters: nothing is pooled.
        places = math.prod(math.ceil(side / 2 ** (stages - 1)) for side in grid)
        self.neck = Neck(before * places, features)

    def foot(self, footsteps: Tensor) -> Tensor:
        maps = self.timing(footsteps)
        if self.shows_pressure:
            maps = torch.cat([maps, unit_force(footsteps).square().mean(1, keepdim=True).log1p()], 1)
        return self.neck(self.trunk(maps.contiguous(memory_format=torch.channels_last)))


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
