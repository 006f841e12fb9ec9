import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gaitvideo
from eval import InputError
from gaitvideo.video.encode import write_video
from gaitvideo.video.simulate import film, recording

ENROL = """
import os, sys, time, gaitvideo
from eval.matching import gallery
{fault}
gaitvideo.enrol(gaitvideo.read_clips(sys.argv[1])[int(sys.argv[3]) : int(sys.argv[4])], sys.argv[2])
"""
# Long enough between reading the gallery and writing it for the other process to get in, were there no lock.
SLOW_SAVE = "save = gallery.write_gallery; gallery.write_gallery = lambda *a: (time.sleep(1), save(*a))"
DIE_WHILE_SAVING = "gaitvideo.extract_signatures(gaitvideo.read_clips(sys.argv[1])); os.fsync = lambda _: os._exit(9)"


def start_enrolling(manifest, gallery, start, stop, fault):
    return subprocess.Popen([sys.executable, "-c", ENROL.format(fault=fault), manifest, gallery, str(start), str(stop)])


@pytest.fixture
def gallery(clips, tmp_path):
    """The first two takes of five people."""
    path = tmp_path / "équipe a.gallery"
    gaitvideo.enrol([clip for clip in clips[:15] if clip.column("take") != "3"], path)
    return path


def test_new_walks_are_named_and_a_stranger_is_unknown(gallery, clips):
    answers = gaitvideo.identify(clips[2::3], gallery)
    assert [answer.ranking[0][0] for answer in answers[:5]] == [clip.subject for clip in clips[2:15:3]]
    assert sum(answer.name == answer.clip.subject for answer in answers[:5]) >= 3  # The others are unknown.
    assert answers[5].name is None and answers[5].as_dict()["decision"] == "unknown"
    assert gaitvideo.identify(clips[-1], gallery, threshold=-1)[0].name is not None


@pytest.mark.parametrize("people", [1, 2, 3, 4])
@pytest.mark.parametrize("signature", ["body", "afh"])
def test_the_smallest_galleries_work(clips, tmp_path, people, signature):
    gaitvideo.enrol(clips[: 3 * people : 3], tmp_path / "g", gaitvideo.Settings(signature))
    (answer,) = gaitvideo.identify(clips[0].path, tmp_path / "g")
    assert answer.name == clips[0].subject and len(answer.ranking) == people


def test_adding_in_parts_or_twice_equals_adding_once(clips, tmp_path):
    gaitvideo.enrol(clips, tmp_path / "once")
    gaitvideo.enrol(clips[:7], tmp_path / "parts")
    again = gaitvideo.enrol(clips, tmp_path / "parts")
    assert (again.added, again.already_enrolled) == (11, 7)
    assert (tmp_path / "parts").read_bytes() == (tmp_path / "once").read_bytes()


def test_a_kill_while_saving_loses_nothing(manifest, clips, tmp_path):
    gaitvideo.enrol(clips[:6], path := tmp_path / "g")
    before = path.read_bytes()
    assert start_enrolling(manifest, path, 6, 18, DIE_WHILE_SAVING).wait() == 9
    assert path.read_bytes() == before
    gaitvideo.enrol(clips[6:], path)
    gaitvideo.enrol(clips, tmp_path / "unbroken")
    assert path.read_bytes() == (tmp_path / "unbroken").read_bytes()


def test_two_enrolments_at_once_both_count(manifest, clips, tmp_path):
    gaitvideo.extract_signatures(clips)
    processes = [start_enrolling(manifest, tmp_path / "g", start, start + 9, SLOW_SAVE) for start in (0, 9)]
    assert [process.wait() for process in processes] == [0, 0]
    assert sorted(gaitvideo.load_gallery(tmp_path / "g").subjects) == [clip.subject for clip in clips]


def test_a_full_disk_loses_nothing(gallery, clips, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = gallery.read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        gaitvideo.enrol(clips, gallery)
    assert gallery.read_bytes() == before


def test_conflicts_are_refused_and_change_nothing(gallery, clips):
    before = gallery.read_bytes()
    with pytest.raises(InputError, match="made with --signature body, not afh"):
        gaitvideo.enrol(clips, gallery, gaitvideo.Settings("afh"))
    with pytest.raises(InputError, match="as both 'walker01' and 'someone'"):
        gaitvideo.enrol([clips[-1], replace(clips[0], subject="someone")], gallery)
    assert gallery.read_bytes() == before


def test_ids_keep_their_zeros(clips, tmp_path):
    gaitvideo.enrol([replace(clips[0], subject="007")], tmp_path / "g")
    assert gaitvideo.identify(clips[0], tmp_path / "g")[0].name == "007"
    with pytest.raises(InputError, match="'007' and '7'"):
        gaitvideo.enrol([replace(clips[1], subject="7")], tmp_path / "g")


def test_a_failed_clip_is_reported_and_the_rest_enrolled(clips, tmp_path):
    write_video(tmp_path / "empty.mp4", film([], seconds=1))
    empty = gaitvideo.Clip(tmp_path / "empty.mp4", "nobody")
    with pytest.raises(InputError, match="no other clip could be enrolled"):
        gaitvideo.enrol([empty], tmp_path / "g")
    assert not (tmp_path / "g").exists()
    done = gaitvideo.enrol([empty, clips[0]], tmp_path / "g")
    assert (done.added, done.left_out, len(done.failures)) == (1, ["nobody"], 1)


def rewrite(path, signatures=None, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["gallery.json"] = json.dumps(json.loads(members["gallery.json"]) | changes)
    if signatures:
        members["signatures.f32"] = signatures(members["signatures.f32"])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000] + b"flip" + path.read_bytes()[9004:]), "damaged"),
        (lambda path: path.write_bytes(pickle.dumps({"people": []})), "not a .*gallery"),
        (lambda path: rewrite(path, version=3), "later release"),
        (lambda path: rewrite(path, signature_version=3), "later release"),
        (lambda path: rewrite(path, signature_version=1), "do not fit its settings"),
        (lambda path: rewrite(path, arrays={"score_limit": [0]}), "damaged"),
        (lambda path: rewrite(path, settings={"signature": "mine"}), "'mine', which is not known"),
        (lambda path: rewrite(path, clips=7), "damaged"),
        (lambda path: rewrite(path, settings={"signature": "afh", "magnitude_bins": 10**9}), "damaged"),
        (lambda path: rewrite(path, lambda stored: stored * 50), "larger than it can be"),
        (lambda path: rewrite(path, lambda stored: np.float32("nan").tobytes() + stored[4:]), "not finite"),
    ],
)
def test_a_bad_gallery_is_refused_and_never_replaced(gallery, clips, damage, cause):
    damage(gallery)
    before = gallery.read_bytes()
    for use in gaitvideo.identify, gaitvideo.enrol:
        with pytest.raises(InputError, match=f"a.gallery: .*{cause}"):
            use(clips[:1], gallery)
    assert gallery.read_bytes() == before


def test_a_gallery_of_the_first_release_still_works(tmp_path):
    """It holds `recording(person, 1)` of people 1 to 4. Never make it again: users' galleries are as old."""
    path = shutil.copy(Path(__file__).parent / "data" / "version1.gallery", tmp_path)
    write_video(tmp_path / "a.mp4", recording(3, 1))
    (answer,) = gaitvideo.identify(tmp_path / "a.mp4", path)
    assert answer.name == "walker03" and answer.ranking[0][1] > 0.97
    assert len(gaitvideo.enrol([gaitvideo.Clip(tmp_path / "a.mp4", "walker03", 3)], path).gallery.subjects) == 5


def test_a_gallery_of_the_first_release_opens_whole_with_its_scores_and_the_safe_rule(tmp_path):
    """The scores are those that the first release gave. It named the two strangers, at its threshold of 0.29."""
    path = Path(__file__).parent / "data" / "version1.gallery"
    gallery = gaitvideo.load_gallery(path)
    with zipfile.ZipFile(path) as archive:
        assert gallery.vectors.tobytes() == archive.read("signatures.f32")
    assert gallery.subjects == [f"walker0{person}" for person in range(1, 5)] and gallery.settings.version == 1
    for person, take, name, scores in (
        (3, 1, "walker03", [-0.1993, -0.1013, 1.0, -0.4427]),
        (5, 1, None, [-0.1689, 0.4849, 0.3824, -0.5345]),
        (7, 2, None, [-0.1824, -0.076, 0.362, -0.0398]),
    ):
        write_video(tmp_path / "a.mp4", recording(person, take))
        (answer,) = gaitvideo.identify(tmp_path / "a.mp4", path)
        assert [score for _, score in sorted(answer.ranking)] == pytest.approx(scores, abs=0.005)
        assert answer.name == name


def test_a_first_release_gallery_keeps_its_signature_when_people_are_added(run, clips, tmp_path):
    path = shutil.copy(Path(__file__).parent / "data" / "version1.gallery", tmp_path)
    assert run("enrol", clips[-1].path, "--name", "Ann", "--gallery", path, "--signature", "body")[0] == 0
    assert gaitvideo.enrol(clips[-2:-1], path, gaitvideo.Settings()).gallery.settings.version == 1
    assert gaitvideo.identify(clips[-1], path)[0].name == "Ann"


def test_one_recording_is_enrolled_by_name_then_listed_and_removed(run, gallery, clips):
    assert run("enrol", clips[-1].path, "--name", "Zoë B", "--gallery", gallery, "--json")[1]["added"] == 1
    assert run("list", "--gallery", gallery, "--json")[1][0] == {"name": "Zoë B", "role": "enrolled", "recordings": 1}
    assert gaitvideo.identify(clips[-1], gallery)[0].name == "Zoë B"
    status, out, _ = run("remove", "zoë b", "walker01", "--gallery", gallery)
    assert status == 0 and "walker02" in out and "walker01" not in out
    assert [name for name, _ in gaitvideo.identify(clips[-1], gallery)[0].ranking if name == "Zoë B"] == []
    assert "nobody called 'Bo'" in run("remove", "Bo", "--gallery", gallery)[2]
    gaitvideo.remove(gaitvideo.load_gallery(gallery).people, gallery)
    with pytest.raises(InputError, match="holds no enrolled person"):
        gaitvideo.identify(clips[0], gallery)
    assert gaitvideo.enrol(clips[0], gallery).gallery.people == ["walker01"]


def test_background_people_are_never_named_and_give_a_score_limit(clips, tmp_path):
    path = tmp_path / "g"
    assert gaitvideo.enrol(clips[12:], path).gallery.threshold == 1
    done = gaitvideo.enrol(clips[:12], path, background=True)
    assert done.uses_background and done.gallery.people == ["walker05", "walker06"] and done.gallery.threshold < 1
    answers = gaitvideo.identify(clips, path)
    assert [answer.name for answer in answers] == [None] * 12 + ["walker05"] * 3 + ["walker06"] * 3


def test_identify_fits_nothing_again(gallery, clips, monkeypatch):
    expected = gaitvideo.identify(clips[2], gallery)
    monkeypatch.setattr("gaitvideo.recognition.projection.Projection.fit", None)
    assert gaitvideo.identify(clips[2], gallery) == expected


@pytest.mark.parametrize("signature", ["afh", "gei"])
def test_enrolled_clips_are_named_with_every_signature(clips, tmp_path, signature):
    gaitvideo.enrol(clips, tmp_path / "g", gaitvideo.Settings(signature))
    assert [answer.name for answer in gaitvideo.identify(clips, tmp_path / "g")] == [clip.subject for clip in clips]
