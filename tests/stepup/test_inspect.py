import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import stepup
from eval import InputError
from stepup.experiment.inspection import measures, pictures
from stepup.models.catalogue import MODELS


@pytest.fixture(scope="module")
def public(data, tmp_path_factory):
    return runpy.run_path(Path(__file__).with_name("public_release.py"))["write"](
        data, tmp_path_factory.mktemp("public")
    )


def test_a_footstep_and_its_row_are_the_same_in_both_forms(data, public):
    stored = np.load(data / "1 - Training/003/P2/W4/pipeline_1.npz")
    for step in range(4):
        (pressure, row), stacked = (stepup.read_footstep(root, 3, "p2", "W4", step) for root in (data, public))
        assert np.array_equal(pressure, stored[str(step)]) and np.array_equal(stacked.pressure, pressure)
        assert (row["FootstepID"], row["Footwear"]) == (step, "P2") and row.items() < stacked.row.items()
        assert stacked.row["FootLength"] == pressure.any(axis=(0, 2)).sum()


def test_a_probes_foot_is_found_by_its_side(data):
    pressure, row = stepup.read_footstep(data, probe=5, side="right")
    assert np.array_equal(pressure, np.load(data / "3 - Probe/probe_data.npz")["5"][1])
    assert row == {"Index": 5, "ClaimID": stepup.load_dataset(data).probes.person[5], "Side": "Right"}


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"probe": 5}, "'Left' or 'Right'"),
        ({"reference": -1, "side": "L"}, "no Index -1"),
        ({"person": 3}, "do not name one"),
        ({"person": 99, "footwear": "BF", "speed": "W1", "footstep": 0}, "person 99"),
        ({"person": 3, "footwear": "XX", "speed": "W1", "footstep": 0}, "among BF/W1"),
        ({"person": 3, "footwear": "BF", "speed": "W1", "footstep": 4}, "no FootstepID 4"),
    ],
)
def test_a_footstep_that_is_not_there_is_refused(data, named, message):
    with pytest.raises(InputError, match=message):
        stepup.read_footstep(data, **named)


def test_force_and_centre_of_a_known_load():
    pressure = np.zeros((3, 75, 40), np.uint16)
    pressure[1, 60, 10], pressure[1, 20, 30], pressure[2, 5, 5] = 60_000, 20_000, 1
    assert measures.force(pressure).tolist() == [0, 2000, 0.025]
    assert np.array_equal(measures.centre_of_pressure(pressure), [[np.nan] * 2, [50, 15], [np.nan] * 2], equal_nan=True)
    assert measures.summary(pressure)["Print length (cm)"] == 20.5


def test_the_views_shown_are_those_of_the_recipes():
    shown = {name: view for names, view in pictures.VIEWS.items() for name in names.split(", ")}
    assert shown == {name: stepup.find_recipe(name).view for name in MODELS if name != "force"}


def test_a_person_is_shown_in_every_footwear_without_torch(public, tmp_path):
    code = (
        "import sys, stepup; stepup.inspect(*sys.argv[1:], person=1, footwear='P1'); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, public, tmp_path / "a.html"]).returncode == 0
    page = (tmp_path / "a.html").read_text("utf-8")
    assert page.count("<img") == 6 and "trial P1, " in page and "&lt;b&gt;50%" in page and "simulated" in page


def test_a_probe_and_an_enrolled_person_are_shown_beside_the_references(data, tmp_path, cli):
    claimed = stepup.load_dataset(data).probes.person[2]
    for option in (["--probe", 2], ["--person", claimed]):
        status, output, _ = cli("inspect", "--dataset-root", data, *option, "--output", tmp_path / "a.html", "--json")
        assert status == 0 and [foot["Side"] for foot in json.loads(output)["feet"]] == ["Left", "Right"]
        assert f"Beside the references of person {claimed}" in (tmp_path / "a.html").read_text("utf-8")


def test_a_single_footstep_is_shown(data, tmp_path):
    single = stepup.holdout(data, tmp_path / "2025", test_people="7-8", claims=4, edition=2025).root
    pressure, row = stepup.read_footstep(single, probe=1)
    (foot,) = stepup.inspect(single, tmp_path / "a.html", probe=1).feet
    assert (foot["Side"], foot["Peak pressure (kPa)"]) == (row["Side"], pressure.max())


def test_a_blank_foot_is_named_and_a_broken_one_refused(copy, tmp_path):
    stride = np.load(copy / "3 - Probe/probe_data.npz")["0"].astype(np.float32)
    np.savez(copy / "3 - Probe/probe_data.npz", **{"0": stride * 0, "1": stride * np.nan})
    assert "right foot is blank" in stepup.inspect(copy, tmp_path / "a.html", probe=0).page.read_text("utf-8")
    with pytest.raises(InputError, match="NaN"):
        stepup.inspect(copy, tmp_path / "a.html", probe=1)


def test_wrong_requests_are_refused(data, public, tmp_path):
    (tmp_path / "mine.html").write_text("<html>mine</html>")
    for root, name, named, message in (
        (data, "mine.html", {"probe": 0}, "would be replaced"),
        (data, "a.html", {"probe": 0, "person": 1}, "Give one of"),
        (data, "a.html", {"probe": 0, "speed": "W1"}, "Leave out"),
        (public, "a.html", {"probe": 0}, "holdout"),
    ):
        with pytest.raises(InputError, match=message):
            stepup.inspect(root, tmp_path / name, **named)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["<html>mine</html>"]
