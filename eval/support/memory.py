"""Telling the C library how to manage the memory of arrays."""

import ctypes
import platform
from functools import cache

# Two settings of glibc's `mallopt`.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
# This is enough for all arrays of a small network's training step.
KEPT_FREE_BYTES = 2**28
# The highest value that glibc accepts.
LARGEST_REUSED_BYTES = 2**25


@cache
def keep_freed_memory() -> None:
    """Reuse the memory of freed arrays, and do not return it to the system after each training step.

    Getting that memory back takes about a fifth of a small network's step. Only glibc has these settings.
    """
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((M_TRIM_THRESHOLD, KEPT_FREE_BYTES), (M_MMAP_THRESHOLD, LARGEST_REUSED_BYTES)):
            ctypes.CDLL(None).mallopt(setting, value)
