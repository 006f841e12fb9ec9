import errno
import json
import os
import shutil
import signal
import subprocess
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock

import stepup
from eval import InputError, eer
from eval.support import files
from stepup.models import embed
from stepup.training.learner import Learner
from stepup.training.validation import Validator

SMALL = {"recipe": "compact", "epochs": 2, "batch_size": 16}
OWN_RECIPE = """
import stepup, torch
from own_sizes import SIZE

class Own(stepup.StrideModel):
    def __init__(self, size):
        super().__init__(size)
        self.layer = torch.nn.Linear(128, 8)

    def forward(self, strides):
        return self.layer(strides.flatten(1)).relu()[:, None]

RECIPE = stepup.Recipe("own", Own, stepup.View("minmax", SIZE), augment="soles")
"""


def same_weights(first, second):
    ours, theirs = (torch.load(path, weights_only=True)["weights"] for path in (first, second))
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


def test_a_checkpoint_describes_itself(checkpoint):
    saved = torch.load(checkpoint, weights_only=True)
    assert (saved["format_version"], saved["recipe"]["name"], saved["preprocessing"]["size"]) == (
        3,
        "compact",
        (16, 24, 12),
    )
    assert (saved["training_people"], saved["validation_people"]) == ([1, 2, 3, 4], [5, 6, 7, 8])
    assert saved["step"] == min(reversed(saved["history"]), key=lambda row: row["val_eer"])["step"]
    assert len(checkpoint.with_name("train.log").read_text().splitlines()) == 2


@pytest.mark.parametrize("loss", ["circle", "triplet", "supcon"])
def test_training_learns(data, tmp_path, loss):
    history = stepup.train(data, tmp_path, "temporal", loss=loss, epochs=10, batch_size=16, val_people="7-8").history
    assert history[-1]["loss"] < 0.9 * history[0]["loss"]


@pytest.mark.parametrize("stop", [3, 12])
def test_resuming_gives_the_unbroken_run(data, checkpoint, tmp_path, stop):
    stepup.train(data, tmp_path, **SMALL, max_steps=stop)
    assert not same_weights(tmp_path / "last.pt", checkpoint.with_name("last.pt"))
    for _ in range(2):
        stepup.train(data, tmp_path, resume=True)
        assert all(same_weights(tmp_path / name, checkpoint.with_name(name)) for name in ("last.pt", "best.pt"))


def test_the_reference_resumes_too(data, tmp_path):
    settings = {"sample_size": (24, 20, 20), "batch_size": 8, "val_people": [7, 8]}
    stepup.train(data, tmp_path / "whole", **settings, max_steps=2)
    stepup.train(data, tmp_path / "broken", **settings, max_steps=1)
    stepup.train(data, tmp_path / "broken", max_steps=2, resume=True)
    assert same_weights(tmp_path / "whole/last.pt", tmp_path / "broken/last.pt")


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_stopped_process_resumes(data, tmp_path, spawn, name):
    flags = ["--dataset-root", data, "--recipe", "temporal", "--epochs", 15, "--batch-size", 16]
    child = spawn("train", *flags, "--output-dir", tmp_path / "broken", stderr=subprocess.PIPE)
    while not (tmp_path / "broken/last.pt").exists() and child.poll() is None:
        time.sleep(0.005)
    child.send_signal(getattr(signal, name))
    assert "Traceback" not in child.communicate()[1] and child.returncode
    resumed = stepup.train(data, tmp_path / "broken", resume=True)
    assert same_weights(resumed.last, stepup.train(data, tmp_path / "whole", "temporal", epochs=15, batch_size=16).last)


def test_a_run_is_never_overwritten_or_changed(data, checkpoint, tmp_path):
    with pytest.raises(InputError, match="--resume"):
        stepup.train(data, checkpoint.parent)
    for change in ({"lr": 1.0}, {"seed": 1}, {"val_people": "1-2"}, {"epochs": 1}, {"recipe": "temporal"}):
        with pytest.raises(InputError, match=r"other settings|was trained with"):
            stepup.train(data, checkpoint.parent, resume=True, **change)
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another run"):
        stepup.train(data, tmp_path, **SMALL)


def test_a_run_resumes_on_a_copy_of_its_data_but_not_on_other_data(data, copy, tmp_path):
    stepup.train(data, tmp_path / "run", **SMALL, max_steps=1)
    assert stepup.train(copy, tmp_path / "run", resume=True, max_steps=2).history[-1]["step"] == 2
    first, second = (source.path for source in stepup.load_dataset(copy).training.sources[:2])
    first.write_bytes(second.read_bytes())
    with pytest.raises(InputError, match="other settings: data"):
        stepup.train(copy, tmp_path / "run", resume=True)


def test_a_users_model_is_checked_and_an_edit_to_it_is_noticed(data, tmp_path):
    path = tmp_path / "own.py"
    (tmp_path / "own_sizes.py").write_text("SIZE = [4, 4, 4]")
    path.write_text(OWN_RECIPE)
    best = stepup.train(data, tmp_path / "run", path, max_steps=1).best
    assert stepup.load_checkpoint(best, path).recipe.augment == ("soles",)
    for old, new, cause in (
        ("relu", "sigmoid", "edited"),
        ("128, 8", "128, 9", "does not fit"),
        ("[:, None]", "", "shape"),
    ):
        path.write_text(OWN_RECIPE.replace(old, new))
        with pytest.raises(InputError, match=cause):
            stepup.load_checkpoint(best, path)
    with pytest.raises(InputError, match="--recipe"):
        stepup.load_checkpoint(best)


def test_a_full_disk_leaves_a_run_that_resumes(data, checkpoint, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    stepup.train(data, tmp_path, **SMALL, max_steps=2)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(os, "fsync", full)
        stepup.train(data, tmp_path, resume=True)
    assert same_weights(stepup.train(data, tmp_path, resume=True).last, checkpoint.with_name("last.pt"))


def test_a_loss_that_turns_nan_leaves_the_last_good_checkpoint(data, tmp_path, monkeypatch):
    good = stepup.train(data, tmp_path, **SMALL, max_steps=2).last.read_bytes()
    step = Learner.step
    monkeypatch.setattr(Learner, "step", lambda self, strides, *rest: step(self, strides * torch.nan, *rest))
    with pytest.raises(InputError, match=r"NaN.*--lr"):
        stepup.train(data, tmp_path, resume=True)
    assert (tmp_path / "last.pt").read_bytes() == good


def test_a_batch_too_large_gets_advice(data, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="--batch-size"):
        stepup.train(data, tmp_path, "compact", batch_size=10**7)
    monkeypatch.setattr(Learner, "step", lambda *_: torch.empty(2**50))
    with pytest.raises(InputError, match="--batch-size 8"):
        stepup.train(data, tmp_path, **SMALL)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_foreign_or_damaged_checkpoint_is_refused_unrun(checkpoint, tmp_path):
    path, raw, saved = tmp_path / "model.pt", checkpoint.read_bytes(), torch.load(checkpoint)
    middle = len(raw) // 2
    for content, cause in (
        ({"weights": Trap(tmp_path / "ran")}, "pickled"),
        ({"weight": torch.zeros(1)}, "not a stepup-gait checkpoint"),
        (saved | {"format_version": 99}, "Upgrade"),
        (saved | {"weights": {}}, "does not fit"),
        (raw[:middle], "damaged"),
        (raw[:middle] + bytes([raw[middle] ^ 1]) + raw[middle + 1 :], "damaged"),
    ):
        path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)
        with pytest.raises(InputError, match=cause):
            stepup.load_checkpoint(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "flags",
    [
        ["--recipe", "none"],
        ["--recipe", "profile"],
        ["--loss", "none"],
        ["--sample-size", "8,8,8"],
        ["--sample-size", "big"],
        ["--val-people", "141-150"],
        ["--val-people", "1-8"],
        ["--device", "cuda:99"],
        ["--lr", "-1"],
    ],
)
def test_a_bad_flag_gets_a_message(data, tmp_path, cli, flags):
    status, output, errors = cli("train", "--dataset-root", data, "--output-dir", tmp_path, "--json", *flags)
    assert (status, output) == (1, "") and errors.splitlines()[-1].startswith("Error: ")


def test_the_command_prints_only_json(data, tmp_path, cli):
    flags = ["--recipe", "compact", "--max-steps", 1, "--num-workers", 0, "--json"]
    status, output, _ = cli("train", "--dataset-root", data, "--output-dir", tmp_path, *flags)
    assert status == 0 and json.loads(output)["best"] == str(tmp_path / "best.pt")


def test_a_finished_run_takes_more_epochs(data, checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint.parent, tmp_path / "run")
    assert [row["epoch"] for row in stepup.train(data, folder, resume=True, epochs=3).history] == [1, 2, 3]


def test_a_users_log_is_not_replaced(data, tmp_path):
    (tmp_path / "train.log").write_text("My own notes\n")
    with pytest.raises(InputError, match=r"train\.log.*would be replaced"):
        stepup.train(data, tmp_path, **SMALL)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["My own notes\n"]


@pytest.mark.parametrize(
    "settings",
    [
        {"batch_size": 2},
        {"strides_per_person": 1, "batch_size": 4},
        {"loss": "NTXentLoss", "batch_size": 2, "epochs": 1},
    ],
)
def test_training_without_pairs_is_refused(data, tmp_path, settings):
    with pytest.raises(InputError, match="nothing would be learned"):
        stepup.train(data, tmp_path, stepup.find_recipe("temporal").replace(**settings))
    assert not list(tmp_path.glob("*.pt"))


def test_the_reference_is_picked_by_the_eer_of_all_pairs(data, tmp_path, monkeypatch):
    assert stepup.find_recipe("reference").best_by == "all_pairs"
    trained = stepup.train(data, tmp_path / "real", **SMALL, max_steps=1)
    arrays = stepup.embed(data, trained.best, tmp_path / "e.npz")
    rows = np.isin(arrays["training_people"], trained.validation_people) & arrays["training_independent"]
    pairs = list(combinations(zip(arrays["training"][rows], arrays["training_people"][rows], strict=True), 2))
    expected = eer([one[1] == other[1] for one, other in pairs], [one[0] @ other[0] for one, other in pairs])
    assert trained.all_pairs_eer == pytest.approx(expected, abs=0.05)
    errors = iter([{"val_eer": 5, "all_pairs_eer": 1}, {"val_eer": 1, "all_pairs_eer": 5}])
    monkeypatch.setattr(Validator, "__call__", lambda *_: next(errors))
    recipe = stepup.find_recipe("temporal").replace(best_by="all_pairs")
    assert stepup.train(data, tmp_path / "picked", recipe, epochs=2).all_pairs_eer == 1


def test_an_epoch_is_saved_before_it_is_validated_in_batches_of_the_given_size(data, checkpoint, tmp_path, monkeypatch):
    def fails(model, footsteps, feet, hardware):
        assert len(feet) == SMALL["batch_size"]
        raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(InputError, match="does not fit in memory"):
        patch.setattr(embed, "embed_arrays", fails)
        stepup.train(data, tmp_path, **SMALL)
    whole = stepup.load_checkpoint(checkpoint.with_name("last.pt")).history
    assert stepup.load_checkpoint(tmp_path / "last.pt").step == whole[0]["step"]
    assert [row["val_eer"] for row in stepup.train(data, tmp_path, resume=True).history] == [
        row["val_eer"] for row in whole
    ]


def test_a_reader_that_holds_the_checkpoint_does_not_stop_training(data, checkpoint, tmp_path, monkeypatch):
    rename = Path.replace

    def as_on_windows(path, target):
        if target.name == "last.pt" and target.exists():
            raise PermissionError(errno.EACCES, "Access is denied")
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(files, "RENAME_WAITS_SECONDS", ())
    assert same_weights(stepup.train(data, tmp_path, **SMALL).best, checkpoint)
    assert same_weights(next(tmp_path.glob("last-step*.pt")), checkpoint.with_name("last.pt"))
