import io
import json
import shutil
import zipfile

import numpy as np
import pytest

import stepup
from eval import InputError
from stepup.data.raw import read_strides
from stepup.data.strides import pair_footsteps
from stepup.models.prepared import Prepared

VIEW = stepup.View("relative", (4, 8, 4))


def trial(root, person=1, footwear="BF", speed="W1"):
    return root / "1 - Training" / f"{person:03}" / footwear / speed


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def rewrite(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez_compressed(path, **change(arrays))


def prepared(root):
    strides = stepup.load_dataset(root).training.of_people([1])
    return Prepared(strides, VIEW).take(strides.feet)


def test_a_clean_set_is_summed_up(data, cli):
    status, output, _ = cli("check", "--dataset-root", data, "--deep", "--json")
    found = json.loads(output)
    assert (status, found["faults"], found["people"], found["footsteps"], found["references"]) == (0, [], 8, 512, 15)
    assert sum(sum(row.values()) for row in found["strides_by_condition"].values()) == found["strides"]


def test_every_fault_is_listed_at_once(copy, cli):
    (trial(copy, 1) / "pipeline_1.npz").unlink()
    (trial(copy, 2) / "metadata.csv").unlink()
    edit(trial(copy, 3) / "metadata.csv", "PassID", "Lap")
    edit(trial(copy, 4) / "metadata.csv", "Left", "Lft")
    edit(trial(copy, 4) / "metadata.csv", ",0\n", ",2\n")
    edit(trial(copy, 5) / "metadata.csv", "BF", "ST")
    rewrite(
        trial(copy, 6) / "pipeline_1.npz", lambda arrays: {"9" if key == "0" else key: arrays[key] for key in arrays}
    )
    rewrite(trial(copy, 7) / "pipeline_1.npz", lambda arrays: arrays | {"1": np.zeros((100, 75, 40))})
    archive = trial(copy, 8) / "pipeline_1.npz"
    archive.write_bytes(archive.read_bytes()[:5000])
    enrolled = (copy / "2 - Reference/reference_metadata.csv").read_text().split()[1][2:]
    edit(copy / "2 - Reference/reference_metadata.csv", f",{enrolled}", ",8")
    shutil.rmtree(trial(copy, 2, "P1", "W3"))

    status, output, _ = cli("check", "--dataset-root", copy, "--json")
    faults = [f"{fault['file']} {fault['cause']}" for fault in json.loads(output)["faults"]]
    expected = [
        ("001", "is missing"),
        ("002", "is missing"),
        ("003", "no column PassID"),
        ("004", "'Lft'"),
        ("004", "'Exclude'"),
        ("005", "its folder says 'BF'"),
        ("006", "no array for the metadata's row 0"),
        ("006", "no metadata row for array 9"),
        ("007", "(100, 75, 40)"),
        ("008", "truncated"),
        ("reference_metadata", "also appear in training"),
        ("probe_metadata", "not enrolled"),
    ]
    assert status == 1 and len(faults) == len(expected)
    for place, cause in expected:
        assert any(place in fault and cause in fault for fault in faults), cause
    assert "missing trial P1/W3" in json.loads(output)["notes"][0]


def test_only_a_deep_check_reads_values(copy):
    rewrite(trial(copy) / "pipeline_1.npz", lambda arrays: arrays | {"1": arrays["1"] * np.nan, "2": arrays["2"] - 1.0})
    path = trial(copy, 2) / "pipeline_1.npz"
    np.savez(path, **dict(np.load(path)))
    damaged = bytearray(path.read_bytes())
    damaged[100_000] ^= 1
    path.write_bytes(damaged)
    assert not stepup.check_dataset(copy).faults
    causes = [fault.cause for fault in stepup.check_dataset(copy, deep=True).faults]
    assert [("NaN" in cause, "negative" in cause, "checksum" in cause).index(True) for cause in causes] == [0, 1, 2]


@pytest.mark.parametrize(("dtype", "order"), [("float64", "C"), (">f4", "C"), ("int32", "F")])
def test_the_public_release_gives_the_same_strides(data, tmp_path, dtype, order):
    shutil.copytree(trial(data).parents[1], tmp_path / "py" / "001")
    for path in tmp_path.rglob("pipeline_1.npz"):
        rewrite(path, lambda arrays: {"arr_0": np.stack([*arrays.values()]).astype(dtype, order=order)})
    (tmp_path / "py/001/BF/S1").mkdir()
    (tmp_path / "participant_metadata.csv").touch()
    found = stepup.check_dataset(tmp_path, deep=True)
    assert not found.faults and "good for training" in found.notes[0]
    assert np.array_equal(prepared(tmp_path), prepared(data))

    for path in tmp_path.glob("py/001/*/*/metadata.csv"):
        header, *rows = path.read_text().split()
        path.write_text("\n".join([header, *rows[::-1]]))
    assert "re-sorted" in stepup.check_dataset(tmp_path).faults[0].cause
    with pytest.raises(InputError, match="re-sorted"):
        prepared(tmp_path)


def test_an_empty_or_doubled_person_is_named(copy):
    (copy / "1 - Training" / "009").mkdir()
    shutil.copytree(trial(copy), copy / "1 - Training/1/BF/W1")
    found = stepup.check_dataset(copy)
    assert "009: missing trial" in found.notes[0] and "same trial" in found.faults[0].cause


def test_metadata_saved_by_a_spreadsheet_gives_the_same_strides(data, copy):
    for path in copy.rglob("*metadata.csv"):
        text = path.read_text().replace("Left,1", "Left,TRUE").replace("Right,0", "Right,FALSE").lower()
        path.write_text("Exported\n\n" + text.replace(",", " ;") + ";;\n", "utf-8-sig", newline="\r\n")
    assert np.array_equal(prepared(copy), prepared(data))
    assert np.array_equal(stepup.load_dataset(copy).probes.person, stepup.load_dataset(data).probes.person)


@pytest.mark.parametrize("place", ["..", "1 - Training", "1 - Training/001", "1 - Training/001/BF/W1", "3 - Probe"])
def test_a_misplaced_root_is_named(data, place):
    with pytest.raises(InputError, match="too high" if place == ".." else "too low") as error:
        stepup.check_dataset((data / place).resolve())
    assert error.value.remedy.endswith(f"{data}'")


def test_the_2025_edition_is_named(copy):
    rewrite(copy / "2 - Reference/reference_data.npz", lambda arrays: {key: arrays[key][0] for key in arrays})
    assert "2025 edition" in stepup.check_dataset(copy).faults[0].cause


@pytest.mark.parametrize(
    ("name", "shape", "kind", "cause"),
    [
        ("0", (10**6, 10**6, 40), "<f8", "has shape"),
        ("arr_0", (10**9, 101, 75, 40), "<f8", "over the limit"),
        ("0", (101, 75, 40), "|O", "holds object"),
        ("0", (101, 75, 40), "<f8", "not as long"),
    ],
)
def test_a_header_is_refused_before_its_array_is_read(copy, name, shape, kind, cause):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": kind, "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(trial(copy) / "pipeline_1.npz", "w") as archive:
        archive.writestr(f"{name}.npy", header.getvalue())
    assert cause in stepup.check_dataset(copy).faults[-1].cause


def test_strides_are_consecutive_kept_opposite_steps_of_one_pass():
    ids, passes = [0, 1, 2, 3, 4, 5, 6, 7, 9], [0, 0, 0, 0, 1, 1, 1, 1, 1]
    right, excluded = [1, 0, 1, 0, 1, 1, 0, 1, 0], [0, 0, 0, 0, 0, 0, 0, 1, 0]
    assert pair_footsteps(ids, passes, right, excluded) == [(1, 0, True), (1, 2, False), (3, 2, True), (6, 5, True)]


def test_raw_strides_are_what_numpy_reads(data):
    with np.load(data / "2 - Reference/reference_data.npz") as archive:
        read = dict(read_strides(stepup.load_dataset(data).references))
        assert all(np.array_equal(read[int(key)], archive[key]) for key in archive)


def test_cad_walk_passes(real_data):
    found = stepup.check_dataset(real_data / "cadwalk" / "competition")
    assert (found.faults, found.people, found.enrolled, found.claims) == ([], 40, 10, 810)
