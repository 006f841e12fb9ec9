"""A user's own loss, augmentation, view, optimiser, recipe file and embeddings."""

from functools import partial

import numpy as np
import pytest
import torch
from pytorch_metric_learning import losses

import stepup
from eval import InputError, eer
from stepup.models.own_code import own_name, same_setting
from stepup.models.prepared import Prepared
from submissions import read_submission, read_truth

TEMPORAL = stepup.find_recipe("temporal").replace(name="mine", batch_size=16, epochs=1)
OWN_VIEW = """
import numpy as np, stepup

SCALE = [1000]

def peak(footstep):
    return footstep.max(0)

def coarse(footstep):
    return np.broadcast_to(peak(footstep)[::5, ::5] / SCALE[0], (4, 15, 8))

RECIPE = stepup.find_recipe("temporal").replace(name="peaks", view=stepup.View(coarse, (4, 15, 8)), batch_size=8)
"""


def saved(result):
    return torch.load(result.last, weights_only=True)


@pytest.mark.parametrize(
    "loss", ["arcface", losses.ArcFaceLoss, partial(losses.CosFaceLoss, margin=0.2), losses.ProxyAnchorLoss(4, 256)]
)
def test_a_loss_with_weights_trains_them_and_resumes(data, tmp_path, loss):
    recipe = TEMPORAL.replace(loss=loss)
    early = saved(stepup.train(data, tmp_path / "broken", recipe, max_steps=2))["resume"]["learner"]["objective"]
    resumed = saved(stepup.train(data, tmp_path / "broken", recipe, resume=True, max_steps=4))
    whole = saved(stepup.train(data, tmp_path / "whole", recipe, max_steps=4))
    for name, weights in whole["resume"]["learner"]["objective"].items():
        assert torch.equal(weights, resumed["resume"]["learner"]["objective"][name]) and not torch.equal(
            weights, early[name]
        )
    assert early and all(torch.equal(whole["weights"][name], resumed["weights"][name]) for name in whole["weights"])


def test_own_functions_are_called_with_labels_and_are_not_needed_for_scoring(data, tmp_path):
    seen = {}

    def loss(embeddings, labels):
        seen["loss"] = labels
        return embeddings[:, 0].square().mean() + 1

    def augment(strides, people, footwear):
        seen.update(people=people, footwear=footwear, highest=strides.max())
        return strides.flip(2)

    def optimiser(parameters, lr, **_):
        seen["optimiser"] = torch.optim.SGD(parameters, lr / 2)
        return seen["optimiser"]

    recipe = TEMPORAL.replace(loss=loss, augment=augment, optimiser=optimiser, lr=0.1, lr_gamma=0.5, epochs=2)
    trained = stepup.train(data, tmp_path, recipe)
    assert torch.equal(seen["loss"], seen["people"]) and set(seen["people"].tolist()) == {0, 1, 2, 3}
    assert len(set(seen["footwear"].tolist())) == 4 and 0 < seen["highest"] <= 1
    assert seen["optimiser"].param_groups[0]["lr"] == pytest.approx(0.025)
    assert stepup.infer(data, trained.best, tmp_path / "z.zip").path.exists()
    with pytest.raises(InputError, match="--recipe"):
        stepup.train(data, tmp_path, resume=True)
    with pytest.raises(InputError, match="other settings: loss"):
        stepup.train(data, tmp_path, recipe.replace(loss=lambda embeddings, _: embeddings.sum()), resume=True)


def test_a_view_sees_kilopascals_and_an_edit_reaches_the_cache_and_the_checkpoint(data, tmp_path):
    path, strides = tmp_path / "peaks.py", stepup.load_dataset(data).training[:1]
    path.write_text(OWN_VIEW)
    best = stepup.train(data, tmp_path / "run", path, max_steps=1).best
    before = Prepared(strides, stepup.find_recipe(path).view).take(strides.feet)
    left, right = next(stepup.data.raw.read_strides(strides))[1]
    assert np.allclose(before[0, :, 0], np.stack([left, right[..., ::-1]]).max(1)[:, ::5, ::5] / 1000)
    for old, new in (("[1000]", "[500]"), ("max(0)", "mean(0)")):
        path.write_text(OWN_VIEW.replace(old, new))
        assert not np.allclose(Prepared(strides, stepup.find_recipe(path).view).take(strides.feet), before)
        with pytest.raises(InputError, match=r"view .* was edited"):
            stepup.load_checkpoint(best, path)


def test_own_code_is_named_by_what_it_does():
    def maker(factor):
        return lambda value: value * factor

    assert own_name(maker(2)) == own_name(maker(2)) != own_name(maker(3))
    assert own_name(lambda a, b: a + b) != own_name(lambda a, b: a - b)
    assert own_name(losses.TripletMarginLoss(0.1)) != own_name(losses.TripletMarginLoss(0.2))
    assert same_setting("own:f:python3.9:a", "own:f:python3.12:b") and not same_setting("own:f:p:a", "own:f:p:b")


MINED = """
import stepup, torch
from pytorch_metric_learning import losses, miners

MINER, LOSS, OPTIONS = miners.MultiSimilarityMiner(), losses.MultiSimilarityLoss(), {"weight": 1}
BASE = stepup.find_recipe("temporal")

def mined(embeddings, labels):
    return OPTIONS["weight"] * LOSS(embeddings, labels, MINER(embeddings, labels))

class Dropping(BASE.model):
    def forward(self, strides):
        return super().forward(torch.nn.functional.dropout(strides, 0.0, self.training))

RECIPE = BASE.replace(name="mined", model=Dropping, loss=mined, lr=0.004, epochs=1)
"""


def test_an_unedited_file_resumes_and_an_edited_one_only_for_more_epochs(data, tmp_path):
    (path := tmp_path / "mined.py").write_text(MINED)
    stepup.train(data, tmp_path, path, batch_size=32)
    for old, new, setting in (('": 1', '": 5', "loss"), ("0.0,", "0.8,", "model"), ("0.004", "0.1", "lr")):
        path.write_text(MINED.replace(old, new))
        with pytest.raises(InputError, match=f"other settings: {setting}"):
            stepup.train(data, tmp_path, path, resume=True)
    path.write_text(MINED.replace("epochs=1", "epochs=2"))
    assert len(stepup.train(data, tmp_path, path, resume=True).history) == 2


def test_a_toml_recipe_changes_a_built_in_one(data, tmp_path):
    path = tmp_path / "wide.toml"
    path.write_text(
        'base = "compact"\nlr = 0.002\nbatch-size = 8\nsample_size = [8, 12, 8]\noptimiser = "sgd"\n'
        'strides_per_person = 2\nlr_gamma = "none"\n[model_options]\nfeatures = 20\n'
    )
    restored = stepup.load_checkpoint(stepup.train(data, tmp_path / "run", path, max_steps=1).best)
    assert restored.recipe == stepup.find_recipe(path).replace(epochs=10) and restored.recipe.name == "wide"
    assert (restored.recipe.lr, restored.recipe.augment) == (0.002, ("soles", "people"))
    assert restored.model()(torch.zeros(1, 2, 8, 12, 8)).shape == (1, 2, 20)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lr = 0.1", "built-in recipe"),
        ('base = "compact"\nrate = 1', "unknown setting 'rate'"),
        ('base = "compact"\nlr = "fast"', "lr is 'fast'"),
        ("base = compact", "not TOML"),
        ('base = "compact"\nname = "../up"', "without slashes"),
        ('base = "compact"\nloss = "triplet"\nloss_options = {width = 1}', "loss cannot be made"),
    ],
)
def test_a_wrong_toml_recipe_is_explained(data, tmp_path, text, cause):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        stepup.train(data, tmp_path / "run", tmp_path / "own.toml")


def test_exported_embeddings_give_the_zips_of_their_checkpoint(data, checkpoint, tmp_path, cli):
    assert cli("embed", "--dataset-root", data, "--checkpoint", checkpoint, "--output", tmp_path / "e.npz")[0] == 0
    direct = stepup.make_submissions(data, checkpoint, tmp_path / "direct", top_k=[9])
    stepup.make_submissions(data, embeddings=tmp_path / "e.npz", output_dir=tmp_path / "file", top_k=[9])
    for one in direct:
        ours, theirs = read_submission(one.path), read_submission(tmp_path / "file" / one.path.name)
        assert np.allclose(ours.scores, theirs.scores, atol=1e-3) and np.array_equal(
            ours.validation.keys, theirs.validation.keys
        )
    with pytest.raises(InputError, match="trained on people 1"):
        stepup.make_submissions(data, embeddings=tmp_path / "e.npz", output_dir=tmp_path, val_people="1,8")


@pytest.fixture
def outside(data):
    """Made-up embeddings in which four loud directions hide the person, and all test people share an offset."""
    rng, (references, _) = np.random.default_rng(0), stepup.load_dataset(data).competition()
    centres = rng.normal(size=(1100, 40))
    centres[1000:] += 1.5 * rng.normal(size=40)
    people = {"training": np.arange(1, 41).repeat(30), "references": references.person}
    people["probes"] = read_truth(data / "truth.csv").people.astype(int)
    noise = np.array([9] * 4 + [0.4] * 36)
    arrays = {name: centres[who] + noise * rng.normal(size=(len(who), 40)) for name, who in people.items()}
    return arrays | {"training_people": people["training"]}


@pytest.mark.parametrize("val_people", ["31-40", None])
def test_anyones_embeddings_are_whitened_and_get_a_threshold(data, outside, tmp_path, val_people):
    np.savez(tmp_path / "e.npz", **outside)
    stepup.make_submissions(data, embeddings=tmp_path / "e.npz", output_dir=tmp_path, val_people=val_people)
    labels, best = read_truth(data / "truth.csv").labels, read_submission(tmp_path / "best.zip")
    assert eer(labels, best.scores) < 3 < 15 < eer(labels, read_submission(tmp_path / "prototype.zip").scores)
    assert (best.scores[labels] >= best.threshold).mean() > 0.9
    # People who may have been trained on must not pass for validation.
    assert (best.validation is None) == (val_people is None)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda arrays: arrays.pop("probes"), "no array 'probes'"),
        (lambda arrays: arrays.update(probes=arrays["probes"][1:]), "Index order"),
        (lambda arrays: arrays.update(references=arrays["references"] * np.nan), "NaN"),
        (lambda arrays: arrays.update(training_people=arrays["training_people"] + 1000), "who are enrolled"),
        (lambda arrays: arrays.update(training_footwear=np.array([None])), "Python objects"),
    ],
)
def test_wrong_embeddings_are_explained(data, outside, tmp_path, change, cause):
    change(outside)
    np.savez(tmp_path / "e.npz", **outside)
    with pytest.raises(InputError, match=cause):
        stepup.make_submissions(data, embeddings=tmp_path / "e.npz", output_dir=tmp_path)


def test_a_loss_that_returns_many_numbers_is_named(data, tmp_path):
    recipe = stepup.find_recipe("temporal").replace(loss=lambda embeddings, labels: embeddings.sum(1), batch_size=8)
    with pytest.raises(InputError, match=r"loss returned shape \(8,\)"):
        stepup.train(data, tmp_path, recipe, max_steps=1)
