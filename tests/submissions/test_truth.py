import numpy as np
import pytest

from eval import InputError
from submissions import claims_fingerprint, large, read_submission, read_truth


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
        ",label\n2,0\n0,1\n1,0\n",
        '"","label"\n"3",0\n"1",1\n"2",0\n',
        "Unnamed: 0,label\n2,0\n0,1\n1,0\n",
        ",Index,label\n0,2,0\n1,0,1\n2,1,0\n",
        ",label\n4,1\n7,0\n9,0\n",
        ",label\n,1\n,0\n,0\n",
        "target\nnontarget\nNon-target\n",
        "a x target\na y nontarget\nb x nontarget\n",
        "enrol test label\r\na\tx\t1\r\n\r\na y 0\r\nb x 0\r\n",
        "1 a.wav b.wav\n0 a.wav c.wav\n0 b.wav c.wav\n",
        "a,x,target\na,y,nontarget\nb,x,nontarget\n",
        "0.9 target\n-2 nontarget\n0.1 nontarget\n",
        "Index\tlabel\n3\t0\n1\t1\n2\t0\n",
    ],
)
def test_truth_as_people_save_it(read, text):
    assert read(text).labels.tolist() == [True, False, False]


def test_columns_follow_the_index_and_ids_keep_their_spelling(read):
    truth = read("Index,ClaimID,TrueID,Footwear,label\n1,8,007,BF,0\n0,7,7,bf,1\n")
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
        (",label\n5,1\n0,0\n", "unnamed first column.*skips 1"),
        ("TrueID,ClaimID,label\n7,007,1\n7,8,1\n8,8,0\n", "2 labels disagree.*lines 3, 4"),
        ("same\nother\n" * 40, "'same' on line 1,"),
        ("a x target\na y\nb x nontarget\n", "line 2 is 'a y'"),
        ("a x target\na x nontarget\n", "'a x' on line 1 and on line 2"),
        ("TrueID,label\n5,1\n,0\n", "'TrueID' is empty on line 3"),
    ],
)
def test_unclear_truth_is_refused(read, text, message):
    with pytest.raises(InputError, match=rf"truth\.csv.*{message}"):
        read(text)


def test_keys_follow_the_index(read):
    truth = read("Index,enrol,test,label\n1,b,x,0\n0,a,x,1\n")
    assert (truth.keys, truth.labels.tolist()) == ([("a", "x"), ("b", "x")], [True, False])


def test_enrol_keys_name_people_unless_they_are_recordings(read):
    assert read("a x target\nb x nontarget\n").claimed.tolist() == ["a", "b"]
    assert read("1 a.wav b.wav\n0 b.wav c.wav\n").claimed is None


CHANGES = {
    "tidy": lambda text: text,
    "windows": lambda text: "Title\r\n" + text.replace("\n", "\r\n").replace(",", ";"),
    "spaces": lambda text: text.replace(",", " , "),
    "blank rows": lambda text: text.replace("\n", "\n\n", 3) + ",,,,,\n",
    "quotes": lambda text: text.replace("Zürich", '"Zürich"'),
    "unnamed index": lambda text: text.replace("Index", ""),
    "bad label": lambda text: text.replace(",0\n", ",no idea\n", 2),
    "wrong label": lambda text: text.replace(",0\n", ",1\n", 1),
    "bad score": lambda text: text.replace("0.5,", "nan,", 1),
    "lost row": lambda text: text[: text.rstrip().rindex("\n")],
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_quick_reader_of_long_files_gives_what_the_general_one_does(read, monkeypatch, tmp_path, change):
    rng = np.random.default_rng(0)
    columns = rng.permutation(60), *rng.choice(["007", "7", "8"], (2, 60)), rng.choice(["Zürich", ""], 60)
    rows = [
        f"{index},{claimed},{true},{site},{score},{int(int(claimed) == int(true))}\n"
        for index, claimed, true, site, score in zip(*columns, [0.5, *rng.random(59)], strict=True)
    ]

    def outcome():
        try:
            truth = read(CHANGES[change]("Index,ClaimID,TrueID,Site,score,label\n" + "".join(rows)))
            scores = read_submission(tmp_path / "truth.csv").scores
        except InputError as error:
            return None, str(error)
        found = truth.labels, truth.people, truth.claimed, truth.column("Site"), scores
        return type(truth.table), [column.tolist() for column in found]

    _, general = outcome()
    monkeypatch.setattr(large, "LARGE_CHARACTERS", 0)
    reader, quick = outcome()
    assert quick == general and isinstance(general, str) == change.startswith(("bad", "wrong", "lost"))
    assert reader is large.LargeTable or change not in ("tidy", "windows", "unnamed index")


def test_the_quick_reader_keeps_every_digit(monkeypatch):
    monkeypatch.setattr(large, "LARGE_CHARACTERS", 0)
    scores = np.random.default_rng(0).random(5000) ** 40
    assert np.array_equal(large.large_numbers("\n".join(map(repr, scores.tolist()))), scores)
    assert large.large_numbers("0,5\n0,25\n") is None


def test_the_quick_reader_does_not_take_an_empty_row_for_a_claim(read, monkeypatch):
    monkeypatch.setattr(large, "LARGE_CHARACTERS", 0)
    assert read("Site;label\na;1\n;\nb;0\n").labels.tolist() == [True, False]
