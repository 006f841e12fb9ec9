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
    """The base class of all models. It maps prepared strides (batch, 2, *size) to outputs (batch, parts, features).

    Each part, such as one foot, is trained as an identity of its own. The embedding joins the parts after scaling each
    to length 1. In the 2025 edition the 2 is 1. A model whose layers depend on that takes a keyword argument `feet`.

    Args:
        size: The shape of one prepared footstep, which is the `size` of the recipe's view.
    """

    # Set this if one stride's activations take tens of MB. A CPU then computes one stride at a time, which fits its
    # cache, and embeds in bfloat16. Such a model must have no statistics over the batch, and no dropout.
    large_activations: ClassVar[bool] = False
    # The keyword arguments that `tune` varies, each with the values to try.
    searched: ClassVar[tuple[tuple[str, tuple[Any, ...]], ...]] = ()

    def __init__(self, size: tuple[int, ...]) -> None:
        super().__init__()


class FootModel(StrideModel):
    """A model that sees each foot alone, so that a footstep shared by two strides is computed once. Define `foot`.

    Args:
        size: The shape of one prepared footstep, which is the `size` of the recipe's view.
    """

    def foot(self, footsteps: Tensor) -> Tensor:
        """Return features of shape (footsteps, features).

        Args:
            footsteps: Prepared footsteps of shape (footsteps, *size). Right feet are mirrored.
        """
        raise NotImplementedError

    def join(self, features: Tensor) -> Tensor:
        """Return the output of shape (batch, parts, features). By default each foot is one part.

        Args:
            features: The results of `foot`, of shape (batch, feet, features).
        """
        return features

    def forward(self, strides: Tensor) -> Tensor:
        """Apply `foot` to every footstep, and then `join`.

        Args:
            strides: Prepared strides of shape (batch, feet, *size).
        """
        return self.join(self.foot(strides.flatten(0, 1)).unflatten(0, strides.shape[:2]))


def to_embedding(parts: Tensor) -> Tensor:
    """Scale each part to length 1, and join the parts into one vector of length 1."""
    return nn.functional.normalize(parts.float(), dim=-1).flatten(1) / parts.shape[1] ** 0.5


def as_input(prepared: Tensor) -> Tensor:
    """Convert prepared arrays to floats. Bytes are scaled to the range from 0 to 1."""
    return prepared.float().div_(255) if prepared.dtype == torch.uint8 else prepared.float()


def sample_output(model: StrideModel, view: View, feet: int) -> Tensor:
    """The model's answer to one fixed stride. It shows the output's shape, and changes when the model's code does."""
    # Two primes give values from 0 to 1 that look random, and are the same with every version of torch.
    values = torch.arange(feet * math.prod(view.size)) * 7919 % 101 / 100
    stride = values.view(1, feet, *view.size)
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
    """A model class, the view that it sees, and the settings that train it. A wrong setting raises `InputError`.

    Attributes:
        name: It names the recipe in tables and in the folders of members.
        model: A subclass of `StrideModel`.
        view: How each footstep is prepared for the model.
        loss: "circle", "triplet", "supcon", "softmax+supcon", a loss of pytorch-metric-learning (its name, class or an
            object), or a function `f(embeddings, labels)`.
        circle_gamma: The scale of Circle loss.
        epochs: Passes over the data. None means 10 in `train`, and as the time allows in `run`. Zero means that there
            is nothing to train.
        batch_size: Strides per training step.
        lr: The learning rate.
        lr_gamma: The learning rate is multiplied by this after each epoch. With None, the rate warms up and then falls
            to zero at the last step.
        weight_decay: It is passed to the optimiser.
        strides_per_person: How many strides of each person a batch holds, spread over their footwear. With None, the
            strides are simply shuffled.
        augment: Any of "soles", "people", and functions `f(strides, people)` that return the changed strides.
        optimiser: The name of a class in `torch.optim`, a class, or a function `f(parameters, lr=...)`.
        loss_options: Further keyword arguments for the loss.
        optimiser_options: Further keyword arguments for the optimiser.
        model_options: Further keyword arguments for the model.
        best_by: The validation EER that picks `best.pt`: "claims" as in the competition, or "all_pairs" of strides.
        matched_share: With `strides_per_person`, the share of batches that hold only one footwear and speed.
        mix_feet: Draw each stride's right foot from anywhere in its trial.
        feet: Feet per sample. `train` and `run` set it from the data set.
    """

    name: str
    model: type[StrideModel]
    view: View
    loss: Any = "circle"
    circle_gamma: float = 256
    epochs: int | None = None
    batch_size: int = 128
    lr: float = 1e-4
    lr_gamma: float | None = 0.95
    weight_decay: float = 0.0
    strides_per_person: int | None = None
    augment: tuple[Any, ...] = ()
    optimiser: Any = "AdamW"
    loss_options: dict[str, Any] = field(default_factory=dict, hash=False)
    optimiser_options: dict[str, Any] = field(default_factory=dict, hash=False)
    model_options: dict[str, Any] = field(default_factory=dict, hash=False)
    best_by: str = "claims"
    matched_share: float = 0.0
    mix_feet: bool = False
    feet: int = 2
    # All settings but the view, as plain values. They are taken once, since own code may change as it runs.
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
        """Return a copy with some settings changed.

        Args:
            **settings: New values for any of the attributes.
        """
        changed = replace(self, **settings)
        changed.plain.update({name: value for name, value in self.plain.items() if name not in settings})
        return changed

    def sample_output(self, model: StrideModel) -> Tensor:
        """Return the output for one fixed stride, of shape (1, parts, features).

        Args:
            model: A model that was built from this recipe.
        """
        return sample_output(model, self.view, self.feet)

    def build(self, seed: int = 0) -> StrideModel:
        """Return a new, untrained model. Raises `InputError` if its options or the shape of its output are wrong.

        Args:
            seed: It decides the starting weights.
        """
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
