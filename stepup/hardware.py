"""The device, its precision and memory, and this process's place among those that torchrun started."""

import atexit
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

import numpy as np
import torch
from torch import Tensor, distributed

from eval.support.console import warn
from eval.support.errors import InputError
from eval.support.memory import keep_freed_memory

# Prepared data stays in memory if it takes at most this many bytes, or on a GPU this share of its free memory.
CPU_RESIDENT_BYTES = 2**29
GPU_RESIDENT_SHARE = 0.6
# Processes wait for one that prepares a cache or trains a whole member. If one dies, torchrun ends the others.
LONGEST_WAIT = timedelta(days=7)
INSTALL_CUDA_BUILD = "Install a build of PyTorch for this GPU and its driver (see pytorch.org)"


@dataclass(frozen=True)
class Hardware:
    """Where a model runs.

    Attributes:
        device: The CPU or one GPU.
        precision: The type that mixed precision uses. It is float32 if no smaller type is faster.
        rank: This process's number under torchrun, from 0.
        world: How many processes torchrun started.
    """

    device: torch.device
    precision: torch.dtype
    rank: int = 0
    world: int = 1

    def __str__(self) -> str:
        processes = f", {self.world} processes" if self.world > 1 else ""
        return f"{self.device} ({str(self.precision).removeprefix('torch.')}{processes})"

    @property
    def is_main_process(self) -> bool:
        """Only the main process writes and reports."""
        return self.rank == 0

    @property
    def alone(self) -> "Hardware":
        """The same device, for work that the other processes take no part in."""
        return Hardware(self.device, self.precision)

    @property
    def is_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def gpu_bytes(self) -> int:
        return torch.cuda.mem_get_info(self.device)[1] if self.is_gpu else 0

    def autocast(self, enabled: bool = True) -> torch.autocast:
        enabled = enabled and self.precision != torch.float32
        return torch.autocast(self.device.type, self.precision if enabled else None, enabled=enabled)

    def synchronise(self) -> None:
        """Wait for the work that the device has been given."""
        if self.is_gpu:
            torch.cuda.synchronize(self.device)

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
        """How much prepared data may stay on the device. Ask after a training step, so that its memory is counted."""
        return GPU_RESIDENT_SHARE * torch.cuda.mem_get_info(self.device)[0] if self.is_gpu else CPU_RESIDENT_BYTES


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def _gpu(first: int) -> torch.device:
    """Under torchrun, the processes of one machine take the GPUs from `first` onward."""
    index = first + int(os.environ.get("LOCAL_RANK", "0"))
    if index >= (count := torch.cuda.device_count()):
        remedy = "Use a lower --device, or fewer processes" if count else f"{INSTALL_CUDA_BUILD}, or use --device cpu"
        raise InputError(f"cuda:{index} is needed, but PyTorch finds {count} CUDA GPUs", remedy)
    return torch.device("cuda", index)


def _why_unusable(gpu: torch.device) -> str | None:
    """PyTorch lists a card even if it has no kernels for it, so one is tried."""
    try:
        torch.cuda.set_device(gpu)
        torch.ones(1, device=gpu).add_(1).item()
    except RuntimeError as error:
        return f"PyTorch {torch.__version__} cannot run on {gpu} ({str(error).splitlines()[0]})"
    return None


@cache
def _warn_once(cause: str) -> None:
    warn(f"{cause}, so the CPU is used. {INSTALL_CUDA_BUILD}.")


def _best_device() -> torch.device:
    if torch.cuda.is_available():
        if not (cause := _why_unusable(gpu := _gpu(0))):
            return gpu
        _warn_once(cause)
    elif shutil.which("nvidia-smi") and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        _warn_once(f"this machine has an NVIDIA driver, but PyTorch {torch.__version__} finds no GPU")
    return torch.device("cpu")


def _device(name: str) -> torch.device:
    if name == "auto":
        return _best_device()
    if name == "cpu":
        return torch.device(name)
    kind, _, number = name.partition(":")
    if kind != "cuda" or not (number or "0").isdecimal():
        raise InputError(f"'{name}' is not a device", "Use auto, cpu, cuda or cuda:N")
    if cause := _why_unusable(gpu := _gpu(int(number or 0))):
        raise InputError(cause, f"{INSTALL_CUDA_BUILD}, or use --device cpu")
    return gpu


def _precision(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def communication_backend(device: torch.device) -> str:
    """Gloo works everywhere. NCCL is faster for tensors on GPUs, but Windows lacks it."""
    return "cpu:gloo,cuda:nccl" if device.type == "cuda" and distributed.is_nccl_available() else "gloo"


def find_hardware(device: str = "auto", float32: bool = False) -> Hardware:
    """Choose the device and its precision, and join the other processes if torchrun started this one."""
    keep_freed_memory()
    chosen = _device(device)
    precision = torch.float32 if float32 else _precision(chosen)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Hardware(chosen, precision)
    if not distributed.is_initialized():
        distributed.init_process_group(communication_backend(chosen), timeout=LONGEST_WAIT)
        atexit.register(distributed.destroy_process_group)
    return Hardware(chosen, precision, distributed.get_rank(), distributed.get_world_size())


def out_of_memory(batch_size: int) -> InputError:
    remedy = f"Try --batch-size {max(2, batch_size // 2)}; with 'stepup run', choose smaller recipes with --recipe"
    return InputError(f"a batch of {batch_size} does not fit in memory", remedy)


@contextmanager
def memory_advice(batch_size: int) -> Iterator[None]:
    """Turn an error about memory into an `InputError` that suggests a smaller batch."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate" in str(error):
            raise out_of_memory(batch_size) from error
        raise
