import json
import shutil

import pytest

import stepup
from eval import InputError
from stepup.experiment.tuning import trial
from stepup.experiment.tuning.space import search_space, with_settings

START = stepup.find_recipe("temporal").replace(batch_size=16)
OWN = """
import stepup

def reverse(strides, people):
    return strides.flip(2)

RECIPE = stepup.find_recipe("temporal").replace(name="own", batch_size=16, augment=("soles", reverse))
"""


@pytest.fixture(scope="module")
def searched(data, tmp_path_factory):
    """The result, and the (trained, scored) people of every training."""
    seen, training = [], trial.Training
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            trial,
            "Training",
            lambda recipe, *sides, **rest: (
                seen.append([one.people for one in sides[:2]]) or training(recipe, *sides, **rest)
            ),
        )
        return stepup.tune(data, tmp_path_factory.mktemp("search"), START, steps=3, trials=4), seen


def test_the_people_set_aside_are_only_in_the_final_comparison(searched):
    result, seen = searched
    assert len(seen) == 4 + 2 and len(result.set_aside) == 2
    assert not any(set(result.set_aside) & {*trained, *scored} for trained, scored in seen[:-2])
    assert all(scored == result.set_aside and len(trained) == 6 for trained, scored in seen[-2:])
    page = result.report.read_text("utf-8")
    assert "never saw" in page and "Which settings mattered" in page and "simulated" in page


def test_the_recipe_file_holds_the_best_settings_and_trains(searched, data, tmp_path):
    result, _ = searched
    assert stepup.find_recipe(result.recipe) == with_settings(START, result.settings).replace(name="temporal-tuned")
    assert stepup.train(data, tmp_path, result.recipe, max_steps=1).recipe == "temporal-tuned"


def test_a_search_resumes_but_not_with_other_inputs(searched, data, tmp_path):
    folder = shutil.copytree(searched[0].recipe.parent, tmp_path / "search")
    assert stepup.tune(data, folder, START, trials=5).trials == 5
    with pytest.raises(InputError, match="other recipe"):
        stepup.tune(data, folder, "compact")


def test_two_folders_share_a_study_and_own_code_stays_in_the_recipe(data, tmp_path, cli):
    (tmp_path / "own.py").write_text(OWN)
    flags = ["--recipe", tmp_path / "own.py", "--steps", 3, "--storage", f"sqlite:///{tmp_path / 'study.db'}", "--json"]
    for name in ("first", "second"):
        _, output, errors = cli("tune", "--dataset-root", data, "--output-dir", tmp_path / name, "--trials", 1, *flags)
        assert json.loads(output)["trials"] == 1 and ("Trial 1" in errors) == (name == "first")
    built_in, own = stepup.find_recipe(tmp_path / "second/best.toml").augment
    assert (built_in, own.__name__) == ("soles", "reverse")


@pytest.mark.parametrize("name", ["reference", "compact", "inception"])
def test_the_search_starts_at_the_recipe_itself(name):
    recipe = stepup.find_recipe(name)
    space, start = search_space(recipe)
    assert space.keys() == start.keys() and with_settings(recipe, start).replace(model_options={}) == recipe
