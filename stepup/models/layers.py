"""Pieces that the small networks share."""

from typing import Any

import torch
from torch import Tensor, distributed, nn

from stepup.models.views import gaussian_resampler

VOLUME = (-3, -2, -1)


def unit_force(roots: Tensor) -> Tensor:
    """Rescale square roots of pressure so that each footstep's mean pressure is 1."""
    return roots * (roots.square().mean(VOLUME, keepdim=True) + 1e-8).rsqrt()


def cell_timing(roots: Tensor, faint: float = 0.2) -> Tensor:
    """Divide each cell by its own mean over the stance. A sole changes when a cell is loaded less than how much.

    The input and the result are square roots of pressure. Cells with under `faint` of the mean pressure fade out.
    """
    cells = roots.square().mean(-3, keepdim=True)
    return roots * (cells + faint * cells.mean(VOLUME, keepdim=True) + 1e-12).rsqrt()


def force_curve(roots: Tensor) -> Tensor:
    """The total force per frame, relative to its mean, from root pressures of shape (..., time, length, width)."""
    force = roots.square().sum((-2, -1))
    return force / (force.mean(-1, keepdim=True) + 1e-12)


class LoadCurves(nn.Module):
    """Root pressures to each region's load over time, relative to its own mean, on a coarser `grid`.

    Every touched cell counts the same, however hard the sole presses there. A region over a gap in the sole takes its
    curve from its neighbours. With `share_of_frame`, the curve of the total force is divided out too.
    """

    # A cell counts as half touched at this share of the footstep's mean pressure.
    FAINT = 0.02
    # The width of the smoothing, in cells of the grid.
    BLUR = 0.6
    # A region counts as half present when this share of it is touched.
    SPARSE = 0.03
    smoothing: Tensor

    def __init__(self, cells: tuple[int, ...], grid: tuple[int, ...], share_of_frame: bool = False) -> None:
        super().__init__()
        along, across = (
            torch.from_numpy(gaussian_resampler(before, after, self.BLUR))
            for before, after in zip(cells, grid, strict=True)
        )
        self.register_buffer("smoothing", torch.kron(along, across).T.contiguous(), persistent=False)
        self.grid, self.share_of_frame = tuple(grid), share_of_frame

    def forward(self, roots: Tensor) -> Tensor:
        """From (footsteps, time, length, width) to (footsteps, time, *grid)."""
        pressure = roots.flatten(2).square()
        means = pressure.mean(1, keepdim=True)
        damped_means = means + self.FAINT * means.mean(2, keepdim=True) + 1e-12
        touched, curves = means / damped_means, pressure / damped_means
        if self.share_of_frame:
            curves = curves / (curves.mean(2, keepdim=True) + 1e-6)
            curves = curves * (touched / (curves.mean(1, keepdim=True) + 1e-12))
        regions = (curves @ self.smoothing) / (touched @ self.smoothing + self.SPARSE)
        return regions.sqrt().unflatten(2, self.grid)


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
    """Batch norm that, if `shared`, uses the batch of all processes. Torch's SyncBatchNorm does that only on GPUs."""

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
        if self.affine:
            normal = normal * self.weight[:, None, None] + self.bias[:, None, None]
        return normal.to(maps.dtype)


def conv_block(before: int, after: int, kernel: tuple[int, int], stride: int = 1) -> nn.Module:
    padding = (kernel[0] // 2, kernel[1] // 2)
    convolution = nn.Conv2d(before, after, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, BatchNorm(after), nn.ReLU(inplace=True))


class Neck(nn.Module):
    """The last layer of a network. It centres every feature of the embedding, so that cosines use their whole range."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(before, after, bias=False), BatchNorm(after, affine=False)

    def forward(self, maps: Tensor) -> Tensor:
        return self.norm(self.linear(maps.flatten(1))[:, :, None, None]).flatten(1)
