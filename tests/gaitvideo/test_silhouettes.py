"""Folders of frames, silhouettes, and trees of them."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import gaitvideo
from eval import InputError
from eval.matching.vectors import unit
from gaitvideo.recognition.protocols import FixedSplitter
from gaitvideo.video.encode import write_video
from gaitvideo.video.images import FrameFolder
from gaitvideo.video.simulate import Crossing, Person, film

ANN = Person.from_seed(1)


def masks(person, direction=1, start=0.0, frames=45):
    """Full frames of a walker who is wholly in view, white on black."""
    for time in start + 1 + np.arange(frames) / 25:
        picture = np.full((100, 260), -1000, np.float32)
        Crossing(person, direction=direction, height=0.7).paint(picture, time)
        yield 255 * (picture > -450).astype(np.uint8)


def centred(frames, width=1.0):
    """At 64 x 44, as gait data sets prepare them. A smaller `width` looks like an oblique view."""
    for frame in frames:
        body = frame[frame.any(1)]
        body = cv2.resize(body, (round(width * 64 * body.shape[1] / len(body)), 64), interpolation=cv2.INTER_CUBIC)
        middle = np.searchsorted(body.sum(0).cumsum(), body.sum() / 2)
        yield np.pad(body, ((0, 0), (22, 22)))[:, middle : middle + 44]


def save(folder, frames, suffix="png"):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames, 1):
        (folder / f"f{number}.{suffix}").write_bytes(cv2.imencode(f".{suffix}", frame)[1])
    return folder


def likeness(a, b):
    return unit(a.vector) @ unit(b.vector)


@pytest.fixture(scope="module")
def ann(tmp_path_factory):
    return gaitvideo.extract_signature(save(tmp_path_factory.mktemp("masks") / "ann", masks(ANN)))


def test_a_folder_of_frames_is_read_in_natural_order_like_its_video(tmp_path, sign):
    walk = list(film([Crossing(ANN)], fps=15))
    folder = save(tmp_path / "frames é", (grey for _, grey in walk))
    assert gaitvideo.extract_signature(gaitvideo.Clip(folder, fps=15)).vector == pytest.approx(
        sign(walk).vector, abs=1e-4
    )
    assert [frame.number for frame in FrameFolder(folder, 60).frames(9, 14)] == [9, 11, 13]
    with pytest.raises(InputError, match=r"sped up.*check --fps"):
        gaitvideo.extract_signature(folder)


def test_the_frame_rate_comes_from_the_manifest_or_the_option(run, tmp_path):
    save(tmp_path / "a", masks(ANN))
    (tmp_path / "m.csv").write_text("file,subject,fps\na,x,20\na,y,\n")
    assert [clip.fps for clip in gaitvideo.read_clips(tmp_path / "m.csv", fps=30)] == [20, 30]
    facts = run("inspect", tmp_path / "a", "--output-dir", tmp_path, "--fps", 20, "--signature", "gei", "--json")[1]
    assert facts["cadence"] == pytest.approx(48 * ANN.cadence, rel=0.03)
    assert "frame rate is 0" in run("inspect", tmp_path / "a", "--output-dir", tmp_path, "--fps", 0)[2]


def test_a_changed_or_damaged_frame_is_noticed(tmp_path):
    gaitvideo.extract_signature(folder := save(tmp_path / "a", masks(ANN)))
    (folder / "f7.png").write_bytes((folder / "f7.png").read_bytes()[:60])
    with pytest.raises(InputError, match=r"f7\.png: cannot be read as a picture"):
        gaitvideo.extract_signature(folder)


def cut_tightly(frames):
    return (frame[frame.any(1)][:, frame.any(0)] for frame in frames)


@pytest.mark.parametrize(
    ("frames", "suffix"),
    [
        pytest.param(lambda: centred(masks(ANN)), "png", id="centred"),
        pytest.param(lambda: centred(masks(ANN, -1)), "png", id="centred, to the left"),
        pytest.param(lambda: centred(masks(ANN)), "jpg", id="centred JPEG"),
        pytest.param(lambda: cut_tightly(masks(ANN)), "png", id="each of its own size"),
        pytest.param(lambda: masks(ANN, -1), "bmp", id="to the left"),
        pytest.param(lambda: (frame // 255 for frame in masks(ANN)), "png", id="0 and 1"),
        pytest.param(lambda: (257 * frame.astype(np.uint16) for frame in masks(ANN)), "png", id="16 bits"),
        pytest.param(lambda: (255 - frame for frame in masks(ANN)), "png", id="black on white"),
        pytest.param(lambda: (np.dstack([0 * frame, 0 * frame, frame]) for frame in masks(ANN)), "png", id="red"),
        pytest.param(
            lambda: (np.roll(frame, (n % 5 - 2, -n), (0, 1)) for n, frame in enumerate(masks(ANN))),
            "png",
            id="hand-held",
        ),
    ],
)
def test_silhouettes_in_every_usual_form_give_one_signature(tmp_path, ann, frames, suffix):
    signature = gaitvideo.extract_signature(save(tmp_path / "a", frames(), suffix))
    assert likeness(signature, ann) > 0.96 and signature.cadence == pytest.approx(60 * ANN.cadence, rel=0.03)


def test_silhouettes_in_a_video_are_recognised_and_mask_takes_nothing_else(tmp_path, ann, clips):
    write_video(tmp_path / "a.mp4", ((n / 25, frame) for n, frame in enumerate(masks(ANN))))
    settings = gaitvideo.Settings(detector="mask")
    assert np.array_equal(*(gaitvideo.extract_signature(tmp_path / "a.mp4", one).vector for one in (settings, None)))
    assert likeness(gaitvideo.extract_signature(tmp_path / "a.mp4"), ann) > 0.99
    with pytest.raises(InputError, match="does not show silhouettes"):
        gaitvideo.extract_signature(clips[0], settings)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (lambda: [next(masks(ANN))] * 40, "no full gait cycle"),
        (lambda: masks(ANN, frames=6), "less than a full gait cycle"),
        (lambda: np.zeros((30, 64, 44), np.uint8), "no person"),
    ],
)
def test_silhouettes_that_do_not_walk_are_refused(tmp_path, frames, cause):
    with pytest.raises(InputError, match=cause):
        gaitvideo.extract_signature(save(tmp_path / "a", frames()), gaitvideo.Settings(detector="mask"))


def test_the_gait_energy_image_is_the_mean_of_the_centred_silhouettes(tmp_path):
    frames = list(centred(masks(ANN, frames=round(25 * 4.3 / ANN.cadence))))
    plain = np.mean(frames[: round(25 * 4 / ANN.cadence)], axis=0) / 255
    ours = gaitvideo.extract_signature(save(tmp_path / "a", frames), gaitvideo.Settings("gei")).vector.reshape(64, 44)
    assert min(np.abs(np.roll(ours, shift, 1) - plain).mean() for shift in (-1, 0, 1)) < 0.03


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    for seed in range(1, 5):
        person = Person.from_seed(seed)
        for turn, condition in enumerate(["nm-01", "nm-02", "nm-05", "cl-01"]):
            dressed = replace(person, girth=person.girth + 0.01 * condition.startswith("cl"))
            frames = list(masks(dressed, start=turn / 10, frames=32))
            for view, width in ("072", 0.95), ("090", 1):
                save(root / f"00{seed}" / condition / view, centred(frames, width))
    return root


def test_a_tree_gives_its_levels_as_columns(tree):
    clips = gaitvideo.read_clips(tree)
    assert len(clips) == 32 and clips[0] == gaitvideo.Clip(tree / "001/cl-01/072", "001")
    assert clips[0].columns == {"condition": "cl-01", "view": "072", "type": "cl"}
    with pytest.raises(InputError, match="a folder of frames, not of people"):
        gaitvideo.read_clips(clips[0].path)


def test_a_fixed_gallery_is_probed_by_condition_and_view(run, tree, tmp_path):
    options = "--enrolled", "condition=nm-0[1-2]", "--across", "view", "--report", tmp_path / "r.html"
    status, rows, _ = run("evaluate", tree, *options, "--json")
    assert status == 0 and (rows[5]["protocol"], rows[5]["probes"], rows[5]["error"]) == ("closed-set", 16, 0)
    groups = [(*row["group"].values(), row["probes"]) for row in rows[5]["groups"]]
    assert groups == [("cl", "072", 4), ("cl", "090", 4), ("nm", "072", 4), ("nm", "090", 4)]
    assert "fixed gallery, across view" in (tmp_path / "r.html").read_text("utf-8")


def test_across_never_matches_a_probe_in_its_own_view(tree):
    clips = gaitvideo.read_clips(tree)
    splitter = FixedSplitter(clips, {"condition": ["NM-01", "nm-02"]}, "view")
    folds = splitter.closed_set() + splitter.subject_disjoint(2, 0)
    assert len(folds) == 6
    for fold in folds:
        gallery, probes = ({clips[index].column("view") for index in part} for part in (fold.gallery, fold.probes))
        assert len(gallery) == 1 and not gallery & probes and not set(fold.fitting) & set(fold.probes)
        assert {clips[index].column("condition") for index in fold.gallery} == {"nm-01", "nm-02"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--enrolled", "condition=nm-01,nm-03"], "no clip has condition 'nm-03'"),
        (["--enrolled", "nm-01"], "names no column and values"),
        (["--enrolled", "condition=*"], "nothing to tell apart"),
        (["--across", "view"], "needs a fixed gallery"),
        (["--enrolled", "type=nm", "--split-by", "view"], "either --enrolled or --split-by"),
        (["--by", "shoe"], "no column 'shoe'"),
    ],
)
def test_a_wrong_protocol_is_refused_before_any_frame_is_read(run, tree, monkeypatch, options, cause):
    monkeypatch.setattr("gaitvideo.signatures.cache.entry_for", None)
    status, _, err = run("evaluate", tree, *options)
    assert status == 1 and cause in err
