import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import LinearSVC

import gaitvideo
from eval import InputError, subject_folds
from gaitvideo.recognition import evaluation as evaluation_module
from gaitvideo.recognition.classify import CLASSIFIERS, knn, linear_features
from gaitvideo.recognition.projection import Projection, ProjectionOptions, compact
from gaitvideo.recognition.protocols import Splitter
from gaitvideo.signatures.signature import Signature
from gaitvideo.video.encode import write_video
from gaitvideo.video.simulate import film


def clusters(people, each, size=12, seed=0):
    rng, names = np.random.default_rng(seed), np.repeat(np.arange(people), each)
    return 5 * rng.normal(size=(people, size))[names] + rng.normal(size=(len(names), size)), names


def classify(name, gallery, people, probes):
    gallery, probes = linear_features(gallery, probes)
    return CLASSIFIERS[name](gallery, people, probes)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize(("people", "each"), [(2, 1), (2, 5), (6, 1), (6, 5)])
def test_every_classifier_separates_clusters(name, people, each):
    points, names = clusters(people, each + 1)
    probe = np.arange(len(names)) % (each + 1) == 0
    scores = classify(name, points[~probe], names[~probe], points[probe])
    assert scores.argmax(1).tolist() == list(range(people)) and np.isfinite(scores).all()


def test_the_svm_is_that_of_scikit_learn():
    points, names = clusters(6, 8)
    gallery, probes = linear_features(points[::2], points[1::2])
    expected = LinearSVC(C=10, dual=False).fit(gallery, names[::2]).decision_function(probes)
    assert classify("svm", points[::2], names[::2], points[1::2]) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("name", ["svm", "logistic"])
def test_many_people_are_fitted_in_blocks_and_still_told_apart(name, monkeypatch):
    monkeypatch.setattr("gaitvideo.recognition.classify.MAX_PEOPLE_FITTED_TOGETHER", 10)
    points, names = clusters(25, 4, size=60)
    assert (classify(name, points[::2], names[::2], points[1::2]).argmax(1) == names[1::2]).all()


def test_a_large_projection_from_a_sketch_gives_the_exact_scores():
    rng, names = np.random.default_rng(0), np.repeat(np.arange(60), 8)
    points = (rng.normal(size=(60, 500))[names] + rng.normal(size=(480, 500))) / np.arange(1, 501) ** 0.8
    options = ProjectionOptions.for_settings(gaitvideo.Settings())
    quick, exact = (
        Projection.fit(points, names, one)(points) for one in (options, replace(options, max_directions=None))
    )
    assert 0 < np.abs(quick @ quick.T - exact @ exact.T).max() < 0.02


def test_pca_is_that_of_scikit_learn():
    points, names = clusters(4, 6, size=40)
    ours = Projection.fit(points, names, ProjectionOptions(5, lda=False, by_angle=False))(points)
    assert np.abs(ours) == pytest.approx(np.abs(PCA(5).fit_transform(points)))


def test_compact_vectors_keep_their_products_and_their_zeros():
    points, _ = clusters(4, 3, size=300)
    points[5], points[7] = 0, points[6]
    short = compact(points)
    assert short.shape == (12, 10) and not short[5].any()
    assert short @ short.T == pytest.approx(points @ points.T)


def test_knn_by_hand():
    gallery = np.array([[0.0], [1], [2], [9], [4]])
    assert knn(gallery, np.array(list("aaaab")), np.array([[1.0]]))[0] == pytest.approx([1 - 1 / 3, 1 - 9 / 2])


def test_lda_finds_the_directions_that_scikit_learn_does():
    points, names = clusters(3, 200, size=5)
    ours = Projection.fit(points, names, ProjectionOptions(0, True, False))(points)
    theirs = LinearDiscriminantAnalysis().fit_transform(points, names)
    assert np.abs(np.corrcoef(ours.T, theirs.T)[[0, 1], [2, 3]]).min() > 0.999


@pytest.mark.parametrize(("pca", "lda", "width"), [(0, False, 12), (5, False, 5), (5, True, 3), (0.3, False, 1)])
def test_pca_and_lda_are_each_optional(pca, lda, width):
    points, names = clusters(4, 6)
    assert Projection.fit(points, names, ProjectionOptions.for_settings(gaitvideo.Settings("afh"), pca, lda))(
        points
    ).shape == (24, width)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 14)), max_size=40), st.integers(0, 9))
def test_no_group_and_no_tested_person_is_on_both_sides(rows, seed):
    rows += [(person, group) for person in range(4) for group in (0, 1)]
    groups = np.array([f"g{group}" for _, group in rows])
    splitter = Splitter([gaitvideo.Clip("a", f"p{person}") for person, _ in rows], groups)
    closed, disjoint = splitter.closed_set(), splitter.subject_disjoint(2, seed)
    for folds in closed, disjoint:
        assert sorted(np.concatenate([fold.probes for fold in folds])) == np.flatnonzero(splitter.probed).tolist()
        assert not any(set(groups[fold.gallery]) & set(groups[fold.probes]) for fold in folds)
    assert not any(set(groups[fold.fitting]) & set(groups[fold.probes]) for fold in closed)
    for fold in disjoint:
        assert not set(splitter.subjects[fold.fitting]) & set(splitter.subjects[[*fold.gallery, *fold.probes]])


def test_noise_is_recognised_no_better_than_chance(monkeypatch):
    """A projection fitted before the split would make these look separable."""
    vectors = np.random.default_rng(0).normal(size=(80, 360)).astype(np.float32)
    monkeypatch.setattr(evaluation_module, "extract_signatures", lambda *_: [Signature(v, 1, 1, 1, 0) for v in vectors])
    clips = [gaitvideo.Clip(f"{n}.mp4", f"p{n % 8}") for n in range(80)]
    for row in gaitvideo.evaluate(clips, gaitvideo.Settings("afh", magnitude_bins=1), pca=0).rows():
        assert row["error"] > 55 and row["eer"] > 35


def test_with_many_people_a_probe_makes_a_limited_number_of_claims(monkeypatch):
    points, names = clusters(60, 2, size=360)
    monkeypatch.setattr(evaluation_module, "extract_signatures", lambda *_: [Signature(v, 1, 1, 1, 0) for v in points])
    clips = [gaitvideo.Clip(f"{place}.mp4", f"p{name}") for place, name in enumerate(names)]
    evaluation = gaitvideo.evaluate(clips, gaitvideo.Settings("afh", magnitude_bins=1), pca=0, lda=False)
    result = evaluation.result("closed-set")
    assert (len(result.scores), result.labels.sum(), result.choices) == (120 * 50, 120, (60, 60))
    assert result.metrics["error"] == 0 and evaluation.open_set.people_enrolled == (20, 20)


def test_evaluate_gives_people_groups_and_strangers(run, manifest, clips, tmp_path):
    rows = run("evaluate", manifest, "--split-by", "take", "--json")[1]
    disjoint, closed = rows[0], rows[5]
    assert (disjoint["people"], closed["people"]) == (3, 6)
    assert [(group["group"], group["probes"]) for group in closed["groups"]] == [({"take": t}, 6) for t in "123"]
    assert np.mean([group["accuracy"] for group in closed["groups"]]) == pytest.approx(100 - closed["error"])
    out = run("evaluate", manifest, "--split-by", "take")[1]
    assert "Strangers given a name" in out and "Probed groups" in out

    # The same figure by hand: each half of the people is enrolled from two takes, and everyone is probed in the third.
    strangers, right = [], []
    for half, (_, rows) in enumerate(subject_folds([clip.subject for clip in clips], 2)):
        for take in "123":
            gallery = tmp_path / f"{half}-{take}"
            people = gaitvideo.enrol(
                [clips[i] for i in rows if clips[i].column("take") != take], gallery
            ).gallery.people
            for answer in gaitvideo.identify([clip for clip in clips if clip.column("take") == take], gallery):
                if answer.clip.subject in people:
                    right.append(answer.name == answer.clip.subject)
                else:
                    strangers.append(answer.name is not None)
    assert closed["open_set"]["strangers_named"] == pytest.approx(100 * np.mean(strangers))
    assert closed["open_set"]["named_rightly"] == pytest.approx(100 * np.mean(right)) and np.mean(right) > 0.65


def test_the_body_signature_beats_the_afh(manifest):
    body, afh = (gaitvideo.evaluate(manifest, gaitvideo.Settings(name)) for name in ("body", "afh"))
    assert body.result("closed-set").metrics["error"] < 15 < afh.result("closed-set").metrics["error"]
    assert body.result("subject-disjoint").metrics["eer"] < 15 < afh.result("subject-disjoint").metrics["eer"] / 2


def test_failed_clips_count_as_errors_and_are_listed(clips, tmp_path):
    write_video(tmp_path / "empty.mp4", film([], seconds=2))
    (tmp_path / "broken.mp4").write_text("broken")
    bad = [gaitvideo.Clip(tmp_path / name, clips[0].subject) for name in ("empty.mp4", "broken.mp4")]
    clean, evaluation = gaitvideo.evaluate(clips), gaitvideo.evaluate([*clips, *bad])
    for row, result in zip(evaluation.rows(), evaluation.results, strict=True):
        assert (row["failed"], row["probes"]) == (2, 20) and row["error"] >= 10 and row["fnmr@fmr1"] > 9.99
        assert result.labels.sum() == 20
    assert [error.path for error in evaluation.failures.values()] == [str(clip) for clip in bad]
    assert not clean.failures


def test_a_copy_or_an_overlap_is_never_its_own_match(clips, tmp_path):
    firsts = clips[::3]
    copies = [replace(clip, file=shutil.copy(clip.path, tmp_path / f"{clip.subject}.mp4")) for clip in firsts]
    overlaps = [replace(clip, first_frame=5, columns={"take": "2"}) for clip in firsts]
    for doubled, split_by in (copies, None), (overlaps, "take"):
        with pytest.raises(InputError, match="too few different walks"):
            gaitvideo.evaluate([*firsts, *doubled], split_by=split_by)


def test_few_people_and_single_recordings_are_explained(clips):
    evaluation = gaitvideo.evaluate(clips[:7])
    assert {result.protocol for result in evaluation.results} == {"closed-set"}
    assert "never probed: walker03" in evaluation.notes[0] and "subject-disjoint" in evaluation.notes[1]
    with pytest.raises(InputError, match="nobody is in two recordings"):
        gaitvideo.evaluate(clips[::3])
    with pytest.raises(InputError, match=r"no column 'day'.*file, subject, take"):
        gaitvideo.evaluate(clips, split_by="day")


def test_saved_scores_give_stepup_score_the_same_eer(manifest, tmp_path):
    from eval import eer
    from submissions.truth import read_truth

    evaluation = gaitvideo.evaluate(manifest, gaitvideo.Settings("afh"), split_by="take")
    evaluation.save_scores(tmp_path)
    for result in evaluation.results:
        truth = read_truth(tmp_path / result.protocol / "truth.csv")
        scores = np.loadtxt(tmp_path / result.protocol / f"{result.classifier}.txt")
        assert eer(truth.labels, scores) == pytest.approx(result.metrics["eer"])
        assert (scores.min(), scores.max()) == (0, 1) and set(truth.column("group")) == {"1", "2", "3"}


def test_names_stay_text_in_the_report_and_the_truth(clips, tmp_path):
    name = "=<script>$\\oops$"
    evaluation = gaitvideo.evaluate(
        [replace(clip, subject=name) for clip in clips[:3]] + clips[3:7] + [gaitvideo.Clip("<b>.mp4", "<i>")]
    )
    evaluation.save_report(tmp_path / "r.html")
    evaluation.save_scores(tmp_path)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "&lt;b&gt;.mp4" in page and "&lt;i&gt;" in page and "<script>" not in page
    assert page.count("<figure") == 5
    assert f",'{name}" in (tmp_path / "closed-set" / "truth.csv").read_text("utf-8")
