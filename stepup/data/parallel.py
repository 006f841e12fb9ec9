"""Running jobs side by side, in threads or in processes."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

from eval.support.console import progress
from eval.support.errors import InputError
from eval.support.memory import keep_freed_memory

Job = TypeVar("Job")
Result = TypeVar("Result")
# Each worker holds the arrays of one job, so this bounds the memory on machines with many cores.
MAX_DEFAULT_WORKERS = 16
PARENT_CHECK_SECONDS = 0.5
# loky restarts a worker whose memory has grown by 300 MB. Ours keep that much on purpose, and take seconds to start.
WORKER_ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count(asked: int | None) -> int:
    return min(usable_cores(), MAX_DEFAULT_WORKERS) if asked is None else max(1, asked)


def _results(pool: Executor, description: str, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    results = []
    with progress(description, len(jobs)) as advance:
        for result in pool.map(work, jobs):
            results.append(result)
            advance(1)
    return results


def in_threads(
    description: str, work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None = None
) -> list[Result]:
    """Call `work` on each job, with a progress bar, and return the results in the order of the jobs.

    Threads work in parallel while they decompress or compute on large arrays, which releases the interpreter lock.
    """
    with threadpool_limits(1, "blas"):
        pool = ThreadPoolExecutor(worker_count(workers))
        try:
            return _results(pool, description, work, jobs)
        finally:
            pool.shutdown(cancel_futures=True)


def start_worker_process(parent: int) -> None:
    """Set up a worker process, so that it leaves Ctrl-C to its `parent`, and ends if that is killed."""
    import psutil

    def end_with_parent() -> None:
        while psutil.pid_exists(parent) and (os.name != "posix" or os.getppid() == parent):
            time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    keep_freed_memory()


def in_processes(
    description: str, work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None = None
) -> list[Result]:
    """Like `in_threads`, for work on many small arrays, where threads would wait for the interpreter lock."""
    import loky  # Its workers do not run the user's script again, so that needs no main guard.

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    count, environment = min(worker_count(workers), len(jobs)), WORKER_ENVIRONMENT | one_thread
    pool = loky.ProcessPoolExecutor(count, initializer=start_worker_process, initargs=(os.getpid(),), env=environment)
    try:
        return _results(pool, description, work, jobs)
    except BrokenExecutor as error:
        cause = "a worker process ended early, perhaps for lack of memory"
        raise InputError(cause, "Add --num-workers 1, which keeps this work in one process") from error
    finally:
        pool.shutdown(kill_workers=True)
