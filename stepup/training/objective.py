"""The loss of a batch."""

import torch
from pytorch_metric_learning import losses
from torch import Tensor, nn

from eval.support.errors import InputError
from stepup.models.recipe import Recipe

MARGIN = 0.25


def circle_without_waiting(embeddings: Tensor, labels: Tensor, gamma: float) -> Tensor:
    """The library's Circle loss by masks alone. The library lists the pairs, which makes the host wait for a GPU."""
    unit = nn.functional.normalize(embeddings, dim=1)
    cosines, negative = unit @ unit.T, labels[:, None] != labels
    positive = (~negative).fill_diagonal_(False)
    pulls = -gamma * (1 + MARGIN - cosines.detach()).relu() * (cosines - (1 - MARGIN))
    pushes = gamma * (cosines.detach() + MARGIN).relu() * (cosines - MARGIN)
    logits = pulls.masked_fill(~positive, -1e9).logsumexp(1) + pushes.masked_fill(~negative, -1e9).logsumexp(1)
    anchors = nn.functional.softplus(logits)
    return anchors.sum() / (anchors > 0).sum().clamp(min=1)


def _pair_loss(recipe: Recipe) -> nn.Module:
    if recipe.loss == "circle":
        return losses.CircleLoss(m=MARGIN, gamma=recipe.circle_gamma)
    if recipe.loss == "triplet":
        return losses.TripletMarginLoss(margin=0.2)
    if recipe.loss == "supcon":
        return losses.SupConLoss(temperature=0.1)
    raise InputError(f"there is no loss '{recipe.loss}'", "Choose circle, triplet or supcon")


class Objective:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.pair = recipe, _pair_loss(recipe)

    def __call__(self, outputs: Tensor, people: Tensor) -> Tensor:
        parts = outputs.shape[1]
        labels = people[:, None] * parts + torch.arange(parts, device=people.device)
        if self.recipe.loss == "circle" and not outputs.is_cpu:
            return circle_without_waiting(outputs.flatten(0, 1), labels.flatten(), self.recipe.circle_gamma)
        return self.pair(outputs.flatten(0, 1), labels.flatten())
