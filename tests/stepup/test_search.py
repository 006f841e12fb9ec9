"""Anything in a data set that looks like data is either read or reported."""

import errno
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import stepup
from eval import InputError

TRAINING = "1 - Training"
PLACES = [f"{TRAINING}/003", f"{TRAINING}/003/BF", f"{TRAINING}/003/BF/W1", "2 - Reference", TRAINING]
FILES = [f"{TRAINING}/003/BF/W1/metadata.csv", f"{TRAINING}/003/BF/W1/pipeline_1.npz", "3 - Probe/probe_data.npz"]


def faults_of(root):
    try:
        return [str(fault) for fault in stepup.check_dataset(root).faults]
    except InputError as fault:
        return [str(fault)]


def assert_named(root, place, cause):
    """The fault must be reported by `check`, and by the loader that `train` and `run` use."""
    assert any(str(root / place) in fault and cause in fault for fault in faults_of(root)), faults_of(root)
    with pytest.raises(InputError, match=re.escape(cause)):
        stepup.load_dataset(root)


def without_privileges(*arguments):
    """Run `stepup` without the privileges of root, so that file permissions apply to it."""
    command = [sys.executable, "-m", "stepup", *map(str, arguments)]
    if os.name != "posix" or (os.geteuid() == 0 and not shutil.which("setpriv")):
        pytest.skip("permissions cannot be made to bind here")
    drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    return subprocess.run(drop + command, capture_output=True, text=True)


@pytest.mark.parametrize("name", ["P003", "003 (1)", "sub-03"])
def test_a_person_under_a_usual_other_name_is_read(data, copy, name):
    (copy / TRAINING / "003").rename(copy / TRAINING / name)
    assert not faults_of(copy)
    assert sorted(stepup.load_dataset(copy).training.person) == sorted(stepup.load_dataset(data).training.person)


@pytest.mark.parametrize(
    ("place", "moved_to", "named"),
    [
        (f"{TRAINING}/003", f"{TRAINING}/003_old", f"{TRAINING}/003_old"),
        (f"{TRAINING}/003", f"{TRAINING}/more/003", f"{TRAINING}/more"),
        (f"{TRAINING}/003", f"{TRAINING}/009/003", f"{TRAINING}/009"),
        (f"{TRAINING}/003", "003", "003"),
        (f"{TRAINING}/003", f"{TRAINING} (2)/003", f"{TRAINING} (2)"),
        (f"{TRAINING}/003/BF/W1", f"{TRAINING}/003/W1", f"{TRAINING}/003/W1"),
        (f"{TRAINING}/003/BF/W1", f"{TRAINING}/003/BF/W2/W1", f"{TRAINING}/003/BF/W2/W1"),
        ("3 - Probe", "3 - Probe (1)", "3 - Probe (1)"),
    ],
)
def test_misplaced_footsteps_are_named(copy, place, moved_to, named):
    os.renames(copy / place, copy / moved_to)
    assert_named(copy, named, "would not be read")


def test_a_second_download_of_a_person_is_named(copy):
    shutil.copytree(copy / TRAINING / "004", copy / TRAINING / "004 (1)")
    assert_named(copy, f"{TRAINING}/004 (1)", "same trial")


@pytest.mark.parametrize(("place", "form"), [*((place, "zip") for place in PLACES), (PLACES[0], "tar")])
def test_a_packed_folder_is_named_until_it_is_unpacked(copy, place, form):
    folder = copy / place
    packed = shutil.make_archive(folder, form, folder.parent, folder.name)
    assert not faults_of(copy)
    shutil.rmtree(folder)
    assert_named(copy, packed, "still packed")


@pytest.mark.parametrize("place", PLACES + FILES[:1])
def test_a_dead_link_is_named_and_a_live_one_followed(copy, tmp_path, place):
    target = (copy / place).rename(tmp_path / "other drive")
    (copy / place).symlink_to(target)
    assert not faults_of(copy) and stepup.check_dataset(copy).trials == 128
    target.rename(tmp_path / "unplugged")
    assert_named(copy, place, "is a link to")


@pytest.mark.parametrize(("place", "mode"), [*((place, 0) for place in PLACES + FILES), (PLACES[2], 0o444)])
def test_what_may_not_be_read_is_named(copy, place, mode):
    (copy / place).chmod(mode)
    result = without_privileges("check", "--dataset-root", copy)
    (copy / place).chmod(0o755)
    assert result.returncode == 1 and "damaged" not in result.stderr
    assert any(str(copy / place) in line and "permission denied" in line for line in result.stderr.splitlines())


def test_a_users_other_files_are_no_fault(copy, capsys):
    for name in ("results/notes.txt", f"{TRAINING}/__MACOSX/003/BF/W1/pipeline_1.npz", "mat/003/BF/W1/pipeline_1.mat"):
        (copy / name).parent.mkdir(parents=True)
        (copy / name).touch()
    with zipfile.ZipFile(copy / "1.zip", "w") as submission:
        submission.writestr("scores.txt", "0.5")
    (copy / "loop").symlink_to(copy / "loop")
    assert len(stepup.load_dataset(copy).training.people) == 8 and not capsys.readouterr().err


def test_people_who_are_left_out_are_named_before_training(copy, capsys):
    shutil.make_archive(copy / "download", "zip", copy / TRAINING, "003")
    shutil.rmtree(copy / TRAINING / "003")
    for table in (copy / TRAINING / "004").rglob("metadata.csv"):
        table.write_text(table.read_text().replace(",0\n", ",1\n"))
    stepup.load_dataset(copy)
    for said in (capsys.readouterr().err, " ".join(stepup.check_dataset(copy).notes)):
        assert "people 3 are not unpacked" in said and "004: has no strides" in said


def test_only_an_excluded_row_may_leave_its_side_blank(copy):
    table = copy / FILES[0]
    header, _, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, "3,BF,W1,0,,,1", *rows]))
    assert not faults_of(copy)
    table.write_text("\n".join([header, "3,BF,W1,0,0,,0", *rows]))
    assert_named(copy, FILES[0], "'Side' has no value on line 2")


def test_an_empty_trial_is_accepted_only_with_an_empty_table(copy):
    np.savez_compressed(copy / FILES[1], [])
    assert "holds 0 footsteps, but its metadata has 4 rows" in faults_of(copy)[0]
    (copy / FILES[0]).write_text((copy / FILES[0]).read_text().splitlines()[0])
    assert not stepup.check_dataset(copy, deep=True).faults


def write_workbook(path):
    with zipfile.ZipFile(path, "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")


@pytest.mark.parametrize("place", FILES)
def test_a_workbook_is_called_a_workbook(copy, place):
    write_workbook(copy / place)
    assert ["is an Excel workbook" in fault for fault in faults_of(copy)] == [True]


def test_a_workbook_beside_a_missing_table_is_named(copy):
    (copy / FILES[0]).unlink()
    write_workbook((copy / FILES[0]).with_suffix(".xlsx"))
    assert_named(copy, FILES[0], "metadata.xlsx is there (an Excel workbook")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"<!doctype html>Sign in", "is a web page"), (b"\x93NUMPY\1\0", "is a NumPy array"), (b"", "is empty")],
)
def test_another_file_in_place_of_an_archive_is_not_called_damaged(copy, content, cause):
    (copy / FILES[1]).write_bytes(content)
    assert cause in faults_of(copy)[0]


@pytest.mark.parametrize("command", ["holdout", "simulate"])
def test_output_goes_into_an_empty_folder_whose_parent_is_read_only(data, tmp_path, command):
    output = tmp_path / "parent" / "output"
    output.mkdir(parents=True)
    output.parent.chmod(0o555)
    small = ["--people", 1, "--test-people", 2, "--footsteps", 3]
    arguments = [command, *(["--dataset-root", data] if command == "holdout" else small), "--output-dir"]
    done, refused = without_privileges(*arguments, output), without_privileges(*arguments, output.with_name("new"))
    output.parent.chmod(0o755)
    assert done.returncode == 0 and not faults_of(output) and not list(output.glob(".*"))
    assert "where you may write" in refused.stderr


def test_output_goes_into_a_newly_mounted_drive(data, tmp_path, monkeypatch):
    drive, rename = tmp_path / "drive", Path.rename
    (drive / "lost+found").mkdir(parents=True)

    def rename_within_one_drive(source, target):
        if source.is_relative_to(drive) != target.is_relative_to(drive):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_within_one_drive)
    assert not faults_of(stepup.holdout(data, drive).root)
