import numpy as np
import pytest

import eval


def draw(people, enrolled, seed, trials=30):
    """(true, scores, classes). Some people are easier to name than others, and those past `enrolled` are strangers."""
    rng = np.random.default_rng(seed)
    true, classes = np.repeat(np.arange(people), trials), np.arange(enrolled)
    return true, rng.normal((true[:, None] == classes) * rng.normal(3, 0.8, people)[true, None]), classes


def test_the_cmc_is_rank_k_at_every_rank():
    true, scores, classes = draw(8, 8, seed=0)
    curve = eval.cmc(true, scores.round(), classes)
    assert [rate.value for rate in curve.values()] == [eval.rank_k(true, scores.round(), classes, k) for k in curve]
    assert curve[1].low < curve[1].value < curve[1].high and curve[8] == eval.Rate(100, 100, 100)
    assert eval.cmc(true, scores.round(), classes, [5]) == {5: curve[5]}


def test_the_open_set_rate_by_hand():
    true = ["a", "a", "b", "b", "b", "x", "y"]
    scores = [[0.9, 0.1], [0.5, 0.1], [0.1, 0.3], [0.95, 0.9], [0.99, 0.99], [0.6, 0.1], [0.1, 0.4]]
    rates = [eval.open_set_rate(true, scores, ["a", "b"], percent).value for percent in (0, 50, 99)]
    assert rates == pytest.approx([20, 40, 40])


def test_the_open_set_interval_covers_the_mean_over_many_groups():
    rates = [eval.open_set_rate(*draw(14, 8, seed), 5, resamples=100) for seed in range(80)]
    truth = np.mean([rate.value for rate in rates])
    assert 40 < truth < 85 and np.mean([rate.low <= truth <= rate.high for rate in rates]) >= 0.92
    assert np.mean([rate.high - rate.low for rate in rates]) < 70


def test_the_open_set_rate_needs_strangers():
    with pytest.raises(eval.InputError, match="none of the trials"):
        eval.open_set_rate(*draw(3, 3, seed=0))
