import struct
import tracemalloc
from fractions import Fraction
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaitvideo
from eval import InputError
from eval.matching.vectors import unit
from gaitvideo.video.decode import Video
from gaitvideo.video.encode import write_video
from gaitvideo.video.frames import OVERLAP_SECONDS, WINDOW_SECONDS, Frame, windows
from gaitvideo.video.simulate import Crossing, Person, film

WALK = [Crossing(Person.from_seed(1))]
PLAIN = {"libx264": {"preset": "veryfast"}, "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"}}


def encode(path, pictures, codec="libx264", fps=25, pixels="yuv420p", container_options=None):
    with av.open(str(path), "w", container_options=container_options or {}) as container:
        stream = container.add_stream(codec, rate=fps, options=PLAIN.get(codec, {"b": "800k", "bf": "2"}))
        for number, (time, picture) in enumerate(pictures):
            if not number:
                stream.height, stream.width, stream.pix_fmt = *picture.shape, pixels
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="gray")
            frame.pts, frame.time_base = round(time * fps), Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def assert_same_walk(sign):
    reference = sign(film(WALK))

    def check(path, likeness=0.97):
        signature = gaitvideo.extract_signature(path)
        assert unit(signature.vector) @ unit(reference.vector) > likeness
        assert signature.cadence == pytest.approx(reference.cadence, rel=0.02)

    return check


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mov", "libx264", "yuv420p"),
        ("a.mp4", "libx265", "yuv420p10le"),
        ("a.avi", "mpeg4", "yuv420p"),
        ("a.avi", "libx264", "yuv420p"),
        ("a.mkv", "libx264", "yuv420p"),
    ],
)
def test_containers_and_codecs_agree(tmp_path, assert_same_walk, name, codec, pixels):
    assert_same_walk(encode(tmp_path / name, film(WALK), codec, pixels=pixels))


@pytest.mark.parametrize("fps", [10, 15, 30, 60])
def test_frame_rates_agree(tmp_path, assert_same_walk, fps):
    assert_same_walk(encode(tmp_path / "a.mp4", film(WALK, fps=fps), fps=fps), 0.85 if fps < 20 else 0.97)


def test_variable_frame_rate_follows_the_timestamps(tmp_path, assert_same_walk):
    pictures = [(time, grey) for n, (time, grey) in enumerate(film(WALK, fps=60)) if n % (2 if time < 2 else 4) == 0]
    write_video(tmp_path / "a.mp4", pictures)
    assert_same_walk(tmp_path / "a.mp4", 0.93)


@pytest.mark.parametrize(("turns", "cosine", "sine"), [(1, 0, 1), (2, -1, 0), (3, 0, -1)])
def test_rotation_metadata_is_applied(tmp_path, assert_same_walk, turns, cosine, sine):
    path = encode(tmp_path / "a.mp4", ((time, np.rot90(grey, turns)) for time, grey in film(WALK)))
    data = bytearray(path.read_bytes())
    matrix = data.rindex(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(">5i", *(65536 * value for value in (cosine, sine, 0, -sine, cosine)))
    path.write_bytes(data)
    assert_same_walk(path)


def test_tags_that_are_not_utf8_do_no_harm(tmp_path, assert_same_walk):
    path = encode(tmp_path / "a.mp4", film(WALK))
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert_same_walk(path)


def test_a_large_picture_agrees_with_a_small(tmp_path, assert_same_walk):
    write_video(tmp_path / "a.mp4", ((time, cv2.resize(grey, (1080, 720))) for time, grey in film(WALK)))
    assert_same_walk(tmp_path / "a.mp4", 0.95)


def test_4k_is_read_small_and_anything_larger_is_refused(tmp_path):
    write_video(tmp_path / "4k.mp4", [(0, np.zeros((2160, 3840), np.uint8))])
    assert next(Video(tmp_path / "4k.mp4").frames()).grey.shape == (270, 480)
    write_video(tmp_path / "5k.mp4", [(0, np.zeros((2880, 5120), np.uint8))])
    with pytest.raises(InputError, match="5120 x 2880, over the limit"):
        gaitvideo.extract_signature(tmp_path / "5k.mp4")


def test_ranges_count_from_one_in_any_order(tmp_path):
    write_video(tmp_path / "a.mp4", ((n / 25, np.full((32, 32), 10 * n, np.uint8)) for n in range(1, 21)))
    video = Video(tmp_path / "a.mp4")
    for first, last in (3, 5), (6, 6), (5, 9), (18, None), (1, 2):
        shown = [round(frame.grey.mean() / 10) for frame in video.frames(first, last)]
        assert shown == list(range(first, (last or 20) + 1))
    with pytest.raises(InputError, match="has 20 frames, so no frame 21"):
        list(video.frames(21))


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.avi", {}), ("a.mkv", {})]
)
def test_a_truncated_video_is_named(tmp_path, name, options):
    path = encode(tmp_path / name, film([*WALK, Crossing(Person.from_seed(1), start=5)]), container_options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"{name}: .*cut short"):
        gaitvideo.extract_signature(path)


@pytest.mark.parametrize("content", [b"", b"not a video", b"ffconcat version 1.0\nfile real.mp4\n"])
def test_other_files_and_playlists_are_refused(tmp_path, content):
    write_video(tmp_path / "real.mp4", film(WALK))
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match="not a video"):
        gaitvideo.extract_signature(tmp_path / "a.mp4")


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(1, 700))
def test_windows_are_bounded_and_hold_every_cycle_whole(count):
    spans = [window.times[[0, -1]] for window in windows(Frame(n, n / 10, None) for n in range(count))]
    assert spans[0][0] == 0 and spans[-1][1] == (count - 1) / 10
    assert all(end - start <= 1.5 * WINDOW_SECONDS + 1e-9 for start, end in spans)
    assert all(a[1] - b[0] >= OVERLAP_SECONDS - 0.21 for a, b in pairwise(spans))


def test_memory_does_not_grow_with_length(tmp_path):
    pictures, peaks = [grey for _, grey in film(WALK, fps=10, seconds=6)], []
    for repeats in 4, 40:
        write_video(path := tmp_path / f"{repeats}.mp4", ((n / 10, grey) for n, grey in enumerate(pictures * repeats)))
        tracemalloc.start()
        seconds = gaitvideo.extract_signature(path).seconds
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert seconds > 2 * repeats
    assert peaks[1] < 1.3 * peaks[0]
