"""The device, its precision and memory, and this process's place among those that torchrun started."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, distributed

from eval.support.errors import InputError

CPU_RESIDENT_BYTES = 2**29
GPU_RESIDENT_SHARE = 0.6


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    # The type that mixed precision uses; float32 where nothing narrower is faster.
    precision: torch.dtype
    rank: int = 0
    world: int = 1

    def __str__(self) -> str:
        processes = f", {self.world} processes" if self.world > 1 else ""
        return f"{self.device} ({str(self.precision).removeprefix('torch.')}{processes})"

    @property
    def leads(self) -> bool:
        """Only the leading process writes and reports."""
        return self.rank == 0

    @property
    def gpu_bytes(self) -> int:
        return torch.cuda.mem_get_info(self.device)[1] if self.device.type == "cuda" else 0

    def autocast(self, enabled: bool = True) -> torch.autocast:
        enabled = enabled and self.precision != torch.float32
        return torch.autocast(self.device.type, self.precision if enabled else None, enabled=enabled)

    def share(self, count: int) -> slice:
        """This process's part of `count` rows."""
        return slice(count * self.rank // self.world, count * (self.rank + 1) // self.world)

    def total(self, tensor: Tensor) -> Tensor:
        """The sum over all processes, in place."""
        if self.world > 1:
            distributed.all_reduce(tensor)
        return tensor

    def gather(self, mine: Tensor, count: int) -> Tensor:
        """All `count` rows, from each process's share."""
        if self.world == 1:
            return mine
        rows = mine.new_zeros(count, *mine.shape[1:])
        rows[self.share(count)] = mine
        return self.total(rows)

    def resident_bytes(self) -> float:
        """How much prepared data may stay on the device."""
        if self.device.type == "cuda":
            torch.cuda.empty_cache()  # An earlier member's data would count as in use.
            return GPU_RESIDENT_SHARE * torch.cuda.mem_get_info(self.device)[0]
        return CPU_RESIDENT_BYTES


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if name == "cpu":
        return torch.device(name)
    if kind != "cuda" or not (number or "0").isdecimal():
        raise InputError(f"'{name}' is not a device", "Use auto, cpu, cuda or cuda:N")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        cause = f"device {name} was asked for, but PyTorch finds {torch.cuda.device_count()} CUDA GPUs"
        raise InputError(cause, "Use --device cpu, or install a CUDA build of PyTorch")
    torch.cuda.set_device(index)
    return torch.device(kind, index)


def _precision(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def find_hardware(device: str = "auto", float32: bool = False) -> Hardware:
    chosen = _device(device)
    precision = torch.float32 if float32 else _precision(chosen)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Hardware(chosen, precision)
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
        atexit.register(distributed.destroy_process_group)
    return Hardware(chosen, precision, distributed.get_rank(), distributed.get_world_size())


def out_of_memory(batch_size: int) -> InputError:
    remedy = f"Try --batch-size {max(2, batch_size // 2)}; with 'stepup run', choose smaller recipes with --recipe"
    return InputError(f"a batch of {batch_size} does not fit in memory", remedy)


@contextmanager
def memory_advice(batch_size: int) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate" in str(error):
            raise out_of_memory(batch_size) from error
        raise
