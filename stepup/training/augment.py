"""Random changes to a batch of strides, made on the device."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from eval.errors import InputError

# Takes a shape, and gives that many standard normal numbers for each stride.
Draw = Callable[..., Tensor]


def pose(strides: Tensor, draw: Draw) -> Tensor:
    """Shift and turn each foot a little."""
    feet = strides.flatten(0, 1)
    turn, across, along = draw(2, 3).flatten(0, 1).unbind(1)
    turn = 0.04 * turn
    aspect = 75 / 40
    rows = [turn.cos(), -turn.sin() * aspect, 0.02 * across, turn.sin() / aspect, turn.cos(), 0.015 * along]
    grid = functional.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), list(feet.shape), align_corners=False)
    return functional.grid_sample(feet, grid, align_corners=False).view_as(strides)


def warp(strides: Tensor, draw: Draw) -> Tensor:
    """Hurry or delay the middle of the stance."""
    frames = strides.shape[2]
    time = torch.linspace(0, 1, frames, device=strides.device)
    bends = draw(2, 2, 1)
    places = (
        time + 0.03 * bends[:, :, 0] * (torch.pi * time).sin() + 0.01 * bends[:, :, 1] * (2 * torch.pi * time).sin()
    )
    weights = (1 - (places[..., None] - time).abs() * (frames - 1)).clamp(min=0)
    return (weights @ strides.flatten(3)).view_as(strides)


def soles(strides: Tensor, draw: Draw) -> Tensor:
    """Lay one random, fixed pattern of gains under both feet, as an unknown sole would."""
    length, width = strides.shape[3:]
    coarse = functional.interpolate(draw(1, 7, 4), (length, width), mode="bilinear")
    field = (0.25 * coarse + 0.15 * draw(1, length, width)) * draw(1, 1, 1).abs().clamp(max=2)
    return strides * field.exp()[:, None]


def floor(strides: Tensor, draw: Draw) -> Tensor:
    """Lose the faintest pressures, as a less sensitive floor would."""
    return (strides.square() - 0.002 * draw(1, 1, 1, 1).clamp(min=0)).clamp_(min=1e-12).sqrt_()


CHANGES = {change.__name__: change for change in (pose, warp, soles, floor)}


def augment(strides: Tensor, names: Sequence[str], seed: int, count: int, share: slice) -> Tensor:
    """Change `strides`, which are this `share` of a batch of `count`. How the batch is shared makes no difference."""
    generator = torch.Generator(strides.device).manual_seed(seed)

    def draw(*shape: int) -> Tensor:
        return torch.randn(count, *shape, generator=generator, device=strides.device)[share]

    for name in names:
        if name not in CHANGES:
            raise InputError(f"there is no augmentation '{name}'", f"Choose among {', '.join(CHANGES)}")
        strides = CHANGES[name](strides.float(), draw)
    return strides
