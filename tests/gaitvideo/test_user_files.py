"""No file of the user's is lost, passed over in silence or called something that it is not."""

import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import av
import pytest

import gaitvideo
from eval import InputError
from gaitvideo.recognition import demo
from gaitvideo.video.encode import write_video
from gaitvideo.video.simulate import film, simulate


def remux(source, target, container_format=None):
    with av.open(str(source)) as reader, av.open(str(target), "w", format=container_format) as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in reader.demux(video=0):
            if packet.dts is not None:
                packet.stream = stream
                writer.mux(packet)


def test_a_bad_output_path_is_refused_before_any_video_is_read(run, manifest, clips, tmp_path, monkeypatch):
    gaitvideo.enrol(clips[:2], gallery := tmp_path / "people.gallery")
    (truth := tmp_path / "closed-set" / "truth.csv").parent.mkdir()
    truth.write_text("mine")
    before = gallery.read_bytes()
    monkeypatch.setattr("gaitvideo.signatures.cache.entry_for", None)
    for command, option, path, cause in (
        ("evaluate", "--report", gallery, "is a video gallery"),
        ("evaluate", "--report", tmp_path / "report.csv", "wrong name"),
        ("evaluate", "--save-scores", tmp_path, "would be replaced"),
        ("enrol", "--gallery", tmp_path / "people.csv", "wrong name"),
    ):
        status, _, err = run(command, manifest, option, path)
        assert status == 1 and cause in err
    assert gallery.read_bytes() == before and truth.read_text() == "mine"


def test_saved_scores_leave_none_of_an_earlier_run(clips, tmp_path):
    gaitvideo.evaluate(clips).save_scores(tmp_path)
    gaitvideo.evaluate(clips[:6]).save_scores(tmp_path)
    assert {path.parent.name for path in tmp_path.glob("*/[!.]*")} == {"closed-set"}


def test_a_second_demo_keeps_the_people_enrolled_since(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "simulate", lambda folder: simulate(folder, people=3, takes=2))
    gaitvideo.run_demo(tmp_path)
    gaitvideo.enrol([replace(clips[-1], subject="Ann")], tmp_path / "people.gallery")
    assert len(gaitvideo.run_demo(tmp_path).identifications[0].ranking) == 2
    assert "Ann" in gaitvideo.load_gallery(tmp_path / "people.gallery").people


def test_inspect_leaves_no_picture_of_an_earlier_clip(clips, tmp_path):
    gaitvideo.inspect(clips[0], tmp_path / "why")
    write_video(tmp_path / "empty.mp4", film([], seconds=1))
    with pytest.raises(InputError, match="shows no"):
        gaitvideo.inspect(tmp_path / "empty.mp4", tmp_path / "why")
    assert [path.name for path in (tmp_path / "why").iterdir()] == ["overlay.mp4"]


@pytest.mark.parametrize("name", ["overlay.mp4", "cycle.png"])
def test_inspect_replaces_no_file_of_the_user(clips, tmp_path, name):
    shutil.copy(clips[1].path, tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: is a video, not an earlier"):
        gaitvideo.inspect(clips[0], tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [clips[1].path.read_bytes()]


def test_every_container_and_linked_folder_is_read(clips, tmp_path):
    (ann := tmp_path / "people" / "ann").mkdir(parents=True)
    for name, container_format in ("a.flv", None), ("b.ts", None), ("no suffix", "mp4"):
        remux(clips[0].path, ann / name, container_format)
    (ann / "day 2").symlink_to(clips[0].path.parent, target_is_directory=True)
    (ann / "loop").symlink_to(ann.parent, target_is_directory=True)
    found = gaitvideo.read_clips(ann.parent)
    assert [clip.path.name for clip in found] == ["a.flv", "b.ts", "take1.mp4", "take2.mp4", "take3.mp4", "no suffix"]
    assert all(signature.seconds > 1 for signature in gaitvideo.extract_signatures(found))


def test_what_cannot_be_read_is_named(run, clips, tmp_path, monkeypatch):
    people = tmp_path / "people"
    shutil.copytree(clips[0].path.parent, people / "ann")
    shutil.make_archive(people / "ann", "zip", people / "ann")  # Unpacked already, so no fault.
    shutil.make_archive(people / "bo", "zip", people / "ann")
    (people / "ann" / "gone.mp4").symlink_to(tmp_path / "nowhere")
    (people / "cy").symlink_to(tmp_path / "unplugged")
    (people / "di").mkdir()
    (people / "ed").mkdir()
    iterdir = Path.iterdir

    def forbid(folder):  # File permissions do not bind every user who runs tests.
        if folder.name == "di":
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", forbid)
    status, done, err = run("enrol", people, "--gallery", tmp_path / "g", "--json")
    assert (status, done["added"], done["failed"], done["left_out"]) == (1, 3, 4, ["bo", "cy", "di"])
    for message in "gone.mp4: is a link", "bo.zip: is an archive", "cy: is a link", "di: cannot be", "ed holds no":
        assert message in err


def test_a_healthy_file_of_another_kind_is_called_what_it_is(run, manifest, clips, tmp_path):
    gaitvideo.enrol(clips[:2], gallery := tmp_path / "g")
    with zipfile.ZipFile(checkpoint := tmp_path / "best.pt", "w") as archive:
        archive.writestr("best/data.pkl", "")
    for arguments, cause in (
        (["inspect", manifest, "--output-dir", tmp_path], "is a text file or table, not a video"),
        (["identify", gallery, "--gallery", gallery], "is a video gallery, not a video"),
        (["identify", clips[0].path, "--gallery", checkpoint], "is a PyTorch file, not a video gallery"),
        (["enrol", manifest, "--gallery", clips[0].path], "is a video, not a video gallery"),
        (["evaluate", gallery], "is a video gallery, not a manifest"),
        (["evaluate", manifest, "--weights", checkpoint], "is a PyTorch file, not an ONNX network"),
    ):
        status, _, err = run(*arguments)
        assert status == 1 and cause in err and "damaged" not in err


def command_after(preparation, *arguments):
    script = f"{preparation}\nfrom gaitvideo.cli import main\nmain()"
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
@pytest.mark.parametrize("size", [3000, 60_000])
def test_a_full_disk_in_inspect_is_one_message(clips, tmp_path, size):
    limit = f"import resource, matplotlib.font_manager; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    done = command_after(limit, "inspect", clips[0].path, "--output-dir", tmp_path)
    assert done.returncode == 1 and "overlay.mp4: cannot be written" in done.stderr
    assert "Traceback" not in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize("module", ["numpy", "typer", "cv2"])
def test_ctrl_c_at_start_up_prints_no_traceback(module, manifest):
    interrupt = (
        "import signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "class Interrupt:\n"
        "    def find_spec(self, name, *_):\n"
        f"        if name == '{module}': signal.raise_signal(signal.SIGINT)\n"
        "sys.meta_path.insert(0, Interrupt())"
    )
    done = command_after(interrupt, "evaluate", manifest)
    assert done.returncode == 130 and "Traceback" not in done.stderr
