import pytest

from eval import InputError
from eval.support.files import atomic_write, file_stamp, fingerprint, refuse_overwrite, write_text
from eval.support.kinds import Kind, marked

NOTE = Kind("note", (".txt",), marked(rb"\Aold|\Anew"))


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
