"""The cache, for results that can be computed again.

An entry is named after the content of its inputs, never after their paths or dates. It is written whole or not at all.
It may be deleted at any moment, so code that finds an entry missing must compute it again.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from eval.support.errors import InputError
from eval.support.files import DIGEST_CHARACTERS, PathLike, file_digest, file_stamp, fingerprint, write_text
from eval.support.kinds import Kind

SECTIONS = ("footsteps", "embeddings", "video", "digests")
ENTRY = Kind("cache entry", (".bin", ".npy", ".json", ".txt"), lambda path: True)
# A partly written file that is older than this belongs to no running job.
ABANDONED_SECONDS = 3600


def cache_root() -> Path:
    """Where the cache is: `$STEPUP_CACHE`, or the user's cache folder."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("STEPUP_CACHE") or user_cache_path("stepup-gait"))


def content_digest(path: PathLike) -> str:
    """Return the digest of a file's bytes. It is cached until the file changes, so a large file is read only once."""
    entry = cache_root() / "digests" / f"{fingerprint(file_stamp(path))}.txt"
    with suppress(OSError, UnicodeDecodeError):
        if re.fullmatch("[0-9a-f]{64}", remembered := entry.read_text()):
            return remembered
    digest = file_digest(path)
    with suppress(InputError):  # A full or read-only cache only costs time.
        write_text(entry, digest, ENTRY)
    return digest


def _entries() -> Iterator[Path]:
    """List the cache's files, which are named after fingerprints. A user's own files in that folder are left out."""
    named = "[0-9a-f]" * DIGEST_CHARACTERS
    for section in SECTIONS:
        for pattern in (f"{named}.*", f".{named}.*.partial", f"{named}/*"):
            yield from (cache_root() / section).glob(pattern)


def cache_bytes() -> int:
    total = 0
    for entry in _entries():
        with suppress(FileNotFoundError):
            total += entry.stat().st_size
    return total


def clear_cache() -> None:
    """Delete every entry. Folders, locks and files being written stay, so running jobs are only slowed down."""
    for entry in list(_entries()):
        with suppress(FileNotFoundError, PermissionError):  # Windows refuses to delete a file that is being read.
            in_use = entry.suffix in (".partial", ".lock") and time.time() - entry.stat().st_mtime < ABANDONED_SECONDS
            if not in_use:
                entry.unlink()
