"""On the KTH walking recordings (Schuldt, Laptev and Caputo, ICPR 2004)."""

import shutil

import pytest

import gaitvideo
from eval import InputError


def test_people_are_recognised_across_scenarios(real_data):
    evaluation = gaitvideo.evaluate(real_data / "kth" / "passes.csv", split_by="scenario")
    assert len(evaluation.failures) <= 0.01 * len(evaluation.clips)
    for row in evaluation.rows():
        assert row["error"] <= 35 and row["eer"] <= 20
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
