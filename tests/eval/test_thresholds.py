import numpy as np
import pytest

import eval


def bac(labels, scores, threshold):
    return 50 * ((scores[labels] >= threshold).mean() + (scores[~labels] < threshold).mean())


def test_no_threshold_beats_the_best(tied_claims):
    for labels, scores in tied_claims:
        best = max(bac(labels, scores, threshold) for threshold in np.unique(scores))
        assert bac(labels, scores, eval.best_threshold(labels, scores)) == pytest.approx(best)


def test_a_fitted_threshold_sits_in_the_middle_of_a_gap():
    assert eval.fit_threshold([0, 0, 0, 1, 1], [-50, 0.1, 0.2, 0.8, 0.81]) == pytest.approx(0.5)


def test_a_fitted_threshold_moves_with_the_scale(tied_claims):
    for labels, scores in tied_claims:
        fitted = eval.fit_threshold(labels, scores)
        assert scores.min() <= fitted <= scores.max()
        assert eval.fit_threshold(labels, 4 * scores) == pytest.approx(4 * fitted)


def test_a_fitted_threshold_carries_over_better_than_hindsight(population):
    new_people = population(500, 20_000, seed=0)[:2]
    validations = [population(10, 150, seed)[:2] for seed in range(1, 150)]
    fitted, hindsight = (
        np.mean([bac(*new_people, choose(*validation)) for validation in validations])
        for choose in (eval.fit_threshold, eval.best_threshold)
    )
    assert fitted > hindsight


@pytest.mark.parametrize("percent", [0, 1, 29, 99])
def test_threshold_at_fmr_accepts_all_that_it_may(tied_claims, percent):
    for labels, scores in tied_claims:
        threshold = eval.threshold_at_fmr(labels, scores, percent)
        assert 100 * (scores[~labels] >= threshold).mean() <= percent + 1e-9
        assert 100 * (scores[~labels] >= scores[scores < threshold].max()).mean() > percent


def test_neighbouring_floats_are_told_apart():
    scores = [0.5, np.nextafter(0.5, 1)]
    assert eval.best_threshold([0, 1], scores) == eval.fit_threshold([0, 1], scores) == scores[1]


def test_an_impossible_fmr_is_refused():
    with pytest.raises(eval.InputError, match="FMR is 120"):
        eval.threshold_at_fmr([0, 1], [0, 1], 120)
