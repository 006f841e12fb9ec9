"""Files as format version 1 holds them. Never update this test: a change that breaks it needs a migration."""

import numpy as np
import pytest
import torch

import stepup
from stepup.data.footstep import Footstep
from stepup.hardware import find_hardware
from stepup.models.catalogue import find_recipe
from stepup.models.embed import embed_arrays

SETTINGS = {
    "loss": "circle",
    "circle_gamma": 32,
    "epochs": 10,
    "batch_size": 64,
    "lr": 0.004,
    "lr_gamma": None,
    "weight_decay": 0.05,
    "strides_per_person": 4,
    "augment": ("soles", "people"),
}
VIEWS = {
    "reference": {"kind": "minmax", "size": (32, 32, 24)},
    "compact": {"kind": "relative", "size": (16, 24, 12)},
    "temporal": {"kind": "relative", "size": (24, 16, 8)},
    "profile": {"kind": "relative", "size": (16, 24, 12)},
}
EMBEDDINGS = {"reference": -0.0656, "compact": -0.7643, "temporal": 0.0445}
SCORE = 0.7421


def wave(seed, *shape):
    return torch.from_numpy(np.random.RandomState(seed).standard_normal(shape)).float()


def stride(lean):
    time, row, column = np.ogrid[:101, :75, :40]
    foot = 300 * np.exp(-(((row - 60 + 0.45 * time) / 7) ** 2) - ((column - 17 - lean * time) / 4) ** 2)
    return np.stack([foot, np.roll(foot, 3, 1) ** 1.1]).round()


def member(name):
    """Weights are seeded by their names, so renaming or reshaping one changes the figures below."""
    weights = find_recipe(name).model(VIEWS[name]["size"]).state_dict()
    for key, tensor in weights.items():
        if key.endswith(("weight", "bias")):
            weights[key] = wave(list(key.encode()), *tensor.shape) / 10
    return {"recipe": {"name": name, **SETTINGS}, "preprocessing": VIEWS[name], "weights": weights}


@pytest.mark.parametrize("name", EMBEDDINGS)
def test_a_version_1_checkpoint_embeds_as_it_did(name, tmp_path):
    rest = {"training_people": [1, 2], "validation_people": [3, 4], "seed": 0, "step": 1, "history": [], "resume": None}
    torch.save({"format": "stepup-gait checkpoint", "format_version": 1, **member(name), **rest}, tmp_path / "best.pt")
    saved = stepup.load_checkpoint(tmp_path / "best.pt")
    feet = np.stack([saved.recipe.view(Footstep(foot, bool(side))) for side, foot in enumerate(stride(0.05))])
    embedding = embed_arrays(saved.model(), feet, np.array([[0, 1]]), find_hardware("cpu", float32=True))[0]
    assert embedding @ wave(0, len(embedding)).numpy() == pytest.approx(EMBEDDINGS[name], abs=2e-3)


def test_a_version_1_system_scores_as_it_did(tmp_path):
    whitening = {"mean": wave(1, 2304) / 100, "axes": wave(2, 2304, 8), "variances": wave(3, 8).abs()}
    choice = {
        "backends": {"profile": {"shrinkage": 0.1, "s_norm": True}},
        "shares": {"profile": 1.0},
        "weights": {"profile": 0.7},
        "threshold": 1.5,
    }
    members = [member("profile") | {"whitening": whitening, "cohort": wave(4, 50, 2, 8)}]
    torch.save(
        {"format": "stepup-gait system", "format_version": 1, "members": members, "choice": choice},
        tmp_path / "system.pt",
    )
    system = stepup.load_system(tmp_path)
    assert system.verify(system.enrol([stride(0.05), stride(0.04)]), stride(0.02)).score == pytest.approx(
        SCORE, abs=2e-3
    )
