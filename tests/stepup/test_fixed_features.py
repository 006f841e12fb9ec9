"""The recipes that need no training, and the sizes of those that do."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import stepup
from eval import InputError
from stepup.data.footstep import Footstep
from stepup.data.protocol import validation_claim_set
from stepup.data.walkers import BAREFOOT, footstep, new_walker
from stepup.experiment.growth import step_seconds
from stepup.hardware import find_hardware
from stepup.models.description import describe_recipe, restore_recipe
from stepup.models.prepared import preparation_needed, prepare
from stepup.models.recipe import as_input
from stepup.models.sizes import FAMILIES, SIZES
from stepup.models.views import MEASURES


def walked(seed):
    rng = np.random.default_rng(seed)
    return footstep(new_walker(rng), BAREFOOT, "W1", False, rng).astype("f")


def features(name, raw):
    recipe = stepup.find_recipe(name)
    seen = as_input(torch.from_numpy(recipe.view(Footstep(raw, False))))
    return recipe.build().foot(seen[None])[0].numpy()


def measures(raw, right=False):
    logs = stepup.find_recipe("force").view(Footstep(raw, right))
    return {
        name: usual * np.exp(log * spread) for (name, (usual, spread)), log in zip(MEASURES.items(), logs, strict=True)
    }


@pytest.mark.parametrize("frames", [40, 77, 101])
def test_the_measures_are_those_of_the_footstep(frames):
    raw = np.zeros((frames, 75, 40), "f")
    raw[:, 10:60, 5:25] = np.linspace(50, 150, frames)[:, None, None]
    stretched = raw[np.arange(101) * frames // 101]
    expected = {"force": 100_000, "duration": frames, "length": 50, "width": 20, "area": 1000}
    assert measures(stretched) == pytest.approx(expected, rel=0.01) == measures(stretched[..., ::-1], right=True)


def test_a_faulty_cell_hardly_changes_the_force():
    raw = walked(0)
    faulty = raw.copy()
    faulty[20:60, *np.unravel_index(raw[40].argmax(), (75, 40))] = 65_535
    assert faulty.sum() > 1.5 * raw.sum() and measures(faulty)["force"] < 1.1 * measures(raw)["force"]


@pytest.mark.parametrize("name", ["kinetics", "timing"])
@pytest.mark.parametrize("seed", range(3))
def test_gain_place_and_tread_matter_less_than_the_person(name, seed):
    raw = walked(seed)
    tread = raw * (np.arange(75) % 3 > 0)[:, None]
    tread *= raw.sum((1, 2), keepdims=True) / tread.sum((1, 2), keepdims=True).clip(1)
    changed, other = np.roll(0.5 * tread, 2, axis=1), walked(seed + 10)
    to_changed, to_other = (np.linalg.norm(features(name, one) - features(name, raw)) for one in (changed, other))
    assert to_changed < 0.5 * to_other


def test_unknown_measures_are_refused():
    with pytest.raises(InputError, match="some of force, duration"):
        stepup.find_recipe("force").replace(model_options={"measures": ["weight"]}).build()


@pytest.mark.parametrize("name", SIZES)
@pytest.mark.parametrize("feet", [1, 2])
def test_every_size_trains_and_is_restored_from_its_description(name, feet):
    recipe = stepup.find_recipe(name).replace(batch_size=4, strides_per_person=2, feet=feet)
    assert step_seconds(recipe, find_hardware("cpu")) > 0
    assert restore_recipe(describe_recipe(recipe), None, "plan.json", to_train=True) == recipe


def test_each_size_of_a_family_sees_at_least_as_much_as_the_one_before():
    for family in FAMILIES:
        cells = [np.prod(stepup.find_recipe(name).view.size) for name in family]
        assert cells == sorted(cells)


def test_the_cost_of_preparing_counts_only_what_the_cache_lacks(small):
    strides, view = stepup.load_dataset(small).training, stepup.View("log", (5, 6, 7))
    needed = preparation_needed([strides], view)
    assert needed.bytes == 5 * 6 * 7 * sum(map(len, strides.sources)) and needed.seconds > 0
    prepare([strides], [view])
    assert preparation_needed([strides], view) == (0, 0, 0)


def test_a_system_without_a_gallery_does_not_accept_more_impostors(tmp_path):
    data = stepup.simulate(tmp_path / "data", 24, test_people=2, footsteps=3).root
    others = stepup.load_dataset(stepup.simulate(tmp_path / "others", 12, test_people=2, footsteps=3, seed=5).root)
    for part in ("2 - Reference", "3 - Probe"):
        shutil.rmtree(data / part)
    result = stepup.run(data, tmp_path / "run", steps=1, folds=2, recipes=["timing"], members_at_once=1)
    system, claim_set = stepup.load_system(result.system), validation_claim_set(others.training)
    rows = system.transformed(claim_set.strides)
    fmr, fmr_at_the_gallerys_threshold = (
        np.mean(scorer.margins(rows, rows, claim_set.claims)[~claim_set.labels] >= 0)
        for scorer in (system.scorer, replace(system.scorer, rise=0.0))
    )
    assert fmr < 0.08 and fmr < fmr_at_the_gallerys_threshold / 2
