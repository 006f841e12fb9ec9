import numpy as np
import pytest

import eval

TRUE, PREDICTED = ["a", "a", "a", "b"], ["a", "a", "c", "a"]


def test_figures_by_hand():
    assert eval.classification_error(TRUE, PREDICTED) == 50
    assert eval.balanced_accuracy(TRUE, PREDICTED) == pytest.approx(100 / 3)
    assert eval.confusion_matrix(TRUE, PREDICTED).tolist() == [[2, 0, 1], [1, 0, 0], [0, 0, 0]]
    assert eval.confusion_matrix(TRUE, PREDICTED, ["c", "b", "a"]).tolist() == [[0, 0, 0], [0, 0, 1], [1, 0, 2]]


def test_rank_k_by_hand():
    scores = [[0.9, 0.5, 0.1], [0.9, 0.5, 0.1]]
    assert [eval.rank_k(["a", "c"], scores, ["a", "b", "c"], k) for k in (1, 2, 3)] == [50, 50, 100]


def test_rank_k_of_tied_scores_is_chance():
    assert eval.rank_k([0, 1], np.zeros((2, 5)), range(5), k=2) == 40


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: eval.classification_error([1, 2], [1]), "lengths differ"),
        (lambda: eval.classification_error([1, 2], ["1", "2"]), "text and the other numbers"),
        (lambda: eval.balanced_accuracy([1, np.nan], [1, 1]), "NaN"),
        (lambda: eval.rank_k(["z"], [[1, 2]], ["a", "b"]), "'z' is not among"),
        (lambda: eval.rank_k(["a"], [[1, 2, 3]], ["a", "b"]), "shape"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(eval.InputError, match=message):
        call()
