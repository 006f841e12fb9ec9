"""The loss of a batch."""

import torch
from pytorch_metric_learning import losses
from torch import Tensor, nn

from eval.errors import InputError
from stepup.models.recipe import Recipe


def _pair_loss(recipe: Recipe) -> nn.Module:
    if recipe.loss == "circle":
        return losses.CircleLoss(m=0.25, gamma=recipe.circle_gamma)
    if recipe.loss == "triplet":
        return losses.TripletMarginLoss(margin=0.2)
    if recipe.loss == "supcon":
        return losses.SupConLoss(temperature=0.1)
    raise InputError(f"there is no loss '{recipe.loss}'", "Choose circle, triplet or supcon")


class Objective:
    def __init__(self, recipe: Recipe) -> None:
        self.pair = _pair_loss(recipe)

    def __call__(self, outputs: Tensor, people: Tensor) -> Tensor:
        parts = outputs.shape[1]
        labels = people[:, None] * parts + torch.arange(parts, device=people.device)
        return self.pair(outputs.flatten(0, 1), labels.flatten())
