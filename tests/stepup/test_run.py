import json
import shutil

import numpy as np
import pytest
import torch

import stepup
import submissions
from eval import InputError, eer, leaderboard_metrics
from eval.matching.claims import Claims
from stepup.experiment.choice import Fold, choose
from stepup.experiment.estimate import FUSION, unseen_choices
from stepup.experiment.other_probes import margins_from_batch
from stepup.experiment.plan import draw_folds
from stepup.experiment.rehearsal import SCORINGS, GallerySize, Rehearsal
from stepup.training.loop import Training
from submissions import check_submission, read_submission, read_truth

QUICK = {"steps": 6, "folds": 2, "members_at_once": 1}
RECIPES = ["profile", stepup.find_recipe("temporal").replace(batch_size=16)]


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    return stepup.run(data, tmp_path_factory.mktemp("run"), recipes=RECIPES, **QUICK)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished.plan.parent, tmp_path / "run")


@pytest.fixture
def steps_taken(monkeypatch):
    step, taken = Training.step, []
    monkeypatch.setattr(Training, "step", lambda self, number: taken.append(self.recipe.name) or step(self, number))
    return taken


def scores(result):
    return read_submission(result.submission).scores


def test_run_writes_a_valid_submission_and_a_report(data, finished):
    labels = read_truth(data / "truth.csv").labels
    assert not check_submission(finished.submission, len(labels)) and eer(labels, scores(finished)) < 30
    assert {"profile", "temporal", "fusion"} == set(finished.estimates)
    page = finished.report.read_text("utf-8")
    assert all(text in page for text in ("simulated", "changed", "Probed W4", "t-SNE", "données de marche"))


def test_a_change_of_simulated_shoe_hurts(data, finished):
    shoes = read_truth(data / "truth.csv").column("Shoe")
    assert scores(finished)[shoes == "changed"].mean() < scores(finished)[shoes == "same"].min()


def test_every_output_records_how_it_was_made(finished, cli):
    (origin,) = json.loads(finished.plan.read_text())["origins"]
    assert "--steps 6 --folds 2" in origin["command_line"] and origin["versions"]["torch"].startswith(
        torch.__version__[:4]
    )
    member = stepup.load_checkpoint(next(finished.plan.parent.glob("members/*/last.pt")))
    assert member.origin == origin and stepup.load_system(finished.system).origin == origin | {"people": [*range(1, 9)]}
    assert origin.items() <= read_submission(finished.submission).provenance.items()
    assert origin["data"] in finished.report.read_text("utf-8")
    assert cli("--version")[:2] == (0, f"stepup-gait {origin['versions']['stepup-gait']}\n")


def test_the_saved_system_scores_one_stride_as_the_run_did(data, finished):
    system, (references, probes) = stepup.load_system(finished.system.parent), stepup.load_dataset(data).competition()
    enrolled, probed = np.load(data / "2 - Reference/reference_data.npz"), np.load(data / "3 - Probe/probe_data.npz")
    enrolments = {
        person: system.enrol([enrolled[str(row)] for row in np.flatnonzero(references.person == person)])
        for person in references.people
    }
    for claim, score in enumerate(scores(finished)[:3]):
        for one in (system, system.adapt(enrolments)):
            decision = one.verify(enrolments[probes.person[claim]], probed[str(claim)])
            assert decision == (pytest.approx(score, abs=1e-3), score >= 0.5)
    with pytest.raises(InputError, match="shape"):
        system.verify(enrolments[1001 if 1001 in enrolments else 1002], probed["0"][0])


def test_a_blank_stride_is_never_accepted_or_enrolled(data, finished):
    system, stride = stepup.load_system(finished.system), np.load(data / "3 - Probe/probe_data.npz")["0"]
    blank, half = np.zeros_like(stride), stride * np.array([1, 0], stride.dtype)[:, None, None, None]
    with pytest.raises(InputError, match="blank"):
        system.enrol([blank, half])
    enrolment = system.enrol([stride, blank])
    assert system.verify(enrolment, blank) == system.verify(enrolment, half) == (0, False)
    assert system.verify(enrolment, stride) == pytest.approx(system.verify(system.enrol([stride]), stride))


def test_a_plan_gives_the_same_scores_however_its_members_are_dealt(data, finished, tmp_path):
    again = stepup.run(data, tmp_path, plan=finished.plan, members_at_once=2)
    assert np.array_equal(scores(again), scores(finished))


def test_an_interrupted_run_ends_as_an_unbroken_one(data, finished, tmp_path, monkeypatch, steps_taken):
    counted = Training.step

    def interrupted(self, number):
        if len(steps_taken) == 9:
            steps_taken.append("stop")
            raise KeyboardInterrupt
        return counted(self, number)

    monkeypatch.setattr(Training, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        stepup.run(data, tmp_path, recipes=RECIPES, **QUICK)
    assert np.array_equal(scores(stepup.run(data, tmp_path, members_at_once=1)), scores(finished))
    assert len(steps_taken) == 10 + 6


def test_another_recipe_extends_a_run_and_retrains_nothing(data, folder, steps_taken):
    added = stepup.find_recipe("temporal").replace(name="second", batch_size=8)
    assert set(stepup.run(data, folder, recipes=[added], members_at_once=1).estimates) >= {"temporal", "second"}
    assert steps_taken == ["second"] * 12


def test_other_results_and_settings_are_refused(data, copy, folder, tmp_path):
    for change in ({"seed": 1}, {"folds": 3}, {"recipes": ["temporal"]}):
        with pytest.raises(InputError, match=r"other (seed|folds|settings: batch_size)"):
            stepup.run(data, folder, **change)
    first, second = (source.path for source in stepup.load_dataset(copy).training.sources[:2])
    first.write_bytes(second.read_bytes())
    with pytest.raises(InputError, match="other training data"):
        stepup.run(copy, folder)
    (folder / "report.html").write_text("<html>My notes</html>")
    with pytest.raises(InputError, match="would be replaced"):
        stepup.run(data, folder)
    (folder / "plan.json").unlink()
    with pytest.raises(InputError, match="would replace"):
        stepup.run(data, folder)


def test_a_member_that_saw_its_saved_fold_is_refused(data, folder):
    plan = json.loads((folder / "plan.json").read_text())
    (folder / "plan.json").write_text(json.dumps(plan | {"folds": plan["folds"][::-1]}))
    with pytest.raises(InputError, match="outside fold 1"):
        stepup.run(data, folder)
    (folder / "plan.json").write_text(json.dumps(plan | {"folds": [[1, 2, 3], [3, 4]]}))
    with pytest.raises(InputError, match="same people: 3"):
        stepup.run(data, folder)


def test_held_out_people_reach_no_network_whitening_or_cohort(finished, copy, tmp_path):
    held_out = json.loads(finished.plan.read_text())["folds"][0]
    for path in (path for person in held_out for path in copy.glob(f"1*/{person:03}/*/*/*.npz")):
        with np.load(path) as arrays:
            changed = {key: np.roll(arrays[key], 9, 0) for key in arrays}
        np.savez_compressed(path, **changed)
    other = stepup.run(copy, tmp_path / "run", recipes=RECIPES, compare=False, **QUICK)
    for name in ("profile-fold1-seed1337", "temporal-fold1-seed1337"):
        ours, theirs = (torch.load(one.plan.parent / "members" / name / "embeddings.pt") for one in (finished, other))
        assert not torch.equal(ours["held_out"], theirs["held_out"])
        # The probes pass through the network and the whitening.
        assert all(torch.equal(ours[part], theirs[part]) for part in ("cohort", "probes"))
        assert torch.equal(ours["whitening"]["variances"], theirs["whitening"]["variances"])


def test_a_score_depends_on_no_other_probe(finished, folder, copy, steps_taken):
    archive, table = copy / "3 - Probe/probe_data.npz", copy / "3 - Probe/probe_metadata.csv"
    with np.load(archive) as arrays:
        kept = {str(key): arrays[str(key)] for key in range(5)}
    np.savez(archive, **kept)
    table.write_text("\n".join(table.read_text().split()[:6]))
    assert np.allclose(scores(stepup.run(copy, folder, members_at_once=1)), scores(finished)[:5], atol=1e-5)
    assert not steps_taken


def made_up_fold(data, people, gap, rng):
    rehearsal = Rehearsal(stepup.load_dataset(data).training.of_people(people), GallerySize())
    signal = gap * np.pad(rehearsal.labels, (0, rehearsal.length - len(rehearsal.labels)))
    return Fold(
        rehearsal, {name: {0: {how: signal + rng.normal(size=len(signal)) for how in SCORINGS}} for name in "ab"}
    )


def test_a_folds_own_scores_never_sway_the_choice_that_is_measured_on_it(data):
    rng = np.random.default_rng(0)
    first, *others = (made_up_fold(data, [person, person + 1], 3, rng) for person in (1, 3, 5))
    spoilt = made_up_fold(data, [1, 2], -3, rng)
    before, after = ([unseen_choices([one, *others], tested) for tested in (one, others[0])] for one in (first, spoilt))
    assert before[0] == after[0] and before[1] != after[1]
    assert leaderboard_metrics(first.rehearsal.labels, before[0][FUSION].margins_on(first), 0)["bac"] > 95


def test_a_round_that_learned_nothing_is_left_out_and_an_equal_one_is_averaged(data):
    rng = np.random.default_rng(0)
    fold = made_up_fold(data, [1, 2, 3, 4], 2, rng)
    for number, gap in ((1, 0), (2, 2)):
        fold.scores["a"][number] = made_up_fold(data, [1, 2, 3, 4], gap, rng).scores["a"][0]
    assert set(choose([fold]).picks["a"].rounds) == {0, 2}


def test_the_threshold_rises_only_when_the_enrolled_people_match_one_another(data):
    rng = np.random.default_rng(0)
    choice, among = choose([made_up_fold(data, [1, 2, 3, 4], 3, rng)]), np.zeros(9)
    usual = among + choice.usual_level
    assert choice.rise(usual - 1, 15) == choice.rise(among[:0], 1) == 0
    assert 0 < choice.rise(usual + 1, 2) < choice.rise(usual + 1, 30) < 1


def test_without_references_there_is_a_system_and_no_zip(copy, tmp_path, cli):
    for part in ("2 - Reference", "3 - Probe"):
        shutil.rmtree(copy / part)
    flags = ["--recipe", "profile", "--members-at-once", 1, "--folds", 3, "--json"]
    status, output, _ = cli("run", "--dataset-root", copy, "--output-dir", tmp_path / "run", *flags)
    result = json.loads(output)
    assert status == 0 and result["submission"] is None and stepup.load_system(result["system"]).networks
    assert result["estimates"]["fusion"]["metrics"]["eer"] < 30


@pytest.mark.parametrize(("people", "count"), [(150, 2), (41, 7), (4, 2)])
def test_given_folds_test_everyone_once(people, count):
    folds = draw_folds(list(range(people)), 0, count)
    assert sorted(person for fold in folds for person in fold) == list(range(people)) and len(folds) == count


def test_a_run_and_a_separate_model_are_fused_on_shared_claims(data, finished, checkpoint, tmp_path):
    assert set(range(141, 151)) < set(draw_folds(list(range(1, 151)), 0)[0])
    stepup.make_submissions(data, checkpoint, tmp_path, top_k=[9])
    ours, theirs = (read_submission(path).validation for path in (finished.submission, tmp_path / "best.zip"))
    assert set(theirs.keys) <= set(ours.keys) and len(set(ours.keys)) == len(ours.keys)
    assert submissions.fuse([finished.submission, tmp_path / "best.zip"]).provenance["weights_from"] == "validation"


def test_a_systems_embeddings_are_exported(data, finished, tmp_path):
    arrays, truth = stepup.embed(data, finished.system, tmp_path / "e.npz"), read_truth(data / "truth.csv")
    means = {who: arrays["references"][arrays["reference_people"] == who].mean(0) for who in arrays["probe_claims"]}
    assert (
        eer(
            truth.labels,
            [probe @ means[who] for probe, who in zip(arrays["probes"], arrays["probe_claims"], strict=True)],
        )
        < 35
    )


def test_using_the_other_probes_writes_a_zip_of_its_own(data, finished, folder):
    asked = stepup.run(data, folder, use_other_probes=True)
    assert "fusion with other probes" in asked.estimates and asked.submission.name == "submission-other-probes.zip"
    assert read_submission(asked.submission).provenance["use_other_probes"] and not np.allclose(
        scores(asked), scores(finished)
    )
    assert np.array_equal(read_submission(folder / "submission.zip").scores, scores(finished))


def test_other_probes_level_the_enrolments_and_no_probe_vouches_for_itself():
    rng = np.random.default_rng(0)
    labels, target = rng.random(900) < 0.25, rng.integers(3, size=900)
    margins = 3 * labels - 2 + rng.normal(0, 0.3, 900) + np.array([-1.5, 0, 1.3])[target]

    def score(claims):
        assert all(probe not in claims.enrolments[to] for probe, to in zip(claims.probe, claims.target, strict=True))
        return margins

    levelled = margins_from_batch(score, Claims([np.array([900 + who]) for who in range(3)], np.arange(900), target))
    assert eer(labels, levelled) < eer(labels, margins) / 2


def test_a_recipe_that_fails_does_not_block_the_run(data, finished, folder):
    wrong = RECIPES[1].replace(name="added", loss="ArcFase")
    with pytest.raises(InputError, match=r"'added' failed.*no loss 'ArcFase'"):
        stepup.run(data, folder, recipes=[wrong], members_at_once=1)
    assert json.loads((folder / "plan.json").read_text())["members"] == json.loads(finished.plan.read_text())["members"]
    for _ in range(2):
        corrected = stepup.run(
            data, folder, plan=finished.plan, recipes=[wrong.replace(loss="ArcFace")], members_at_once=1
        )
    assert "added" in corrected.estimates


def test_a_systems_embeddings_remember_whom_it_trained_on(data, finished, tmp_path):
    local = stepup.holdout(data, tmp_path / "local", test_people="1-2").root
    stepup.embed(local, finished.system, tmp_path / "e.npz")
    with pytest.raises(InputError, match="people 1, 2, who are enrolled"):
        stepup.make_submissions(local, embeddings=tmp_path / "e.npz", output_dir=tmp_path)
