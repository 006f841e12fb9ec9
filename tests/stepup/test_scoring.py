import json

import numpy as np
import pytest
import torch

import stepup
from eval import InputError, eer, fit_threshold
from stepup.data.protocol import Claims
from stepup.experiment import backends
from stepup.experiment.whitening import fit_whitening
from stepup.models import embed
from submissions import check_submission, read_submission, read_truth


def scores(root, checkpoint, folder, **options):
    made = stepup.make_submissions(root, checkpoint, folder, **{"top_k": [20]} | options)
    return np.stack([read_submission(one.path).scores for one in sorted(made, key=lambda one: one.name)])


@pytest.mark.parametrize("cohort_size", [40, 5000])
def test_every_score_follows_its_definition(monkeypatch, cohort_size):
    monkeypatch.setattr(backends, "COSINES_PER_PASS", 3 * cohort_size)
    monkeypatch.setattr(backends, "COHORT_BLOCK", 1500)
    rng = np.random.default_rng(0)
    references, probes, cohort = (backends.unit(rng.normal(size=(n, 8)).astype("f")) for n in (5, 7, cohort_size))
    claims = Claims([np.array([0, 3]), np.array([1, 2, 4])], rng.permutation(7), rng.integers(2, size=7))
    found = backends.candidate_scores(references, probes, claims, cohort, [5, 9])
    for claim, (probe, target) in enumerate(zip(probes[claims.probe], claims.target, strict=True)):
        own = references[claims.enrolments[target]]
        expected = {"prototype": (1 + probe @ backends.unit(own.mean(0))) / 2, "nearest": (1 + max(own @ probe)) / 2}
        for k in (5, 9):
            tops = [[np.sort(cohort @ side)[-k:] for side in (probe, reference)] for reference in own]
            z = [
                np.mean([(s - top.mean()) / (top.std() + 1e-6) for top in two])
                for s, two in zip(own @ probe, tops, strict=True)
            ]
            expected[f"snorm_top{k}_mean"], expected[f"snorm_top{k}_max"] = backends.real_to_score([np.mean(z), max(z)])
        assert {name: values[claim] for name, values in found.items()} == pytest.approx(expected, abs=1e-5)


def test_the_map_to_scores_makes_no_ties():
    mapped = backends.real_to_score(np.array([-1e6, -1e6 + 1, -50, 0, 1e-9, 50, 51, 1e6, 1e6 + 1]))
    assert (np.diff(mapped) > 0).all() and mapped[0] > 0 and mapped[-1] < 1


def test_whitening_removes_what_varies_within_a_person():
    rng, people = np.random.default_rng(0), np.arange(600) // 20
    embeddings = (rng.normal(size=(30, 12))[people] + rng.normal(size=(600, 12)) * ([9] * 2 + [0.3] * 10)).astype("f")
    whitening = fit_whitening(embeddings[:400], people[:400], parts=1)
    same = (people[400:, None] == people[400:]).ravel()
    before, after = backends.unit(embeddings[400:]), whitening.scale(whitening.project(embeddings[400:]), 0.01)
    assert eer(same, (after @ after.T).ravel()) < 5 < 25 < eer(same, (before @ before.T).ravel())


def test_the_command_writes_valid_zips_best_first(data, checkpoint, tmp_path, cli):
    places = ["--dataset-root", data, "--checkpoint", checkpoint, "--output-dir", tmp_path]
    status, output, _ = cli("make-submissions", "--top-k", 10, 20, *places, "--json")
    made, labels = json.loads(output), read_truth(data / "truth.txt").labels
    snorm = {f"snorm_top{k}_{pool}.zip" for k in (10, 20) for pool in ("mean", "max")}
    assert status == 0 and {path.name for path in tmp_path.glob("*.zip")} == {"prototype.zip", "nearest.zip", *snorm}
    assert [one["val_eer"] for one in made] == sorted(one["val_eer"] for one in made)
    for one in made:
        submission = read_submission(one["path"])
        assert not check_submission(one["path"], len(labels)) and eer(labels, submission.scores) < 45
        assert set(submission.validation.people.astype(int)) == {5, 6, 7, 8}
        assert submission.threshold == fit_threshold(submission.validation.labels, submission.validation.scores)
    assert submission.provenance["cohort"] == len(stepup.load_dataset(data).training.of_people([1, 2, 3, 4]))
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


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")
def test_cuda_scores_are_the_cpus(data, checkpoint, tmp_path):
    on_cpu, on_gpu = (scores(data, checkpoint, tmp_path / device, device=device) for device in ("cpu", "cuda"))
    assert np.allclose(on_cpu, on_gpu, atol=5e-3)
