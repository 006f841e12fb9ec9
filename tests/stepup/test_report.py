import json
import re
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import stepup
import submissions
from eval import InputError, eer, save_table
from eval.matching.claims import prototype_cosines
from eval.matching.vectors import unit
from stepup.data.layout import FOOTWEAR, SPEEDS
from stepup.data.protocol import validation_claim_set
from stepup.data.raw import read_strides
from stepup.data.strides import Strides
from stepup.experiment.report import amounts, comparison, grids, identification
from stepup.experiment.report.claims import ClaimColumns
from stepup.experiment.report.document import EER, Document
from stepup.experiment.report.groups import group_table
from stepup.experiment.report.held_out import HeldOut, open_folders
from stepup.training.all_pairs import mean_of_folds
from stepup.training.loop import Training
from stepup.training.record import load_record, worst_claims

HERE = Path(__file__).parent
QUICK = {"recipes": ["profile"], "folds": 2, "members_at_once": 1}
BY = ["Sex", "Weight (Kg)", "Shoe1Category,Shoe", "foot length"]


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    """A run on the public release's form. Its data set is then deleted."""
    top = tmp_path_factory.mktemp("private-place")
    public = runpy.run_path(HERE / "public_release.py")["write"](data, top / "release")
    result = stepup.run(public, top / "best", **QUICK)
    shutil.copy(public / "participant_metadata.csv", top)
    shutil.rmtree(public)
    return result


@pytest.fixture(scope="module")
def folder(finished):
    return finished.plan.parent


@pytest.fixture(scope="module")
def found(folder):
    return stepup.report(folder, folder.with_name("tables"), by=BY)


def test_every_table_and_figure_is_written_without_the_data_set(found):
    names = {path.name for path in found.page.parent.glob("[!.]*")}
    assert names == {path.name for path in found.files}
    assert {f"{name}.{end}" for name in found.tables for end in ("csv", "tex")} < names
    assert {f"{name}.{end}" for name in found.figures for end in ("pdf", "png")} < names
    saved = pd.read_csv(found.page.with_name("footwear_grid.csv"))
    pd.testing.assert_frame_equal(saved, found.tables["footwear_grid"])
    assert "simulated" in found.warnings[0] and "simulated" in found.methods


def test_no_output_names_a_folder_of_the_users(found, folder):
    assert not [path for path in (*found.files, folder / "held_out.pt") if b"private-place" in path.read_bytes()]


def test_the_main_table_is_the_runs_estimate_and_its_page_is_the_same(finished, found):
    row, estimate = found.tables["systems"].iloc[0], finished.estimates["fusion"]
    assert (row[EER], row["FMR %"]) == (estimate.metrics["eer"], estimate.metrics["fmr"]) and row[EER] < 25
    assert (row[f"{EER} low"], row[f"{EER} high"]) == estimate.intervals["eer"]
    assert eer(found.claims["label"], found.claims["score"]) == pytest.approx(row[EER])
    own, written = (set(path.read_text("utf-8").splitlines()) for path in (finished.report, found.page))
    assert own < written


@pytest.mark.parametrize("edition", [2026, 2025])
def test_enrolling_again_gives_the_scores_of_the_runs_unseen_choices(edition, folder, data, tmp_path):
    if edition == 2025:
        single = stepup.holdout(data, tmp_path / "data", test_people="7-8", edition=2025).root
        for part in ("2 - Reference", "3 - Probe"):
            shutil.rmtree(single / part)
        folder = stepup.run(single, tmp_path / "run", edition=2025, **QUICK).plan.parent
    (held,) = open_folders([folder])
    record, claims = held.record, held.record.claims
    for fold in (0, 1):
        people = np.unique(record.person[record.fold == fold])
        targets = np.flatnonzero(record.fold[claims.first_references] == fold)[: len(people) * held.sides]
        gallery = [[claims.enrolments[one] for one in own] for own in targets.reshape(len(people), -1)]
        chosen = np.flatnonzero(np.isin(claims.target, targets))
        scores = held.score_gallery(gallery, claims.probe[chosen])
        again = scores[np.arange(len(chosen)), np.searchsorted(people, held.claimed[chosen])]
        assert np.allclose(again, held.scores[chosen], atol=1e-5)


def test_groups_are_those_of_score(found, folder):
    made = submissions.Submission(found.claims["score"].to_numpy(), 0.5)
    table = folder.with_name("participant_metadata.csv")
    truth = found.page.with_name("claims.csv")
    (result,) = submissions.score([made], truth, by=["Sex", "Age", "Shoe"], participants=table)
    columns = ClaimColumns(*((held := open_folders([folder])[0]), held.record.participants))
    for name, theirs in result["by"].items():
        ours = group_table(columns, [name], 4).set_index(name)
        assert len(theirs) > 1 and list(ours.index) == list(theirs)
        assert ours[["FMR %", "FNMR %"]].to_numpy().tolist() == [[one["fmr"], one["fnmr"]] for one in theirs.values()]
    assert (found.claims["Sex"] == np.where(found.claims["ClaimID"] % 2, "Male", "Female")).all()
    assert found.tables["by_footlength"]["FootLength"].str.contains(" to ").any()


def test_a_strides_row_and_picture_are_its_own(folder, data):
    record, strides = load_record(folder), stepup.load_dataset(data).training
    row, peak = next(iter(record.peaks.items()))
    about = record.rows[row]
    trial = int(about["ParticipantID"]), about["Footwear"], about["Speed"]
    feet = [stepup.read_footstep(data, *trial, int(step)).pressure for step in about["FootstepID"].split("+")]
    assert trial == (record.person[row], record.footwear[row], record.speed[row])
    assert np.array_equal(peak, np.max(feet, axis=1)) and about["Side"] == "Left+Right"
    assert float(about["FootLength"]) == np.mean([foot.any(axis=(0, 2)).sum() for foot in feet])
    assert any(np.array_equal(stride, feet) for _, stride in read_strides(strides.of_people(trial[:1])))


def test_users_text_stays_text(found):
    page, sheet, latex = (
        found.page.with_name(name).read_text("utf-8")
        for name in ("report.html", "by_shoe1category_shoe.csv", "by_shoe1category_shoe.tex")
    )
    assert "&lt;b&gt;50%" in page and "<b>" not in page and "\n'=1+1" in sheet and "\n=1+1" not in sheet
    assert r"\& \textless{}b\textgreater{}50\%\_\$" in latex
    assert "-{}-by Sex" in found.page.with_name("report.tex").read_text("utf-8")


def test_a_later_report_leaves_no_stale_table_and_all_of_the_users(found, folder, tmp_path, cli):
    output = shutil.copytree(found.page.parent, tmp_path / "tables")
    save_table(found.tables["by_sex"], output / "by_hand.csv", output / "by_hand.tex")
    (output / "by_sex.csv").write_text("edited")
    status, printed, errors = cli("report", folder, "--references", 1, 99, "--output-dir", output, "--json")
    result = json.loads(printed)
    assert status == 0 and [row["Reference strides"] for row in result["tables"]["eer_by_references"]] == [1]
    assert "--references 99." in (output / "report.html").read_text("utf-8") and "by_sex.csv" in errors
    left = {path.name for path in output.glob("[!.]*")} - {Path(path).name for path in result["files"]}
    assert left == {"by_hand.csv", "by_hand.tex", "by_sex.csv"}


def test_a_users_file_is_not_replaced_and_nothing_is_written(folder, tmp_path):
    (tmp_path / "det.png").write_text("mine")
    with pytest.raises(InputError, match="would be replaced"):
        stepup.report(folder, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["det.png"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "Sex,Height"}, "no column 'Height'.*FootLength.*Weight"),
        ({"references": [0]}, "--references"),
        ({"probes": [1.5]}, "--probes"),
        ({"false_alarm": 100}, "--false-alarm"),
    ],
)
def test_wrong_options_are_refused(folder, options, message):
    with pytest.raises(InputError, match=message):
        stepup.report(folder, **options)


@pytest.mark.parametrize(("rows", "message"), [("1,a\n", "no row for people 2"), ("1,a\n001,b\n", "two rows")])
def test_a_faulty_table_of_participants_is_refused(folder, tmp_path, rows, message):
    (tmp_path / "people.csv").write_text(f"ParticipantID,Team\n{rows}")
    with pytest.raises(InputError, match=message):
        stepup.report(folder, by="Team", participants=tmp_path / "people.csv")


def test_folders_that_cannot_be_reported_on_get_a_remedy(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    for paths, message in (([tmp_path], "such as .*copy"), ([copy, copy], "twice"), ([tmp_path / "no"], "missing")):
        with pytest.raises(InputError, match=message):
            stepup.report(paths)
    first, second = sorted(copy.glob("members/*/embeddings.pt"))
    shutil.copy(second, first)
    with pytest.raises(InputError, match="has changed"):
        stepup.report(copy)
    first.unlink()
    with pytest.raises(InputError, match="whole folder"):
        stepup.report(copy)
    torch.save(torch.load(copy / "held_out.pt") | {"record_version": 99}, copy / "held_out.pt")
    with pytest.raises(InputError, match="Upgrade"):
        stepup.report(copy)
    (copy / "held_out.pt").unlink()
    with pytest.raises(InputError, match="not finished"):
        stepup.report(copy)


def test_the_remedy_for_a_run_of_release_0_1_works_and_trains_nothing(small, tmp_path, monkeypatch):
    old = shutil.copytree(HERE / "version1/run", tmp_path / "old")
    with pytest.raises(InputError, match=r"release 0\.1.*--plan"):
        stepup.report(old)
    monkeypatch.delattr(Training, "step")
    stepup.run(small, old, plan=old / "plan.json", recipes=[HERE / "version1/tiny.py"], members_at_once=1)
    assert "tiny" in open_folders([old])[0].record.scores


def test_a_training_is_measured_at_its_last_weights_and_must_not_have_moved_on(checkpoint, tmp_path):
    copy = shutil.copytree(checkpoint.parent, tmp_path / "copy")
    (held,), last = open_folders([copy]), stepup.load_checkpoint(copy / "last.pt").history[-1]
    assert eer(held.labels, held.scores) == pytest.approx(last["val_eer"], abs=0.1)
    assert held.record.about.all_pairs["compact"][0] == pytest.approx(last["all_pairs_eer"], abs=1.5)
    shutil.copy(copy / "best.pt", copy / "last.pt")
    with pytest.raises(InputError, match="--resume"):
        stepup.report(copy)


def test_claims_are_shared_only_on_the_same_recordings(checkpoint, folder, small, tmp_path):
    stepup.train(small, tmp_path, HERE / "version1/tiny.py", epochs=1, val_people=[5, 6])
    training, run, other = open_folders([checkpoint.parent, folder, tmp_path])
    assert comparison.paired_row([training], [other])["Claims"] == 0
    assert comparison.paired_row([run], [run])["Claims"] == len(run.scores)


@pytest.fixture
def planted(checkpoint):
    """Twelve made-up people, each a direction plus noise. `changed` alters the vectors of some strides."""

    def make(noise=1.0, seed=0, changed=lambda strides, vectors: vectors, **about):
        person, shoe, speed, _ = np.indices((12, 4, 4, 10)).reshape(4, -1)
        count, conditions = len(person), (np.array(FOOTWEAR)[shoe], np.array(SPEEDS)[speed])
        feet = np.arange(2 * count).reshape(-1, 2)
        trials = validation_claim_set(Strides((), feet, person, *conditions, np.ones(count, bool), 0 * person))
        strides, rng = trials.strides, np.random.default_rng(seed)
        vectors = np.eye(16)[strides.person] + noise / 4 * rng.normal(size=(len(strides), 16))
        vectors, record = unit(changed(strides, vectors)).astype(np.float32), load_record(checkpoint.parent)
        record = replace(
            record,
            about=replace(record.about, gallery_people=12, seed=seed, **about),
            fold=0 * strides.person,
            **{name: getattr(strides, name) for name in ("person", "footwear", "speed", "side")},
            claims=trials.claims,
            keys=trials.keys,
            same_shoe=trials.same_shoe,
            scores={"compact": prototype_cosines(vectors, vectors, trials.claims)},
            embeddings=vectors,
        )
        return HeldOut(f"noise {noise}, seed {seed}", Path(), record)

    return make


def tables_of(add, *arguments):
    document = Document("")
    add(document, *arguments)
    return {name: table.frame for name, table in document.tables.items()}


@pytest.mark.parametrize(("column", "odd"), [("footwear", "ST"), ("speed", "W3")])
def test_a_grid_finds_the_one_condition_that_differs(planted, column, odd):
    def turned(strides, vectors):
        return np.where((getattr(strides, column) == odd)[:, None], vectors[:, ::-1], vectors)

    grid = tables_of(grids.add_grids, planted(0.3, changed=turned))[f"{column}_grid"]
    crosses = (grid[f"Enrolled {column}"] == odd) != (grid[f"Probed {column}"] == odd)
    assert crosses.sum() == 6 and grid[EER][crosses].min() > 30 and grid[EER][~crosses].max() < 15
    assert (grid[f"{EER} low"] <= grid[EER]).all() and (grid[EER] < grid[f"{EER} high"]).all()


def test_no_reference_is_ever_a_probe(planted, monkeypatch):
    score, overlaps = HeldOut.score_gallery, []

    def checked(self, people, probes):
        overlaps.append(np.isin(probes, np.concatenate([rows for own in people for rows in own])).sum())
        return score(self, people, probes)

    monkeypatch.setattr(HeldOut, "score_gallery", checked)
    held = planted()
    tables_of(grids.add_grids, held), amounts.by_references(held, [1, 25]), identification.search(held)
    assert len(overlaps) == 12 and not any(overlaps)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("study", [amounts.by_references, amounts.by_probes])
def test_more_strides_average_noise_away_on_the_same_claims(planted, study, seed):
    frame = study(planted(1.5, seed), [1, 2, 5, 500])
    assert frame.iloc[:, 0].tolist() == [1, 2, 5] and frame[EER].is_monotonic_decreasing
    assert frame[EER].iloc[-1] < 0.7 * frame[EER].iloc[0] and frame["Genuine"].nunique() == 1


def test_identification_counts_a_twin_as_a_miss_at_rank_one_only(planted):
    def with_twins(strides, vectors):
        vectors[:, 1] += vectors[:, 0]
        vectors[:, 0] = 0
        return vectors

    tables = tables_of(identification.add_identification, planted(0.1, changed=with_twins), 1)
    first, fifth, open_set = tables["identification"]["Identified %"]
    assert first == pytest.approx(100 * 11 / 12, abs=2.5) and fifth == 100 == tables["cmc"]["Identified %"][1]
    assert tables["identification"]["People per gallery"].tolist() == ["12", "12", "9"] and open_set > 75


def test_seeds_are_averaged_and_setups_are_compared_in_pairs(planted):
    folders = [planted(noise, seed, settings={"steps": noise}) for noise in (1, 2) for seed in (1, 2)]
    tables = tables_of(comparison.add_comparison, folders)
    assert tables["differences"]["Setting"].tolist() == ["seed", "steps"]
    means = np.reshape([eer(held.labels, held.scores) for held in folders], (2, 2)).mean(1)
    assert np.allclose(tables["seeds"][f"Mean {EER}"], means)
    ((_, paired),) = tables["paired"].iterrows()
    assert paired["EER difference"] == pytest.approx(means[0] - means[1]) and paired["Verdict"] == "first is better"
    assert tables_of(comparison.add_comparison, folders[:2])["paired"]["Verdict"].tolist() == ["within the noise"]


def test_a_group_of_one_person_gets_no_interval(planted):
    held = planted()
    columns = ClaimColumns(held, {person: {"Team": "solo" if person == 3 else "rest"} for person in range(12)})
    table = group_table(columns, ["Team"], 4).set_index("Team")
    assert table["People"].to_dict() == {"rest": 11, "solo": 1} and table["FNMR % low"].isna().tolist() == [False, True]


def test_a_word_among_numbers_is_named(planted, capsys):
    people = {person: {"Age": str(20 + person) if person else "about 20"} for person in range(12)}
    assert len(np.unique(ClaimColumns(planted(), people).groups(["Age"], 4))) == 12
    assert "'about 20'" in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(5))
def test_the_worst_claims_are_the_extremes_of_different_people(seed):
    rng = np.random.default_rng(seed)
    (people, claimed), scores = rng.integers(5, size=(2, 300)), rng.random(300)
    genuine, impostor = worst_claims(scores, people, claimed).reshape(2, 3)
    assert (
        scores[genuine[0]] == scores[people == claimed].min() and scores[impostor[0]] == scores[people != claimed].max()
    )
    assert len(set(claimed[genuine])) == len(set(claimed[impostor])) == 3


def test_four_equal_folds_halve_the_interval():
    assert mean_of_folds([(10, 6, 18)] * 4) == (10, 8, 14)


def test_the_printed_command_repeats_the_report(found):
    (line,) = re.findall("Command of this report: (.*)</p>", found.page.read_text("utf-8"))
    assert line.startswith("stepup report --by Sex") and line.endswith("--output-dir tables best")
