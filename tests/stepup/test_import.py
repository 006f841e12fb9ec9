"""`stepup import`: its formats, its lists of recordings, and the data set that it writes."""

import io
import json
import os
import re
import shlex
import shutil
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import stepup
from eval import InputError
from eval.support.tables import read_table
from stepup.data.archive import Header, write_stacked
from stepup.data.raw import read_strides
from stepup.recordings import page, trial
from stepup.recordings.importing import number_people
from stepup.recordings.mat import Mat, parse_cell_mm

MAT = Mat((12, 12), 40)
SETTINGS = ["--cell-mm", "12,12", "--hz", 40]


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw") / "walks"
    stepup.simulate_recordings(folder, 2, walks=2, steps=2, cell_mm=MAT.cell_mm, hz=MAT.hz)
    return folder


@pytest.fixture
def walks(simulated, tmp_path):
    return shutil.copytree(simulated, tmp_path / "walks")


@pytest.fixture(scope="module")
def frames(simulated):
    return np.load(simulated / "001/walk1.npz")["arr_0"] * 1.25


def imported(source, **options):
    return stepup.import_recordings(source, source.parent / "data", MAT.cell_mm, MAT.hz, **options)


def table_of(folder):
    return read_table(folder / "metadata.csv", ["Side"])


def as_text(frames, separator="\t", title="Frame {} ({:.2f} ms)\n", decimal=".", end="\n\n"):
    def block(frame):
        return "\n".join(separator.join(f"{value:g}".replace(".", decimal) for value in row) for row in frame.tolist())

    return "".join(title.format(number, 25 * number) + block(frame) + end for number, frame in enumerate(frames))


def write_zip(path, frames):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/walk.txt", as_text(frames))
        archive.writestr("__MACOSX/export/._walk.txt", "")


TEKSCAN_HEADING = "DATA_TYPE MOVIE\nROWS 109\n2024-03-01 10:15\n109 50\nASCII_DATA @@\n\n"
WRITERS = {
    "plain.npy": np.save,
    "fortran.npy": lambda path, frames: np.save(path, np.asfortranarray(frames.astype(">f4"))),
    "with_times.npz": lambda path, frames: np.savez(path, times=np.arange(5), pressure=frames),
    "walk.mat": lambda path, frames: savemat(path, {"hz": 40, "pressure": frames}, do_compression=True),
    "plain.mat": lambda path, frames: savemat(path, {"pressure": frames}),
    "footscan.xls": lambda path, frames: path.write_text(as_text(frames), newline="\r\n"),
    "german.csv": lambda path, frames: path.write_text(as_text(frames, ";", decimal=",", end=";\n;;;\n"), "utf-8-sig"),
    "untitled.txt": lambda path, frames: path.write_text(as_text(frames, "  ", title="")),
    "double_spaced.txt": lambda path, frames: path.write_text(as_text(frames).replace("\n", "\n\n")),
    "tekscan.asf": lambda path, frames: path.write_text(
        TEKSCAN_HEADING + as_text(frames, ",", "Frame {}\n").replace("\n0,", "\nB,") + "@@\n"
    ),
    "export.zip": write_zip,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_strides(frames, tmp_path, name):
    np.savez_compressed(tmp_path / "clean.npz", frames)
    WRITERS[name](tmp_path / name, frames)
    clean, other = (stepup.strides_of([stepup.read_walk(tmp_path / file, MAT)]) for file in ("clean.npz", name))
    assert clean.shape == (1, 2, 101, 75, 40) and np.array_equal(other, clean)


def test_frames_may_come_last(frames, tmp_path):
    np.save(tmp_path / "first.npy", frames)
    savemat(tmp_path / "last.mat", {"pressure": np.moveaxis(frames, 0, -1)})
    last = stepup.read_walk(tmp_path / "last.mat", Mat(MAT.cell_mm, MAT.hz, frames_last=True))
    assert np.array_equal(stepup.strides_of([last]), stepup.strides_of([stepup.read_walk(tmp_path / "first.npy", MAT)]))


def saved(save, *arrays, **named):
    save(stream := io.BytesIO(), *arrays, **named)
    return stream.getvalue()


def header_only(shape, fortran_order=False):
    return saved(np.lib.format.write_array_header_1_0, {"descr": "<f8", "fortran_order": fortran_order, "shape": shape})


SMALL = np.ones((4, 6, 6))
BAD_FILES = {
    "is empty": b"",
    "is a picture": b"\x89PNG",
    "save it again with the option '-v7'": b"MATLAB 7.3 MAT-file\0",
    "an array of shape (6, 6)": saved(np.save, SMALL[0]),
    "values of type object": saved(np.save, SMALL.astype(object)),
    "holds 2 recordings": saved(np.savez, SMALL, SMALL),
    "holds no array of three dimensions": saved(savemat, {"hz": 40}),
    "truncated or damaged (it ends early": saved(np.save, SMALL)[:-9],
    "truncated or damaged (File is not": saved(np.savez, SMALL)[:-9],
    "is truncated or damaged": saved(savemat, {"pressure": SMALL})[:-99],
    "over the limit of 2,097,152 cells": header_only((10**6, 720, 240)),
    "must be loaded whole": header_only((9000, 720, 240), fortran_order=True),
    "holds no frames": b"Anna walked twice.\n",
    "the frame at line 26 has 4 rows": as_text(SMALL).encode()[:-25],
    "line 2 has '1?' for a number": as_text(SMALL).replace("\t1", "\t1?", 1).encode(),
    "line 3 has 6 numbers, but the first row has 5": as_text(SMALL).replace("\t1", "", 1).encode(),
    "'1,250' could be": as_text(SMALL).replace("\t1", "\t1,250", 1).encode(),
    "Use --hz 80": as_text(SMALL).replace("75.00", "37.50").encode(),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(tmp_path, cause):
    (tmp_path / "walk.dat").write_bytes(BAD_FILES[cause])
    with pytest.raises(InputError, match=f"walk.dat: .*{re.escape(cause)}"):
        stepup.read_walk(tmp_path / "walk.dat", MAT)


def test_a_long_recording_is_streamed(frames, tmp_path):
    header = Header((10_000, *frames.shape[1:]), False, np.dtype("<f4"))
    write_stacked(tmp_path / "long.npz", [*frames, *[frames[0]] * (10_000 - len(frames))], header)
    tracemalloc.start()
    kept = stepup.read_walk(tmp_path / "long.npz", MAT).kept
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(kept) == 2 and peak < header.nbytes / 4


def test_the_data_set_holds_what_the_library_reads(walks, cli, tmp_path):
    status, output, errors = cli("import", walks, *SETTINGS, "--output-dir", tmp_path / "data", "--json")
    result = json.loads(output)
    assert (status, errors, result["people"], result["footsteps"]) == (0, "", {"001": 1, "002": 2}, 8)
    found = stepup.check_dataset(tmp_path / "data", deep=True)
    assert (found.faults, found.strides, result["strides"]) == ([], 4, 4)
    stored = [stride for _, stride in read_strides(stepup.load_dataset(tmp_path / "data").training.of_people([1]))]
    own = [stepup.read_walk(one, MAT) for one in stepup.find_recordings(walks).recordings if one.person == "001"]
    assert np.array_equal(stored, stepup.strides_of(own))

    table = table_of(tmp_path / "data/001/BF/W1")
    assert table.integers("Orientation") == [0, 0, 1, 1] and table.integers("PassID") == [0, 0, 1, 1]
    limits = (table.integers(name) for name in ("StartFrame", "EndFrame", "Ymin", "Ymax", "Xmin", "Xmax"))
    raw = np.load(walks / "001/walk1.npz")["arr_0"]
    for start, end, top, bottom, left, right in list(zip(*limits, strict=True))[:2]:
        assert raw[end, top : bottom + 1, left : right + 1].any()
        raw[start : end + 1, top : bottom + 1, left : right + 1] = 0
    assert not raw.any() and (tmp_path / "data/SIMULATED.txt").exists()


def test_single_steps_on_a_plate_form_strides(tmp_path):
    stepup.simulate_recordings(tmp_path / "plate", 1, walks=6, steps=1, cell_mm=MAT.cell_mm, hz=MAT.hz)
    np.save(tmp_path / "plate/001/walk7.npy", np.load(tmp_path / "plate/001/walk3.npz")["arr_0"] * 8)
    table = table_of(imported(tmp_path / "plate").root / "001/BF/W1")
    assert [name[8] for name in table.text("Recording")] == list("1324567")
    assert table.text("ExcludeReason") == [""] * 6 + ["outlier"]
    assert stepup.load_dataset(tmp_path / "data").training.independent.tolist() == [True, False, True, False]


def test_a_manifest_adds_conditions_sides_and_columns(walks, frames):
    np.savez(walks / "both.npz", a=frames, b=frames * 1.1)
    (walks / "list.csv").write_text(
        "File;Subject;Array;Footwear;Speed;Side;Note\n"
        "001\\walk1.npz;Zoë <b>;;high heels;fast;R;=1+1\n"
        "001/walk2.npz;zoë  <b>;;;;;x\n"
        "both.npz;7;b;;;;\n",
        "utf-8",
    )
    result = imported(walks / "list.csv")
    assert result.people == {"7": 7, "Zoë <b>": 8} and not stepup.check_dataset(result.root).faults
    assert table_of(result.root / "008/HIGH HEELS/FAST").text("Side") == ["Right", "Left"]
    assert table_of(result.root / "007/BF/W1").text("Side") == ["Left", "Right"]
    assert "'=1+1" in (result.root / "008/HIGH HEELS/FAST/metadata.csv").read_text("utf-8")
    assert "Zoë &lt;b&gt;" in result.page.read_text("utf-8") and "<b>" not in result.page.read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file\n001/walk1.npz", "no column person"),
        ("file,person\nabsent.npz,1", "'absent.npz' on line 2"),
        ("file,person\n001/walk1.npz,", "column 'person' has ''"),
        ("file,person\n001/walk1.npz,1\n./001/walk1.npz,2", "lines 2 and 3 name the same recording"),
        ("file,person\n001/walk1.npz,7\n001/walk2.npz,007", "one person or two"),
        ("file,person,footwear\n001/walk1.npz,1,../up", "column 'footwear'"),
        ("file,person,speed\n001/walk1.npz,1,s1", "mean standing"),
        ("file,person,exclude\n001/walk1.npz,1,1", "which the import writes itself"),
        ("file,person,array\n001/walk1.npz,1,b", "has no array 'b'"),
        ("file,person", "has no recordings"),
    ],
)
def test_a_bad_manifest_is_refused(walks, text, cause):
    (walks / "list.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        imported(walks / "list.csv")
    assert not (walks / "data").exists()


def test_whatever_is_not_imported_is_named(walks, cli, tmp_path):
    np.save(walks / "002/blank.npy", np.zeros((9, 9, 9)))
    (walks / "002/walk3.rsdb").write_bytes(b"\0")
    (walks / "003.zip").write_bytes(b"PK")
    (walks / "004").symlink_to("absent")
    (walks / "005").mkdir()
    (walks / "001/loop").symlink_to(walks / "001")
    (walks / "001/.DS_Store").touch()
    shutil.copy(walks / "001/walk1.npz", walks / "002/copy.npz")
    status, _, errors = cli("import", walks, *SETTINGS, "--output-dir", tmp_path / "data")
    assert status == 0 and len(errors.splitlines()) == 6
    for name in ("blank.npy", "walk3.rsdb", "003.zip", "004", "005", "copy.npz"):
        assert f"{name}: " in errors and f"{name}: " in (tmp_path / "data/import.html").read_text("utf-8")


def test_the_public_releases_raw_tree_keeps_its_conditions(walks):
    for condition in ("P1/W3", "P1/S1"):
        (walks / "150" / condition).mkdir(parents=True)
        shutil.copy(walks / "001/walk1.npz", walks / "150" / condition / "trial.npz")
    (walks / "150/P1/W3/pipeline_1.npz").touch()
    listing = stepup.find_recordings(walks)
    assert [(one.footwear, one.speed) for one in listing.recordings if one.person == "150"] == [("P1", "W3")]
    assert not listing.skipped


def test_wrong_settings_and_a_folder_in_use_write_nothing(walks, cli, tmp_path):
    status, _, errors = cli("import", walks, "--cell-mm", 24, "--hz", 40, "--output-dir", tmp_path / "data")
    assert status == 1 and "Check --cell-mm 24,24" in errors and list(tmp_path.iterdir()) == [walks]
    assert "is not empty" in cli("import", walks, *SETTINGS, "--output-dir", walks)[2]


def test_one_unit_serves_the_whole_import(walks):
    for path in walks.rglob("*.npz"):
        np.savez(path, np.load(path)["arr_0"] * (1000.0 if path.parent.name == "001" else 1))
    result = imported(walks)
    assert result.mat.unit == "Pa" and "--unit Pa was assumed" in result.warnings[0]
    assert ["002" in warning and "a force of" in warning for warning in result.warnings] == [False, True, True]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_from_an_old_zip_need_not_be_valid_text(walks):
    folder = (walks / "002").rename(walks / os.fsdecode(b"Zo\xeb"))
    (folder / "notes.doc").touch()
    assert imported(walks).people == {"001": 1, "Zo?": 2}


def test_a_large_import_is_split(walks, monkeypatch):
    monkeypatch.setattr(page, "FOOTSTEPS_PER_PAGE", 4)
    monkeypatch.setattr(trial, "MAX_STACKED_FOOTSTEPS", 3)
    root = imported(walks).root
    assert [(root / name).read_text("utf-8").count("<img") for name in ("import.html", "import-2.html")] == [2, 2]
    assert list(np.load(root / "001/BF/W1/pipeline_1.npz")) == list("0123") and not stepup.check_dataset(root).faults


def test_numbers_stay_the_ids():
    assert number_people(["Anna", "P3", "012", "P12", "Bo"]) == {"012": 12, "P3": 3, "Anna": 13, "P12": 14, "Bo": 15}


def test_settings_are_read_as_people_type_them():
    assert {parse_cell_mm(text) for text in ("7.62,5.08", "7.62 x 5.08", "7,62;5,08")} == {(7.62, 5.08)}
    for bad in (("7,62,5,08", 100), ("0.5", 100), ("5", 0.01), ("5", float("nan")), ("5", 100, "stone")):
        with pytest.raises(InputError):
            Mat(parse_cell_mm(bad[0]), *bad[1:])


def test_the_manuals_example_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parents[2] / "docs/mats.md").read_text("utf-8")
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", manual, re.DOTALL):
        if language == "python":
            exec(code, names := {})
        for line in code.splitlines() if language == "sh" else ():
            status, output, errors = cli(*shlex.split(line, comments=True)[1:])
            assert status == 0, errors
    assert names["strides"].shape == (2, 2, 101, 75, 40) and "EER" in output


def test_the_manuals_manifest_is_read(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/mats.md").read_text("utf-8")
    (manifest,) = re.findall(r"```text\n(.*?)```", manual, re.DOTALL)
    (tmp_path / "manifest.csv").write_text(manifest)
    (tmp_path / "monday").mkdir()
    for name in ("anna1.txt", "anna2.txt"):
        (tmp_path / "monday" / name).write_text("0 0 0 0\n")
    first, second = stepup.find_recordings(tmp_path / "manifest.csv").recordings
    assert (first.person, first.footwear, first.right, first.columns) == ("Anna", "SANDALS", None, {"Session": "1"})
    assert (second.speed, second.right) == ("W4", False)
