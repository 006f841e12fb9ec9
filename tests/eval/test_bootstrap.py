import numpy as np
import pytest

import eval
from eval.resampling import ResampledCurve, resample_claims, resampled_unit
from eval.verification import curve_metrics


@pytest.mark.parametrize("known", [0, 1, 2])
def test_a_weighted_resample_equals_one_made_by_copying_claims(population, known):
    labels, scores, *ids = population(8, 403, seed=0)
    scores = scores.round(1)
    drawn = resample_claims(labels, [scores], *(ids[:known] + [None] * (2 - known)), resamples=25, seed=0)
    fast = curve_metrics(ResampledCurve(labels, scores, drawn), 1.2)
    for resample, counts in enumerate(drawn.counts.T):
        rows = np.repeat(np.arange(len(labels)), (counts[drawn.first] * counts[drawn.second]).astype(int))
        slow = curve_metrics(eval.curve.Curve(labels[rows], scores[rows]), 1.2)
        assert {key: values[resample] for key, values in fast.items()} == pytest.approx(slow)


def test_intervals_over_people_cover_the_truth_and_those_over_claims_do_not(population):
    truth = eval.eer(*population(5000, 200_000, seed=0)[:2])
    covered = []
    for seed in range(1, 81):
        labels, scores, *ids = population(10, 1500, seed)
        ends = [eval.intervals(labels, scores, 1.2, *known, resamples=200)["eer"] for known in (ids, ())]
        covered.append([low <= truth <= high for low, high in ends])
    over_people, over_claims = np.mean(covered, axis=0)
    assert over_people >= 0.88
    assert over_claims <= 0.75


def test_intervals_over_many_claims_match_the_binomial():
    labels = np.arange(20_000) % 2 == 0
    low, high = eval.intervals(labels, np.random.default_rng(0).random(len(labels)), 0.5)["fnmr"]
    assert high - low == pytest.approx(2 * 1.96 * 50 / np.sqrt(10_000), rel=0.12)


@pytest.mark.parametrize("known", [0, 2])
def test_row_order_does_not_matter(population, known):
    labels, scores, *ids = population(12, 3000, seed=0)
    columns = [labels, scores.round(1), *ids[:known]]
    forward, backward = (
        eval.intervals(*rows[:2], 1.2, *rows[2:], resamples=100) for rows in (columns, [one[::-1] for one in columns])
    )
    assert forward == backward
    assert forward.keys() == eval.leaderboard_metrics(labels, scores, 1.2).keys()


def test_pairing_sees_a_gap_that_separate_intervals_hide(population):
    labels, scores, *ids = population(10, 4000, seed=3)
    better = scores + 0.25 * labels
    assert eval.intervals(labels, better, 1.2, *ids)["eer"][1] > eval.intervals(labels, scores, 1.2, *ids)["eer"][0]
    gap = eval.paired_difference(labels, (better, 1.2), (scores, 1.2), *ids)["eer"]
    assert gap.is_clear
    assert gap.value == pytest.approx(eval.eer(labels, better) - eval.eer(labels, scores))


def test_a_system_does_not_differ_from_itself(population):
    labels, scores, _, _ = population(10, 300, seed=0)
    gaps = eval.paired_difference(labels, (scores, 1), (2 * scores, 2))
    assert set(gaps.values()) == {eval.Difference(0, 0, 0)}


def test_tiny_sets_still_get_finite_intervals():
    labels, people, claimed = np.array([1, 1, 0, 0], bool), ["a", "b", "a", "b"], ["a", "b", "b", "a"]
    assert np.isfinite(list(eval.intervals(labels, [0.9, 0.3, 0.4, 0.1], 0.5, people, claimed).values())).all()
    assert resampled_unit(labels, people) == "people"
    assert resampled_unit(labels, ["a", "a", "b", "c"]) == "claims"


def test_mean_interval_widens_when_errors_belong_to_people():
    errors = np.repeat([100, 0, 0, 0, 100, 0, 0, 0, 0, 0], 50)
    together = eval.mean_interval(errors, np.repeat(np.arange(10), 50))
    apart = eval.mean_interval(errors, np.arange(500))
    assert together[0] < apart[0] < 20 < apart[1] < together[1]
    assert eval.mean_interval(errors, np.zeros(500)) == apart


def test_ids_of_the_wrong_length_are_refused():
    with pytest.raises(eval.InputError, match="lengths differ"):
        eval.intervals([1, 0, 1], [0.9, 0.1, 0.8], 0.5, people=["a", "b"])
