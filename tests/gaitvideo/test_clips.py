import pytest

from eval import InputError
from gaitvideo import Clip, read_clips


@pytest.fixture
def read(tmp_path):
    (tmp_path / "día 1").mkdir()
    for name in "a.mp4", "día 1/b.mp4":
        (tmp_path / name).touch()

    def read(text):
        (tmp_path / "m.csv").write_bytes(text.encode())
        return read_clips(tmp_path / "m.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "file,subject,first_frame,last_frame\na.mp4,007,5,90\ndía 1/b.mp4,Zoë,,\n",
        "\ufeffWalks\r\n\r\nFile;Subject;First Frame;Last Frame\r\na.mp4; 007 ;5,0;90\r\n;;;\r\ndía 1\\b.mp4;Zoë\r\n",
        "subject\tlast_frame\tfile\tfirst_frame\n007\t90.0\ta.mp4\t5\nZoe\u0308\t\tdi\u0301a 1/b.mp4\t1\n",
    ],
)
def test_manifests_as_people_save_them(read, tmp_path, text):
    assert read(text) == [Clip(tmp_path / "a.mp4", "007", 5, 90), Clip(tmp_path / "día 1/b.mp4", "Zoë")]


def test_case_and_spacing_do_not_make_a_second_person(read):
    assert [clip.subject for clip in read("file,subject\na.mp4,Ann Lee\na.mp4,ann  LEE\n")] == ["Ann Lee"] * 2


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.mp4,007\na.mp4,7", "'007' and '7' may be one person or two"),
        ("gone.mp4,x", "'gone.mp4' on line 2"),
        ("a.mp4,", "column 'subject' has '' on line 2"),
        ("a.mp4,x,0,9", "'0' on line 2"),
        ("a.mp4,x,9,3", "line 2 ends at frame 3"),
        ('a.mp4,x,1,"1,000"', "'1,000' on line 2"),
        ("a.mp4,\x1b[2J", "is not a valid name"),
        ("", "no video was found"),
        pytest.param("a.mp4,x\n" * 10_001, "over the limit", id="too many"),
    ],
)
def test_faults_are_named(read, rows, cause):
    with pytest.raises(InputError, match=f"m.csv: .*{cause}"):
        read(f"file,subject,first_frame,last_frame\n{rows}\n")


def test_a_folder_has_a_subfolder_a_person(tmp_path):
    for name in "007/a.MP4", "007/._a.MP4", "007/notes.txt", "Zoë/day 2/b.mov", ".trash/c.mp4":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [(clip.subject, clip.path.name) for clip in read_clips(tmp_path)] == [("007", "a.MP4"), ("Zoë", "b.mov")]
    (tmp_path / "loose.mp4").touch()
    with pytest.raises(InputError, match=r"loose\.mp4: is in no person's subfolder"):
        read_clips(tmp_path)
