import numpy as np
import pytest
from scipy import stats

import eval
from eval.curve import Curve
from eval.limits import student_t
from eval.resampling import ResampledCurve, resample_claims
from eval.verification import curve_metrics


@pytest.mark.parametrize("known", [0, 1, 2])
def test_a_weighted_resample_equals_one_made_by_copying_claims(population, known):
    labels, scores, *ids = population(8, 403, seed=0)
    drawn = resample_claims(labels, scores, *(ids[:known] + [None] * (2 - known)), resamples=25, seed=0)
    fast = curve_metrics(ResampledCurve(Curve(labels, scores), labels, scores, 1.2, drawn), 1.2)
    for resample, counts in enumerate(drawn.counts.T):
        rows = np.repeat(np.arange(len(labels)), (counts[drawn.first] * counts[drawn.second]).astype(int))
        slow = curve_metrics(Curve(labels[rows], scores[rows]), 1.2)
        for key in ("fmr", "fnmr", "bac", "acc"):
            assert fast[key][resample] == pytest.approx(slow[key])
        assert fast["eer"][resample] == pytest.approx(slow["eer"], abs=1)  # The curve has only some of its corners.


def test_intervals_over_people_cover_the_truth_and_those_over_claims_do_not(population):
    truth = eval.eer(*population(5000, 200_000, seed=0)[:2])
    covered = []
    for seed in range(1, 81):
        labels, scores, *ids = population(10, 1500, seed)
        ends = [eval.intervals(labels, scores, 1.2, *known, resamples=200)["eer"] for known in (ids, ())]
        covered.append([low <= truth <= high for low, high in ends])
    over_people, over_claims = np.mean(covered, axis=0)
    assert over_people >= 0.92
    assert over_claims <= 0.85


@pytest.mark.parametrize("people", [4, 5, 8, 15])
def test_few_very_different_people_are_covered_without_useless_width(people):
    rng, rates, covered, widths = np.random.default_rng(people), [], [], []
    fnmr, fmr = 100 * stats.norm.cdf(-2 / np.hypot(1, [1.2, 0.6 * 2**0.5]))
    truth = {"eer": 100 * stats.norm.cdf(-4 / np.hypot(1, [1.2, 0.6 * 2**0.5]).sum()), "fmr": fmr, "fnmr": fnmr}
    for _ in range(150):
        true, claimed = rng.integers(people, size=(2, 150 * people))
        ease, typical = rng.normal(4, 1.2, people), rng.normal(0, 0.6, people)
        labels = true == claimed
        scores = rng.normal(np.where(labels, ease[true], typical[true] + typical[claimed]))
        found, misses = eval.intervals(labels, scores, 2, true, claimed, 100), 100 * (scores[labels] < 2)
        low, high = eval.mean_interval(misses, true[labels], 100)
        covered.append([*(found[key][0] <= truth[key] <= found[key][1] for key in truth), low <= fnmr <= high])
        rates.append(misses.mean())
        widths.append(np.ptp(found["fnmr"]))
    assert np.mean(covered, axis=0).min() >= 0.92
    assert np.mean(widths) < 2 * np.ptp(np.quantile(rates, [0.025, 0.975]))


def test_equal_systems_are_seldom_told_apart_by_claimed_ids_alone():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(400):
        true, claimed = rng.integers(8, size=(2, 2000))
        labels, systems = true == claimed, []
        for ease, typical in rng.normal([[3], [0]], [[1], [0.7]], (2, 2, 8)):
            systems.append((rng.normal(np.where(labels, ease[true], typical[true] + typical[claimed])), 1.5))
        verdicts.append(eval.paired_difference(labels, *systems, claimed=claimed, resamples=100)["eer"].is_clear)
    assert np.mean(verdicts) <= 0.065


def test_no_errors_give_an_upper_bound_that_falls_with_more_people(population):
    bounds = []
    for people in (4, 15, 150):
        labels, _, true, claimed = population(people, 3000, seed=0)
        found = eval.intervals(labels, labels, 0.5, true, claimed)
        assert all(found[key][0] == 0 < found[key][1] for key in ("eer", "fmr", "fnmr", "fnmr@fmr1", "error"))
        assert found["bac"][0] < found["bac"][1] == 100
        assert eval.mean_interval(np.zeros(labels.sum()), true[labels]) == pytest.approx(found["fnmr"])
        gap = eval.paired_difference(labels, (labels, 0.5), (2 * labels, 1), true, claimed)["eer"]
        assert gap.low < 0 < gap.high
        bounds.append(found["fnmr"][1])
    assert 40 > bounds[0] > bounds[1] > 5 > bounds[2]


def test_a_group_of_thirty_leaves_room_for_one_person_in_twenty_who_always_fails():
    # One such group in five holds none of those people, and then shows almost no errors.
    people = np.arange(30).repeat(200)
    labels = np.tile(np.arange(200) < 50, 30)
    claimed = np.where(labels, people, (people + 1 + np.arange(len(people)) % 29) % 30)
    found = eval.intervals(labels, 1.0 * labels, 0.5, people, claimed)
    assert found["fnmr"][1] > 5 and found["eer"][1] > 5


def test_more_errors_never_lower_the_upper_bound_below_that_of_none():
    people = np.repeat(np.arange(10), 100)
    one_each = 100.0 * (np.arange(1000) % 100 == 0)
    assert eval.mean_interval(one_each, people)[1] > eval.mean_interval(0 * one_each, people)[1]


@pytest.mark.parametrize(("centre", "options"), [(1.7, {"percent": False}), (-5, {})])
def test_the_mean_of_another_quantity_gets_students_interval(centre, options):
    values = np.random.default_rng(0).normal(centre, 0.1, 12)
    expected = stats.t.interval(0.95, 11, values.mean(), stats.sem(values))
    assert eval.mean_interval(values, range(12), 5000, **options) == pytest.approx(expected, abs=0.003)


def test_students_t_is_scipys():
    freedoms = [2, 2.5, 3, 7, 14, 149]
    assert list(map(student_t, freedoms)) == pytest.approx(stats.t.ppf(0.975, freedoms), rel=0.01)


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
    for ids, unit in ((people, "people"), (["a", "a", "b", "c"], "claims")):
        assert resample_claims(labels, np.arange(4.0), ids, None, 10, 0).unit == unit


def test_mean_interval_widens_when_errors_belong_to_people():
    errors = np.repeat([100, 0, 0, 0, 100, 0, 0, 0, 0, 0], 50)
    together = eval.mean_interval(errors, np.repeat(np.arange(10), 50))
    apart = eval.mean_interval(errors, np.arange(500))
    assert together[0] < apart[0] < 20 < apart[1] < together[1]
    assert eval.mean_interval(errors, np.zeros(500)) == pytest.approx(apart, abs=0.5)


def test_ids_of_the_wrong_length_are_refused():
    with pytest.raises(eval.InputError, match="lengths differ"):
        eval.intervals([1, 0, 1], [0.9, 0.1, 0.8], 0.5, people=["a", "b"])
