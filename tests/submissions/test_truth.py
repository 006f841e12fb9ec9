import pytest

from eval import InputError
from submissions import claims_fingerprint, read_truth


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "truth.csv").write_bytes(text.encode())
        return read_truth(tmp_path / "truth.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "1\n0\n0\n",
        "\ufeff1\r\n\r\n0\r\n0",
        "1.000000000000000000e+00\n0.0\n0,0\n",
        "TRUE\nFALSE\nFALSE\n",
        "label\n1\n0\n0\n",
        "Ground truth\n1\n0\n0\n",
        "Shoe,label\nsame,1\nsame,0\nchanged,0\n",
        "My truth;\nLABEL;index\n0;2\n1;0\n;\n0;1\n",
        "Index\tlabel\n3\t0\n1\t1\n2\t0\n",
    ],
)
def test_truth_as_people_save_it(read, text):
    assert read(text).labels.tolist() == [True, False, False]


def test_columns_follow_the_index_and_ids_keep_their_spelling(read):
    truth = read("Index,ClaimID,TrueID,Footwear,label\n1,8,7,bf,0\n0,007,007,BF,1\n")
    assert (truth.people.tolist(), truth.claimed.tolist()) == (["007", "007"], ["007", "8"])
    assert truth.column("footwear").tolist() == ["BF", "BF"]
    assert truth.claims == claims_fingerprint([7, 8])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n1\n", "only the label 1"),
        ("1\n-1\n", "'-1' on line 2"),
        ("0.9\n0.1\n", "'0.9' on line 1"),
        ("Index,label\n", "no rows"),
        ("Index,label\n0,1\n2,0\n", "skips 1"),
        ("Index,label\n0,1\n0,0\n", "extra 0"),
        ("Index,label\n0,1\n1,\n", "'' on line 3"),
        ("Index,genuine\n0,1\n1,0\n2,0\n", "none named 'label'"),
        ("TrueID,label\n5,1\n,0\n", "'TrueID' is empty on line 3"),
    ],
)
def test_unclear_truth_is_refused(read, text, message):
    with pytest.raises(InputError, match=rf"truth\.csv.*{message}"):
        read(text)
