"""A recipe is a model class and the settings that train it."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from eval.support.errors import InputError
from stepup.models.views import View


class StrideModel(nn.Module):
    """Maps prepared strides (batch, 2, time, length, width) to (batch, parts, features).

    Each part, such as one foot, is trained as an identity of its own; an embedding is the unit-length parts, joined.
    """

    # Set where one stride's activations take tens of MB. A CPU then takes a stride at a time, which keeps it in its
    # cache, and embeds in bfloat16. Such a model must have no statistics over the batch, and no dropout.
    heavy: ClassVar[bool] = False

    def __init__(self, size: tuple[int, int, int]) -> None:
        super().__init__()


class FootModel(StrideModel):
    """A model that sees each foot alone, so that a footstep shared by two strides is computed once."""

    def foot(self, footsteps: Tensor) -> Tensor:
        raise NotImplementedError

    def join(self, features: Tensor) -> Tensor:
        return features

    def forward(self, strides: Tensor) -> Tensor:
        return self.join(self.foot(strides.flatten(0, 1)).unflatten(0, (-1, 2)))


def to_embedding(parts: Tensor) -> Tensor:
    return nn.functional.normalize(parts.float(), dim=-1).flatten(1) / parts.shape[1] ** 0.5


def as_input(prepared: Tensor) -> Tensor:
    """Prepared arrays, however they are stored, as floats from 0 to 1."""
    return prepared.float().div_(255) if prepared.dtype == torch.uint8 else prepared.float()


def sample_output(model: StrideModel, view: View) -> Tensor:
    """The model's answer to one fixed stride. It shows the output's shape, and changes when the model's code does."""
    stride = torch.arange(2 * math.prod(view.size)).mul(7919).remainder(101).div(100).view(1, 2, *view.size)
    device = next(iter(model.state_dict().values()), stride).device
    with torch.no_grad():
        return model.eval()(stride.to(device)).float().cpu()


@dataclass(frozen=True)
class Recipe:
    name: str
    model: type[StrideModel]
    view: View
    loss: str = "circle"
    circle_gamma: float = 256
    # Zero: there is nothing to train, and only `run` can use it.
    epochs: int = 10
    batch_size: int = 128
    lr: float = 1e-4
    # The rate is multiplied by this each epoch. None: it warms up, then falls to zero at the last step.
    lr_gamma: float | None = 0.95
    weight_decay: float = 0.0
    # Strides of each person in a batch, spread over their footwear. None: plain shuffling.
    strides_per_person: int | None = None
    augment: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "augment", (self.augment,) if isinstance(self.augment, str) else tuple(self.augment))

    def build(self, seed: int = 0) -> StrideModel:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = self.model(self.view.size)
            if (shape := sample_output(model, self.view).shape)[:1] != (1,) or len(shape) != 3:
                cause = f"the model of recipe '{self.name}' returns shape {tuple(shape)} for one stride"
                raise InputError(cause, "Return (batch, parts, features), for example with output[:, None]")
        return model.train()
