from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from pytorch_metric_learning.losses import CircleLoss
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import stepup
from stepup.data.footstep import Footstep
from stepup.data.raw import read_strides
from stepup.hardware import Hardware
from stepup.models.catalogue import find_recipe
from stepup.models.recipe import to_embedding
from stepup.training import learner as learning
from stepup.training.augment import augment
from stepup.training.batches import Sampler
from stepup.training.objective import Objective, masked_circle_loss

SMALL_REFERENCE = replace(find_recipe("reference"), view=stepup.View("minmax", (28, 28, 24)))
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA"))]


def random(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def as_published(model, strides):
    """The same weights through textbook layers."""
    feet = strides.flatten(0, 1)[:, None]
    for convolution in model.convolutions:
        feet = nn.functional.instance_norm(convolution(feet)).relu()
    return nn.functional.normalize(model.head(feet.amax((2, 3, 4)).view(len(strides), -1)))


def gradient(model):
    return torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.requires_grad]).cpu()


def test_the_reference_has_the_published_size():
    model = find_recipe("reference").build()
    assert sum(weight.numel() for weight in model.convolutions.parameters()) == 1_164_391
    assert model.head.weight.shape == (512, 512)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("precision", "agreement"), [(torch.float32, 0.999), (torch.bfloat16, 0.9)])
def test_the_fast_reference_step_is_the_plain_one(monkeypatch, device, precision, agreement):
    monkeypatch.setattr(learning, "KEPT_STRIDES", 4)
    strides, people = random(6, 2, *SMALL_REFERENCE.view.size) ** 4, torch.tensor([0, 0, 1, 1, 2, 2])
    plain = SMALL_REFERENCE.build()
    expected = CircleLoss(m=0.25, gamma=256)(as_published(plain, strides), people)
    expected.backward()
    learner = learning.Learner(SMALL_REFERENCE, 3, 0, Hardware(torch.device(device), precision))
    loss = learner.backward(strides.to(device), people.to(device))
    assert loss.item() == pytest.approx(expected.item(), rel=(1 - agreement) / 10)
    assert torch.cosine_similarity(gradient(learner.model), gradient(plain), 0) > agreement
    assert abs(gradient(learner.model).norm() / gradient(plain).norm() - 1) < 1 - agreement


@pytest.mark.parametrize("name", ["compact", "temporal"])
def test_small_recipes_are_cheap_and_survive_an_empty_footstep(name):
    recipe = find_recipe(name)
    with FlopCounterMode(display=False) as counter:
        embedding = to_embedding(recipe.build().eval()(torch.zeros(1, 2, *recipe.view.size)))
    assert 0 < counter.get_total_flops() < 1e9 and embedding.isfinite().all()


@pytest.mark.parametrize("people", [[0, 0, 1, 1, 1, 2, 3, 3], list(range(8)), [5] * 8])
def test_the_circle_loss_for_gpus_is_the_librarys(people):
    ours, theirs = (random(8, 5).sub(0.5).requires_grad_() for _ in range(2))
    losses = (
        masked_circle_loss(ours, torch.tensor(people), 256),
        CircleLoss(0.25, 256)(theirs, torch.tensor(people)),
    )
    sum(losses).backward()
    assert torch.allclose(*losses) and torch.allclose(ours.grad, theirs.grad, atol=1e-3)


@pytest.mark.parametrize("name", ["reference", "compact", "temporal"])
def test_no_value_is_read_back_from_the_device_within_a_step(name, monkeypatch):
    # Tensors on the meta device have no values, so any read raises. It has no autocast either.
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda device: False)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    recipe = find_recipe(name)
    model, people = recipe.build().to("meta"), torch.empty(4, dtype=torch.long, device="meta")
    Objective(recipe, 4, 1, 8)(model(torch.empty(4, 2, *recipe.view.size, device="meta")), people).backward()
    assert all(weight.grad.is_meta for weight in model.parameters() if weight.requires_grad)


@pytest.mark.parametrize("device", DEVICES)
def test_augmentation_treats_a_person_alike_and_ignores_how_the_batch_is_shared(device):
    strides, people = random(1, 2, 8, 12, 6).repeat(4, 1, 1, 1, 1).to(device), torch.tensor([7, 9, 7, 9], device=device)

    def changed(names, share):
        torch.manual_seed(0)
        return augment(strides[share], names, {"people": people}, share)

    reshaped = changed(["people"], slice(None))
    assert torch.equal(reshaped[0], reshaped[2]) and not torch.allclose(reshaped[0], reshaped[1])
    names = find_recipe("compact").augment
    whole = changed(names, slice(None))
    assert torch.allclose(changed(names, slice(2, 4)), whole[2:], atol=1e-6)


def test_batches_span_each_persons_footwear(data):
    strides = stepup.load_dataset(data).training
    sampler = Sampler(strides, replace(find_recipe("compact"), batch_size=16), seed=0)
    shoes = []
    for step in range(30):
        batch = strides[sampler.rows(step)]
        assert len(batch) == 16 and len(batch.people) == 4
        shoes += [len(set(batch.of_people([person]).footwear)) for person in batch.people]
    assert np.mean(shoes) > 3.2  # Four strides drawn at random would span 2.7.


def test_a_shuffled_epoch_takes_each_stride_once(data):
    strides = stepup.load_dataset(data).training[:100]
    sampler = Sampler(strides, replace(SMALL_REFERENCE, batch_size=40), seed=0)
    epochs = [np.concatenate([sampler.rows(3 * epoch + step) for step in range(3)]) for epoch in (0, 1)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(100)) and not np.array_equal(*epochs)


def test_the_starter_has_the_organisers_shape():
    model = find_recipe("starter").build()
    assert [layer.out_channels for layer in model.convolutions[1::2]] == [16, 32, 64]
    assert model.head.weight.shape == (512, 1024)


def test_inception_has_the_published_shape_and_learns_at_a_small_size(data, tmp_path):
    model = find_recipe("inception").build()
    first, *others = (module for group in model.groups for module in group)
    assert first.bottleneck.weight.shape[:2] == (32, 6000) and len(others) == 5
    assert [branch.kernel_size[1] for branch in first.branches] == [41, 20, 10]
    assert find_recipe("inception").sample_output(model).shape == (1, 1, 128)
    history = stepup.train(data, tmp_path, "inception", sample_size=(12, 15, 8), epochs=4).history
    assert history[-1]["loss"] < 0.7 * history[0]["loss"]


def test_the_log_view_keeps_force_and_every_cell(data):
    left, right = next(read_strides(stepup.load_dataset(data).training))[1]
    view = find_recipe("inception").view
    assert np.abs(view(Footstep(right, True)) / 255 * 8 - np.log1p(right[..., ::-1].astype(float))).max() < 0.016
    small = stepup.View("log", (12, 15, 8))
    assert small(Footstep(2 * left, False)).max() - small(Footstep(left, False)).max() == pytest.approx(22, abs=1.5)


def test_half_of_inceptions_batches_share_a_condition_and_feet_mix_within_a_trial(data):
    strides = stepup.load_dataset(data).training
    sampler, matched, mixed = Sampler(strides, find_recipe("inception"), seed=0), [], []
    for step in range(100):
        lefts, rights = sampler.rows_of_feet(sampler.rows(step), step).T
        for column in (strides.person, strides.footwear, strides.speed):
            assert np.array_equal(column[lefts], column[rights])
        assert np.unique(strides.person[lefts], return_counts=True)[1].tolist() == [8] * 4
        matched.append(len(set(zip(strides.footwear[lefts], strides.speed[lefts], strict=True))) == 1)
        mixed.append(np.mean(lefts != rights))
    assert 0.35 < np.mean(matched) < 0.65 and np.mean(mixed) > 0.3
