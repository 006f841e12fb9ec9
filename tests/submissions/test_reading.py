import subprocess
import sys
import zipfile

import numpy as np
import pytest

from eval import InputError
from eval.support.tables import MAX_ROWS
from submissions import check_submission, read_submission
from submissions.archive import MAX_ZIP_BYTES

SCORES, GOOD = "0.25\n0.5\n1\n", {"scores.txt": "0.25\n0.5\n1\n", "threshold.txt": "0.5\n"}


def with_scores(text):
    return GOOD | {"scores.txt": text}


@pytest.mark.parametrize(
    "members",
    [
        GOOD,
        with_scores("2.5e-01\r\n 0.5 \r\n\r\n1"),
        GOOD | {"__MACOSX/._scores.txt": "x", "notes.md": "x", "old/scores.txt": "0", "old/metadata": ""},
    ],
)
def test_what_the_leaderboard_takes_passes(make_zip, members):
    assert check_submission(make_zip(members), 3) == []
    assert read_submission(make_zip(members)).scores.tolist() == [0.25, 0.5, 1]


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({f"run 1/{name}": text for name, text in GOOD.items()}, "inside the folder 'run 1'"),
        ({f"run\\{name}": text for name, text in GOOD.items()}, "inside the folder 'run'"),
        ({name.title(): text for name, text in GOOD.items()}, "letter case"),
        (GOOD | {"metadata.yaml": ""}, "code submission"),
        (GOOD | {"threshold.txt": "0,5"}, "decimal comma"),
        (GOOD | {"threshold.txt": "threshold\n0.5"}, "header"),
        (GOOD | {"threshold.txt": "0.5\n\n"}, "blank line"),
        (with_scores("\ufeff" + SCORES), "BOM"),
        (with_scores(SCORES.encode("utf-16")), "UTF-16"),
        (with_scores("score\n" + SCORES), "header"),
        (with_scores("Model 3, second run\n\nsimilarity\n" + SCORES), "header"),
        (with_scores(SCORES.replace(".", ",")), "decimal comma"),
        (with_scores('"0.25"\n"0.5"\n"1"\n'), "quotes"),
        (with_scores("0.25,,\n0.5,,\n1,,\n,,\n"), "separators"),
        (with_scores("Index;Score\n2;1\n0;0,25\n1;0,5\n"), "other columns"),
    ],
)
def test_what_is_unambiguous_is_read_and_its_fault_reported(make_zip, members, fault):
    submission = read_submission(path := make_zip(members))
    assert (submission.scores.tolist(), submission.threshold) == ([0.25, 0.5, 1], 0.5)
    assert fault in str(submission.upload_faults)
    assert list(map(str, check_submission(path))) == list(map(str, submission.upload_faults))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"threshold.txt": "0.5"}, "no scores.txt"),
        ({"a/scores.txt": SCORES, "b/scores.txt": SCORES}, "more than one"),
        (with_scores(""), "holds no score"),
        (with_scores("nan\n0.5\n1"), "'nan' on line 1"),
        (with_scores("#N/A\n0.5\n1"), "'#N/A' on line 1"),
        (with_scores("about 0.2\n0.5\n1"), "0.2' on line 1"),
        (with_scores("Index\n0\n1\n"), "none named"),
        (with_scores("0.2\ninf\n1"), "'inf' on line 2"),
        (with_scores("0.2\n1_0\n1"), "'1_0' on line 2"),
        (with_scores("0,1\n1,0\n2,1\n"), "several columns"),
        (with_scores("0.1,0.2,0.3"), "several columns"),
        (with_scores("0.1 0.2\n0.3 0.4"), "line 1"),
        (with_scores("high\n" * 60), "'high' on line 1,"),
        (with_scores("score\nhigh\nlow\n0.5\n"), "'high' on line 2,"),
        ({"xl/workbook.xml": ""}, "is an Excel workbook"),
        (GOOD | {"threshold.txt": "0.5\n0.6"}, "holds 2 numbers"),
    ],
)
def test_what_is_unclear_is_refused(make_zip, members, message):
    with pytest.raises(InputError, match=rf"made\.zip.*{message}"):
        read_submission(make_zip(members))
    assert str(check_submission(make_zip(members))).count(message) == 1


def test_check_reports_every_fault_at_once(make_zip):
    path = make_zip({"run/scores.txt": "\ufeffscore\n0,5\n7\n", "metadata": ""})
    found = " ".join(map(str, check_submission(path, expected_count=3)))
    for fault in ("code submission", "folder", "no threshold.txt", "BOM", "header", "comma", "[0, 1]", "2 scores"):
        assert fault in found


def test_plain_files_and_folders(tmp_path):
    for name, text in (GOOD | {"other.txt": SCORES}).items():
        (tmp_path / name).write_text(text)
    assert read_submission(tmp_path).threshold == read_submission(tmp_path / "scores.txt").threshold == 0.5
    assert not read_submission(tmp_path / "other.txt").has_threshold
    assert [fault.cause for fault in check_submission(tmp_path / "other.txt")] == ["is not a zip"]
    assert "cannot be read" in str(check_submission(tmp_path / "absent.zip"))


def test_a_cut_or_damaged_zip_is_never_misread(make_zip):
    whole = (path := make_zip(GOOD)).read_bytes()
    for place in range(len(whole)):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            assert check_submission(path) or read_submission(path).scores.tolist() == [0.25, 0.5, 1]


def test_unusual_compression_is_refused(make_zip):
    assert "compression" in str(check_submission(make_zip(GOOD, zipfile.ZIP_BZIP2)))


CHECK_UNDER_A_MEMORY_CAP = """
import resource, sys, psutil, submissions
cap = psutil.Process().memory_info().vms + 100 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print(submissions.check_submission(sys.argv[1]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with a Linux limit")
@pytest.mark.parametrize(
    ("size", "declared", "message"),
    [
        (MAX_ZIP_BYTES, None, "limit of 256 MB"),
        (2**27, 10, "not a whole zip"),
        (2 * MAX_ROWS, None, "10,000,000 lines"),
    ],
)
def test_oversized_zips_are_refused_under_a_memory_cap(tmp_path, size, declared, message):
    with zipfile.ZipFile(path := tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("scores.txt", "w") as member:
            for _ in range(size // 2**20 + 1):
                member.write(b"0\n" * 2**19)
        if declared:
            archive.getinfo("scores.txt").file_size = declared
    command = [sys.executable, "-c", CHECK_UNDER_A_MEMORY_CAP, path]
    assert message in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("year", [2025, 2026])
def test_the_organisers_examples_pass(real_data, year):
    path = real_data / "scores" / f"organisers_{year}.zip"
    assert check_submission(path, 10_000) == []
    with zipfile.ZipFile(path) as archive:
        assert np.array_equal(read_submission(path).scores, np.loadtxt(archive.open("scores.txt")))
