import json

import numpy as np
import pytest

import stepup
from eval import InputError, eer, leaderboard_metrics
from stepup.data.protocol import Claims, validation_trials
from stepup.experiment import ensemble, plan
from stepup.experiment.choice import Fold, choices_without
from stepup.experiment.member import BACKENDS
from stepup.experiment.other_probes import margins_from_batch
from submissions import check_submission, read_submission, read_truth


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "MOST_PASSES", 2)
        patch.setattr(plan, "MOST_SEEDS", 1)
        return stepup.run(data, tmp_path_factory.mktemp("run"), minutes=20)


def test_run_writes_a_valid_submission_and_a_report(data, finished):
    labels, submission = read_truth(data / "truth.csv").labels, read_submission(finished.submission)
    assert not check_submission(finished.submission, len(labels)) and eer(labels, submission.scores) < 30
    assert {"profile", "compact", "temporal", "fusion"} <= set(finished.estimates)
    page = finished.report.read_text("utf-8")
    assert all(text in page for text in ("simulated", "Changed shoe", "Speed W4", "t-SNE", "données de marche"))


def test_a_change_of_simulated_shoe_hurts(data, finished):
    shoes = read_truth(data / "truth.csv")
    scores, same = read_submission(finished.submission).scores, shoes.column("Shoe") == "same"
    assert scores[shoes.labels & ~same].mean() < scores[shoes.labels & same].min()


def test_no_member_trains_on_its_fold(finished):
    saved = json.loads(finished.submission.with_name("plan.json").read_text())
    for job in (plan.Job(**job) for job in saved["jobs"] if job["steps"]):
        member = stepup.load_checkpoint(finished.submission.parent / "members" / job.name / "last.pt")
        assert member.validation_people == saved["held_out"][job.fold]
        assert sorted(member.training_people + member.validation_people) == list(range(1, 9))


def test_the_saved_system_scores_one_stride_as_the_run_did(data, finished):
    system, (references, probes) = stepup.load_system(finished.system.parent), stepup.load_dataset(data).competition()
    enrolled, probed = np.load(data / "2 - Reference/reference_data.npz"), np.load(data / "3 - Probe/probe_data.npz")
    for claim, score in enumerate(read_submission(finished.submission).scores[:3]):
        enrolment = system.enrol(
            [enrolled[str(row)] for row in np.flatnonzero(references.person == probes.person[claim])]
        )
        assert system.verify(enrolment, probed[str(claim)]) == (pytest.approx(score, abs=1e-3), score >= 0.5)
    with pytest.raises(InputError, match="shape"):
        system.verify(enrolment, probed["0"][0])


def test_an_interrupted_run_ends_as_an_unbroken_one(data, finished, tmp_path, monkeypatch):
    (tmp_path / "plan.json").write_bytes(finished.submission.with_name("plan.json").read_bytes())
    step, taken = ensemble.Training.step, []

    def interrupted(self, number):
        taken.append(number)
        if len(taken) == 13:
            raise KeyboardInterrupt
        return step(self, number)

    monkeypatch.setattr(ensemble.Training, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        stepup.run(data, tmp_path)
    again = read_submission(stepup.run(data, tmp_path).submission)
    assert np.allclose(again.scores, read_submission(finished.submission).scores, atol=1e-6)
    assert len(taken) <= sum(job["steps"] for job in json.loads((tmp_path / "plan.json").read_text())["jobs"]) + 2


def test_other_results_are_not_replaced(data, finished, tmp_path):
    with pytest.raises(InputError, match="other seed"):
        stepup.run(data, finished.system.parent, seed=1)
    (tmp_path / "submission.zip").touch()
    with pytest.raises(InputError, match="would replace"):
        stepup.run(data, tmp_path)


def test_other_probes_are_used_only_when_asked(data, tmp_path, cli):
    scores = []
    for flags in ([], ["--use-other-probes"]):
        status, output, _ = cli(
            "run", "--dataset-root", data, "--output-dir", tmp_path, "--recipe", "profile", "--json", *flags
        )
        assert status == 0 and ("fusion with other probes" in json.loads(output)["estimates"]) == bool(flags)
        scores.append(read_submission(tmp_path / "submission.zip").scores)
    assert not np.allclose(*scores)


def test_other_probes_level_the_enrolments_and_no_probe_vouches_for_itself():
    rng = np.random.default_rng(0)
    labels, target = rng.random(900) < 0.25, rng.integers(3, size=900)
    margins = 3 * labels - 2 + rng.normal(0, 0.3, 900) + np.array([-1.5, 0, 1.3])[target]

    def score(claims):
        assert all(probe not in claims.enrolments[to] for probe, to in zip(claims.probe, claims.target, strict=True))
        return margins

    levelled = margins_from_batch(score, Claims([np.array([900 + who]) for who in range(3)], np.arange(900), target))
    assert eer(labels, levelled) < eer(labels, margins) / 2


def test_a_folds_own_scores_never_sway_the_choice_that_is_measured_on_it(data):
    rng, strides = np.random.default_rng(0), stepup.load_dataset(data).training
    trials = [validation_trials(strides.of_people([first, first + 1])) for first in (1, 3, 5)]

    def fold(one, gap):
        noisy = {name: {how: gap * one.labels + rng.normal(size=len(one.labels)) for how in BACKENDS} for name in "ab"}
        return Fold(one, noisy)

    folds = [fold(one, 3) for one in trials]
    before, after = (choices_without([first, *folds[1:]], "ab") for first in (folds[0], fold(trials[0], -3)))
    assert before[0] == after[0] and before[1] != after[1]
    assert leaderboard_metrics(trials[0].labels, before[0].margin_on(folds[0]), 0)["bac"] > 95


@pytest.mark.parametrize("seconds", [60, 600, 2000])
def test_a_plan_fits_its_time(seconds):
    recipes = [stepup.Recipe(name, None, None, epochs=epochs) for name, epochs in zip("abc", (0, 1, 1), strict=True)]
    jobs = plan.plan_jobs(recipes, [(0, 1e-5), (0.02, 1e-4), (0.005, 1e-4)], 4, 50_000, 5000, seconds, 0)
    assert 0.7 * seconds < sum(job.seconds for job in jobs) < seconds
    assert len({job.name for job in jobs}) == len(jobs)
    assert sum(job.seconds for job in plan.fit_to_time(jobs, seconds / 2)) <= seconds / 2


def test_a_plan_is_cut_for_a_slow_machine_but_not_for_a_slow_first_second():
    jobs = [plan.Job("profile", 0, 0, 0, 0, 2), *(plan.Job("compact", fold, 0, 10_000, 700, 5) for fold in range(4))]
    assert plan.revised(jobs, 1, elapsed=8, left=3200) == jobs[1:]
    assert 2 * sum(job.seconds for job in plan.revised(jobs, 2, elapsed=1414, left=1800)) == pytest.approx(
        1800, rel=0.1
    )
