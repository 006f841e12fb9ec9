"""Files that releases 0.1 and 0.2 wrote. Never make them again: a change that breaks these tests needs a migration."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import stepup
import submissions
from stepup.recognition.link import system_key
from stepup.training.loop import Training
from submissions import read_submission

STORED = Path(__file__).with_name("version1")
RUN_OF_VERSION_2 = STORED.with_name("version2")
TINY = STORED / "tiny.py"


def test_a_checkpoint_gives_its_old_scores(small, tmp_path):
    stepup.make_submissions(small, STORED / "stopped/best.pt", tmp_path, top_k=[5], recipe=TINY)
    for old in (STORED / "zips").glob("*.zip"):
        assert read_submission(tmp_path / old.name).scores == pytest.approx(read_submission(old).scores, abs=1e-3)


def test_a_stopped_training_ends_with_its_old_weights(small, tmp_path):
    folder = shutil.copytree(STORED / "stopped", tmp_path / "stopped")
    ours, theirs = (
        torch.load(path)["weights"]
        for path in (stepup.train(small, folder, TINY, resume=True, float32=True).last, STORED / "unbroken.pt")
    )
    assert all(torch.allclose(ours[name], theirs[name], atol=1e-4) for name in theirs)


@pytest.mark.parametrize("stored", [STORED / "run", RUN_OF_VERSION_2], ids=["1", "2"])
def test_a_system_gives_its_old_scores(small, stored):
    system = stepup.load_system(stored, recipes=[TINY])
    enrolled, probed = np.load(small / "2 - Reference/reference_data.npz"), np.load(small / "3 - Probe/probe_data.npz")
    enrolments = [system.enrol([enrolled[str(row)], enrolled[str(row + 1)]]) for row in (0, 2, 4)]
    scores = [system.verify(enrolments[claim // 3], probed[str(claim)]).score for claim in range(9)]
    assert scores == pytest.approx(read_submission(stored / "submission.zip").scores, abs=1e-3)


def test_a_gallery_still_knows_its_system_of_version_2():
    assert system_key(stepup.load_system(RUN_OF_VERSION_2, recipes=[TINY])) == "5ab9a598740240d227454f33"


def test_a_run_of_version_2_is_scored_anew_without_training(small, tmp_path, monkeypatch):
    monkeypatch.delattr(Training, "step")
    folder = shutil.copytree(RUN_OF_VERSION_2, tmp_path / "run")
    result = stepup.run(small, folder, recipes=[TINY], members_at_once=1)
    assert result.members == 3 and all(
        pick.scoring.rivals for pick in stepup.load_system(folder, recipes=[TINY]).scorer.choice.picks.values()
    )


@pytest.mark.parametrize("has_probes", [True, False])
def test_a_finished_run_of_an_earlier_release_keeps_the_system_that_galleries_use(small, tmp_path, has_probes):
    data = shutil.copytree(
        small, tmp_path / "data", ignore=lambda *_: [] if has_probes else ["2 - Reference", "3 - Probe"]
    )
    options = {"steps": 1, "recipes": ["timing", TINY], "members_at_once": 1, "use_other_probes": has_probes}
    first = stepup.run(data, tmp_path / "run", **options)
    first.plan.write_text(json.dumps(json.loads(first.plan.read_text()) | {"format_version": 2}))
    written = first.system.stat().st_mtime_ns
    again = stepup.run(data, tmp_path / "run", **options)
    assert again.system.stat().st_mtime_ns == written and again.submission == first.submission
    assert again.estimates == first.estimates


def test_a_run_keeps_its_scores_and_is_upgraded_without_training(small, tmp_path, monkeypatch):
    monkeypatch.delattr(Training, "step")
    folder = shutil.copytree(STORED / "run", tmp_path / "run")
    kept = stepup.run(small, folder, 5, recipes=[TINY])
    assert kept.submission.read_bytes() == (STORED / "run/submission.zip").read_bytes() and kept.members == 3
    upgraded = stepup.run(small, folder, plan=folder / "plan.json", recipes=[TINY], members_at_once=1)
    assert upgraded.enrolled_fmr is not None
    old, new = (json.loads((place / "plan.json").read_text()) for place in (STORED / "run", folder))
    assert new["folds"] == old["held_out"] and [one["steps"] for one in new["members"]] == [40] * 3


def test_zips_are_fused_on_their_validation_scores():
    assert (
        submissions.fuse([STORED / "zips/prototype.zip", STORED / "zips/nearest.zip"]).provenance["weights_from"]
        == "validation"
    )
