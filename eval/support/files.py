"""Write files safely. A file appears whole or not at all, and replaces only an earlier output of its own kind."""

import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from eval.support.errors import InputError
from eval.support.kinds import MEANINGFUL_SUFFIXES, Kind, describe

PathLike = str | os.PathLike[str]
# A file's path, inode, size, modification time and status change time.
Stamp = tuple[str, int, int, int, int]

# Some formats, such as CSV, cannot carry a mark that says we wrote them. This hidden file lists those in its folder.
OUTPUT_LIST = ".stepup-gait-outputs"
# Windows cannot replace a file while another program, such as a virus scanner, has it open.
RENAME_WAITS_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
# 96 bits are short enough for a file name, and too many for two digests to be equal by chance.
DIGEST_CHARACTERS = 24


class FileInUseError(InputError):
    """The old file could not be replaced, since another program holds it open. It is unchanged."""


def file_digest(path: PathLike) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _list_entry(path: Path, kind: Kind) -> str:
    return f"{file_digest(path)} {kind.name}\n"


def is_own(path: Path, kind: Kind) -> bool:
    """Whether `path` is an earlier output of this kind."""
    try:
        if not path.is_file():
            return False
        if kind.recognise:
            return kind.recognise(path)
        return _list_entry(path, kind) in path.with_name(OUTPUT_LIST).read_text("utf-8")
    except (OSError, UnicodeDecodeError):
        return False


def require_writable(path: PathLike, kind: Kind | None) -> None:
    """Refuse an output path that has the suffix of another format, or that holds another kind of file.

    `atomic_write` calls this. Call it before long work too, so that the user learns of the problem early.
    """
    target = Path(path)
    if target.is_dir():
        raise InputError("cannot be written, since it is a folder", "Give the name of a file", target)
    if target.exists() and not (kind and is_own(target, kind)):
        earlier = f", not an earlier {kind.name}," if kind else ""
        cause = f"is {describe(target) or 'a file'}{earlier} and would be replaced"
        raise InputError(cause, "Choose another output path, or move that file away", target)
    if kind and target.suffix.lower() in MEANINGFUL_SUFFIXES - set(kind.suffixes):
        raise InputError(f"is the wrong name for a {kind.name}", f"End it with {kind.suffixes[0]}", target)


def _replace_with_retries(partial: Path, target: Path) -> None:
    for seconds in (0, *RENAME_WAITS_SECONDS):
        time.sleep(seconds)
        try:
            partial.replace(target)
            return
        except PermissionError:
            if not target.exists():
                raise
    raise FileInUseError("cannot be replaced, since it is open or protected", "Close it in other programs", target)


@contextmanager
def atomic_write(path: PathLike, kind: Kind | None = None) -> Iterator[BinaryIO]:
    """Open `path` for writing, so that readers see the old file or the whole new one, even after a kill.

    An existing file is replaced only if it is an earlier output of this `kind`. Without a kind, the file must be new.
    """
    target = Path(path)
    try:
        require_writable(target, kind)
        partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if kind and not kind.recognise:
                with target.with_name(OUTPUT_LIST).open("a", encoding="utf-8") as outputs:
                    outputs.write(_list_entry(partial, kind))
            _replace_with_retries(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot be written ({error.strerror or error})", "Free some space or choose another output path", target
        ) from error


def write_text(path: PathLike, text: str, kind: Kind | None = None) -> None:
    with atomic_write(path, kind) as stream:
        stream.write(text.encode())


def remove_own(paths: Iterable[Path], kind: Kind) -> None:
    """Delete those of `paths` that are earlier outputs of this kind, so that none is taken for a new result."""
    for path in list(paths):
        if is_own(path, kind):
            path.unlink()


def refuse_overwrite(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Stop before an output replaces one of the inputs, even one of its own kind."""
    target = Path(output)
    if target.exists() and any(Path(source).exists() and target.samefile(source) for source in inputs):
        raise InputError("is both an input and the output", "Choose another output path", target)


def short_digest(data: bytes) -> str:
    """Return the first `DIGEST_CHARACTERS` hexadecimal digits of the SHA-256 digest of `data`."""
    return hashlib.sha256(data).hexdigest()[:DIGEST_CHARACTERS]


def fingerprint(*parts: object) -> str:
    """Return a short name for any values that JSON can hold. Equal values always get the same name."""
    return short_digest(json.dumps(parts, sort_keys=True).encode())


def file_stamp(path: PathLike) -> Stamp:
    """Return values that change when a file changes, without reading the file.

    The status change time is included, because copying over a file can keep its modification time.
    """
    status = (path := Path(path).absolute()).stat()
    return str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
