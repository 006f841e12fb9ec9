"""InceptionTime over the stance, with every cell of both feet as a channel, as the 2026 runner-up's log describes."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from stepup.data.layout import FOOTSTEP_SHAPE
from stepup.models.layers import BatchNorm
from stepup.models.recipe import Recipe, StrideModel
from stepup.models.views import HIGHEST_LOG, View

# In frames of a stance of 101. With fewer frames they span the same share of it.
KERNELS = (41, 20, 10)
MODULES_PER_SHORTCUT = 3


def _over_time(before: int, after: int, frames: int = 1) -> nn.Module:
    # Time is the width of an image one row high, since only 2-D convolutions have channels-last kernels.
    return nn.Conv2d(before, after, (1, frames), padding=(0, frames // 2), bias=False)


class Inception(nn.Module):
    def __init__(self, before: int, filters: int, kernels: list[int]) -> None:
        super().__init__()
        self.bottleneck, self.pooled = _over_time(before, filters), _over_time(before, filters)
        self.branches = nn.ModuleList(_over_time(filters, filters, frames) for frames in kernels)
        self.norm = BatchNorm(filters * (len(kernels) + 1))

    def forward(self, series: Tensor) -> Tensor:
        narrow, frames = self.bottleneck(series), series.shape[-1]
        # A kernel of even length gives one frame too many.
        found = [branch(narrow)[..., -frames:] for branch in self.branches]
        found.append(self.pooled(functional.max_pool2d(series, (1, 3), 1, (0, 1))))
        return self.norm(torch.cat(found, 1)).relu()


class InceptionNet(StrideModel):
    searched = (("filters", (16, 32, 48, 64)), ("groups", (1, 2, 3)))

    def __init__(self, size: tuple[int, ...], feet: int = 2, filters: int = 32, groups: int = 2) -> None:
        """Each of the `groups` is three modules with a shortcut around them."""
        super().__init__(size)
        kernels = [max(1, round(frames * size[0] / FOOTSTEP_SHAPE[0])) for frames in KERNELS]
        before, after = feet * math.prod(size[1:]), filters * (len(KERNELS) + 1)
        self.groups, self.shortcuts = nn.ModuleList(), nn.ModuleList()
        for _ in range(groups):
            inputs = [before] + [after] * (MODULES_PER_SHORTCUT - 1)
            self.groups.append(nn.Sequential(*(Inception(channels, filters, kernels) for channels in inputs)))
            self.shortcuts.append(nn.Sequential(_over_time(before, after), BatchNorm(after)))
            before = after

    def forward(self, strides: Tensor) -> Tensor:
        series = (HIGHEST_LOG * strides).transpose(1, 2).flatten(2)[:, None].permute(0, 3, 1, 2)
        for group, shortcut in zip(self.groups, self.shortcuts, strict=True):
            series = (group(series) + shortcut(series)).relu()
        return series.mean((2, 3))[:, None]


RECIPE = Recipe(
    "inception",
    InceptionNet,
    View("log", FOOTSTEP_SHAPE),
    loss="softmax+supcon",
    batch_size=32,
    lr=1e-3,
    lr_gamma=1.0,
    strides_per_person=8,
    matched_share=0.5,
    mix_feet=True,
)
