import shutil
from dataclasses import replace

import av
import pytest

import gaitvideo
from gaitvideo.video.encode import write_video
from gaitvideo.video.simulate import Crossing, Person, film


@pytest.mark.parametrize(
    "command", [[], ["evaluate"], ["enrol"], ["identify"], ["list"], ["remove"], ["inspect"], ["demo"]]
)
def test_each_help_shows_an_example(run, command):
    status, out, _ = run(*command, "--help")
    assert status == 0 and " ".join(["Example: gaitvideo", *command]) in out


def test_evaluate_prints_what_the_library_gives(run, manifest, tmp_path):
    status, rows, _ = run("evaluate", manifest.parent, "--json", "--save-scores", tmp_path)
    assert status == 0 and len({(row["protocol"], row["classifier"]) for row in rows}) == 10
    for row, result in zip(rows, gaitvideo.evaluate(manifest).results, strict=True):
        assert row["failed"] == 0 and {key: row[key] for key in result.metrics} == result.metrics
        assert all(low <= row[key] <= high for key, (low, high) in row["intervals"].items())
    assert len(list(tmp_path.glob("*/[!.]*"))) == 12


def test_enrol_keeps_the_gallery_settings_and_identify_survives_a_bad_clip(run, manifest, clips, tmp_path):
    gallery = tmp_path / "new folder" / "g"
    assert run("enrol", manifest, "--gallery", gallery, "--signature", "afh", "--json")[1]["added"] == 18
    assert run("enrol", manifest, "--gallery", gallery, "--json")[1]["already_enrolled"] == 18
    status, answers, err = run("identify", "gone.mp4", clips[0].path, "--gallery", gallery, "--top", 2, "--json")
    assert status == 1 and "gone.mp4: does not exist" in err
    assert answers[0]["decision"] == "failed" and len(answers[1]["ranking"]) == 2
    assert run("identify", "gone.mp4", "--gallery", gallery)[:2] == (1, "")


@pytest.mark.parametrize("signature", ["body", "afh"])
def test_inspect_writes_the_overlay_and_both_plots(run, clips, tmp_path, signature):
    status, facts, _ = run("inspect", clips[0].path, "--output-dir", tmp_path, "--signature", signature, "--json")
    assert status == 0 and facts["cadence"] == gaitvideo.extract_signature(clips[0]).cadence
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("cycle.png", "signature.png"))
    with av.open(str(tmp_path / "overlay.mp4")) as overlay, av.open(str(clips[0].path)) as source:
        pictures = [frame.to_ndarray(format="rgb24").astype(int) for frame in overlay.decode(video=0)]
        assert len(pictures) == source.streams.video[0].frames
    middle = pictures[len(pictures) // 2]
    assert (middle[..., 1] - middle[..., 0] > 100).sum() > 500  # The green box.


def test_inspect_shows_a_clip_with_no_walk(run, tmp_path):
    write_video(tmp_path / "empty.mp4", film([], seconds=1))
    status, _, err = run("inspect", tmp_path / "empty.mp4", "--output-dir", tmp_path)
    assert status == 1 and "no walker" in err and (tmp_path / "overlay.mp4").exists()


def test_an_output_never_replaces_an_input(run, manifest, clips, tmp_path):
    video = shutil.copy(clips[0].path, tmp_path / "overlay.mp4")
    for arguments in (
        ["evaluate", manifest, "--report", manifest],
        ["evaluate", manifest, "--report", clips[0].path],
        ["enrol", manifest, "--gallery", manifest],
        ["inspect", video, "--output-dir", tmp_path],
    ):
        status, _, err = run(*arguments)
        assert status == 1 and "both an input and the output" in err
    assert video.read_bytes() == clips[0].path.read_bytes()


def test_demo(run, tmp_path):
    status, shown, _ = run("demo", "--output-dir", tmp_path, "--json")
    assert status == 0 and [answer["name"] for answer in shown["identifications"]] == ["walker01", "walker02", None]
    assert (tmp_path / "report.html").read_text("utf-8").count("<figure") == 5


def test_demo_replaces_no_file_of_the_user(run, tmp_path):
    (tmp_path / "people.gallery").write_text("mine")
    assert run("demo", "--output-dir", tmp_path)[0] == 1
    assert (tmp_path / "people.gallery").read_text() == "mine"


def test_identify_answers_for_every_walker_with_times_and_draws_them(run, tmp_path):
    ann, bo, stranger = (Crossing(Person.from_seed(seed), clothes=seed) for seed in (1, 2, 7))
    for name, crossing in ("Ann", ann), ("Bö", bo):
        write_video(tmp_path / f"{name}.mp4", film([crossing]))
        gaitvideo.enrol(tmp_path / f"{name}.mp4", tmp_path / "g", name=name)
    # Bö's walk lies across the end of the first window.
    write_video(video := tmp_path / "hall.mp4", film([ann, replace(bo, start=7), replace(stranger, start=14)]))
    status, (answer,), _ = run(
        "identify", video, "--gallery", tmp_path / "g", "--overlay", tmp_path / "n.mp4", "--json"
    )
    assert status == 0 and [walker["name"] for walker in answer["walkers"]] == ["Ann", "Bö", None]
    for walker, start in zip(answer["walkers"], (0, 7, 14), strict=True):
        assert start < walker["start"] < start + 1.5 < walker["end"] < start + 5
        assert walker["first_frame"] == round(25 * walker["start"]) + 1
    assert "): Bö" in run("identify", video, "--gallery", tmp_path / "g")[1]
    with av.open(str(tmp_path / "n.mp4")) as drawn:
        pictures = [frame.to_ndarray(format="rgb24").astype(int) for frame in drawn.decode(video=0)]
    green, orange = ([(sign * (p[..., 1] - p[..., 0]) > 80).sum() for p in pictures[50::175]] for sign in (1, -1))
    assert min(green[0], green[1], orange[2]) > 500 > max(orange[0], green[2])
    assert (
        "not an earlier video with names"
        in run("identify", video, "--gallery", "g", "--overlay", tmp_path / "Ann.mp4")[2]
    )


def test_identify_takes_a_manifest_without_names(run, clips, tmp_path):
    gaitvideo.enrol(clips[:6], tmp_path / "g")
    (tmp_path / "new.csv").write_text(f"file,first_frame\n{clips[0].path},\n{clips[3].path},3\n", "utf-8")
    status, answers, _ = run(
        "identify", tmp_path / "new.csv", "--gallery", tmp_path / "g", "--overlay", tmp_path, "--json"
    )
    assert status == 0 and [(one["name"], one["first_frame"]) for one in answers] == [("walker01", 1), ("walker02", 3)]
    assert sorted(path.name for path in tmp_path.glob("*.mp4")) == ["1_take1.mp4", "2_take1.mp4"]
    assert "in the manifest" in run("identify", tmp_path / "new.csv", "--gallery", "g", "--last-frame", 9)[2]
