"""Prepared footsteps on disk: one file for each source and view, named after both.

A file appears only when it is whole, so preparation can be killed and resumed, and runs can share the cache.
"""

import math
import mmap
import multiprocessing
import shutil
import time
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from eval.support.cache import ENTRY, cache_root
from eval.support.console import note
from eval.support.errors import InputError
from eval.support.files import atomic_write
from stepup.data.fingerprints import source_key
from stepup.data.folders import RESTORE
from stepup.data.footstep import Footstep
from stepup.data.parallel import in_processes, in_threads, worker_count
from stepup.data.raw import read_footsteps
from stepup.data.strides import Source, Strides
from stepup.models.views import View

# The cost of preparing a view is estimated from this many footsteps.
TIMED_FOOTSTEPS = 40
# For fewer footsteps, starting processes takes longer than it saves.
FEWEST_FOR_PROCESSES = 2000

# A source, and the file to write for each view that it still needs.
Job = tuple[Source, dict[View, Path]]


def _path(source: Source, view: View) -> Path:
    return cache_root() / "footsteps" / view.key / f"{source_key(source)}.bin"


def footstep_bytes(view: View) -> int:
    return math.prod(view.size) * view.dtype.itemsize


def _write(job: Job) -> None:
    source, paths = job
    prepared = {view: np.empty((len(source), *view.size), view.dtype) for view in paths}
    for place, raw, right in read_footsteps(source):
        try:
            footstep = Footstep(raw, right)
        except FloatingPointError:
            key = source.keys[place // 2 if source.right is None else place]
            remedy = RESTORE if source.right is None else f"{RESTORE}, or set that footstep's Exclude to 1"
            raise InputError(f"has NaN or infinite values in recording {key}", remedy, source.path) from None
        for view, array in prepared.items():
            array[place] = view(footstep)
    for view, array in prepared.items():
        with atomic_write(paths[view], ENTRY) as stream:
            stream.write(array.data)


def _is_whole(path: Path, source: Source, view: View) -> bool:
    try:
        return path.stat().st_size == len(source) * footstep_bytes(view)
    except OSError:
        return False


def _missing(sources: Iterable[Source], views: Sequence[View]) -> list[Job]:
    jobs = []
    for source in sources:
        paths = {view: _path(source, view) for view in views}
        if lacking := {view: path for view, path in paths.items() if not _is_whole(path, source, view)}:
            jobs.append((source, lacking))
    return jobs


def _sources(parts: Sequence[Strides]) -> list[Source]:
    return list({part.sources[used]: None for part in parts for used in np.unique(part.locate(part.feet)[0])})


class Preparation(NamedTuple):
    """An estimate of what preparing will cost. `disk_share` is the `bytes` as a share of the free space."""

    seconds: float
    bytes: int
    disk_share: float


def preparation_needed(parts: Sequence[Strides], view: View, workers: int | None = None) -> Preparation:
    """For the footsteps that the cache lacks. The time is measured on a few of them."""
    if not (missing := [source for source, _ in _missing(_sources(parts), [view])]):
        return Preparation(0.0, 0, 0.0)
    started = time.perf_counter()
    timed = [view(Footstep(raw, right)) for _, raw, right in islice(read_footsteps(missing[0]), TIMED_FOOTSTEPS)]
    seconds_each = (time.perf_counter() - started) / len(timed) / min(worker_count(workers), len(missing))
    footsteps = sum(map(len, missing))
    size = footsteps * footstep_bytes(view)
    return Preparation(footsteps * seconds_each, size, size / max(1, shutil.disk_usage(cache_root()).free))


def prepare(parts: Sequence[Strides], views: Sequence[View], workers: int | None = None) -> None:
    """Put the `views` of all footsteps of the `parts` in the cache. Each archive is read once, and only if needed."""
    sources = _sources(parts)
    if not (jobs := _missing(sources, views)):
        return
    root, elsewhere = cache_root(), "Free some space, or set STEPUP_CACHE to a folder on another disk"
    first = _path(sources[0], views[0])
    try:
        first.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot hold the cache ({error.strerror})", elsewhere, root) from error
    # The lock only saves work: a second run, or each process under torchrun, waits and then finds the files made.
    lock = FileLock(first.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        note("Waiting for another run that is preparing the same footsteps")
        lock.acquire()
        jobs = _missing(sources, views)
    try:
        needed = sum(len(source) * footstep_bytes(view) for source, paths in jobs for view in paths)
        if needed > (free := shutil.disk_usage(root).free):
            raise InputError(f"needs {needed / 1e9:.2f} GB, but {free / 1e9:.2f} GB is free", elsewhere, root)
        footsteps = sum(len(source) for source, _ in jobs)
        note(f"Preparing {footsteps:,} footsteps: {needed / 1e9:.2f} GB of disk in {root}")
        # A user's own view may use things that cannot be sent to another process.
        is_built_in = not any(callable(view.kind) for view in views)
        # A worker of `multiprocessing.Pool` is a daemon, and may not start processes.
        may_start = worker_count(workers) > 1 and not multiprocessing.current_process().daemon
        use_processes = is_built_in and may_start and footsteps >= FEWEST_FOR_PROCESSES
        (in_processes if use_processes else in_threads)("Preparing", _write, jobs, workers)
    finally:
        lock.release()


class Prepared:
    """The prepared footsteps of some strides."""

    def __init__(self, strides: Strides, view: View, workers: int | None = None) -> None:
        self.strides, self.view = strides, view
        self.paths = {used: _path(strides.sources[used], view) for used in np.unique(strides.locate(strides.feet)[0])}
        if not all(_is_whole(path, strides.sources[used], view) for used, path in self.paths.items()):
            prepare([strides], [view], workers)

    def _stored(self, number: int) -> np.ndarray:
        while True:
            try:
                with self.paths[number].open("rb") as file:
                    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                return np.frombuffer(mapped, self.view.dtype).reshape(-1, *self.view.size)
            except FileNotFoundError:  # The cache was cleared meanwhile.
                source = self.strides.sources[number]
                if _path(source, self.view) != self.paths[number]:
                    raise InputError("has changed while in use", "Start the command again", source.path) from None
                prepare([self.strides], [self.view])

    def take(self, footsteps: np.ndarray) -> np.ndarray:
        """Return the arrays of these footstep numbers. Files are mapped only briefly, so memory use does not grow."""
        sources, places = self.strides.locate(footsteps.ravel())
        result = np.empty((footsteps.size, *self.view.size), self.view.dtype)
        for source in np.unique(sources):
            stored = self._stored(source)
            for row in np.flatnonzero(sources == source):
                result[row] = stored[places[row]]
        return result.reshape(*footsteps.shape, *self.view.size)
