import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import gaitvideo
from gaitvideo.signatures import extract


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STEPUP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def vector(video):
    return gaitvideo.extract_signature(video).vector


def test_a_second_call_reads_no_video(cache, clips, monkeypatch):
    first = gaitvideo.extract_signature(clips[0])
    monkeypatch.setattr(extract, "open_clip", None)
    second = gaitvideo.extract_signature(clips[0])
    assert np.array_equal(first.vector, second.vector) and first.cadence == second.cadence


def test_a_changed_source_is_read_again_even_with_its_old_date(cache, clips, tmp_path):
    video = shutil.copy(clips[0].path, tmp_path / "a.mp4")
    before, status = vector(video), video.stat()
    video.write_bytes(clips[5].path.read_bytes())
    os.utime(video, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert np.array_equal(vector(video), vector(clips[5])) and not np.array_equal(vector(video), before)


@pytest.mark.parametrize("damage", [lambda data: data[:500], lambda data: data[:900] + b"AAAA" + data[904:]])
def test_a_damaged_cache_is_recomputed(cache, clips, damage):
    expected = vector(clips[0])
    (entry,) = cache.rglob("*.bin")
    entry.write_bytes(damage(entry.read_bytes()))
    assert np.array_equal(vector(clips[0]), expected)


def test_an_unwritable_cache_costs_only_time(cache, clips):
    cache.write_text("a file in the folder's place")
    assert gaitvideo.extract_signature(clips[0]).seconds > 1


def test_threads_do_not_change_the_result(cache, clips):
    together = gaitvideo.extract_signatures(clips[:4], workers=3)
    shutil.rmtree(cache)
    alone = gaitvideo.extract_signatures(clips[:4], workers=1)
    assert all(np.array_equal(a.vector, b.vector) for a, b in zip(together, alone, strict=True))


def test_a_plain_script_needs_no_main_guard_and_loads_no_torch(cache, manifest, tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys, gaitvideo\n"
        "print(len(gaitvideo.extract_signatures(gaitvideo.read_clips(sys.argv[1])[:2], workers=2)))\n"
        "print({'torch', 'stepup', 'submissions'} & set(sys.modules))\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py", manifest], capture_output=True, text=True)
    assert done.stdout.split() == ["2", "set()"], done.stderr
