"""Random changes to a batch of strides, made on the device.

Each change gives a displacement and a log gain. They are summed and applied once, since resampling is the dear part.
"""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from eval.support.errors import InputError
from stepup.data.layout import FOOTSTEP_SHAPE
from stepup.models.recipe import as_input

ASPECT = FOOTSTEP_SHAPE[1] / FOOTSTEP_SHAPE[2]

# A displacement (stride, 1, across and along, length, width), in half-lengths of the frame, and a log gain
# (stride, 1, time, length, width). Both feet get the same.
Change = tuple[Tensor, Tensor]


class Dice:
    """Standard normal numbers for this process's `share` of a batch. How it is shared makes no difference."""

    def __init__(self, seed: int, people: Tensor, share: slice, size: Sequence[int]) -> None:
        self.generator = torch.Generator(people.device).manual_seed(seed)
        self.people, self.share, self.size = people, share, size

    def draw(self, *shape: int, per_person: bool = False) -> Tensor:
        numbers = torch.randn(len(self.people), *shape, generator=self.generator, device=self.people.device)
        if per_person:
            numbers = numbers[(self.people[:, None] == self.people).byte().argmax(1)]
        return numbers[self.share]

    def field(self, channels: int, rows: int, columns: int, per_person: bool = False) -> Tensor:
        """A smooth field over the frame, from a coarse grid, the same for both feet."""
        coarse = self.draw(channels, rows, columns, per_person=per_person)
        return functional.interpolate(coarse, tuple(self.size[1:]), mode="bilinear")[:, None]


def soles(dice: Dice) -> Change:
    """Bend the print and lay a fixed pattern of gains under it, as an unknown sole would."""
    pattern = 0.25 * dice.field(1, 7, 4) + 0.15 * dice.draw(1, 1, *dice.size[1:])
    return 0.03 * dice.field(2, 6, 3), pattern * dice.draw(1, 1, 1, 1).abs().clamp(max=2)


def people(dice: Dice) -> Change:
    """Change shape and timing alike in all of a person's strides, so that every batch holds people never seen."""
    timing = dice.field(3, 5, 3, per_person=True)
    blend = functional.interpolate(torch.eye(3, device=timing.device)[None], dice.size[0], mode="linear")[0].T
    return 0.05 * dice.field(2, 3, 2, per_person=True), (0.3 * blend @ timing.flatten(3)).unflatten(3, timing.shape[3:])


CHANGES = {change.__name__: change for change in (soles, people)}


def augment(strides: Tensor, names: Sequence[str], seed: int, owners: Tensor, share: slice) -> Tensor:
    """Change `strides`, which are this `share` of a batch walked by `owners`."""
    if unknown := [name for name in names if name not in CHANGES]:
        raise InputError(f"there is no augmentation '{unknown[0]}'", f"Choose among {', '.join(CHANGES)}")
    if not names:
        return strides
    dice = Dice(seed, owners, share, strides.shape[2:])
    moves, gains = zip(*(CHANGES[name](dice) for name in names), strict=True)
    along, across = ((torch.arange(side, device=owners.device) * 2 + 1) / side - 1 for side in strides.shape[3:])
    move = torch.cat(moves, 1).sum(1)
    grid = torch.stack([across + ASPECT * move[:, 0], along[:, None] + move[:, 1]], 3)
    moved = functional.grid_sample(as_input(strides).flatten(1, 2), grid, align_corners=False).view_as(strides)
    return moved.mul_(reduce(torch.add, gains).exp_())
