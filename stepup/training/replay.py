"""Replaying a training step as one CUDA graph. A small model otherwise leaves the GPU waiting for Python."""

from collections.abc import Callable

import torch
from torch import Tensor

from stepup.hardware import Hardware
from stepup.models.description import has_own_code
from stepup.models.recipe import Recipe
from stepup.training.objective import is_own_circle

# The libraries set up their memory and the optimiser its state in the first steps, which a graph must not repeat.
ORDINARY_STEPS = 3


def can_replay(recipe: Recipe, hardware: Hardware) -> bool:
    """A graph repeats the same kernels on the same shapes, so it suits only code known never to decide in Python."""
    return (
        hardware.is_gpu
        and hardware.world == 1
        and hardware.precision != torch.float16  # Its loss scaling skips steps.
        and recipe.strides_per_person is not None  # Every batch is then full.
        and not recipe.model.large_activations
        and is_own_circle(recipe)
        and (recipe.optimiser, recipe.optimiser_options) == ("AdamW", {})
        and not has_own_code(recipe)
    )


class Replayed:
    """Calls `step(*tensors)`, and after the first few calls replays its kernels on the new values."""

    def __init__(self, step: Callable[..., Tensor]) -> None:
        self.step, self.calls = step, 0
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, *tensors: Tensor) -> Tensor:
        self.calls += 1
        if self.calls <= ORDINARY_STEPS:
            return self._ordinary(*tensors)
        if self.calls == ORDINARY_STEPS + 1:
            self.inputs = [tensor.clone() for tensor in tensors]
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.loss = self.step(*self.inputs)
        for fixed, tensor in zip(self.inputs, tensors, strict=True):
            fixed.copy_(tensor)
        self.graph.replay()
        return self.loss.clone()

    def _ordinary(self, *tensors: Tensor) -> Tensor:
        """On the stream that will be recorded, as PyTorch requires."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = self.step(*tensors)
        torch.cuda.synchronize()
        return loss
