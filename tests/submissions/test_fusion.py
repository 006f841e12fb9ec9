import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import rankdata, zscore
from sklearn.linear_model import LogisticRegression

import eval
from submissions import Submission, check_submission, fuse, write_submission
from submissions.weights import held_out_scores, logistic_weights


def unvalidated(inputs):
    return [replace(one, validation=None) for one in inputs]


@pytest.mark.parametrize("ties", ["average", "ordinal"])
def test_rank_fusion_is_the_weighted_mean_rank(ties):
    a, b = np.random.default_rng(0).random((2, 500)).round(2)
    fused = fuse([Submission(a, 0.5), Submission(b, 0.5)], [0.885, 0.115], ties=ties)
    assert np.array_equal(fused.scores, 0.885 * (rankdata(a, ties) / 500) + 0.115 * (rankdata(b, ties) / 500))


def test_zscore_fusion_is_the_weighted_mean_zscore_stretched_to_the_unit_range():
    a, b = np.random.default_rng(0).random((2, 50))
    expected = 3 * zscore(a) + zscore(b)
    fused = fuse([Submission(a, 0.5), Submission(100 * b, 50)], [3, 1])
    assert fused.scores == pytest.approx((expected - expected.min()) / np.ptp(expected))


@pytest.mark.parametrize("options", [{"method": "zscore"}, {"ties": "average"}, {"ties": "ordinal"}])
@pytest.mark.parametrize("threshold", [0, 0.3, 0.35, 1])
def test_an_input_with_all_the_weight_keeps_its_decisions(options, threshold):
    a, b = np.random.default_rng(0).random((2, 200)).round(1)
    fused = fuse([Submission(a, threshold), Submission(b, 0.9)], [1, 0], **options)
    assert np.array_equal(fused.scores >= fused.threshold, a >= threshold)


@pytest.mark.parametrize(
    ("method", "validated"), [("rank", False), ("zscore", False), ("rank", True), ("zscore", True), ("logistic", True)]
)
def test_the_default_threshold_costs_little(systems, method, validated):
    labels, inputs = systems(2.8, 2.2)
    fused = fuse(inputs if validated else unvalidated(inputs), method=method)
    best = eval.leaderboard_metrics(labels, fused.scores, eval.best_threshold(labels, fused.scores))["bac"]
    assert eval.leaderboard_metrics(labels, fused.scores, fused.threshold)["bac"] > best - 1
    assert fused.provenance["threshold_from"] == ("validation" if validated else "inputs")
    assert fused.provenance["method"] == method


def test_a_useless_input_is_weighed_down_and_no_gain_is_claimed(systems):
    labels, inputs = systems(3, 0)
    fused = fuse(inputs)
    assert 0 <= fused.provenance["weights"][1] < 0.1
    assert eval.eer(labels, fused.scores) < eval.eer(labels, inputs[0].scores) + 0.3
    assert fused.provenance["validation"]["verdict"] == "unclear"
    assert fuse(inputs, [1, 1]).provenance["validation"]["verdict"] == "worse"


def test_a_real_gain_is_reported(systems):
    assert fuse(systems(2, 2, 2)[1]).provenance["validation"]["verdict"] == "better"


def test_validation_without_errors_leaves_the_weights_equal(systems):
    assert fuse(systems(10, 7)[1]).provenance["weights"] == [0.5, 0.5]


def test_only_logistic_fusion_turns_an_input_round(systems):
    _, inputs = systems(2, -2)
    assert fuse(inputs).provenance["weights"] == [1, 0]
    assert fuse(inputs, method="logistic").provenance["weights"] == pytest.approx([0.5, -0.5], abs=0.1)


def test_the_verdict_is_not_flattered_by_fitting(systems):
    validation = systems(0)[1][0].validation
    noise = np.random.default_rng(0).normal(size=(2000, 50))
    assert eval.eer(validation.labels, noise @ logistic_weights(noise, validation.labels, 0.01)) < 45
    assert eval.eer(validation.labels, held_out_scores(noise, validation, signed=True)) > 46


def test_two_people_give_no_verdict(systems):
    assert fuse(systems(2, 2, people=2)[1]).provenance["validation"] is None


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
def test_the_logistic_fit_is_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.random(500) < 0.2
    features = rng.normal(labels[:, None] * [1, 2, -1])
    model = LogisticRegression(C=1 / (0.01 * 500), class_weight="balanced", tol=1e-10).fit(features, labels)
    assert logistic_weights(features, labels, 0.01) == pytest.approx(model.coef_[0], abs=1e-5)


def test_fused_validation_scores_are_on_the_fused_scale(systems):
    fused = fuse(systems(2, 3)[1])
    assert eval.fit_threshold(fused.validation.labels, fused.validation.scores) == pytest.approx(fused.threshold)


def test_nothing_is_fitted_on_validation_that_is_not_shared(systems):
    _, (a, b) = systems(2, 3)
    for validation, note in ((None, "no validation scores"), (replace(b.validation, fingerprint="x"), "different")):
        fused = fuse([a, replace(b, validation=validation)])
        assert fused.provenance["weights_from"] == "equal" and note in fused.notes[0]


def test_constant_inputs_fuse():
    fused = fuse([Submission([0.1] * 3, 0.1)] * 2)
    assert (fused.scores >= fused.threshold).all()


PAIR = [Submission([0.1, 0.9], 0.5)] * 2


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([PAIR[0], Submission([0.1], 0.5)], {}, "has 1 scores, but submission 1 has 2"),
        ([PAIR[0], replace(PAIR[0], claims="a"), replace(PAIR[0], claims="b")], {}, "different claim list"),
        ([Submission([0.1, 0.9], math.nan)] * 2, {}, "no input has a threshold"),
        ([], {}, "no list"),
        (PAIR, {"weights": [1]}, "1 weights for 2"),
        (PAIR, {"weights": [1, -1]}, "none negative"),
        (PAIR, {"weights": [1, math.nan]}, "finite"),
        (PAIR, {"method": "mean"}, "no fusion method"),
        (PAIR, {"method": "logistic"}, "validation claims"),
        (PAIR, {"method": "logistic", "weights": [1, 1]}, "its own weights"),
        (PAIR, {"method": "zscore", "ties": "ordinal"}, "no ranks"),
        (PAIR, {"threshold": 2}, "threshold is 2"),
    ],
)
def test_bad_requests_are_refused(inputs, options, message):
    with pytest.raises(eval.InputError, match=message):
        fuse(inputs, **options)


BSSR1 = {
    "face_C": (4.447261, 8.510638),
    "face_G": (5.802708, 10.831721),
    "finger_left": (8.388663, 12.269307),
    "finger_right": (4.886051, 7.000421),
    "rank": (3.094778, 6.382979),
    "zscore": (0.482809, 0.193424),
}


def test_bssr1_as_the_organisers_scorer_sees_it(real_data):
    with np.load(real_data / "scores" / "bssr1.npz") as matchers:
        found = {name: Submission(matchers[name].ravel(), 0) for name in matchers}
    found |= {method: fuse(list(found.values()), method=method) for method in ("rank", "zscore")}
    for name, expected in BSSR1.items():
        metrics = eval.leaderboard_metrics(np.eye(517).ravel(), found[name].scores, 0.5)
        assert (metrics["eer"], metrics["fnmr@fmr1"]) == pytest.approx(expected, abs=1e-6)


def test_the_organisers_examples_fuse(real_data, tmp_path):
    write_submission(tmp_path / "fused.zip", fuse(sorted(real_data.glob("scores/organisers_*.zip"))))
    assert check_submission(tmp_path / "fused.zip", 10_000) == []
