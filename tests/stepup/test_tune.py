import json
import shutil
from dataclasses import replace

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import stepup
from eval import InputError
from stepup.experiment.tuning import trial
from stepup.experiment.tuning.space import search_space, with_settings
from stepup.experiment.tuning.tune import EARLIER_STUDY, RANDOM_TRIALS, STUDY
from stepup.hardware import find_hardware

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


def test_the_starting_recipe_is_finished_even_in_a_study_that_holds_only_better_trials(searched, data, tmp_path):
    """Another machine may have filled a shared study while the starting recipe's trial was interrupted."""
    folder = shutil.copytree(searched[0].recipe.parent, tmp_path / "search")
    journal = JournalStorage(JournalFileBackend(str(folder / "study.journal")))
    earlier, storage = optuna.load_study(study_name=None, storage=journal), f"sqlite:///{tmp_path / 'study.db'}"
    shared = optuna.create_study(storage=storage, study_name=earlier.study_name)
    for name, value in earlier.user_attrs.items():
        shared.set_user_attr(name, value)
    other = earlier.trials[1]
    perfect = {"value": 0.0, "intermediate_values": dict.fromkeys(other.intermediate_values, 0.0)}
    # With this many finished trials, the pruner stops any trial that is behind them.
    for _ in range(RANDOM_TRIALS):
        shared.add_trial(optuna.trial.create_trial(params=other.params, distributions=other.distributions, **perfect))
    stepup.tune(data, tmp_path / "second", START, trials=1, storage=storage)
    assert shared.trials[-1].params == search_space(START)[1]
    assert shared.trials[-1].state == optuna.trial.TrialState.COMPLETE


def test_under_torchrun_each_process_trains_its_trials_alone(searched, data, tmp_path, monkeypatch):
    one_of_two = replace(find_hardware("cpu"), rank=1, world=2)
    monkeypatch.setattr("stepup.experiment.tuning.tune.find_hardware", lambda _: one_of_two)
    folder = shutil.copytree(searched[0].recipe.parent, tmp_path / "search")
    # No other process exists, so any attempt to share a batch with one would raise.
    assert stepup.tune(data, folder, START, trials=5).trials == 5


def test_a_study_of_an_earlier_release_gives_its_best_settings_but_not_its_scores(searched, data, tmp_path):
    journal = JournalStorage(JournalFileBackend(str(searched[0].recipe.with_name("study.journal"))))
    storage = f"sqlite:///{tmp_path / 'study.db'}"
    earlier = optuna.create_study(storage=storage, study_name=EARLIER_STUDY)
    finished = optuna.load_study(study_name=STUDY, storage=journal)
    earlier.set_user_attr("inputs", finished.user_attrs["inputs"])
    other = finished.trials[1]
    earlier.add_trial(optuna.trial.create_trial(params=other.params, distributions=other.distributions, value=-1))
    stepup.tune(data, tmp_path, START, steps=3, trials=2, storage=storage)
    resumed = optuna.load_study(study_name=STUDY, storage=storage)
    assert resumed.trials[1].params == other.params and resumed.best_value >= 0 and len(earlier.trials) == 1
