"""Single footsteps with a `Side` column."""

import shutil

import numpy as np
import pytest

import stepup
from eval import InputError, eer
from eval.support.tables import read_table
from stepup.data.protocol import validation_claim_set
from submissions import read_submission, read_truth


@pytest.fixture(scope="module")
def single(data, tmp_path_factory):
    return stepup.holdout(data, tmp_path_factory.mktemp("2025") / "data", test_people="6-8", edition=2025).root


def arrays(root, part):
    sides = read_table(next(root.glob(f"*/{part}_metadata.csv")), ["Side"]).text("Side")
    return np.load(next(root.glob(f"*/{part}_data.npz"))), sides


def test_holdout_and_simulate_write_the_layout(single, tmp_path, cli):
    flags = ["--people", 2, "--test-people", 2, "--footsteps", 3, "--edition", 2025]
    assert cli("simulate", "--output-dir", tmp_path, *flags)[0] == 0
    assert not stepup.check_dataset(tmp_path).faults and arrays(tmp_path, "probe")[0]["0"].shape == (101, 75, 40)
    found, (_, sides) = stepup.check_dataset(single, deep=True), arrays(single, "reference")
    assert not found.faults and found.strides == found.footsteps - found.excluded
    assert sides.count("Left") == sides.count("Right") == 5 * found.enrolled


def test_folds_enrol_each_side_and_compare_within_it(single):
    trials = validation_claim_set(stepup.load_dataset(single).training)
    claims, side = trials.claims, trials.strides.side
    assert all(len(rows) == 5 and len(set(side[rows])) == 1 for rows in claims.enrolments)
    assert np.array_equal(side[claims.probe], side[claims.first_references][claims.target]) and len(set(side)) == 2


def test_a_checkpoint_compares_a_probe_with_references_of_its_side(single, checkpoint, tmp_path):
    trained = stepup.train(single, tmp_path, "compact", epochs=2, batch_size=16, val_people="4-5")
    stepup.make_submissions(single, trained.best, tmp_path, top_k=[9])
    assert eer(read_truth(single / "truth.csv").labels, read_submission(tmp_path / "best.zip").scores) < 35
    found, (references, probes) = (
        stepup.embed(single, trained.best, tmp_path / "e.npz"),
        stepup.load_dataset(single).competition(),
    )
    own = (references.person == probes.person[:, None]) & (references.side == probes.side[:, None])
    nearest = np.where(own, found["probes"] @ found["references"].T, -1).max(1)
    assert np.allclose(read_submission(tmp_path / "nearest.zip").scores, (1 + nearest) / 2, atol=1e-5)
    stepup.make_submissions(single, embeddings=tmp_path / "e.npz", output_dir=tmp_path / "file", top_k=[9])
    assert np.allclose(*(read_submission(one / "best.zip").scores for one in (tmp_path, tmp_path / "file")), atol=1e-3)
    with pytest.raises(InputError, match="has single footsteps"):
        stepup.make_submissions(single, checkpoint, tmp_path)


def test_run_gives_a_system_that_takes_sides(single, tmp_path):
    result = stepup.run(single, tmp_path, steps=3, folds=2, recipes=["profile", "compact"], members_at_once=1)
    scores, system = read_submission(result.submission).scores, stepup.load_system(result.system)
    assert eer(read_truth(single / "truth.csv").labels, scores) < 35
    (enrolled, sides), (probed, probe_sides) = arrays(single, "reference"), arrays(single, "probe")
    references, probes = stepup.load_dataset(single).competition()
    rows = {person: np.flatnonzero(references.person == person) for person in references.people}
    people = {who: system.enrol([enrolled[str(row)] for row in own], np.array(sides)[own]) for who, own in rows.items()}
    for claim in (probe_sides.index("Left"), probe_sides.index("Right")):
        decision = system.adapt(people).verify(people[probes.person[claim]], probed[str(claim)], probe_sides[claim])
        assert decision.score == pytest.approx(scores[claim], abs=1e-3)
    with pytest.raises(InputError, match="Left"):
        system.verify(people[probes.person[0]], probed["0"])


def test_the_public_release_trains_for_either_edition_and_remembers_which(data, tmp_path):
    release = shutil.copytree(data / "1 - Training", tmp_path / "release")
    settings = {"sample_size": (24, 20, 20), "batch_size": 16, "val_people": [7, 8]}
    stepup.train(release, tmp_path / "run", **settings, max_steps=1, edition=2025)
    assert (
        stepup.load_checkpoint(stepup.train(release, tmp_path / "run", resume=True, max_steps=2).last).recipe.feet == 1
    )
    with pytest.raises(InputError, match="has strides"):
        stepup.train(data, tmp_path / "other", edition=2025)


def test_a_side_column_that_is_the_wrong_way_round_is_named(single, tmp_path):
    copy = shutil.copytree(single, tmp_path / "copy")
    table = copy / "3 - Probe/probe_metadata.csv"
    table.write_text(table.read_text().replace("Left", "R").replace("Right", "L"))
    assert "left and right swapped" in stepup.check_dataset(copy, deep=True).faults[0].cause
