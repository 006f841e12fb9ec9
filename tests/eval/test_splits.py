import numpy as np
import pytest

import eval


@pytest.mark.parametrize("seed", range(10))
def test_subject_folds_test_everyone_once_and_share_nobody(seed):
    subjects = np.random.default_rng(seed).integers(11, size=200).astype(str)
    folds = eval.subject_folds(subjects, 2 + seed, seed)
    assert len(folds) == 2 + seed
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(200))
    for train, test in folds:
        assert len(train) + len(test) == 200
        assert not set(subjects[train]) & set(subjects[test])


def test_group_folds_leave_out_each_group_in_order():
    folds = eval.group_folds(["out", "in", "out"])
    assert [(train.tolist(), test.tolist()) for train, test in folds] == [([0, 2], [1]), ([1], [0, 2])]


def test_a_recording_is_never_in_both_gallery_and_probe():
    subjects, recordings = np.repeat(["a", "b"], 6), np.repeat([1, 2, 3, 4, 5, 5], 2)
    gallery, probe = eval.gallery_probe_split(subjects, recordings, enrol=2)
    assert not set(recordings[gallery]) & set(recordings[probe])
    assert len(set(recordings[gallery])) == 3
    assert set(subjects[gallery]) == set(subjects[probe]) == {"a", "b"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: eval.require_disjoint([1, 2], np.array([2, 3]), "people"), "same people: 2"),
        (lambda: eval.subject_folds([1, 1, 2], 3), "2 people cannot be split into 3"),
        (lambda: eval.group_folds(["x", "x"]), "group 'x'"),
        (lambda: eval.gallery_probe_split(["a", "b"]), "second recording"),
    ],
)
def test_impossible_splits_are_refused(call, message):
    with pytest.raises(eval.InputError, match=message):
        call()
