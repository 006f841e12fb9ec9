import numpy as np
import pytest

from eval import InputError
from eval.support import tables

CLEAN = "ID,Foot Length,Exclude\n007,25.5,0\n12,27,1\n"
AS_SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": "ID;Foot Length;Exclude\n007;25,5;FALSE\n12;27;TRUE\n;;\n",
    "tabs and case": "id\tFOOT_LENGTH\texclude\n007\t25.5\tno\n12\t27\tyes",
    "title and gaps": 'My steps,,\n\nID, Foot Length ,Exclude,\n"007", "25,5",0.0\n\n12 ,2.7E+01,1\n',
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (path := tmp_path / "steps.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        table = tables.read_table(path, ["ID", "FootLength"])
        return table.text("ID"), table.numbers("FootLength"), table.flags("Exclude")

    return read


@pytest.mark.parametrize("form", AS_SAVED)
def test_tables_as_people_save_them(read, form):
    assert read(AS_SAVED[form]) == (["007", "12"], [25.5, 27], [False, True])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16")[:-1], "not text"),
        (CLEAN.encode("utf-16-le"), "byte-order mark"),
        (CLEAN.encode() + b"\x81", "not text"),
        (b"PK\3\4\0\0xl/workbook.xml", "is an Excel workbook.*CSV UTF-8"),
        ("", "no column ID"),
        (CLEAN.replace("25.5", "25,5"), "line 2 has 4 cells"),
        (CLEAN.replace("27", "nan"), "'nan' on line 3"),
        (CLEAN.replace(",1", ",2"), "'2' on line 3"),
        (CLEAN.replace("Exclude", "id"), "2 columns named 'ID'"),
        ('ID,FootLength,Exclude,Note\n1,2,0,"open\n3,4,1,x\n', "unclosed quote"),
    ],
)
def test_unclear_tables_name_file_and_cause(read, content, message):
    with pytest.raises(InputError, match=rf"steps\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize("cell", ["7,000", "1.234", "7.5", "1_0", "1e20"])
def test_doubtful_whole_numbers_are_refused(cell):
    with pytest.raises(ValueError, match=cell):
        tables.parse_integer(cell)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TEXT_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read(CLEAN)


def test_written_text_is_never_a_formula(tmp_path):
    tables.write_table(tmp_path / "out.csv", {"name": ["=1+1", "a,b"], "score": [-0.5, 2]})
    assert (tmp_path / "out.csv").read_text() == 'name,score\n\'=1+1,-0.5\n"a,b",2\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("rows_before", [0, 100_000])
def test_accents_survive_every_encoding_of_excel(encoding, rows_before):
    for name in ("é", "Zoë", "Zürich", "São Paulo", "Ægir", "Œuvre", "“Ñ”", "5 €", "ß", "Reykjavík"):
        text = "1;a\r\n" * rows_before + f"2;{name}\r\n"
        assert tables.decode(text.encode(encoding), "names.csv") == text


def test_an_empty_file_is_read_without_a_log_message(caplog):
    assert tables.decode(b"", "empty.csv") == tables.decode(b"\xef\xbb\xbf", "empty.csv") == ""
    assert not caplog.records


def test_any_text_survives_our_own_write_and_read(tmp_path):
    rng = np.random.default_rng(0)
    cells = ["-45", "+1.5", "-", "'=a", "it's", *("".join(rng.choice(list("'=+-@\",4a"), 4)) for _ in range(500))]
    tables.write_table(tmp_path / "out.csv", {"row": range(len(cells)), "-view": cells})
    assert tables.read_table(tmp_path / "out.csv", ["row"]).text("-view") == cells
    assert "\n0,-45\n" in (tmp_path / "out.csv").read_text()
