import pytest

from eval import InputError
from eval.support.files import atomic_write, file_stamp, fingerprint, refuse_overwrite, remove_own, write_text
from eval.support.kinds import Kind, marked

NOTE = Kind("note", (".txt",), marked(rb"\Aold|\Anew"))
TABLE = Kind("table", (".txt",))


def test_an_interrupted_write_leaves_the_old_file_and_no_litter(tmp_path):
    write_text(target := tmp_path / "résultats 1" / "out.txt", "old", NOTE)
    with pytest.raises(KeyboardInterrupt), atomic_write(target, NOTE) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in target.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["folder", "file/inside", "folder/.."])
def test_an_impossible_output_is_named(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        write_text(tmp_path / name, "text")


def test_the_current_folder_is_no_output_file():
    with pytest.raises(InputError, match="is a folder"):
        write_text(".", "text")


def test_an_input_is_recognised_under_another_name(tmp_path):
    (source := tmp_path / "in.zip").touch()
    (tmp_path / "link.zip").hardlink_to(source)
    refuse_overwrite(tmp_path / "new.zip", [source])
    with pytest.raises(InputError, match="both an input and the output"):
        refuse_overwrite(tmp_path / "link.zip", [source])


def test_fingerprints_follow_content(tmp_path):
    assert fingerprint({"a": 1, "b": 2}) == fingerprint({"b": 2, "a": 1}) != fingerprint({"a": 2, "b": 1})
    write_text(path := tmp_path / "file", "one")
    before = file_stamp(path)
    path.write_text("three")
    assert file_stamp(path) != before


@pytest.mark.parametrize("kind", [NOTE, TABLE, None])
def test_a_users_file_is_never_replaced(tmp_path, kind):
    (target := tmp_path / "out.txt").write_text("mine")
    with pytest.raises(InputError, match="would be replaced"):
        write_text(target, "new", kind)
    assert target.read_text() == "mine"


def test_an_unmarked_output_is_replaced_until_it_is_edited_and_only_by_its_kind(tmp_path):
    for text in ("first", "second"):
        write_text(target := tmp_path / "out.txt", text, TABLE)
    with pytest.raises(InputError, match="not an earlier list"):
        write_text(target, "third", Kind("list", (".txt",)))
    target.write_text("second, with my remarks")
    remove_own([target], TABLE)
    with pytest.raises(InputError, match="would be replaced"):
        write_text(target, "third", TABLE)


def test_a_suffix_must_not_promise_another_format(tmp_path):
    for name in ("out", "out.v2", "OUT.TXT"):
        write_text(tmp_path / name, "new", NOTE)
    with pytest.raises(InputError, match=r"End it with \.txt"):
        write_text(tmp_path / "out.ZIP", "new", NOTE)
