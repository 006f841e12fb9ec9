import json

import numpy as np
import pytest

import stepup
from eval import InputError, eer, fit_threshold
from stepup.data.protocol import competition_claims
from stepup.models import embed
from submissions import Submission, check_submission, read_submission, read_truth, write_submission
from submissions.scales import real_to_score


def scores(root, checkpoint, folder, **options):
    made = stepup.make_submissions(root, checkpoint, folder, **{"top_k": [20]} | options)
    return np.stack([read_submission(one.path).scores for one in sorted(made, key=lambda one: one.name)])


def test_the_map_to_scores_makes_no_ties():
    mapped = real_to_score(np.array([-1e6, -1e6 + 1, -50, 0, 1e-9, 50, 51, 1e6, 1e6 + 1]))
    assert (np.diff(mapped) > 0).all() and mapped[0] > 0 and mapped[-1] < 1


def test_the_command_writes_valid_zips_best_first(data, checkpoint, tmp_path, cli):
    places = ["--dataset-root", data, "--checkpoint", checkpoint, "--output-dir", tmp_path]
    status, output, _ = cli("make-submissions", "--top-k", 10, 20, *places, "--json")
    made, labels = json.loads(output), read_truth(data / "truth.txt").labels
    snorm = {f"snorm_top{k}_{pool}.zip" for k in (10, 20) for pool in ("mean", "max")}
    assert status == 0 and {path.name for path in tmp_path.glob("*.zip")} == {
        "best.zip",
        "prototype.zip",
        "nearest.zip",
        *snorm,
    }
    assert [one["val_eer"] for one in made] == pytest.approx(sorted(one["val_eer"] for one in made))
    for one in made:
        submission = read_submission(one["path"])
        assert not check_submission(one["path"], len(labels)) and eer(labels, submission.scores) < 45
        assert set(submission.validation.people.astype(int)) == {5, 6, 7, 8}
        fitted = fit_threshold(submission.validation.labels, submission.validation.scores)
        assert submission.threshold == (0.5 if one["name"] == "best" else fitted)
    cohort = read_submission(tmp_path / "nearest.zip").provenance["cohort"]
    assert cohort == len(stepup.load_dataset(data).training.of_people([1, 2, 3, 4]))
    assert cli("check", made[0]["path"], "--dataset-root", data)[0] == 0


def test_a_score_ignores_order_batch_size_and_other_probes(data, copy, checkpoint, tmp_path):
    archive, table = copy / "3 - Probe/probe_data.npz", copy / "3 - Probe/probe_metadata.csv"
    with np.load(archive) as arrays:
        kept = {str(key): arrays[str(key)] for key in reversed(range(20))}
    np.savez(archive, **kept | {"19": np.zeros_like(kept["19"])})
    header, *rows = table.read_text().split()
    table.write_text("\n".join([header, *rows[19::-1]]))
    few = scores(copy, checkpoint, tmp_path / "few", batch_size=3)
    assert np.allclose(few[:, :19], scores(data, checkpoint, tmp_path / "all")[:, :19], atol=1e-5)


def test_embeddings_are_computed_once_even_across_an_interruption(copy, checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(embed, "BLOCK", 32)
    monkeypatch.setenv("STEPUP_CACHE", str(tmp_path / "cache"))
    compute, done = embed.embed_rows, []

    def counted(model, prepared, rows, *rest):
        done.append((prepared.strides.feet[rows].tobytes(), prepared.strides.sources[0].path))
        if len(done) == 3:
            raise KeyboardInterrupt
        return compute(model, prepared, rows, *rest)

    monkeypatch.setattr(embed, "embed_rows", counted)
    with pytest.raises(KeyboardInterrupt):
        scores(copy, checkpoint, tmp_path)
    first = scores(copy, checkpoint, tmp_path)
    assert np.array_equal(scores(copy, checkpoint, tmp_path, top_k=[5])[:2], first[:2])
    assert len(done) == len(set(done)) + 1


def test_a_model_that_knows_the_enrolled_people_is_refused(data, checkpoint, tmp_path):
    local = stepup.holdout(data, tmp_path / "local", test_people=[1, 2])
    with pytest.raises(InputError, match="people 1, 2, who are enrolled"):
        stepup.make_submissions(local.root, checkpoint, tmp_path)


def test_a_users_zip_is_kept_and_an_earlier_models_zips_are_not(data, checkpoint, tmp_path):
    write_submission(mine := tmp_path / "prototype.zip", Submission(np.array([0.5]), 0.5))
    with pytest.raises(InputError, match="would be replaced"):
        stepup.make_submissions(data, checkpoint, tmp_path)
    assert list(tmp_path.iterdir()) == [mine]
    mine.rename(tmp_path / "snorm_top7_max.zip")
    stepup.make_submissions(data, checkpoint, tmp_path, top_k=[5])
    (tmp_path / "snorm_top5_mean.zip").rename(tmp_path / "favourite.zip")
    made = stepup.make_submissions(data, checkpoint.with_name("last.pt"), tmp_path, top_k=[6])
    kept = {tmp_path / "snorm_top7_max.zip", tmp_path / "favourite.zip"}
    assert set(tmp_path.glob("*.zip")) == kept | {one.path for one in made}


def test_a_blank_probe_is_rejected_even_by_a_blank_enrolment(copy, checkpoint, tmp_path):
    references, probes = stepup.load_dataset(copy).competition()
    for name, blank in (("reference", np.flatnonzero(references.person == probes.person[0])), ("probe", [0])):
        with np.load(path := next(copy.glob(f"*/{name}_data.npz"))) as arrays:
            changed = {key: arrays[key] * (int(key) not in blank) for key in arrays}
        np.savez_compressed(path, **changed)
    found = scores(copy, checkpoint, tmp_path)
    assert np.array_equal(found.any(0), probes.person != probes.person[0])


def test_a_checkpoint_becomes_a_system_with_the_scores_of_its_best_zip(data, checkpoint, tmp_path):
    stepup.make_submissions(data, checkpoint, tmp_path, top_k=[9])
    system, sides = stepup.load_system(tmp_path / "best-system.pt"), stepup.load_dataset(data).competition()
    found = system.scorer.scores(*map(system.transformed, sides), competition_claims(*sides))
    assert np.allclose(found, read_submission(tmp_path / "best.zip").scores, atol=1e-5)
    with pytest.raises(InputError, match=r"is a system .*, not a stepup checkpoint"):
        stepup.make_submissions(data, tmp_path / "best-system.pt", tmp_path)
    with pytest.raises(InputError, match="is a stepup checkpoint, not a system"):
        stepup.load_system(checkpoint)
