"""On the KTH walking recordings (Schuldt, Laptev and Caputo, ICPR 2004) and other real clips."""

import shutil

import cv2
import numpy as np
import pytest
from scipy.io import loadmat

import gaitvideo
from eval import InputError


def test_people_are_recognised_across_scenarios(real_data):
    evaluation = gaitvideo.evaluate(real_data / "kth" / "passes.csv", split_by="scenario")
    assert len(evaluation.failures) <= 0.01 * len(evaluation.clips)
    for row in evaluation.rows():
        assert row["error"] <= (12 if row["classifier"] == "knn" else 20) and row["eer"] <= 8
    for row in gaitvideo.evaluate(evaluation.clips, split_by="pass").rows():
        assert row["error"] <= 10


def test_both_detectors_see_the_same_walk(real_data):
    clips = gaitvideo.read_clips(real_data / "kth" / "passes.csv")[:16:4]
    yolo = gaitvideo.Settings(detector="yolo", weights=real_data / "detector" / "FastestDet.onnx")
    for a, b in zip(gaitvideo.extract_signatures(clips), gaitvideo.extract_signatures(clips, yolo), strict=True):
        assert a.cadence == pytest.approx(b.cadence, rel=0.05) and a.stride == pytest.approx(b.stride, rel=0.15)


def test_a_gallery_knows_its_weights_by_content(real_data, tmp_path):
    clip, original = gaitvideo.read_clips(real_data / "kth" / "passes.csv")[0], real_data / "detector/FastestDet.onnx"
    weights = shutil.copyfile(original, tmp_path / "détecteur.onnx")
    gaitvideo.enrol([clip], tmp_path / "g", gaitvideo.Settings(detector="yolo", weights=weights))
    weights.write_bytes(b"changed")
    with pytest.raises(InputError, match="other detector weights"):
        gaitvideo.identify(clip, tmp_path / "g")
    assert gaitvideo.identify(clip, tmp_path / "g", weights=original)[0].name == clip.subject


def test_the_original_codec_is_read(real_data):
    assert 80 < gaitvideo.extract_signature(real_data / "clips" / "kth_original_divx.avi").cadence < 130


def test_people_who_stand_facing_away_are_not_named(real_data, tmp_path):
    gaitvideo.enrol(real_data / "kth" / "passes.csv", tmp_path / "g")
    video = real_data / "clips" / "indoor_10fps.mp4"
    whole, standing = gaitvideo.identify([video, gaitvideo.Clip(video, "", 270, 480)], tmp_path / "g")
    assert whole.name is None and "gait cycle" in standing.error.cause


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("bottles", "no person"),
        ("kth_panning", "moving camera"),
        ("kth_double_speed", "sped up"),
        ("indoor_10fps", "frontal view"),
    ],
)
def test_clips_with_no_usable_walk_get_their_true_cause(real_data, name, cause):
    with pytest.raises(InputError, match=cause):
        gaitvideo.extract_signature(real_data / "clips" / f"{name}.mp4")


def test_four_people_with_one_clip_each_name_no_stranger(real_data, tmp_path):
    people = gaitvideo.enrol(real_data / "faults" / "four_people.csv", tmp_path / "g").gallery.people
    stranger = gaitvideo.Clip(real_data / "kth" / "person13_walking_d1.mp4", last_frame=90)
    assert gaitvideo.identify(stranger, tmp_path / "g")[0].as_dict()["decision"] == "unknown"
    answers = gaitvideo.identify(real_data / "kth" / "passes.csv", tmp_path / "g")
    assert sum(answer.name is not None for answer in answers if answer.clip.subject not in people) <= 2


def test_three_clips_in_one_place_name_the_fourth_and_no_stranger(real_data, tmp_path):
    clips = [clip for clip in gaitvideo.read_clips(real_data / "kth" / "passes.csv") if clip.column("scenario") == "d1"]
    gaitvideo.enrol([clip for clip in clips[:24] if clip.column("pass") != "4"], tmp_path / "g")
    names = [answer.name for answer in gaitvideo.identify(clips, tmp_path / "g")]
    assert sum(name == clip.subject for name, clip in zip(names[3:24:4], clips[3:24:4], strict=True)) >= 5
    assert sum(name is not None for name in names[24:]) <= 1


@pytest.mark.parametrize("signature", ["body", "gei"])
def test_every_half_of_a_weizmann_walk_is_named(real_data, tmp_path, signature):
    masks = loadmat(real_data / "weizmann" / "masks.mat")["original_masks"][0, 0]
    for name in (name for name in masks.dtype.names if "walk" in name):
        for half, frames in enumerate(np.array_split(masks[name].transpose(2, 0, 1), 2)):
            (folder := tmp_path / name.split("_")[0] / f"half{half}" / name).mkdir(parents=True)
            for number, frame in enumerate(frames):
                cv2.imwrite(str(folder / f"{number}.png"), frame)
    result = gaitvideo.evaluate(tmp_path, gaitvideo.Settings(signature), split_by="condition").result("closed-set")
    assert (result.true == result.predicted).sum() == 20
