"""Computing the signatures of many clips, with a cache, one thread per file, and a progress bar."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from eval.support.console import progress
from eval.support.errors import InputError
from eval.support.files import PathLike
from gaitvideo.signatures import cache
from gaitvideo.signatures.settings import Settings
from gaitvideo.signatures.signature import NoWalkError, Signature
from gaitvideo.signatures.walkers import summarise
from gaitvideo.video.clips import Clip, as_clip
from gaitvideo.video.folders import require_recording
from gaitvideo.video.reader import open_clip
from gaitvideo.walks.detectors import make_detector
from gaitvideo.walks.walk import find_scenes

# Each worker holds up to 15 seconds of frames, so this bounds the memory on a machine with many cores.
MAX_DEFAULT_WORKERS = 8

Outcome = Signature | InputError


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_DEFAULT_WORKERS)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limit OpenCV and NumPy to one thread. On small arrays, their threads cost more time than they save."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(before)


def _extract_file(
    entries: dict[Clip, Path | None], settings: Settings, threads: int, advance: Callable[[float], None]
) -> dict[Clip, Outcome]:
    """Read the clips of one file in a single pass. `entries` gives the path at which to cache each."""
    detector = make_detector(settings.detector, settings.weights)
    outcomes: dict[Clip, Outcome] = {}
    clips = sorted(entries, key=lambda clip: clip.first_frame)
    with open_clip(clips[0], threads, advance) as video:
        for clip in clips:
            try:
                scenes = find_scenes(video.frames(clip.first_frame, clip.last_frame), detector, settings.version > 1)
                outcome: Outcome = summarise(scenes, clip, settings)
            except InputError as error:
                path = str(clip) if error.path in (None, str(clip.path)) else error.path
                # Keep a copy, because the error's traceback would keep the frames in memory.
                outcome = type(error)(error.cause, error.remedy, path)
            if (entry := entries[clip]) and isinstance(outcome, Signature | NoWalkError):
                cache.save(entry, outcome)
            outcomes[clip] = outcome
    return outcomes


def _extract_files(files: list[dict[Clip, Path | None]], settings: Settings, workers: int) -> dict[Clip, Outcome]:
    stopping, lock = threading.Event(), threading.Lock()
    with single_threaded(), progress("Reading video", len(files)) as advance, ThreadPoolExecutor(workers) as pool:

        def report(share: float) -> None:
            if stopping.is_set():
                raise CancelledError
            with lock:
                advance(share)

        threads = max(1, workers // len(files))
        try:
            done = pool.map(lambda entries: _extract_file(entries, settings, threads, report), files)
            return {clip: outcome for outcomes in done for clip, outcome in outcomes.items()}
        finally:
            stopping.set()  # Lets Ctrl-C end the threads in the middle of a long file.


def extract_signatures(
    clips: Sequence[Clip], settings: Settings | None = None, workers: int | None = None
) -> list[Outcome]:
    """Compute the signatures of many clips. The results are cached.

    Args:
        clips: The clips, for example from `read_clips`.
        settings: How signatures are made. The default is `Settings()`.
        workers: How many files are read at once. The default is one per core, up to 8.

    Returns:
        For each clip, in order, its `Signature` or the `InputError` that says why it has none.

    Raises:
        InputError: If the detector's weights cannot be used.
    """
    settings = settings or Settings()
    make_detector(settings.detector, settings.weights)  # Bad weights raise here, once, and do not fail every clip.
    outcomes: dict[Clip, Outcome] = {}
    missing: dict[tuple[Path, float | None], dict[Clip, Path | None]] = defaultdict(dict)
    for clip in clips:
        try:
            require_recording(clip.path)
        except InputError as error:
            outcomes[clip] = error
            continue
        entry = cache.entry_for(clip, settings)
        if entry and (cached := cache.load(entry, clip)):
            outcomes[clip] = cached
        else:
            missing[clip.path, clip.fps][clip] = entry
    if missing:
        outcomes |= _extract_files(list(missing.values()), settings, workers or default_workers())
    return [outcomes[clip] for clip in clips]


def extract_signature(video: PathLike | Clip, settings: Settings | None = None) -> Signature:
    """Compute the signature of one clip. The result is cached.

    Args:
        video: A video, a folder of frames or a `Clip`.
        settings: How the signature is made. The default is `Settings()`.

    Returns:
        The signature of the clip's main walker, with the walker's cadence and stride.

    Raises:
        InputError: If the clip cannot be read or shows no usable walk. The message gives the likeliest cause.
    """
    (outcome,) = extract_signatures([as_clip(video)], settings)
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
