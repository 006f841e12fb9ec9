"""Checkpoints and command lines of the 2026 winner's scripts."""

import argparse
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import stepup
from eval import InputError
from submissions import read_submission

SIZE = (24, 22, 20)


class Block(nn.Module):
    def __init__(self, before, after, k, stride):
        super().__init__()
        middle = k**3 * before * after // (k**2 * before + k * after)
        self.spatial_conv = nn.Conv3d(before, middle, (1, k, k), (1, stride, stride))
        self.temporal_conv = nn.Conv3d(middle, after, (k, 1, 1), (stride, 1, 1))

    def forward(self, volumes):
        volumes = functional.instance_norm(self.spatial_conv(volumes)).relu()
        return functional.instance_norm(self.temporal_conv(volumes)).relu()


class Published(nn.Module):
    def __init__(self):
        super().__init__()
        shapes = (1, 32, 5, 2), (32, 64, 3, 1), (64, 128, 3, 1), (128, 256, 3, 2)
        self.backbone = nn.ModuleDict({f"conv{number}": Block(*shape) for number, shape in enumerate(shapes, 1)})
        self.fusionlayer, self.outputlayer = nn.Linear(512, 512), nn.Linear(512, 140)

    def forward(self, stride):
        feet = torch.from_numpy(np.stack([stride[0], stride[1, ..., ::-1]]).astype("f"))[:, None]
        feet = functional.interpolate(feet, SIZE, mode="trilinear")
        feet = torch.stack([(foot - foot.min()) / (foot.max() - foot.min()) for foot in feet])
        for block in self.backbone.values():
            feet = block(feet)
        return functional.normalize(self.fusionlayer(feet.amax((2, 3, 4)).flatten()), dim=0)


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    return Published().requires_grad_(False)


@pytest.fixture(scope="module")
def theirs(network, tmp_path_factory):
    path, args = tmp_path_factory.mktemp("winner") / "best.pt", {"dataset_root": Path("data"), "sample_size": SIZE}
    torch.save({"model": network.state_dict(), "args": args, "epoch": 3, "val_eer": np.float64(0.1)}, path)
    return path


@pytest.fixture(scope="module")
def small(small, tmp_path_factory):
    """With enrolled IDs from 1001, since their model has seen people 1 to 150."""
    root = shutil.copytree(small, tmp_path_factory.mktemp("winner") / "data")
    for table in root.glob("*/*_metadata.csv"):
        table.write_text(table.read_text().replace(",10", ",100"))
    return root


def test_infer_gives_the_scores_of_their_plain_network(small, network, theirs, tmp_path, cli):
    references, probes = stepup.load_dataset(small).competition()
    enrolled, probed = np.load(small / "2 - Reference/reference_data.npz"), np.load(small / "3 - Probe/probe_data.npz")
    own = torch.stack([network(enrolled[str(row)]) for row in np.flatnonzero(references.person == probes.person[0])])
    probe = network(probed["0"])
    cosines = {"prototype": probe @ functional.normalize(own.mean(0), dim=0), "nearest": (own @ probe).max()}
    for scoring, cosine in cosines.items():
        flags = ["--scoring", scoring, "--threshold", 0.7, "--output", tmp_path / "z.zip", "--float32"]
        assert cli("infer", "--dataset-root", small, "--checkpoint", theirs, *flags)[0] == 0
        made = read_submission(tmp_path / "z.zip")
        assert (made.scores[0], made.threshold) == (pytest.approx((1 + cosine.item()) / 2, abs=2e-4), 0.7)
    assert np.ptp(made.scores) > 1e-3


def test_their_second_scripts_line_works(small, theirs, tmp_path, cli):
    flags = "--cohort-batch-size 128 --cohort-size 0 --seed 1 --reuse-embeds --snorm-chunk-size 512 --cache-trials 8"
    line = [
        "make-submissions",
        "--dataset-root",
        small,
        "--checkpoint",
        theirs,
        "--output-dir",
        tmp_path,
        *flags.split(),
    ]
    assert cli(*line, "--top-k", 4, 8, "--sample-size", "24x22x20")[0] == 0
    assert (tmp_path / "snorm_top8_max.zip").exists()
    status, _, errors = cli(*line, "--sample-size", "64,64,32")
    assert status == 1 and "24,22,20" in errors


def test_the_organisers_key_and_a_parsed_command_line_are_read(network, tmp_path):
    content = {"clf": network.state_dict(), "args": argparse.Namespace(sample_size="32,32,24", root=Path("data"))}
    torch.save(content, tmp_path / "best.pt")
    assert stepup.load_checkpoint(tmp_path / "best.pt").recipe.view.size == (32, 32, 24)


def test_nothing_else_in_their_file_is_run(network, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": network.state_dict(), "args": {"root": Trap()}}, tmp_path / "best.pt")
    with pytest.raises(InputError, match="pickled"):
        stepup.load_checkpoint(tmp_path / "best.pt")
    assert not (tmp_path / "ran").exists()


def test_their_lines_to_check_and_train_work(small, tmp_path, cli):
    assert cli("check", "--dataset-root", small)[0] == 0
    flags = "--loss circle --epochs 1 --batch-size 8 --lr 1e-4 --num-workers 0 --seed 1 --sample-size 24x22x20"
    status, output, errors = cli(
        "train", "--dataset-root", small, "--output-dir", tmp_path, *flags.split(), "--max-steps", 1
    )
    assert status == 0, errors
    assert "all pairs" in output
    assert stepup.load_checkpoint(tmp_path / "best.pt").recipe.view.size == SIZE
