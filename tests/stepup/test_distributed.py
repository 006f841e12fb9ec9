"""Two CPU processes under torchrun, on this machine's loopback address, against one process."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import stepup
from submissions import read_submission

GRADIENTS = """
import sys, torch, stepup
from dataclasses import replace
from stepup.hardware import find_hardware
from stepup.models.catalogue import find_recipe
from stepup.training.loop import Training

torch.set_num_threads(1)  # As under torchrun: another count rounds otherwise, which can move a max pool.
hardware, strides, found = find_hardware("cpu", float32=True), stepup.load_dataset(sys.argv[1]).training, {}
reference = replace(find_recipe("reference"), view=stepup.View("minmax", (28, 28, 24)))
for recipe in (reference, find_recipe("compact"), find_recipe("temporal")):
    parts = strides.of_people([1, 2, 3]), strides.of_people([7, 8])
    training = Training(replace(recipe, batch_size=9), *parts, hardware, 0)
    training.step(0)
    found[recipe.name] = torch.cat([w.grad.flatten() for w in training.learner.model.parameters() if w.requires_grad])
torch.save(found, f"{sys.argv[2]}/{hardware.world}-{hardware.rank}.pt")
"""


def torchrun(*arguments, **options):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"} if os.name == "posix" else {}
    command = [sys.executable, *launch, "--local-addr=127.0.0.1", *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | loopback, text=True, **options)


def test_two_processes_have_the_gradient_of_one(data, tmp_path):
    script = tmp_path / "gradients.py"
    script.write_text(GRADIENTS)
    subprocess.run([sys.executable, script, data, tmp_path], check=True)
    assert torchrun(script, data, tmp_path).wait(300) == 0
    alone, first, second = (torch.load(tmp_path / f"{name}.pt") for name in ("1-0", "2-0", "2-1"))
    for name, expected in alone.items():
        assert torch.equal(first[name], second[name])
        assert (first[name] - expected).norm() < 1e-3 * expected.norm(), name


def test_two_processes_give_the_scores_of_one_and_one_reports(data, checkpoint, tmp_path, monkeypatch):
    alone = stepup.make_submissions(data, checkpoint, tmp_path / "one", top_k=[9], device="cpu")
    monkeypatch.setenv("STEPUP_CACHE", str(tmp_path / "cache"))
    flags = ["--dataset-root", data, "--checkpoint", checkpoint, "--top-k", 9, "--device", "cpu"]
    both = torchrun(
        "-m", "stepup", "make-submissions", *flags, "--output-dir", tmp_path / "two", stdout=subprocess.PIPE
    )
    assert both.communicate(timeout=300)[0].count("prototype.zip") == 1
    for one in alone:
        shared = read_submission(tmp_path / "two" / one.path.name)
        assert np.allclose(shared.scores, read_submission(one.path).scores, atol=1e-5)


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_a_killed_process_leaves_a_run_that_resumes(data, tmp_path):
    flags = ["--dataset-root", data, "--recipe", "temporal", "--epochs", 12, "--batch-size", 16, "--device", "cpu"]
    launcher = torchrun("-m", "stepup", "train", *flags, "--output-dir", tmp_path, stderr=subprocess.DEVNULL)
    while not (tmp_path / "last.pt").exists() and launcher.poll() is None:
        time.sleep(0.005)
    psutil.Process(launcher.pid).children()[-1].kill()
    assert launcher.wait(300) != 0 and len(stepup.load_checkpoint(tmp_path / "last.pt").history) < 12
    resumed = torchrun("-m", "stepup", "train", *flags, "--output-dir", tmp_path, "--resume", stderr=subprocess.PIPE)
    assert resumed.communicate(timeout=300)[1].count("epoch  12") == 1
    assert [row["epoch"] for row in stepup.load_checkpoint(tmp_path / "last.pt").history] == list(range(1, 13))


def test_a_run_dealt_across_processes_is_the_run_of_one(data, tmp_path):
    alone = stepup.run(data, tmp_path / "one", steps=4, folds=2, recipes=["temporal"], device="cpu", members_at_once=1)
    flags = ["--dataset-root", data, "--plan", alone.plan, "--output-dir", tmp_path / "two", "--device", "cpu"]
    both = torchrun("-m", "stepup", "run", *flags, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    output, errors = both.communicate(timeout=300)
    assert both.returncode == 0 and output.count("Wrote") == 1 and "2 at once" in errors
    assert np.array_equal(
        read_submission(tmp_path / "two/submission.zip").scores, read_submission(alone.submission).scores
    )


RUNS_WITHOUT_TRAINING = """
import sys, eval, stepup
from stepup.hardware import find_hardware

data, finished, output = sys.argv[1:]
hardware = find_hardware("cpu")
stepup.run(data, finished, device="cpu", recipes=[f"{finished}/../tiny.py"])
try:
    stepup.run(f"{output}/absent", output, device="cpu")
except eval.InputError:
    assert hardware.is_main_process
open(f"{output}/released {hardware.rank}", "w").close()
"""


def test_the_other_processes_are_released_when_a_run_trains_nothing(small, tmp_path):
    """First the run is a finished one of version 1, and then its data set is missing."""
    stored = shutil.copytree(Path(__file__).parent / "version1", tmp_path / "version1")
    script = tmp_path / "runs.py"
    script.write_text(RUNS_WITHOUT_TRAINING)
    both = torchrun(script, small, stored / "run", tmp_path, stderr=subprocess.PIPE)
    try:
        errors = both.communicate(timeout=120)[1]
    finally:
        both.terminate()
    assert both.returncode == 0, errors
    assert "keeps its scores" in errors
    assert len(list(tmp_path.glob("released *"))) == 2
