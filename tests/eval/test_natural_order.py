import pytest

from eval.support.names import natural_order


@pytest.mark.parametrize(
    ("names", "decimals"),
    [
        (["-30", "-5", "0.25", "0.5", "9 to 12", "10 to 14", "w2", "W10"], True),
        (["nm-01", "nm-1", "nm-2", "nm-10"], True),
        (["walk1.9.png", "walk1.10.png", "walk2.1.png"], False),
        (["99999999999999999.png", "100000000000000000.png", "100000000000000001.png"], False),
    ],
)
def test_numbers_in_names_are_ordered_by_value(names, decimals):
    backwards = names[::-1]
    assert sorted(backwards, key=lambda name: natural_order(name, decimals)) == names
