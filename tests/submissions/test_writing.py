import json
import math
import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from eval import InputError
from submissions import Submission, Validation, check_submission, claims_fingerprint, read_submission, write_submission


@pytest.fixture
def written(tmp_path, systems):
    submission = replace(systems(2)[1][0], provenance={"recipe": "compact", "k": np.int64(400)}, claims="probe set")
    write_submission(path := tmp_path / "zips à moi" / "a.zip", submission)
    return path, submission


def test_everything_comes_back_and_no_member_is_added(written):
    path, submission = written
    found = read_submission(path)
    assert (found.provenance, found.claims, found.notes) == ({"recipe": "compact", "k": 400}, "probe set", [])
    np.testing.assert_equal(vars(found.validation), vars(submission.validation))
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["scores.txt", "threshold.txt"]
    assert check_submission(path, 4000, "probe set") == []
    assert "different claim list" in str(check_submission(path, 4000, "another"))


@pytest.mark.parametrize("names", [np.arange(1001, 1016), np.array(["Zoë", "007"]), np.arange(30_000)])
def test_claimed_ids_and_keys_come_back(written, names):
    path, submission = written
    rng = np.random.default_rng(0)
    claimed, keys = rng.choice(names, 20_000), rng.integers(-(2**63), 2**63 - 1, 2000)
    validation = replace(submission.validation, keys=keys)
    write_submission(path, Submission(rng.random(20_000), 0.5, validation=validation, claimed=claimed))
    found = read_submission(path)
    assert np.array_equal(found.claimed, claimed) and found.claims == claims_fingerprint(claimed)
    assert np.array_equal(found.validation.keys, keys)
    # The IDs of a competition fit in the zip itself.
    assert (read_submission(path.rename(path.parents[1] / "alone.zip")).claimed is None) == (len(names) > 1000)


def test_a_zip_of_format_version_1_opens_whole():
    found = read_submission(Path(__file__).parent / "data" / "version1" / "a.zip")
    assert (found.scores.tolist(), found.threshold, found.notes) == ([0.25, 1 / 3, 0.75], 0.5, [])
    assert (found.provenance, found.claims) == ({"recipe": "compact"}, claims_fingerprint([1001, 1002, 1001]))
    expected = Validation([1, 0, 1, 0], [0.9, 0.2, 0.6, 0.4], [1, 1, 2, 2], [1, 2, 2, 1], "held out")
    np.testing.assert_equal(vars(found.validation), vars(expected))


def test_no_digit_is_lost(tmp_path):
    scores = np.append(np.random.default_rng(0).random(500) ** 40, [0, 5e-324, np.nextafter(1, 0), 1])
    write_submission(tmp_path / "a.zip", Submission(scores, 1 / 3))
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert np.array_equal(np.loadtxt(archive.open("scores.txt")), scores)
        assert float(archive.read("threshold.txt")) == 1 / 3


def test_writing_is_repeatable(written, tmp_path, monkeypatch):
    path, _ = written
    monkeypatch.setattr("time.time", lambda: 2e9)
    write_submission(tmp_path / "later.zip", read_submission(path))
    assert (tmp_path / "later.zip").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("scores", "threshold", "provenance", "message"),
    [
        ([1.5], 0.5, {}, "outside"),
        ([0.5], 50, {}, "outside"),
        ([math.nan], 0.5, {}, "NaN"),
        ([0.5], math.nan, {}, "no threshold"),
        ([0.5], 0.5, {"log": "x" * 70_000}, "64 KB"),
    ],
)
def test_what_would_fail_is_not_written(tmp_path, scores, threshold, provenance, message):
    with pytest.raises(InputError, match=message):
        write_submission(tmp_path / "a.zip", Submission(scores, threshold, provenance))
    assert not list(tmp_path.iterdir())


def test_figures_that_json_lacks_are_recorded_as_null(tmp_path):
    write_submission(tmp_path / "a.zip", Submission([0.5], 0.5, {"eer": math.nan}))
    assert read_submission(tmp_path / "a.zip").provenance == {"eer": None}


def test_validation_scores_follow_a_renamed_zip_and_never_an_overwritten_one(written):
    path, submission = written
    renamed = path.rename(path.with_name("b.zip"))
    write_submission(path, replace(submission, validation=None))
    assert read_submission(path).validation is None
    assert np.array_equal(read_submission(renamed).validation.scores, submission.validation.scores)


def test_changed_validation_scores_are_left_out_with_a_note(written):
    path, _ = written
    (saved,) = path.parent.glob("validation/*")
    saved.write_text(saved.read_text().replace("0.3", "0.4"))
    found = read_submission(path)
    assert found.validation is None and "missing or damaged" in found.notes[0]


@pytest.mark.parametrize(("change", "note"), [({"scores": "0" * 24}, "edited"), ({"version": 99}, "cannot read")])
def test_provenance_that_does_not_fit_is_left_out_with_a_note(written, change, note):
    path, _ = written
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = json.dumps(json.loads(archive.comment) | change).encode()
    found = read_submission(path)
    assert (found.validation, found.provenance) == (None, {}) and note in found.notes[0]


REWRITE = """
import os, sys, zipfile, submissions
new = submissions.read_submission(sys.argv[1])
new.scores /= 2
new.validation.scores /= 2
{fault}
submissions.write_submission(sys.argv[1], new)
"""
KILL = "zipfile.ZipFile.close = lambda self: os._exit(9)"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"


@pytest.mark.parametrize(
    "fault", [KILL, pytest.param(FULL_DISK, marks=pytest.mark.skipif(os.name != "posix", reason="needs a size limit"))]
)
def test_a_failed_write_keeps_the_old_zip_and_a_rerun_mends_it(written, fault):
    path, old = written
    for step, factor in ((fault, 1), ("", 0.5)):
        ended = subprocess.run([sys.executable, "-c", REWRITE.format(fault=step), path], capture_output=True, text=True)
        assert bool(ended.returncode) == bool(step)
        assert ("cannot be written" in ended.stderr) == (step == FULL_DISK)
        found = read_submission(path)
        assert np.array_equal(found.scores, old.scores * factor)
        assert np.array_equal(found.validation.scores, old.validation.scores * factor)


def test_a_claim_list_is_known_by_its_order_not_its_spelling():
    assert claims_fingerprint(np.array([7, 1001])) == claims_fingerprint(["007", "1001.0"])
    assert claims_fingerprint([7, 1001]) != claims_fingerprint([1001, 7])
