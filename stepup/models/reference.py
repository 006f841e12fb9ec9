"""The 2026 winner's released baseline: a factored 3-D network for each foot."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eval.support.errors import InputError
from stepup.models.recipe import FootModel, Recipe
from stepup.models.views import View

# Convolutions are fastest when the channels fill whole vector registers of this many numbers.
VECTOR_WIDTH = 16


def _instance_norm(volumes: Tensor) -> Tensor:
    # For a single volume, batch norm gives the same result, and only it has a fast channels-last kernel on a CPU.
    if len(volumes) == 1:
        return functional.batch_norm(volumes, None, None, training=True)
    return functional.instance_norm(volumes)


class ReferenceNet(FootModel):
    large_activations = True
    # Channels out, kernel, stride.
    blocks: tuple[tuple[int, int, int], ...] = ((32, 5, 2), (64, 3, 1), (128, 3, 1), (256, 3, 2))
    # The last block's volumes are max-pooled to a cube with this side.
    pooled_side = 1
    # A smaller input leaves nothing after the last block.
    smallest_side = 17

    def __init__(self, size: tuple[int, ...], feet: int = 2, width: float = 1.0) -> None:
        """`width` multiplies the channels of every block."""
        super().__init__(size)
        if min(size) < self.smallest_side or max(size) < self.smallest_side + 4:
            cause = f"a sample size of {size} is too small for this network"
            raise InputError(
                cause, f"Use {self.smallest_side} or more on every side, and {self.smallest_side + 4} on one"
            )
        self.convolutions = nn.ModuleList()
        self.strides = [steps for _, _, step in self.blocks for steps in ((1, step, step), (step, 1, 1))]
        before = 1
        for published, k, stride in self.blocks:
            after = max(1, round(width * published))
            # With this many channels between its two convolutions, a block has the weights of one k x k x k kernel.
            middle = k**3 * before * after // (k**2 * before + k * after)
            self.convolutions.append(nn.Conv3d(before, middle, (1, k, k), (1, stride, stride)))
            self.convolutions.append(nn.Conv3d(middle, after, (k, 1, 1), (stride, 1, 1)))
            before = after
        for convolution in self.convolutions:
            # The norm that follows cancels a bias, so its true gradient is zero.
            convolution.get_parameter("bias").requires_grad_(False)
        self.head = nn.Linear(feet * before * self.pooled_side**3, 512)
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def _kernels(self, device: str) -> list[Tensor]:
        """The weights, cast once, with zero channels added up to a whole vector register. They change no output."""
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        kernels, extra_in = [], 0
        for convolution in self.convolutions:
            weight = convolution.get_parameter("weight").to(dtype)
            extra_out = -len(weight) % VECTOR_WIDTH
            padded = functional.pad(weight, (0, 0, 0, 0, 0, 0, 0, extra_in, 0, extra_out))
            kernels.append(padded.contiguous(memory_format=torch.channels_last_3d))
            extra_in = extra_out
        return kernels

    def _backbone(self, footsteps: Tensor, kernels: list[Tensor]) -> Tensor:
        volumes = footsteps.unsqueeze(-1).permute(0, 4, 1, 2, 3).to(kernels[0].dtype)
        for kernel, stride in zip(kernels, self.strides, strict=True):
            volumes = _instance_norm(functional.conv3d(volumes, kernel, stride=stride)).relu_()
        if self.pooled_side > 1:
            return functional.adaptive_max_pool3d(volumes, self.pooled_side).flatten(1)
        return volumes.flatten(2).max(2).values

    def foot(self, footsteps: Tensor) -> Tensor:
        kernels = self._kernels(footsteps.device.type)
        parts = footsteps.split(1 if footsteps.is_cpu else len(footsteps))
        return torch.cat([self._backbone(part, kernels) for part in parts])

    def join(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return self.head(features.flatten(1).float())[:, None]


RECIPE = Recipe("reference", ReferenceNet, View("minmax", (64, 64, 32)), best_by="all_pairs")
