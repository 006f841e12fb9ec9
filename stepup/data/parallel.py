"""Running jobs in threads. Decompression and NumPy release Python's interpreter lock, so threads work in parallel."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

from eval.support.console import progress

Job = TypeVar("Job")
Result = TypeVar("Result")
# Each thread holds the arrays of one job, so this bounds the memory on machines with many cores.
MAX_DEFAULT_WORKERS = 16


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    description: str, work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None = None
) -> list[Result]:
    """Call `work` on each job, with a progress bar, and return the results in the order of the jobs."""
    if workers is None:
        workers = min(usable_cores(), MAX_DEFAULT_WORKERS)
    results = []
    with threadpool_limits(1, "blas"), progress(description, len(jobs)) as advance:
        pool = ThreadPoolExecutor(max(1, workers))
        try:
            for result in pool.map(work, jobs):
                results.append(result)
                advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
    return results
