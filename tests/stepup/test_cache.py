import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import stepup
from eval import InputError
from eval.support.cache import cache_bytes, clear_cache
from eval.support.files import atomic_write, fingerprint, write_text
from stepup.data import walkers
from stepup.data.fingerprints import strides_key
from stepup.data.footstep import Footstep
from stepup.models import prepared as cache

RELATIVE = stepup.View("relative", (16, 24, 12))


def a_footstep(seed, right=False):
    rng = np.random.default_rng(seed)
    return walkers.footstep(walkers.new_walker(rng), walkers.new_shoe(rng), "W1", right, rng)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STEPUP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def first_person(root):
    strides = stepup.load_dataset(root).training.of_people([1])
    return cache.Prepared(strides, RELATIVE).take(strides.feet)


@pytest.mark.parametrize(("size", "right"), [((64, 64, 32), False), ((64, 64, 32), True), ((20, 90, 41), True)])
def test_the_reference_view_is_trilinear_then_min_max(size, right):
    raw = a_footstep(0, right)
    volume = torch.from_numpy(raw.astype(np.float32))[None, None]
    volume = torch.nn.functional.interpolate(volume.flip(4) if right else volume, size, mode="trilinear")[0, 0]
    expected = (volume - volume.min()) / (volume.max() - volume.min())
    assert np.allclose(stepup.View("minmax", size)(Footstep(raw, right)), expected, atol=3e-4)


@pytest.mark.parametrize("kind", ["minmax", "relative"])
@pytest.mark.parametrize("level", [0, 7.3])
def test_a_constant_footstep_becomes_zeros(kind, level):
    assert not stepup.View(kind, (8, 8, 8))(Footstep(np.full((101, 75, 40), np.float32(level)), False)).any()


@pytest.mark.parametrize("seed", range(4))
def test_the_relative_view_ignores_gain_place_side_and_noise(seed):
    raw = a_footstep(seed).astype(np.float32)
    raw[:, :2] = raw[:, -2:] = 0
    plain, noise = RELATIVE(Footstep(raw, False)).astype(int), np.random.default_rng(0).normal(0, 2, raw.shape)
    for changed, right in ((raw * 0.37, False), (np.roll(raw, 2, 1), False), (raw[..., ::-1], True)):
        assert np.abs(RELATIVE(Footstep(changed, right)) - plain).max() <= 1
    for noisy in (raw + 9, raw + noise, raw + 15 * (noise > 5)):
        assert np.abs(RELATIVE(Footstep(noisy, False)) - plain).mean() < 0.35
    assert np.abs(RELATIVE(Footstep(a_footstep(seed + 9), False)) - plain).mean() > 2


def test_a_changed_source_is_prepared_again(copy):
    before = first_person(copy)
    for path in (copy / "1 - Training/001/BF").rglob("*.npz"):
        np.savez(path, **{str(key): a_footstep(key) for key in range(4)})
    changed = (first_person(copy) != before).any((1, 2, 3, 4))
    assert np.array_equal(changed, stepup.load_dataset(copy).training.of_people([1]).footwear == "BF")


def test_a_damaged_cache_is_completed_and_the_rest_kept(data, own_cache):
    whole = first_person(data)
    gone, cut, kept = sorted(own_cache.rglob("*.bin"))[:3]
    gone.unlink()
    cut.write_bytes(b"short")
    written = kept.stat().st_mtime_ns
    assert np.array_equal(first_person(data), whole) and kept.stat().st_mtime_ns == written


def test_two_runs_share_a_cache_and_leave_the_data_alone(data, own_cache):
    files = sorted(data.rglob("*"))
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(*pool.map(first_person, [data, data]))
    assert sorted(data.rglob("*")) == files


def test_too_little_disk_is_said_first(data, own_cache, monkeypatch):
    usage = shutil.disk_usage(data)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    with pytest.raises(InputError, match="STEPUP_CACHE"):
        first_person(data)
    assert not list(own_cache.rglob("*.bin"))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_footstep_that_is_not_finite_is_named(copy, value):
    source = stepup.load_dataset(copy).training.sources[0]
    arrays = {key: array.astype(float) for key, array in np.load(source.path).items()}
    arrays[str(source.keys[1])][50, 0, 0] = value
    np.savez(source.path, **arrays)
    with pytest.raises(InputError, match=f"NaN or infinite values in recording {source.keys[1]}"):
        first_person(copy)


def test_clearing_removes_only_our_files(data, own_cache, cli):
    first_person(data)
    theirs = own_cache / "footsteps" / "mine"
    theirs.mkdir()
    assert cli("cache", "--clear")[0] == 0
    assert theirs.exists() and not list(own_cache.rglob("*.bin"))


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_preparation_that_was_stopped_goes_on(data, own_cache, name):
    view = stepup.View("minmax", (8, 8, 8))
    code = "from stepup import View, load_dataset; from stepup.models.prepared import prepare; "
    code += f"prepare([load_dataset({str(data)!r}).training], [{view}])"
    child = subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL)
    while not any(own_cache.rglob("*.bin")) and child.poll() is None:
        time.sleep(0.001)
    child.send_signal(getattr(signal, name))
    strides = stepup.load_dataset(data).training
    assert child.wait() and len(list(own_cache.rglob("*.bin"))) < len(strides.sources)
    resumed = cache.Prepared(strides, view).take(strides.feet)
    clear_cache()
    assert np.array_equal(resumed, cache.Prepared(strides, view).take(strides.feet))


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_an_archive_far_larger_than_memory_is_refused_at_once(copy):
    source = stepup.load_dataset(copy).training.sources[0]
    with zipfile.ZipFile(source.path, "w") as archive, archive.open("arr_0.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": True, "shape": (10**5, 101, 75, 40)}
        )
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)); from stepup.cli import main; main()"
    )
    command = [sys.executable, "-c", code, "check", "--deep", "--dataset-root", copy]
    threads = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | threads)
    assert result.returncode == 1 and "over the limit of 2000" in result.stderr


@pytest.mark.parametrize("padding", ["columns", "rows", "frames", "box", "corners"])
def test_noise_is_removed_when_the_recording_is_padded_with_zeros(padding):
    raw = a_footstep(0).astype(np.float32)
    row, column = np.ogrid[:75, :40]
    recorded = {
        "columns": column >= 2,
        "rows": row < 73,
        "frames": np.arange(101)[:, None, None] > 8,
        "box": (np.abs(column - 20) < 13) & (np.abs(row - 37) < 33),
        "corners": np.abs(column - 20 - (row - 37) / 12) < 17,
    }[padding]
    noisy = (raw + np.random.default_rng(0).normal(0, 2, raw.shape)).clip(0)
    plain, cleaned = (RELATIVE(Footstep(one * recorded, False)).astype(int) for one in (raw, noisy))
    assert np.abs(cleaned - plain).mean() < 0.3


@pytest.mark.parametrize("seed", range(6))
def test_a_foot_that_stands_still_is_not_taken_for_noise(seed):
    standing = np.broadcast_to(a_footstep(seed).max(0), (101, 75, 40))
    assert Footstep(standing, False).contact.pressure.sum() == pytest.approx(standing.sum(dtype=float))


def test_a_copy_or_a_change_of_permissions_adds_nothing_to_the_cache(data, copy, own_cache):
    first_person(data)
    size = cache_bytes()
    for path in copy.rglob("*.npz"):
        path.chmod(0o444)
    first_person(copy)
    assert cache_bytes() == size > 0


def test_the_fingerprint_covers_the_first_of_many_arrays(copy):
    strides, keys = stepup.load_dataset(copy).training, []
    for value in (0, 1):
        np.savez(strides.sources[0].path, **{str(key): np.array([value * (key == 0)]) for key in range(500)})
        keys.append(strides_key(strides))
    assert keys[0] != keys[1]


def test_clearing_reaches_video_signatures_and_does_not_break_a_running_job(data, own_cache):
    strides = stepup.load_dataset(data).training.of_people([1])
    prepared = cache.Prepared(strides, RELATIVE)
    before = prepared.take(strides.feet)
    write_text(own_cache / "video" / f"{fingerprint()}.json", "[]")
    with atomic_write(own_cache / "embeddings" / fingerprint() / "0.npy"):
        clear_cache()
    assert not [*own_cache.rglob("*.bin"), *own_cache.rglob("*.json")]
    assert np.array_equal(prepared.take(strides.feet), before)


def test_processes_prepare_the_same_arrays_as_threads_and_name_a_fault(copy, monkeypatch):
    by_threads = first_person(copy)
    clear_cache()
    monkeypatch.setattr(cache, "FEWEST_FOR_PROCESSES", 1)
    monkeypatch.setattr(cache, "worker_count", lambda _: 2)
    monkeypatch.delattr(cache, "in_threads")
    assert np.array_equal(first_person(copy), by_threads)
    source = stepup.load_dataset(copy).training.sources[0]
    np.savez(source.path, **{key: np.nan * array for key, array in np.load(source.path).items()})
    with pytest.raises(InputError, match="NaN or infinite") as raised:
        first_person(copy)
    assert Path(raised.value.path) == source.path


def test_a_daemon_process_prepares_in_threads(data, monkeypatch):
    monkeypatch.setattr(cache, "FEWEST_FOR_PROCESSES", 1)
    monkeypatch.setattr(cache, "worker_count", lambda _: 2)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert first_person(data).any()
