"""Pieces that the small networks share."""

from typing import Any

import torch
from torch import Tensor, distributed, nn

VOLUME = (-3, -2, -1)


def unit_force(roots: Tensor) -> Tensor:
    """Root pressures rescaled so that each footstep's mean pressure is 1."""
    return roots * (roots.square().mean(VOLUME, keepdim=True) + 1e-8).rsqrt()


def cell_timing(roots: Tensor, faint: float = 0.2) -> Tensor:
    """Each cell relative to its own mean over the stance: when it is loaded, which a sole changes less than how much.

    Cells with under `faint` of the footstep's mean pressure fade out.
    """
    cells = roots.square().mean(-3, keepdim=True)
    return roots * (cells + faint * cells.mean(VOLUME, keepdim=True) + 1e-12).rsqrt()


class _SumOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, mine: Tensor) -> Tensor:
        total = mine.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> Tensor:
        return _SumOverProcesses.apply(gradients[0])


class BatchNorm(nn.BatchNorm2d):
    """If `shared`, it uses the batch of all processes together. Torch's SyncBatchNorm does that on GPUs only."""

    shared = False

    def forward(self, maps: Tensor) -> Tensor:
        if not (self.training and self.shared):
            return super().forward(maps)
        assert self.running_mean is not None and self.running_var is not None and self.momentum is not None
        values, axes = maps.float(), (0, 2, 3)
        sums = torch.stack([torch.ones_like(values).sum(axes), values.sum(axes), values.square().sum(axes)])
        count, total, squares = _SumOverProcesses.apply(sums)
        mean = total / count
        variance = (squares / count - mean**2).clamp(min=0)
        with torch.no_grad():
            self.running_mean.lerp_(mean, self.momentum)
            self.running_var.lerp_(variance * count / (count - 1), self.momentum)
        normal = (values - mean[:, None, None]) * (variance + self.eps).rsqrt()[:, None, None]
        return (normal * self.weight[:, None, None] + self.bias[:, None, None] if self.affine else normal).to(
            maps.dtype
        )


def conv_block(before: int, after: int, kernel: tuple[int, int], stride: int = 1) -> nn.Module:
    padding = (kernel[0] // 2, kernel[1] // 2)
    convolution = nn.Conv2d(before, after, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, BatchNorm(after), nn.ReLU(inplace=True))


class Neck(nn.Module):
    """Maps to an embedding whose features are centred, so that cosines use the whole sphere."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(before, after, bias=False), BatchNorm(after, affine=False)

    def forward(self, maps: Tensor) -> Tensor:
        return self.norm(self.linear(maps.flatten(1))[:, :, None, None]).flatten(1)
