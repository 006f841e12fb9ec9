"""Speed and memory of video signatures, compared with full-frame Farneback flow, as a Markdown table.

Reads the KTH recordings under $STEPUP_TEST_DATA. Every run starts with an empty cache unless it says otherwise.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle, islice, pairwise
from pathlib import Path
from unittest.mock import patch

import av
import cv2
import numpy as np
import psutil

import gaitvideo
from gaitvideo.signatures.extract import default_workers, single_threaded
from gaitvideo.video.encode import write_video

FPS = 25
HD_FRAMES = 250
SHORT_FRAMES = 750


def grey_frames(path: Path) -> Iterator[np.ndarray]:
    with av.open(str(path)) as container:
        yield from (frame.to_ndarray(format="gray") for frame in container.decode(video=0))


def farneback_rate(path: Path, frames: int) -> float:
    """Return the frames per second on one core, with OpenCV's usual settings. Decoding is not counted against it."""
    pictures = list(islice(grey_frames(path), frames + 1))
    with single_threaded():
        started = time.perf_counter()
        for before, after in pairwise(pictures):
            cv2.calcOpticalFlowFarneback(before, after, None, 0.5, 3, 15, 3, 5, 1.2, 0)
        return frames / (time.perf_counter() - started)


def enlarged(path: Path) -> Iterator[tuple[float, np.ndarray]]:
    """A recording at 1080p, with grain so that it costs the decoder what a phone's video does."""
    grain = np.random.default_rng(0).integers(0, 9, (1080 + HD_FRAMES, 1920), np.uint8)
    for index, frame in enumerate(islice(grey_frames(path), HD_FRAMES)):
        picture = cv2.resize(frame[15:105], (1920, 1080), interpolation=cv2.INTER_CUBIC)
        yield index / FPS, cv2.add(picture, grain[index * 37 % HD_FRAMES :][:1080])


def seconds(work: Callable[[], object], cache: Path | None = None) -> float:
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, STEPUP_CACHE=str(cache or empty)):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started


def command(*arguments: object, cache: Path | None = None) -> tuple[float, float]:
    """Seconds and peak megabytes of one run of `gaitvideo`."""
    peak = 0

    def run() -> None:
        nonlocal peak
        line = [sys.executable, "-m", "gaitvideo", *map(str, arguments)]
        process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            raise RuntimeError(f"failed: {line}")

    return seconds(run, cache), peak / 1e6


def row(work: str, frames: int, taken: float, megabytes: float | None = None, baseline: float | None = None) -> None:
    rate = frames / taken
    beside = f"{rate / baseline:.1f}x" if baseline else ""
    memory = f"{megabytes:.0f}" if megabytes else ""
    print(f"| {work} | {taken:.2f} | {rate:.0f} | {rate / FPS:.1f}x | {beside} | {memory} |", flush=True)


def signatures(clips: list[gaitvideo.Clip], workers: int, settings: gaitvideo.Settings | None = None) -> float:
    def work() -> None:
        outcomes = gaitvideo.extract_signatures(clips, settings, workers)
        if all(isinstance(outcome, Exception) for outcome in outcomes):
            raise RuntimeError(str(outcomes[0]))

    return seconds(work)


def frames_in(clips: list[gaitvideo.Clip]) -> int:
    return sum((clip.last_frame or 0) - clip.first_frame + 1 for clip in clips)


def small_video(data: Path, scratch: Path) -> None:
    manifest, cores = data / "kth" / "passes.csv", default_workers()
    clips = gaitvideo.read_clips(manifest)
    some = clips[:32]
    baseline = farneback_rate(clips[0].path, 500)
    row("160 x 120: full-frame Farneback flow, 1 core", 500, 500 / baseline)
    yolo = gaitvideo.Settings("body", "yolo", data / "detector" / "FastestDet.onnx")
    for name, settings in {"body, blob": None, "afh, blob": gaitvideo.Settings("afh"), "body, yolo": yolo}.items():
        row(f"160 x 120: 32 passes, {name}, 1 core", frames_in(some), signatures(some, 1, settings), None, baseline)
    row(f"160 x 120: {len(clips)} passes, body, blob, {cores} cores", frames_in(clips), signatures(clips, cores))
    for state in ("empty", "full"):
        taken = command("evaluate", manifest, "--split-by", "scenario", cache=scratch / "cache")
        row(f"`gaitvideo evaluate`, {len(clips)} passes, {state} cache", frames_in(clips), *taken)


def large_video(source: Path, gallery: Path, scratch: Path) -> None:
    video, cores = scratch / "1080p.mp4", default_workers()
    write_video(video, enlarged(source), preset="veryfast", crf="-1", b="12M", threads=str(cores))
    name = f"1080p, {8e-6 * video.stat().st_size * FPS / HD_FRAMES:.0f} Mbit/s"
    baseline = farneback_rate(video, 8)
    row(f"{name}: full-frame Farneback flow, 1 core", 8, 8 / baseline)
    row(f"{name}: body, blob, 1 core", HD_FRAMES, signatures([gaitvideo.Clip(video)], 1), None, baseline)
    row(f"{name}: body, blob, {cores} cores", HD_FRAMES, signatures([gaitvideo.Clip(video)], cores))
    row(f"{name}: `gaitvideo identify`", HD_FRAMES, *command("identify", video, "--gallery", gallery))


def long_video(source: Path, gallery: Path, scratch: Path) -> None:
    for frames in (SHORT_FRAMES, 10 * SHORT_FRAMES):
        video = scratch / f"{frames}.mp4"
        write_video(video, zip(np.arange(frames) / FPS, cycle(grey_frames(source)), strict=False))
        taken = command("identify", video, "--gallery", gallery)
        row(f"160 x 120, one {frames // FPS} s video: `gaitvideo identify`", frames, *taken)


def main() -> None:
    data = Path(os.environ["STEPUP_TEST_DATA"])
    source = data / "kth" / "person07_walking_d3.mp4"
    print("| Work | Seconds | Frames/s | Real time | Speed-up over Farneback | Peak MB |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        scratch, gallery = Path(folder), Path(folder, "people.gallery")
        small_video(data, scratch)
        command("enrol", data / "kth" / "passes.csv", "--gallery", gallery, cache=scratch / "cache")
        large_video(source, gallery, scratch)
        long_video(source, gallery, scratch)


if __name__ == "__main__":
    main()
