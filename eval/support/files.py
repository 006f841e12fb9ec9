"""Writing files safely, and naming saved results after their inputs."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from eval.support.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open `path` for writing, so that readers see the old file or the whole new one, even after a kill."""
    target = Path(path)
    if target.is_dir():
        raise InputError("cannot be written, since it is a folder", "Give the name of a file", target)
    partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot be written ({error.strerror or error})", "Free some space or choose another output path", target
        ) from error


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as stream:
        stream.write(text.encode())


def refuse_overwrite(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Stop before an output replaces one of the inputs."""
    target = Path(output)
    if target.exists() and any(Path(source).exists() and target.samefile(source) for source in inputs):
        raise InputError("is both an input and the output", "Choose another output path", target)


def fingerprint(*parts: object) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def file_stamp(path: PathLike) -> tuple[str, int, int, int]:
    """What changes when a file does, without reading it. The change time catches a copy that keeps its date."""
    status = Path(path).stat()
    return str(Path(path).resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cache_root() -> Path:
    """Where results that can be recomputed are kept: `$STEPUP_CACHE`, or the user's cache folder."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("STEPUP_CACHE") or user_cache_path("stepup-gait"))
