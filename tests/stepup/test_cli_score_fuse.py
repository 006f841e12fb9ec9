import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import eval
import submissions
from eval.support.tables import read_table, write_table
from stepup.cli import main
from submissions import Submission, Validation, read_submission, write_submission

DATA = Path(__file__).parents[1] / "eval" / "data"
CASES = json.loads((DATA / "leaderboard_cases.json").read_text())


@pytest.fixture(autouse=True)
def competition(tmp_path, monkeypatch):
    """A folder with truth.csv, truth.txt, good.zip and weak.zip."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    claimed = rng.integers(8, size=901)
    people = np.where(rng.random(901) < 0.2, claimed, rng.integers(10, size=901))
    labels = people == claimed
    shoes, speeds = np.where(labels, rng.choice(["same", "<i>$changed"], 901), ""), rng.choice(["W1", "W2"], 901)
    columns = {"ClaimID": claimed, "TrueID": people, "Shoe": shoes, "Pace": speeds, "label": labels.astype(int)}
    write_table("truth.csv", columns)
    np.savetxt("truth.txt", labels, "%d")
    for name, gap in (("good", 0.15), ("weak", 0.07)):
        scores, held_out = rng.normal(0.4 + gap * labels, 0.05, (2, 901))
        validation = Validation(labels, held_out, people, claimed, "held out")
        claims = submissions.claims_fingerprint(claimed)
        write_submission(f"{name}.zip", Submission(scores, 0.4 + gap / 2, {}, claims, validation))
    return labels


@pytest.fixture
def stepup(monkeypatch, capsys):
    def run(line, fails=False):
        monkeypatch.setattr(sys, "argv", ["stepup", *shlex.split(line, comments=True)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert bool(ended.value.code) == fails, printed.err
        return json.loads(printed.out) if "--json" in line else printed.out + printed.err

    return run


@pytest.mark.parametrize("name", CASES)
def test_score_gives_the_leaderboards_figures(stepup, name):
    with np.load(DATA / "leaderboard_cases.npz") as arrays:
        np.savetxt("truth.txt", arrays[f"{name}.labels"])
        np.savetxt("case.txt", arrays[f"{name}.scores"])
    expected = {key: 100 if value is None else value for key, value in CASES[name].items()}
    (result,) = stepup(f"score case.txt --truth truth.txt --threshold {expected['threshold']} --json")
    assert {key: result[key] for key in expected} == pytest.approx(expected, abs=1e-6)
    for warning in ("upload would fail", "look like distances"):
        assert (warning in str(result["warnings"])) == (name == "distances")


def test_score_ranks_and_compares_in_the_order_given(stepup):
    weak, good = results = stepup("score weak.zip good.zip --truth truth.csv --by shoe --json")
    assert results == submissions.score(["weak.zip", "good.zip"], "truth.csv", by=["shoe"])
    assert (weak["rank"], good["rank"], good["against_best"], good["resampled"]) == (2, 1, None, "people")
    assert weak["against_best"]["clear"] and weak["against_best"]["eer"] == weak["eer"] - good["eer"]
    assert sum(group["genuine"] for group in good["by"]["shoe"].values()) == good["genuine"]


def test_score_says_what_was_resampled_and_what_the_threshold_cost(stepup):
    assert "resampling claims" in stepup("score good.zip --truth truth.txt")
    (result,) = stepup("score good.zip --truth truth.txt --threshold 0 --json")
    assert result["threshold_cost"] == pytest.approx(result["best_bac"] - 50)


def test_no_threshold_is_made_up_for_a_plain_file(stepup, competition):
    np.savetxt("plain.txt", scores := read_submission("good.zip").scores)
    (result,) = stepup("score plain.txt --truth truth.csv --by Shoe --json")
    assert (result["eer"], result["bac"], result["threshold"]) == (eval.eer(competition, scores), None, None)
    assert "--threshold" in stepup("score plain.txt --truth truth.csv --by TrueID --report r.html")


def test_files_of_one_name_are_told_apart(stepup):
    write_submission("other/good.zip", read_submission("weak.zip"))
    results = stepup("score other/good.zip good.zip good.zip --truth truth.txt --json")
    assert results[0]["name"] == "other/good.zip"
    assert len({result["name"] for result in results}) == 3


def test_the_report_holds_every_part(stepup):
    printed = stepup("score weak.zip good.zip --truth truth.csv --by Shoe --report out/r.html --figures out")
    html = Path("out/r.html").read_text("utf-8")
    assert printed.index("good.zip") < printed.index("weak.zip")
    for part in ("Leaderboard", "Is the lead real?", "By Shoe", "Hardest people", "&lt;i&gt;$changed"):
        assert part in html
    assert html.count("<img") == len(list(Path("out").glob("*.pdf"))) == 5


def test_primary_and_secondary_keep_their_weights_and_get_a_fitted_threshold(stepup):
    result = stepup("fuse --primary good.zip --secondary weak.zip --output f.zip --json")
    assert (result["method"], result["weights"], result["threshold_from"]) == ("rank", [0.885, 0.115], "validation")
    assert read_submission("f.zip").threshold == result["threshold"] > 0.6
    stepup("fuse --primary good.zip --secondary weak.zip --secondary-weight 0 --threshold 0.5 --output f.zip")
    assert (read_submission("f.zip").provenance["weights"], read_submission("f.zip").threshold) == ([1, 0], 0.5)


def test_logistic_fusion_of_a_primary_and_secondary_fits_the_weights(stepup):
    result = stepup("fuse --primary good.zip --secondary weak.zip --method logistic --output f.zip --json")
    assert result["weights_from"] == "validation"


@pytest.mark.parametrize("weights", ["3 1", "3,1", "3 --weights 1", "0.75, .25"])
def test_weights_as_people_type_them(stepup, weights):
    assert stepup(f"fuse good.zip weak.zip --weights {weights} --output f.zip --json")["weights"] == [0.75, 0.25]


def test_fuse_does_what_the_library_does(stepup):
    assert "the best input, good.zip, on 8 validation people" in stepup("fuse good.zip weak.zip --output f.zip")
    write_submission("same.zip", submissions.fuse(["good.zip", "weak.zip"]))
    assert Path("f.zip").read_bytes() == Path("same.zip").read_bytes()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fuse good.zip weak.zip --output ./good.zip", "both an input and the output"),
        ("score good.zip --truth truth.csv --report truth.csv", "both an input and the output"),
        ("score good.zip --truth truth.csv --report good.zip", "both an input and the output"),
        ("score --report good.zip weak.zip --truth truth.csv", "good.zip: is a submission zip"),
        ("score absent.zip --truth truth.csv --report r.csv", "r.csv: is the wrong name"),
        ("score absent.zip --truth truth.csv --figures truth.txt", "not a folder"),
        ("score absent.zip --truth truth.csv --figures . --report r.html", "roc.png: is a text file"),
        ("fuse good.zip absent.zip --output truth.csv", "truth.csv: is a text file"),
        ("fuse good.zip absent.zip --output other.zip", "other.zip: is a submission zip"),
        ("fuse good.zip weak.zip --dev-truth truth.csv --dev-scores good.zip --output f.zip", "1 development score"),
        ("fuse good.zip weak.zip --dev-scores good.zip --output f.zip", "have no truth"),
        ("score good.zip", "holds no labels"),
        ("score good.zip --truth weak.zip", "weak.zip: is a submission zip, not a text file"),
        ("fuse good.zip --output f.zip", "at least two"),
        ("fuse --primary good.zip --output f.zip", "incomplete"),
        ("fuse good.zip weak.zip --secondary-weight 0.2 --output f.zip", "mixed"),
        ("fuse good.zip weak.zip --weights a,b --output f.zip", "Invalid value for '--weights'"),
        ("fuse good.zip other.zip --output f.zip", "other.zip: was made for a different claim list"),
        ("score other.zip --truth truth.csv", "other.zip: was made for a different claim list"),
        ("score good.zip --truth truth.csv --by Speed", "no column 'Speed'"),
        ("score good.zip --truth truth.csv --threshold nan", "threshold is nan"),
        ("score absent.zip --truth truth.csv", "absent.zip: cannot be read"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(stepup, line, message):
    write_submission("other.zip", Submission(np.zeros(901), 0.5, claims="another list"))
    Path("roc.png").write_text("mine")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert message in stepup(line, fails=True)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


@pytest.mark.parametrize("command", ["score", "fuse"])
def test_help_shows_an_example(stepup, command):
    assert f"Example: stepup {command}" in stepup(f"{command} --help")


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("score good.zip --truth truth.csv", set()),
        ("check good.zip", set()),
        ("fuse good.zip weak.zip --output f.zip", {"scipy"}),
    ],
)
def test_commands_load_only_the_slow_libraries_that_they_need(line, needed):
    command = [sys.executable, "-X", "importtime", "-c", "from stepup.cli import main; main()", *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {row.split("|")[-1].strip() for row in log.splitlines()}
    slow = {"torch", "sklearn", "scipy", "scipy.stats", "matplotlib", "pandas", "pyarrow", "bs4"}
    assert "submissions" in loaded and loaded & slow == needed


def test_a_verdict_needs_people_from_the_truth_a_zip_or_the_data_set(stepup):
    def verdict(rest):
        weak, _ = stepup(f"score weak.zip {rest} --truth truth.txt --json")
        return weak["resampled"], weak["against_best"]["clear"]

    assert verdict("good.zip") == ("claims", None)
    printed = stepup("score weak.zip good.zip --truth truth.txt --report r.html")
    assert "people are unknown" in printed and "worse" not in printed + Path("r.html").read_text("utf-8")
    claimed = read_table("truth.csv", ["ClaimID"]).integers("ClaimID")
    write_submission("known.zip", Submission(read_submission("good.zip").scores, 0.5, claimed=claimed))
    assert verdict("known.zip") == ("people", True)
    write_table("data/3 - Probe/probe_metadata.csv", {"Index": range(901), "ClaimID": claimed})
    assert verdict("good.zip --dataset-root data") == ("people", True)
    write_table("else/3 - Probe/probe_metadata.csv", {"Index": range(901), "ClaimID": claimed[::-1]})
    for truth in ("truth.txt", "truth.csv"):
        assert "claim" in stepup(f"score good.zip --truth {truth} --dataset-root else", fails=True)


def test_cllr_is_shown_only_for_likelihood_ratios(stepup, competition):
    assert stepup("score good.zip --truth truth.csv --json")[0]["cllr"] is None
    assert " Cllr" not in stepup("score good.zip --truth truth.csv")
    np.savetxt("llr.txt", ratios := 60 * (read_submission("good.zip").scores - 0.475))
    assert stepup("score llr.txt --truth truth.csv --llr --json")[0]["cllr"] == eval.cllr(competition, ratios) < 0.3
    assert " Cllr" in stepup("score llr.txt --truth truth.csv --llr")


def test_groups_have_intervals_and_a_shoe_is_set_against_all_impostors(stepup):
    (result,) = stepup("score good.zip --truth truth.csv --by Shoe --by Pace --by Shoe,Pace --json")
    shoe, pace, crossed = result["by"].values()
    assert [group["fmr"] for group in shoe.values()] == [result["fmr"]] * 2
    assert len(crossed) == 4 and crossed["same / W2"]["impostor"] == pace["W2"]["impostor"]
    assert crossed["same / W1"]["genuine"] + crossed["same / W2"]["genuine"] == shoe["same"]["genuine"]
    low, high = shoe["same"]["intervals"]["fnmr"]
    assert low < shoe["same"]["fnmr"] < high and shoe["same"]["resampled"] == "people"
    assert f"{low:.2f} to {high:.2f}" in stepup("score good.zip --truth truth.csv --by Shoe")


def test_groups_from_the_table_of_participants(stepup):
    rows = [
        f'{who:03},{"Female " if who % 2 else "Male"},"a, b",{"N/A" if who == 7 else 20 + who}\n' for who in range(10)
    ]
    Path("participant_metadata.csv").write_text("ParticipantID,Sex ,Note,Age\n" + "".join(rows))
    (result,) = stepup("score good.zip --truth truth.csv --by sex --by Age --by ClaimID --by Sex,Pace --json")
    sex, age, person, crossed = result["by"].values()
    assert sex["Female"]["impostor"] == sum(person[who]["impostor"] for who in "1357")
    assert age[""]["genuine"] == person["7"]["genuine"] and "Male / W1" in crossed
    Path("few.csv").write_text("ParticipantID,Sex,Note,Age\n" + "".join(rows[1:]))
    assert "such as 0" in stepup("score good.zip --truth truth.csv --by Sex --participants few.csv", fails=True)
    assert "names no people" in stepup("score good.zip --truth truth.txt --by Sex", fails=True)


def test_one_table_of_scores_and_labels_is_put_into_bands(stepup, competition):
    scores = read_submission("good.zip").scores
    write_table("all.csv", {"score": scores, "label": competition, "Age": 5 + np.arange(901) % 20})
    (result,) = stepup("score all.csv --threshold 0.5 --by Age --json")
    assert (result["eer"], result["warnings"]) == (eval.eer(competition, scores), [])
    assert list(result["by"]["Age"]) == ["5 to 9", "10 to 14", "15 to 19", "20 to 24"]
    assert len(stepup("score all.csv --by Age --bands 0 --json")[0]["by"]["Age"]) == 20


def test_trial_lists_are_matched_by_their_keys(stepup, competition):
    def save(name, values, order):
        Path(name).write_text("".join(f"person{row % 9} probe{row} {values[row]}\n" for row in order))

    rng, good, weak = np.random.default_rng(0), read_submission("good.zip"), read_submission("weak.zip")
    save("trials", np.where(competition, "target", "nontarget"), range(901))
    save("good.txt", good.scores, range(901))
    save("weak.txt", weak.scores, rng.permutation(901))
    save("part.txt", weak.scores, range(1, 901))
    assert stepup("score weak.txt --truth trials --json")[0]["eer"] == eval.eer(competition, weak.scores)
    assert "'person0 probe0'" in stepup("score part.txt --truth trials", fails=True)
    assert "order cannot be matched" in stepup("score weak.txt --truth truth.txt", fails=True)
    stepup("fuse good.txt weak.txt --threshold 0.5 --output f.zip")
    by_row = submissions.fuse([Submission(one.scores, np.nan) for one in (good, weak)], threshold=0.5)
    assert read_submission("f.zip").scores == pytest.approx(by_row.scores)


def test_scores_in_another_order_are_pointed_out(stepup, competition):
    np.savetxt("sorted.txt", np.sort(competition), "%d")
    assert "same order as sorted.txt" in stepup("score good.zip --truth sorted.txt")


@pytest.mark.parametrize("truth", ["truth.csv", "truth.txt"])
def test_fuse_fits_on_a_development_set(stepup, competition, truth):
    for name in ("good", "weak"):
        found = read_submission(f"{name}.zip")
        np.savetxt(f"{name}.txt", found.scores)
        np.savetxt(f"{name}_dev.txt", found.validation.scores)
    line = (
        f"fuse good.txt weak.txt --dev-truth {truth} --dev-scores good_dev.txt --dev-scores weak_dev.txt --output f.zip"
    )
    result = stepup(f"{line} --json")
    assert 0.65 < result["weights"][0] < 0.85 and not result["use_other_probes"]
    assert (result["validation"] is None) == (truth == "truth.txt")
    assert stepup("score f.zip --truth truth.csv --json")[0]["bac"] > 93
    np.savetxt("weak_dev.txt", 100 * found.validation.scores)
    assert "another scale" in stepup(line, fails=True)


def test_check_gives_the_share_accepted_and_what_the_provenance_admits(stepup):
    good = read_submission("good.zip")
    assert f"accepts {100 * np.mean(good.scores >= good.threshold):.1f}% of the 901" in stepup("check good.zip")
    for method, admits in (("zscore", False), ("rank", True)):
        stepup(f"fuse good.zip weak.zip --method {method} --output f.zip")
        printed = stepup("check f.zip")
        assert "ready" in printed and "'stepup fuse'" in printed and ("other probes" in printed) == admits
    for threshold, share in ((0, 100), (1, 0)):
        write_submission("bad.zip", Submission(good.scores, threshold))
        assert "ready" not in (printed := stepup("check bad.zip", fails=True)) and f"accepts {share}.0%" in printed
        assert stepup("check bad.zip --json", fails=True).items() >= {"ok": False, "accepted": share}.items()
        assert f"accepts {share}.0%" in stepup("score bad.zip --truth truth.csv")


def test_figures_of_an_earlier_call_are_not_left_behind(stepup):
    stepup("score good.zip weak.zip --truth truth.csv --by Pace --figures out")
    Path("out/scores_9.png").write_text("mine")
    stepup("score good.zip --truth truth.csv --figures out")
    assert {path.stem for path in Path("out").iterdir()} == {"det", "roc", "scores_1", "scores_9"}


def test_the_small_faulty_inputs(stepup, real_data, monkeypatch):
    monkeypatch.chdir(real_data / "faults")
    truths = ("truth.csv", "truth_sorted_in_pandas.csv", "truth_cp1252.csv --by Site", "truth_utf16.txt --by Site")
    for line in (*(f"equal_a.zip --truth {truth}" for truth in truths), "keyed_scores.txt --truth keyed_truth.txt"):
        (result,) = stepup(f"score {line} --json")
        assert result["eer"] == pytest.approx(8.442777, abs=1e-6)
        assert "Site" not in line or {"Zürich", "Montréal"} <= set(result["by"]["Site"])
    assert "worse" not in stepup("score equal_a.zip equal_b.zip --truth truth.txt")
    assert "contradicts" in stepup("score equal_a.zip --truth truth_contradicts_itself.csv", fails=True)
    assert "ready" not in stepup("check rescaled.zip", fails=True)
    for inputs in (["equal_a.zip", "distances.zip"], ["distances.zip", "equal_a.zip"]):
        with pytest.raises(eval.InputError, match=r"^distances\.zip: runs the other way"):
            submissions.fuse(inputs)


INTERRUPT_AN_IMPORT = """
import os, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, about):
    if event == "import" and about[0] == "{module}":
        os.kill(os.getpid(), signal.SIGINT)
sys.addaudithook(interrupt)
runpy.run_module("stepup", run_name="__main__")
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("module", ["typer", "numpy", "submissions"])
def test_ctrl_c_during_start_up_ends_quietly(module):
    command = [sys.executable, "-c", INTERRUPT_AN_IMPORT.format(module=module), "score", "good.zip"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode in (130, -signal.SIGINT) and not ended.stderr.strip()


def test_a_fusion_does_not_replace_the_truth(stepup):
    before = Path("truth.csv").read_bytes()
    assert "truth.csv: is a text file" in stepup("fuse good.zip weak.zip --output truth.csv", fails=True)
    assert Path("truth.csv").read_bytes() == before


@pytest.mark.parametrize(
    "line", ["fuse good.zip weak.zip --output new.csv", "score good.zip --truth truth.csv --report new.zip"]
)
def test_a_new_output_must_not_have_the_suffix_of_another_format(stepup, line):
    assert "is the wrong name" in stepup(line, fails=True)
    assert not list(Path().glob("new.*"))


def test_every_group_of_a_single_column_has_intervals(stepup):
    (result,) = stepup("score good.zip --truth truth.csv --by Pace --json")
    assert len(result["by"]["Pace"]) == 2
    for group in result["by"]["Pace"].values():
        low, high = group["intervals"]["eer"]
        assert low < group["eer"] < high


def test_a_default_fusion_scores_a_claim_the_same_among_fewer_probes(stepup):
    for name in ("good", "weak"):
        whole = read_submission(f"{name}.zip")
        write_submission(f"few_{name}.zip", Submission(whole.scores[:50], whole.threshold, validation=whole.validation))
    stepup("fuse good.zip weak.zip --output all.zip")
    stepup("fuse few_good.zip few_weak.zip --output few.zip")
    assert np.array_equal(read_submission("few.zip").scores, read_submission("all.zip").scores[:50])
