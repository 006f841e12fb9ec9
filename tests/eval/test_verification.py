import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import brentq
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score, roc_curve

import eval

DATA = Path(__file__).with_name("data")
CASES = json.loads((DATA / "leaderboard_cases.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_matches_the_organisers_scorer(name):
    with np.load(DATA / "leaderboard_cases.npz") as arrays:
        labels, scores = arrays[f"{name}.labels"], arrays[f"{name}.scores"]
    expected = dict(CASES[name])
    found = eval.leaderboard_metrics(labels, scores, expected.pop("threshold"))
    assert eval.leaderboard_would_fail(labels, scores) == (expected["fnmr@fmr1"] is None)
    if expected["fnmr@fmr1"] is None:
        expected["fnmr@fmr1"] = 100
    assert found == pytest.approx(expected | {"error": 100 - expected["acc"]}, abs=1e-6)
    assert (eval.eer(labels, scores), eval.fnmr_at_fmr(labels, scores, 1)) == (found["eer"], found["fnmr@fmr1"])


@pytest.mark.parametrize("seed", range(30))
def test_follows_the_root_finder_along_a_flat_stretch(seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(100 * rng.integers(1, 6) + 150) < 150
    scores = (rng.normal(size=len(labels)) + 2 * labels).round(rng.integers(1, 5))
    fmr, tmr, _ = roc_curve(labels, scores)
    expected = 100 * (1 - brentq(lambda x: 0.01 - np.interp(x, tmr, fmr), 0, 1))
    assert eval.fnmr_at_fmr(labels, scores, 1) == pytest.approx(expected, abs=1e-6)


def test_agrees_with_a_curve_built_in_full(tied_claims):
    for labels, scores in tied_claims:
        fmr, tmr, _ = roc_curve(labels, scores)
        assert eval.eer(labels, scores) == pytest.approx(100 * np.interp(1, fmr + tmr, fmr))
        assert eval.auc(labels, scores) == pytest.approx(100 * roc_auc_score(labels, scores))
        assert eval.min_dcf(labels, scores, prior=0.2) == pytest.approx((0.2 * (1 - tmr) + 0.8 * fmr).min() / 0.2)
        for percent in (0, 0.1, 10, 50):
            expected = 100 * (1 - np.interp(percent / 100, fmr, tmr))
            assert eval.fnmr_at_fmr(labels, scores, percent) == pytest.approx(expected, abs=1e-9)


def test_row_order_and_scale_do_not_matter(tied_claims):
    for labels, scores in tied_claims:
        order = np.random.default_rng(0).permutation(len(labels))
        moved = eval.leaderboard_metrics(labels[order], np.exp(scores[order]), 1)
        assert moved == eval.leaderboard_metrics(labels, scores, 0)


def test_the_callers_arrays_are_left_alone():
    scores = np.array([0.9, 0.1, 0.5, 0.3])
    assert eval.eer([1, 0, 1, 0], scores) == 0
    assert scores.tolist() == [0.9, 0.1, 0.5, 0.3]


def test_cllr_by_hand():
    assert eval.cllr([1, 0], [0, 0]) == pytest.approx(1)
    assert eval.cllr([1, 0], [math.log(3), -math.log(3)]) == pytest.approx(math.log2(4 / 3))


def test_min_cllr_is_cllr_after_isotonic_calibration(tied_claims):
    for labels, scores in tied_claims:
        chance = IsotonicRegression().fit_transform(scores, labels).clip(1e-14, 1 - 1e-14)
        ratios = np.log(chance / (1 - chance)) - np.log(labels.sum() / (~labels).sum())
        assert eval.min_cllr(labels, scores) == pytest.approx(eval.cllr(labels, ratios), abs=1e-8)


@pytest.mark.parametrize(
    ("labels", "scores", "threshold", "message"),
    [
        ([1, 1], [0.1, 0.2], 0, "no impostor"),
        ([0, 0], [0.1, 0.2], 0, "no genuine"),
        ([1, 0, 1], [0.1, 0.2], 0, "3 labels, 2 scores"),
        ([1, 0, 0], [0.1, math.nan, 0.3], 0, "NaN or infinite, the first at index 1"),
        ([1, 0], [-math.inf, 0.3], 0, "infinite"),
        ([1, -1], [0.1, 0.2], 0, "labels hold -1"),
        (["1", "0"], [0.1, 0.2], 0, "labels hold '1'"),
        ([1, 0], ["a", "b"], 0, "not all real numbers"),
        ([], [], 0, "empty"),
        ([[1, 0]], [[0.1, 0.2]], 0, "shape"),
        ([1, 0], [0.1, 0.2], math.nan, "threshold is NaN"),
    ],
)
def test_bad_input_is_refused_by_name(labels, scores, threshold, message):
    with pytest.raises(eval.InputError, match=message):
        eval.leaderboard_metrics(labels, scores, threshold)


def test_breakdown_gives_what_each_group_allows():
    groups = eval.breakdown([1, 0, 1, 1, 0], [0.9, 0.1, 0.2, 0.8, 0.7], 0.5, ["both", "both", "own", "own", "other"])
    expected = {"genuine": 1, "impostor": 1, **eval.leaderboard_metrics([1, 0], [0.9, 0.1], 0.5)}
    assert groups["both"].items() >= expected.items()
    assert (groups["own"]["fnmr"], groups["own"]["fmr"], groups["own"]["eer"]) == (50, None, None)
    assert (groups["other"]["fmr"], groups["other"]["fnmr"]) == (100, None)
