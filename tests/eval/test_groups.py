import numpy as np
import pytest

import eval
from eval.groups import MAX_GROUPS, group_rows

LABELS = np.array([1, 1, 1, 0, 0, 0], bool)


def rows(groups):
    return {name: found.tolist() for name, found in group_rows(LABELS, groups).items()}


@pytest.mark.parametrize("blank", ["", None, np.nan])
def test_a_column_that_is_blank_on_impostors_divides_only_the_genuine_claims(blank):
    shoe = np.array(["same", "changed", "same", blank, blank, blank], object)
    assert rows(shoe) == {"changed": [1, 3, 4, 5], "same": [0, 2, 3, 4, 5]}
    crossed = np.column_stack([shoe, np.array([1, 1, 2, 1, 1, 2], object)])
    assert rows(crossed) == {("changed", 1): [1, 3, 4], ("same", 1): [0, 3, 4], ("same", 2): [2, 5]}


def test_any_other_blank_is_a_group_of_its_own():
    assert rows(["a", "", "a", "", "", ""]) == {"": [1, 3, 4, 5], "a": [0, 2]}
    assert rows(["a", "a", "a", "a", "", ""]) == {"": [4, 5], "a": [0, 1, 2, 3]}


def test_the_errors_of_crossed_groups_add_up_to_the_whole(population):
    labels, scores, people, claimed = population(9, 800, seed=0)
    columns = np.random.default_rng(0).integers(3, size=(800, 3))
    groups = eval.breakdown(labels, scores, 1.2, columns, people, claimed, resamples=50).values()
    whole = eval.leaderboard_metrics(labels, scores, 1.2)
    for rate, count, claims in (("fmr", "impostor", ~labels), ("fnmr", "genuine", labels)):
        counted = [group for group in groups if group[count]]
        assert sum(group[rate] * group[count] for group in counted) == pytest.approx(whole[rate] * claims.sum())
        assert all(group["intervals"][rate][0] <= group[rate] <= group["intervals"][rate][1] for group in counted)


def test_a_group_of_one_class_has_an_interval_for_its_own_rate(population):
    labels, scores, *ids = population(9, 800, seed=0)
    impostors, genuine = eval.breakdown(labels, scores, 1.2, labels, *ids).values()
    whole = eval.intervals(labels, scores, 1.2, *ids)
    assert genuine["intervals"]["fnmr"] == pytest.approx(whole["fnmr"], abs=0.1)
    assert impostors["intervals"]["fmr"] == pytest.approx(whole["fmr"], abs=0.1)
    assert genuine["intervals"]["eer"] is None


def test_numbers_go_into_bands_and_nothing_else_does():
    banded = eval.into_bands([*range(8, 20), np.nan], 3).tolist()
    assert banded == ["8 to 11"] * 4 + ["12 to 15"] * 4 + ["16 to 19"] * 4 + [""]
    assert eval.into_bands(["N/A", *(f"{age},5" for age in range(9))], 1).tolist() == ["", *["0.5 to 8.5"] * 9]
    for unchanged in (["1", "2", "2"], [*"0123456789", "tall"]):
        assert eval.into_bands(unchanged).tolist() == unchanged


def test_too_many_groups_are_refused():
    with pytest.raises(eval.InputError, match="over the limit"):
        group_rows(np.ones(MAX_GROUPS + 1, bool), np.arange(MAX_GROUPS + 1))
