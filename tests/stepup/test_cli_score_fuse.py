import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import eval
import submissions
from eval.support.tables import write_table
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
    shoes = rng.choice(["same", "<i>$changed"], 901)
    write_table("truth.csv", {"ClaimID": claimed, "TrueID": people, "Shoe": shoes, "label": labels.astype(int)})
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
        monkeypatch.setattr(sys, "argv", ["stepup", *line.split()])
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
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert message in stepup(line, fails=True)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


@pytest.mark.parametrize("command", ["score", "fuse"])
def test_help_shows_an_example(stepup, command):
    assert f"Example: stepup {command}" in stepup(f"{command} --help")


def test_score_loads_no_heavy_library():
    line = "score good.zip --truth truth.csv"
    command = [sys.executable, "-X", "importtime", "-c", "from stepup.cli import main; main()", *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {row.split("|")[-1].strip() for row in log.splitlines()}
    assert "submissions" in loaded and not loaded & {"torch", "sklearn", "scipy", "matplotlib", "pandas"}
