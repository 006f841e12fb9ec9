import json
import math
from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy.stats import rankdata, zscore
from sklearn.linear_model import LogisticRegression

import eval
from submissions import Fusion, Submission, Validation, check_submission, fit_fusion, fuse, write_submission
from submissions.evidence import held_out_scores
from submissions.weights import RIDGE_PENALTY, _regression_weights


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


def test_without_errors_the_weights_follow_how_far_apart_the_classes_are(systems):
    assert fuse(systems(12, 12)[1]).provenance["weights"] == pytest.approx([0.5, 0.5], abs=0.06)
    assert fuse(systems(14, 8)[1]).provenance["weights"][0] > 0.65


def test_only_logistic_fusion_turns_an_input_round(systems):
    _, inputs = systems(2, -2)
    with pytest.raises(eval.InputError, match=r"submission 2: runs the other way.*validation"):
        fuse(inputs)
    assert fuse(inputs, method="logistic").provenance["weights"] == pytest.approx([0.5, -0.5], abs=0.1)


def test_the_verdict_is_not_flattered_by_fitting(systems):
    validation = systems(0)[1][0].validation
    noise = np.random.default_rng(0).normal(size=(2000, 300))
    assert eval.eer(validation.labels, fit_fusion(noise, validation.labels, 10, True).apply(noise)) < 33
    assert (
        eval.eer(validation.labels, held_out_scores(noise, validation, signed=True)) > 46
    )  # Noise must show no skill.


@pytest.mark.parametrize("people", [2, 50])
@pytest.mark.parametrize("signed", [True, False])
def test_the_regression_is_that_of_scikit_learn(people, signed):
    rng = np.random.default_rng(0)
    labels = rng.random(1000) < 0.2
    columns = rng.normal(labels[:, None] * [2, 1, -1])
    used = 3 if signed else 2  # The third input runs the other way, so it can only get a weight of zero.
    model = LogisticRegression(C=people / (RIDGE_PENALTY * 1000), class_weight="balanced", tol=1e-10)
    expected = np.pad(model.fit(columns[:, :used], labels).coef_[0], (0, 3 - used))
    assert _regression_weights(columns, labels, people, signed) == pytest.approx(expected, abs=1e-5)


def test_two_people_give_no_verdict(systems):
    assert fuse(systems(2, 2, people=2)[1]).provenance["validation"] is None


def test_a_stored_fusion_scores_one_claim_as_it_scores_many():
    rng = np.random.default_rng(0)
    labels = rng.random(500) < 0.2
    columns = rng.normal(labels[:, None] * [1, 2, 3]) * [1, 100, 0.01] + [0, 5, -3]
    fusion = fit_fusion(columns, labels, people=10)
    stored = Fusion(**json.loads(json.dumps(asdict(fusion))))
    assert [stored.apply(row) for row in columns] == fusion.apply(columns).tolist()
    assert fusion.shares[0] < fusion.shares[1] < fusion.shares[2] and sum(fusion.shares) == pytest.approx(1)
    assert fit_fusion(columns * 7 + 2, labels, 10).apply(columns * 7 + 2) == pytest.approx(fusion.apply(columns))


@pytest.mark.parametrize("method", ["zscore", "logistic"])
def test_a_fused_score_does_not_depend_on_the_other_probes(systems, method):
    _, inputs = systems(3, 2)
    whole = fuse(inputs, method=method)
    part = fuse([replace(one, scores=one.scores[:50]) for one in inputs], method=method)
    assert np.array_equal(part.scores, whole.scores[:50]) and part.threshold == whole.threshold
    assert not whole.provenance["use_other_probes"]


def test_a_fusion_admits_when_it_depends_on_the_other_probes(systems):
    _, (a, b) = systems(3, 3)
    admitting = replace(b, provenance={"use_other_probes": True})
    for fused in (fuse([a, b], method="rank"), fuse(unvalidated([a, b])), fuse([a, admitting])):
        assert fused.provenance["use_other_probes"]


def among(submission, people, order=slice(None)):
    """The submission, validated only on some of its people. A claim's key is its first row number."""
    whole = submission.validation
    rows = np.flatnonzero(np.isin(whole.people, people) & np.isin(whole.claimed, people))[order]
    parts = (column[rows] for column in (whole.labels, whole.scores, whole.people, whole.claimed))
    return replace(submission, validation=Validation(*parts, str(people), keys=rows))


def test_weights_are_fitted_on_the_shared_claims_whatever_their_order(systems):
    labels, (strong, weak) = systems(4, 1.5)
    fused = fuse([among(strong, range(10)), among(weak, range(4), slice(None, None, -1))])
    alone = fuse([among(strong, range(4)), among(weak, range(4))])
    assert np.array_equal(fused.scores, alone.scores) and fused.provenance["validation"]["people"] == 4
    assert eval.eer(labels, fused.scores) < eval.eer(labels, strong.scores) + 0.1


def test_claims_with_equal_keys_and_other_labels_are_not_shared(systems):
    inputs = [among(systems(2, seed=seed)[1][0], range(10)) for seed in (0, 1)]
    assert fuse(inputs).provenance["weights_from"] == "own validation"


def test_all_enrolled_people_may_fall_into_one_fold():
    rng = np.random.default_rng(0)
    enrolled = eval.subject_folds(np.arange(15), 3)[0][1][:3]
    people, claimed = np.repeat(np.arange(15), 30), np.tile(enrolled, 150)
    columns = rng.normal(3.0 * (people == claimed), size=(2, 450)).T
    validation = Validation(people == claimed, columns[:, 0], people, claimed, "few")
    assert eval.eer(validation.labels, held_out_scores(columns, validation, signed=False)) < 10


def test_two_odd_shared_people_do_not_decide_the_threshold(systems):
    labels, inputs = systems(3, 3, people=20)
    for one in inputs:
        one.validation.scores[one.validation.people < 2] += 0.06
    fused = fuse([among(inputs[0], range(20)), among(inputs[1], range(2))])
    alone = fuse([among(one, range(2)) for one in inputs])
    accuracy, fooled = (eval.leaderboard_metrics(labels, one.scores, one.threshold)["bac"] for one in (fused, alone))
    assert fused.provenance["threshold_from"] == "validation and inputs" and accuracy > max(97, fooled + 5)


@pytest.mark.parametrize("method", ["zscore", "rank"])
@pytest.mark.parametrize("keyed", [True, False])
def test_inputs_validated_on_different_people_are_still_weighted(systems, keyed, method):
    labels, (strong, weak) = systems(4, 1)
    inputs = [among(strong, range(5)), among(weak, range(5, 10))]
    if not keyed:
        inputs = [replace(one, validation=replace(one.validation, keys=None)) for one in inputs]
    fused = fuse(inputs, method=method)
    assert fused.provenance["weights_from"] == "own validation"
    assert eval.eer(labels, fused.scores) < eval.eer(labels, strong.scores) + 0.1
    assert eval.eer(labels, fuse(unvalidated(inputs), method=method).scores) > eval.eer(labels, fused.scores) + 3
    assert eval.leaderboard_metrics(labels, fused.scores, fused.threshold)["bac"] > 97


@pytest.mark.parametrize("count", [2, 3])
def test_the_input_that_runs_the_other_way_is_named_wherever_it_stands(systems, count):
    inputs = unvalidated(systems(*[2] * count)[1])
    for place, one in enumerate(inputs):
        turned = [*inputs[:place], Submission(1 - one.scores, 1 - one.threshold), *inputs[place + 1 :]]
        with pytest.raises(eval.InputError, match=f"submission {place + 1}: runs the other way"):
            fuse(turned)


def test_fused_validation_scores_are_on_the_fused_scale(systems):
    fused = fuse(systems(2, 3)[1])
    assert eval.fit_threshold(fused.validation.labels, fused.validation.scores) == pytest.approx(
        fused.threshold, abs=1e-3
    )


def test_nothing_is_fitted_when_an_input_has_no_validation(systems):
    _, (a, b) = systems(2, 3)
    fused = fuse([a, replace(b, validation=None)])
    assert fused.provenance["weights_from"] == "equal" and "no validation scores for submission 2" in fused.notes[0]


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


@pytest.mark.parametrize("shared", [True, False])
def test_bssr1_fuses_well_from_fifty_validation_people(real_data, shared):
    with np.load(real_data / "scores" / "bssr1.npz") as archive:
        matchers = list(archive.values())
    rng, rates = np.random.default_rng(1), []
    for _ in range(5):
        tested, held_out = np.split(rng.permutation(517), [317])
        inputs = []
        for place, matcher in enumerate(matchers):
            own = held_out.reshape(4, 50)[0 if shared else place]
            people, claimed = np.repeat(own, 50), np.tile(own, 50)
            validation = Validation(people == claimed, matcher[people, claimed], people, claimed, str(own))
            inputs.append(Submission(matcher[np.ix_(tested, tested)].ravel(), 0, validation=validation))
        rates.append([eval.eer(np.eye(317).ravel(), one.scores) for one in (fuse(inputs), *inputs)])
    fused, *alone = np.mean(rates, axis=0)
    assert fused < 1.2 and min(alone) > 4


def test_the_organisers_examples_fuse(real_data, tmp_path):
    write_submission(tmp_path / "fused.zip", fuse(sorted(real_data.glob("scores/organisers_*.zip"))))
    assert check_submission(tmp_path / "fused.zip", 10_000) == []
