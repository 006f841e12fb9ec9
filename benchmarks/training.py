"""Training and embedding speed of each recipe on this machine's best device, on simulated people.

python benchmarks/training.py WORK_FOLDER
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from baselines import PlainReference
from pytorch_metric_learning.losses import CircleLoss

import stepup
from stepup.hardware import Hardware, find_hardware
from stepup.models.catalogue import find_recipe
from stepup.training.stepper import Stepper

SECONDS = 3


def rate(strides: int, step: Callable[[int], object], hardware: Hardware) -> float:
    """Strides per second, after the steps that set things up."""
    for number in range(5 if hardware.is_gpu else 1):
        step(number)
    hardware.synchronise()
    started, steps = time.perf_counter(), 0
    while time.perf_counter() - started < SECONDS:
        step(steps := steps + 1)
    hardware.synchronise()
    return strides * steps / (time.perf_counter() - started)


def plain_reference_rate(batch_size: int, hardware: Hardware) -> float:
    model, loss = PlainReference().to(hardware.device), CircleLoss(m=0.25, gamma=256)
    optimiser = torch.optim.Adam(model.parameters(), 1e-4)
    strides = torch.rand(batch_size, 2, 64, 64, 32, device=hardware.device)
    people = torch.arange(batch_size, device=hardware.device) // 4

    def step(_: int) -> None:
        optimiser.zero_grad()
        loss(model(strides), people).backward()
        optimiser.step()

    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        return rate(batch_size, step, hardware)


def main(work: Path) -> None:
    os.environ["STEPUP_CACHE"] = str(work / "cache")
    if not (work / "data").exists():
        stepup.simulate(work / "data", 20, test_people=2, footsteps=5)
    strides, hardware = stepup.load_dataset(work / "data").training, find_hardware()
    print(f"| Strides/s on {torch.cuda.get_device_name() if hardware.is_gpu else 'the CPU'} | |\n| --- | --- |")
    for name in ("compact", "temporal", "reference"):
        stepper = Stepper(find_recipe(name), strides, hardware, 0)
        size = stepper.recipe.batch_size
        print(f"| `{name}` | {rate(size, lambda step, take=stepper: take(step, 1e-4), hardware):,.0f} |", flush=True)
    for size in (8, 128):
        print(f"| Plain PyTorch `reference`, batches of {size} | {plain_reference_rate(size, hardware):,.0f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
