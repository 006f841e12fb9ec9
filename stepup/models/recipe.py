"""A recipe is a model class and the settings that train it."""

import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from eval.support.errors import InputError
from stepup.models.own_code import as_plain
from stepup.models.views import View

DEFAULT_EPOCHS = 10
BEST_BY = ("claims", "all_pairs")


class StrideModel(nn.Module):
    """Maps prepared strides (batch, 2, time, length, width) to (batch, parts, features).

    In the 2025 edition the 2 is 1. A model whose layers depend on that takes a keyword argument `feet`.

    Each part, such as one foot, is trained as an identity of its own; an embedding is the unit-length parts, joined.
    """

    # Set where one stride's activations take tens of MB. A CPU then takes a stride at a time, which keeps it in its
    # cache, and embeds in bfloat16. Such a model must have no statistics over the batch, and no dropout.
    large_activations: ClassVar[bool] = False
    # The keyword arguments that `tune` varies, each with the values to try.
    searched: ClassVar[tuple[tuple[str, tuple[Any, ...]], ...]] = ()

    def __init__(self, size: tuple[int, ...]) -> None:
        super().__init__()


class FootModel(StrideModel):
    """A model that sees each foot alone, so that a footstep shared by two strides is computed once."""

    def foot(self, footsteps: Tensor) -> Tensor:
        raise NotImplementedError

    def join(self, features: Tensor) -> Tensor:
        return features

    def forward(self, strides: Tensor) -> Tensor:
        return self.join(self.foot(strides.flatten(0, 1)).unflatten(0, strides.shape[:2]))


def to_embedding(parts: Tensor) -> Tensor:
    return nn.functional.normalize(parts.float(), dim=-1).flatten(1) / parts.shape[1] ** 0.5


def as_input(prepared: Tensor) -> Tensor:
    """Prepared arrays, however they are stored, as floats from 0 to 1."""
    return prepared.float().div_(255) if prepared.dtype == torch.uint8 else prepared.float()


def sample_output(model: StrideModel, view: View, feet: int) -> Tensor:
    """The model's answer to one fixed stride. It shows the output's shape, and changes when the model's code does."""
    stride = torch.arange(feet * math.prod(view.size)).mul(7919).remainder(101).div(100).view(1, feet, *view.size)
    device = next(iter(model.state_dict().values()), stride).device
    with torch.no_grad():
        return model.eval()(stride.to(device)).float().cpu()


def _is_whole(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _is_number(value: object, most: float = math.inf) -> bool:
    return isinstance(value, Real) and math.isfinite(value) and 0 < float(value) <= most


def _is_name_or_callable(value: object) -> bool:
    return isinstance(value, str) or callable(value)


# For each setting: whether a value is allowed, and what to give instead.
RULES: dict[str, tuple[Callable[[Any], object], str]] = {
    # It becomes part of a folder's name.
    "name": (lambda name: isinstance(name, str) and re.fullmatch(r"[^/\\]{1,100}", name), "a name without slashes"),
    "view": (lambda view: isinstance(view, View), "a stepup.View"),
    "loss": (_is_name_or_callable, "a name, a class or a function"),
    "circle_gamma": (_is_number, "a number above 0"),
    "epochs": (lambda epochs: epochs is None or _is_whole(epochs, 0), "a whole number"),
    "batch_size": (lambda size: _is_whole(size, 2), "a whole number from 2"),
    "lr": (_is_number, "a number above 0"),
    "lr_gamma": (lambda gamma: gamma is None or _is_number(gamma, 1), "a number above 0 and up to 1, or none"),
    "weight_decay": (lambda decay: decay == 0 or _is_number(decay), "a number from 0"),
    "strides_per_person": (lambda each: each is None or _is_whole(each, 1), "a whole number from 1, or none"),
    "augment": (lambda changes: all(map(_is_name_or_callable, changes)), "names or functions"),
    "optimiser": (_is_name_or_callable, "a name, a class or a function"),
    "matched_share": (lambda share: share == 0 or _is_number(share, 1), "a number from 0 to 1"),
    "mix_feet": (lambda mix: isinstance(mix, bool), "true or false"),
    "best_by": (lambda measure: measure in BEST_BY, " or ".join(BEST_BY)),
    **{
        f"{part}_options": (lambda options: isinstance(options, dict), "a table of options")
        for part in ("loss", "optimiser", "model")
    },
}


@dataclass(frozen=True)
class Recipe:
    """A model class, the view that it sees, and the settings that train it. A wrong setting raises `InputError`."""

    name: str
    model: type[StrideModel]
    view: View
    # "circle", "triplet", "supcon", a pytorch-metric-learning loss (name, class or object), or f(embeddings, labels).
    loss: Any = "circle"
    circle_gamma: float = 256
    # None: 10 in `train`, and as the time allows in `run`. Zero: there is nothing to train.
    epochs: int | None = None
    batch_size: int = 128
    lr: float = 1e-4
    # The rate is multiplied by this each epoch. None: it warms up, then falls to zero at the last step.
    lr_gamma: float | None = 0.95
    weight_decay: float = 0.0
    # Strides of each person in a batch, spread over their footwear. None: plain shuffling.
    strides_per_person: int | None = None
    # "soles", "people", or functions f(strides, people) that return the changed strides.
    augment: tuple[Any, ...] = ()
    # The name of a class in `torch.optim`, or f(parameters, lr=...).
    optimiser: Any = "AdamW"
    # Further keyword arguments for making each of these three.
    loss_options: dict[str, Any] = field(default_factory=dict, hash=False)
    optimiser_options: dict[str, Any] = field(default_factory=dict, hash=False)
    model_options: dict[str, Any] = field(default_factory=dict, hash=False)
    # The validation EER that picks `best.pt`: of claims as in the competition, or of all pairs of strides.
    best_by: str = "claims"
    # With `strides_per_person`: the share of batches in which everyone has the same footwear and speed.
    matched_share: float = 0.0
    # Draw each stride's right foot from anywhere in its trial.
    mix_feet: bool = False
    # Per sample. `train` and `run` set it from the data set.
    feet: int = 2
    # All settings but the view as plain values. They are taken once, since own code may change its state as it runs.
    plain: dict[str, Any] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        augment: Any = self.augment or ()
        object.__setattr__(self, "augment", tuple(augment) if isinstance(augment, list | tuple) else (augment,))
        for setting, (is_allowed, wanted) in RULES.items():
            if not is_allowed(value := getattr(self, setting)):
                raise InputError(f"the setting {setting} is {value!r}, which is out of range", f"Give {wanted}")
        names = [one.name for one in fields(self) if one.name not in ("view", "plain")]
        object.__setattr__(self, "plain", {name: as_plain(getattr(self, name)) for name in names})

    @property
    def trains(self) -> bool:
        return self.epochs != 0

    def replace(self, **settings: Any) -> "Recipe":
        """A copy with some settings changed."""
        changed = replace(self, **settings)
        changed.plain.update({name: value for name, value in self.plain.items() if name not in settings})
        return changed

    def sample_output(self, model: StrideModel) -> Tensor:
        return sample_output(model, self.view, self.feet)

    def build(self, seed: int = 0) -> StrideModel:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            feet = {"feet": self.feet} if "feet" in inspect.signature(self.model).parameters else {}
            model = make_part(self.model, "model", self.view.size, **self.model_options | feet)
            if (shape := self.sample_output(model).shape)[:1] != (1,) or len(shape) != 3:
                cause = f"the model of recipe '{self.name}' returns shape {tuple(shape)} for one stride"
                raise InputError(cause, "Return (batch, parts, features), for example with output[:, None]")
        return model.train()


def make_part(maker: Callable[..., Any], part: str, /, *arguments: Any, **options: Any) -> Any:
    """Make a recipe's model, loss or optimiser. An option that it does not take raises `InputError`."""
    try:
        return maker(*arguments, **options)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"the {part} cannot be made ({error})", f"Check the recipe's {part}_options") from error
