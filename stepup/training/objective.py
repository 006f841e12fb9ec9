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


class Objective(nn.Module):
    def __init__(self, recipe: Recipe, people: int, parts: int, features: int) -> None:
        super().__init__()
        self.pair = _pair_loss(recipe)
        self.angular_weight = recipe.angular_weight
        if recipe.angular_weight:
            self.angular = losses.CosFaceLoss(people * parts, features, margin=0.2, scale=16)

    def forward(self, outputs: Tensor, people: Tensor) -> Tensor:
        parts = outputs.shape[1]
        embeddings = nn.functional.normalize(outputs.flatten(0, 1), dim=1)
        labels = (people[:, None] * parts + torch.arange(parts, device=people.device)).flatten()
        loss = self.pair(embeddings, labels)
        return loss + self.angular_weight * self.angular(embeddings, labels) if self.angular_weight else loss
