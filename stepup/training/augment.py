"""Random changes to a batch of strides, made on the device.

Each change gives a displacement and a log gain. They are summed and applied once, since resampling takes the most time.
Random numbers come from torch's own generator, which the training loop seeds for each step.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from eval.support.errors import InputError
from stepup.data.layout import FOOTSTEP_SHAPE
from stepup.models.recipe import as_input

ASPECT = FOOTSTEP_SHAPE[1] / FOOTSTEP_SHAPE[2]
# Standard deviations of the changes. Displacements are in half-lengths of the frame, and gains are logarithms.
SOLE_DISPLACEMENT, SOLE_ZONE_GAIN, SOLE_CELL_GAIN = 0.03, 0.25, 0.15
PERSON_DISPLACEMENT, PERSON_TIMING_GAIN = 0.05, 0.3
# Soles differ in how uneven they are, by a random factor of up to this.
MOST_UNEVEN = 2
# A person's gains are drawn for this many moments of the stance, and interpolated between them.
MOMENTS = 3

# A displacement (stride, 1, across and along, length, width), in half-lengths of the frame, and a log gain
# (stride, 1, time, length, width). Both feet get the same.
Change = tuple[Tensor, Tensor]


class BatchRandom:
    """Draws standard normal numbers for a whole batch, and keeps this process's `share` of them."""

    def __init__(self, people: Tensor, share: slice, size: Sequence[int]) -> None:
        self.people, self.share, self.size = people, share, size

    def draw(self, *shape: int, per_person: bool = False) -> Tensor:
        """Return numbers of shape (strides, *shape). With `per_person`, all strides of one person get the same."""
        numbers = torch.randn(len(self.people), *shape, device=self.people.device)
        if per_person:
            numbers = numbers[(self.people[:, None] == self.people).byte().argmax(1)]
        return numbers[self.share]

    def field(self, channels: int, rows: int, columns: int, per_person: bool = False) -> Tensor:
        """A smooth field over the frame, from a coarse grid, the same for both feet."""
        coarse = self.draw(channels, rows, columns, per_person=per_person)
        return functional.interpolate(coarse, tuple(self.size[1:]), mode="bilinear")[:, None]


def soles(random: BatchRandom) -> Change:
    """Bend the print and lay a fixed pattern of gains under it, as an unknown sole would."""
    pattern = SOLE_ZONE_GAIN * random.field(1, rows=7, columns=4) + SOLE_CELL_GAIN * random.draw(1, 1, *random.size[1:])
    displacement = SOLE_DISPLACEMENT * random.field(2, rows=6, columns=3)
    unevenness = random.draw(1, 1, 1, 1).abs().clamp(max=MOST_UNEVEN)
    return displacement, pattern * unevenness


def people(random: BatchRandom) -> Change:
    """Change shape and timing alike in all of a person's strides, so that every batch holds people never seen."""
    at_moments = random.field(MOMENTS, rows=5, columns=3, per_person=True)
    identity = torch.eye(MOMENTS, device=at_moments.device)
    to_frames = functional.interpolate(identity[None], random.size[0], mode="linear")[0].T
    gains = (PERSON_TIMING_GAIN * to_frames @ at_moments.flatten(3)).unflatten(3, at_moments.shape[3:])
    return PERSON_DISPLACEMENT * random.field(2, rows=3, columns=2, per_person=True), gains


CHANGES = {change.__name__: change for change in (soles, people)}


def require_known(changes: Sequence[Any], size: Sequence[int]) -> None:
    for name in (change for change in changes if isinstance(change, str)):
        if name not in CHANGES:
            raise InputError(f"there is no augmentation '{name}'", f"Choose among {', '.join(CHANGES)}")
        if len(size) != 3:
            raise InputError(f"the augmentation '{name}' needs a view of (time, length, width)", "Leave it out")


def augment(strides: Tensor, changes: Sequence[Any], labels: Mapping[str, Tensor], share: slice) -> Tensor:
    """Change `strides`, which are this `share` of a batch: first by the built-in changes, then by the user's own.

    `labels` holds the `people`, `footwear` and `speed` of the whole batch, as numbers.
    """
    if names := [change for change in changes if isinstance(change, str)]:
        strides = _built_in(strides, names, labels["people"], share)
    for change in filter(callable, changes):
        strides = _own(change, as_input(strides), {name: values[share] for name, values in labels.items()})
    return strides


def _own(change: Callable[..., object], strides: Tensor, labels: Mapping[str, Tensor]) -> Tensor:
    wanted = inspect.signature(getattr(change, "forward", change)).parameters
    conditions = {name: labels[name] for name in ("footwear", "speed") if name in wanted}
    changed = change(strides, labels["people"], **conditions)
    if not isinstance(changed, Tensor) or changed.shape != strides.shape:
        raise InputError("your augmentation does not return the strides", f"Return a tensor of {tuple(strides.shape)}")
    return changed


def _built_in(strides: Tensor, names: Sequence[str], owners: Tensor, share: slice) -> Tensor:
    random = BatchRandom(owners, share, strides.shape[2:])
    moves, gains = zip(*(CHANGES[name](random) for name in names), strict=True)
    along, across = ((torch.arange(side, device=owners.device) * 2 + 1) / side - 1 for side in strides.shape[3:])
    move = torch.cat(moves, 1).sum(1)
    grid = torch.stack([across + ASPECT * move[:, 0], along[:, None] + move[:, 1]], 3)
    moved = functional.grid_sample(as_input(strides).flatten(1, 2), grid, align_corners=False).view_as(strides)
    return moved.mul_(reduce(torch.add, gains).exp_())
