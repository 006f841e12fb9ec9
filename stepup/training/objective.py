"""The loss of a batch."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from eval.support.errors import InputError
from stepup.models.recipe import Recipe, make_part

# The 2026 winner's value.
CIRCLE_MARGIN = 0.25
# A logit this low adds nothing to a sum of exponentials.
IGNORED = -1e9
# The winner's alternatives to Circle loss, as classes of pytorch-metric-learning with their published options.
SHORT_NAMES = {"triplet": ("TripletMarginLoss", {"margin": 0.2}), "supcon": ("SupConLoss", {"temperature": 0.1})}

Loss = Callable[[Tensor, Tensor], Tensor]


def masked_circle_loss(embeddings: Tensor, labels: Tensor, gamma: float) -> Tensor:
    """Circle loss, equal to the library's. That one lists the pairs, which makes the processor wait for a GPU."""
    unit = nn.functional.normalize(embeddings, dim=1)
    cosines, negative = unit @ unit.T, labels[:, None] != labels
    positive = (~negative).fill_diagonal_(False)
    pulls = -gamma * (1 + CIRCLE_MARGIN - cosines.detach()).relu() * (cosines - (1 - CIRCLE_MARGIN))
    pushes = gamma * (cosines.detach() + CIRCLE_MARGIN).relu() * (cosines - CIRCLE_MARGIN)
    logits = pulls.masked_fill(~positive, IGNORED).logsumexp(1) + pushes.masked_fill(~negative, IGNORED).logsumexp(1)
    anchors = nn.functional.softplus(logits)
    return anchors.sum() / (anchors > 0).sum().clamp(min=1)


class SoftmaxWithSupCon(nn.Module):
    """The cross-entropy of a linear classifier, plus a share of the supervised contrastive loss."""

    def __init__(self, num_classes: int, embedding_size: int, share: float = 0.2, temperature: float = 0.07) -> None:
        from pytorch_metric_learning.losses import SupConLoss

        super().__init__()
        self.classifier = nn.Linear(embedding_size, num_classes)
        self.share, self.contrastive = share, SupConLoss(temperature)

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        named = nn.functional.cross_entropy(self.classifier(embeddings), labels)
        return named + self.share * self.contrastive(embeddings, labels)


def _named_loss(recipe: Recipe) -> Any:
    from pytorch_metric_learning import losses  # It takes over a second to import.

    if recipe.loss == "softmax+supcon":
        return SoftmaxWithSupCon
    circle = "CircleLoss", {"m": CIRCLE_MARGIN, "gamma": recipe.circle_gamma}
    name, options = (SHORT_NAMES | {"circle": circle}).get(recipe.loss, (recipe.loss, {}))
    classes = {
        key.lower().removesuffix("loss"): value for key, value in vars(losses).items() if isinstance(value, type)
    }
    if found := classes.get(name.lower().removesuffix("loss")):
        return partial(found, **options)
    remedy = "Choose circle, triplet, supcon, softmax+supcon, or a loss of pytorch-metric-learning such as ArcFaceLoss"
    raise InputError(f"there is no loss '{recipe.loss}'", remedy)


def _make_loss(recipe: Recipe, classes: int, features: int) -> Loss:
    if recipe.loss == "circle" and not recipe.loss_options:
        return partial(masked_circle_loss, gamma=recipe.circle_gamma)
    loss = _named_loss(recipe) if isinstance(recipe.loss, str) else recipe.loss
    if isinstance(maker := getattr(loss, "func", loss), type):
        # A class may pass these sizes on to its parent without naming them itself.
        constructors = [vars(parent)["__init__"] for parent in maker.__mro__ if "__init__" in vars(parent)]
        wanted = {name for constructor in constructors for name in inspect.signature(constructor).parameters}
        sizes = {
            name: size for name, size in (("num_classes", classes), ("embedding_size", features)) if name in wanted
        }
        return make_part(loss, "loss", **sizes | recipe.loss_options)
    if getattr(loss, "num_classes", classes) < classes or getattr(loss, "embedding_size", features) != features:
        cause = f"the loss does not fit {classes} classes of {features} features"
        raise InputError(cause, "Give the loss as a class, not an object, and these sizes are filled in")
    if isinstance(loss, nn.Module):
        return copy.deepcopy(loss)  # Each model trains weights of its own.
    return partial(loss, **recipe.loss_options)


class Objective(nn.Module):
    """A recipe's loss for outputs of shape (batch, parts, features). Each part of each person is one class."""

    def __init__(self, recipe: Recipe, people: int, parts: int, features: int, seed: int = 0) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.loss = _make_loss(recipe, people * parts, features)

    def forward(self, outputs: Tensor, people: Tensor) -> Tensor:
        """`people` are numbered from 0."""
        parts = outputs.shape[1]
        labels = people[:, None] * parts + torch.arange(parts, device=people.device)
        loss = self.loss(outputs.flatten(0, 1), labels.flatten())
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            found = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"a {type(loss).__name__}"
            raise InputError(
                f"the recipe's loss returned {found}", "Return a tensor of one number, such as its .mean()"
            )
        return loss
