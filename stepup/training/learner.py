"""A model with its loss and optimiser, and one step of training."""

from typing import Any

import torch
from torch import Tensor, nn

from eval.support.errors import InputError
from stepup.hardware import Hardware
from stepup.models.layers import BatchNorm
from stepup.models.recipe import Recipe, as_input, make_part
from stepup.training.objective import Objective

# For a large model on a CPU, the activations of this many strides are kept, or of half as many in float32. That takes
# under 3 GB. The other strides are computed a second time.
KEPT_STRIDES = 40


def _make_optimiser(recipe: Recipe, weights: list[nn.Parameter]) -> torch.optim.Optimizer:
    maker = recipe.optimiser
    options = {"lr": recipe.lr}
    if recipe.weight_decay:
        options["weight_decay"] = recipe.weight_decay
    if isinstance(maker, str):
        classes = {name.lower(): value for name, value in vars(torch.optim).items() if isinstance(value, type)}
        if not (maker := classes.get(maker.lower())):
            remedy = "Name a class of torch.optim, such as AdamW or SGD"
            raise InputError(f"there is no optimiser '{recipe.optimiser}'", remedy)
    if maker is torch.optim.AdamW:
        options |= {"weight_decay": recipe.weight_decay, "fused": True}
    return make_part(maker, "optimiser", weights, **options | recipe.optimiser_options)


class Learner:
    def __init__(self, recipe: Recipe, people: int, seed: int, hardware: Hardware) -> None:
        self.hardware, self.model = hardware, recipe.build(seed)
        _, parts, features = recipe.sample_output(self.model).shape
        self.objective = Objective(recipe, people, parts, features, seed).to(hardware.device)
        self.model.to(hardware.device)
        weights = [*self.model.parameters(), *self.objective.parameters()]
        self.optimiser = _make_optimiser(recipe, weights)
        # An own optimiser may give some weights a rate of their own. The schedule scales them all.
        self.relative_rates = [group["lr"] / recipe.lr for group in self.optimiser.param_groups]
        self.scaler = torch.GradScaler(hardware.device.type, enabled=hardware.precision == torch.float16)
        self.synced: nn.Module = self.model
        if hardware.world > 1:
            for layer in self.model.modules():
                if isinstance(layer, BatchNorm):
                    layer.shared = True
            # The loss sees the whole batch in every process, so its own weights need no exchange.
            self.synced = nn.parallel.DistributedDataParallel(self.model)

    def _forward(self, model: nn.Module, strides: Tensor) -> Tensor:
        with self.hardware.autocast():
            return model(as_input(strides)).float()

    def _loss(self, mine: Tensor, people: Tensor) -> tuple[Tensor, Tensor]:
        """The loss of the global batch, and its gradient for this process's outputs."""
        outputs = self.hardware.gather(mine.detach(), len(people)).requires_grad_()
        loss = self.objective(outputs, people)
        self.scaler.scale(loss).backward()
        assert outputs.grad is not None
        # DistributedDataParallel averages over processes, where the global loss needs the sum.
        return loss.detach(), outputs.grad[self.hardware.share(len(people))] * self.hardware.world

    def _backward_by_stride(self, strides: Tensor, people: Tensor) -> Tensor:
        """The same gradient in little memory: embed all, take the loss, then go back through one stride at a time."""
        singles = strides.split(1)
        kept = KEPT_STRIDES * torch.bfloat16.itemsize // self.hardware.precision.itemsize
        again = max(1, len(singles) - kept)
        with torch.no_grad():
            outputs = [self._forward(self.model, single) for single in singles[:again]]
        outputs += [self._forward(self.model, single) for single in singles[again:]]
        loss, gradient = self._loss(torch.cat(outputs), people)
        for row in reversed(range(len(singles))):
            output = outputs.pop()
            if row < again:
                # The first stride comes last, and only then do the processes exchange their gradients.
                output = self._forward(self.model if row else self.synced, singles[row])
            output.backward(gradient[row : row + 1])
        return loss

    def backward(self, strides: Tensor, people: Tensor) -> Tensor:
        """Set the gradients, from this process's `strides` and the global batch's `people`."""
        self.model.train()
        self.optimiser.zero_grad()
        if self.model.large_activations and strides.is_cpu:
            return self._backward_by_stride(strides, people)
        outputs = self._forward(self.synced, strides)
        loss, gradient = self._loss(outputs, people)
        outputs.backward(gradient)
        return loss

    def set_rate(self, lr: float) -> None:
        for group, relative in zip(self.optimiser.param_groups, self.relative_rates, strict=True):
            group["lr"] = lr * relative

    def step(self, strides: Tensor, people: Tensor) -> Tensor:
        # With `benchmark`, cuDNN would pick other algorithms from run to run, and so give other weights.
        mixed = self.hardware.precision != torch.float32
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=mixed):
            loss = self.backward(strides, people)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return loss

    def state(self) -> dict[str, Any]:
        """What resuming needs beside the model's weights."""
        return {name: getattr(self, name).state_dict() for name in ("optimiser", "scaler", "objective")}

    def restore(self, weights: dict[str, Tensor], state: dict[str, Any]) -> None:
        self.model.load_state_dict(weights)
        for name, saved in state.items():
            if saved:
                getattr(self, name).load_state_dict(saved)
