"""The CUDA branches. Where there is no GPU, CPU tensors pose as CUDA tensors, and mixing the two kinds is an error."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

import stepup
from eval import InputError
from stepup import hardware
from stepup.training import batches, stepper
from submissions import read_submission

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
TINY_REFERENCE = {"sample_size": (24, 20, 20), "batch_size": 8, "val_people": [7, 8]}


def poses(tensor):
    return tensor.layout == torch.strided and getattr(tensor.untyped_storage(), "poses", False)


def posing(result):
    for tensor in tree_leaves(result):
        if isinstance(tensor, torch.Tensor):
            tensor.untyped_storage().poses = True
    return result


def names(value, device):
    return isinstance(value, str | torch.device) and str(value).startswith(device)


class PoseAsCuda(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name, caller = kwargs or {}, getattr(function, "__name__", ""), sys._getframe(1).f_code.co_filename
        caller = caller.replace("\\", "/")
        if name == "__get__":
            return self.attribute(getattr(function.__self__, "__name__", ""), args[0], function(*args), caller)
        if name == "pin_memory":
            return args[0].clone()
        inside_torch = any(f"/torch/{part}" in caller for part in ("optim/", "amp/", "serialization"))
        if inside_torch or name in ("_parse_to", "__set__", "_has_compatible_shallow_copy_type"):
            return function(*args, **kwargs)
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        on_gpu = any(map(poses, tensors))
        if on_gpu and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name == "cpu" or (name == "to" and any(names(leaf, "cpu") for leaf in leaves)):
            return function(*args, **kwargs).clone() if on_gpu else function(*args, **kwargs)
        if any(names(leaf, "cuda") for leaf in leaves):
            args, kwargs = tree_map(lambda leaf: CPU if names(leaf, "cuda") else leaf, (args, kwargs))
            result = function(*args, **kwargs)
            return posing(result.clone() if name == "to" and not on_gpu else result)
        may_cross = name == "copy_" or (name in ("__getitem__", "__setitem__") and poses(args[0]))
        if on_gpu and not may_cross and any(not poses(one) and one.ndim and one.numel() for one in tensors):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        result = function(*args, **kwargs)
        return posing(result) if on_gpu and name != "copy_" else result

    @staticmethod
    def attribute(name, tensor, value, caller):
        if not poses(tensor):
            return value
        if name == "grad":
            return posing(value)
        return value if "/torch/" in caller else {"device": CUDA, "is_cpu": False, "is_cuda": True}.get(name, value)


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """A card whose free memory and support for bfloat16 a test can set. A real one is used if there is one."""
    monkeypatch.setenv("STEPUP_CACHE", str(tmp_path / "cache"))
    card = SimpleNamespace(free=8e9, bfloat16=True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: card.bfloat16)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (card.free, 8e9))
    if torch.cuda.is_available():
        yield card
        return
    autocast, fork_rng, scaler = torch.autocast, torch.random.fork_rng, torch.GradScaler
    is_enabled, autocast_dtype = torch.is_autocast_enabled, torch.get_autocast_dtype
    for owner, name, stand_in in (
        (hardware, "_device", lambda name: CPU if name == "cpu" else CUDA),
        (torch.cuda, "synchronize", lambda *_: None),
        (torch.cuda, "manual_seed", torch.default_generator.manual_seed),
        (torch.random, "fork_rng", lambda devices: fork_rng([])),
        (torch, "autocast", lambda _, *rest, **options: autocast("cpu", *rest, **options)),
        (torch, "GradScaler", lambda _, **options: scaler("cpu", **options)),
        (torch, "is_autocast_enabled", lambda _="cpu": is_enabled("cpu")),
        (torch, "get_autocast_dtype", lambda _: autocast_dtype("cpu")),
    ):
        monkeypatch.setattr(owner, name, stand_in)
    with PoseAsCuda():
        yield card


def weights(result):
    return torch.cat([tensor.flatten().float() for tensor in torch.load(result.last)["weights"].values()])


def test_mixing_devices_is_caught(gpu):
    there = torch.ones(2).to(hardware.find_hardware().device)
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(2)
    with pytest.raises(TypeError):
        there.numpy()


@pytest.mark.parametrize(
    ("recipe", "bfloat16", "settings"),
    [
        ("compact", True, {"batch_size": 8}),
        ("temporal", False, {"batch_size": 8, "loss": "ArcFaceLoss"}),
        ("reference", True, TINY_REFERENCE),
    ],
)
def test_training_resumes_to_the_same_weights_with_data_streamed_or_kept(
    gpu, data, tmp_path, recipe, bfloat16, settings
):
    gpu.bfloat16, steps = bfloat16, 2 if recipe == "reference" else 6
    whole = stepup.train(data, tmp_path / "whole", recipe, max_steps=steps, **settings)
    gpu.free = 0
    stepup.train(data, tmp_path / "broken", recipe, max_steps=1, **settings)
    assert torch.equal(weights(stepup.train(data, tmp_path / "broken", resume=True, max_steps=steps)), weights(whole))


def test_data_gets_only_the_memory_that_a_step_leaves(gpu, data, monkeypatch):
    step = stepper.Stepper(
        stepup.find_recipe("temporal"), stepup.load_dataset(data).training, hardware.find_hardware(), 0
    )
    compute = step.compute

    def hungry(*tensors):
        assert step.loader.resident is None
        gpu.free = 1000
        return compute(*tensors)

    monkeypatch.setattr(step, "compute", hungry)
    step(0, 1e-3)
    assert step.loader.resident is None
    gpu.free, loader = 8e9, batches.Loader(step.loader.prepared, step.hardware)
    loader.keep_on_device()
    assert loader.resident.is_cuda


def test_scores_on_the_gpu_are_the_cpus(gpu, data, checkpoint, tmp_path):
    made = [stepup.make_submissions(data, checkpoint, tmp_path / on, top_k=[9], device=on) for on in ("cpu", "auto")]
    for one in made[0]:
        assert np.allclose(
            *(read_submission(tmp_path / on / one.path.name).scores for on in ("cpu", "auto")), atol=5e-3
        )


def test_a_run_on_the_gpu_gives_a_system_for_the_cpu(gpu, data, tmp_path):
    result = stepup.run(data, tmp_path, steps=2, folds=2, recipes=["profile", "temporal"])
    references, probes = stepup.load_dataset(data).competition()
    enrolled, probed = np.load(data / "2 - Reference/reference_data.npz"), np.load(data / "3 - Probe/probe_data.npz")
    system = stepup.load_system(result.system)
    enrolment = system.enrol(enrolled[str(row)] for row in np.flatnonzero(references.person == probes.person[0]))
    assert system.verify(enrolment, probed["0"]).score == pytest.approx(
        read_submission(result.submission).scores[0], abs=5e-3
    )


@pytest.fixture
def four_cards(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    hardware._warn_once.cache_clear()


@pytest.mark.parametrize(("name", "first"), [("auto", 0), ("cuda", 0), ("cuda:0", 0), ("cuda:2", 2)])
def test_each_process_of_torchrun_gets_its_own_card(four_cards, monkeypatch, name, first):
    monkeypatch.setattr(hardware, "_why_unusable", lambda _: None)
    for rank in (0, 1):
        monkeypatch.setenv("LOCAL_RANK", str(rank))
        assert hardware._device(name).index == first + rank


def test_a_card_without_kernels_is_not_chosen(four_cards, monkeypatch, capsys):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch, "ones", no_kernel)
    assert hardware.find_hardware().device == CPU and "no kernel image" in capsys.readouterr().err
    with pytest.raises(InputError, match="Install a build"):
        hardware.find_hardware("cuda")


def test_a_gpu_that_torch_cannot_see_is_mentioned(four_cards, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(hardware.shutil, "which", lambda _: "nvidia-smi")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert hardware.find_hardware().device == CPU and "NVIDIA driver" in capsys.readouterr().err


@pytest.mark.parametrize("has_nccl", [False, True])
def test_processes_use_what_the_platform_has_and_wait_for_a_slow_one(monkeypatch, has_nccl):
    started = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(hardware, "_device", lambda _: CUDA)
    monkeypatch.setattr(hardware.atexit, "register", lambda _: None)
    for name, answer in {"is_nccl_available": has_nccl, "get_rank": 0, "get_world_size": 2}.items():
        monkeypatch.setattr(torch.distributed, name, lambda answer=answer: answer)
    monkeypatch.setattr(torch.distributed, "init_process_group", lambda name, timeout: started.extend([name, timeout]))
    hardware.find_hardware(float32=True)
    assert ("nccl" in started[0]) == has_nccl and started[1].days >= 1


@pytest.mark.parametrize(("has_bfloat16", "precision"), [(True, torch.bfloat16), (False, torch.float32)])
def test_the_precision_on_a_cpu_follows_the_public_list_of_its_capabilities(monkeypatch, has_bfloat16, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bfloat16})
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported", raising=False)  # Any release may drop a private name.
    assert hardware.find_hardware("cpu").precision == precision
