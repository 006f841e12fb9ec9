"""Listing the folders that users give us, and making new ones safely."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from eval.support.errors import InputError
from eval.support.kinds import describe

# What file systems, file managers and network drives put in a folder. None of it is a user's data.
SYSTEM_PREFIXES = (".", "__", "~$", "$", "@", "#")
SYSTEM_NAMES = ("lost+found", "system volume information", "thumbs.db", "desktop.ini")
RESTORE = "Download or copy it again"
PACKED_SUFFIXES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst")


def is_system_name(name: str) -> bool:
    return name.startswith(SYSTEM_PREFIXES) or name.casefold() in SYSTEM_NAMES


def is_folder(path: Path) -> bool:
    """Like `Path.is_dir`, but it gives False and no error if there is no permission to search the parent."""
    return os.path.isdir(path)  # noqa: PTH112


def is_dead_link(path: Path) -> bool:
    return os.path.islink(path) and not os.path.exists(path)  # noqa: PTH110, PTH114


def unreadable(path: Path, error: OSError | None = None) -> InputError:
    """The fault of a dead link, or of a file or folder that raised `error` when it was opened."""
    if isinstance(error, PermissionError):
        return InputError("cannot be read (permission denied)", "Ask its owner for permission to read it", path)
    if is_dead_link(path):
        cause = f"is a link to {path.readlink()}, which cannot be reached"
        return InputError(cause, "Connect that drive, or mend or remove the link", path)
    reason = error.strerror if error else "unknown cause"
    return InputError(f"cannot be read ({reason})", "Check the path, or copy it again", path)


def list_folder(folder: Path) -> list[Path]:
    """A folder's entries in order of name, without system files. Raises InputError if it cannot be read."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not is_system_name(entry.name))
        if entries:
            entries[0].lstat()  # A folder may allow its names to be listed, but not its files to be opened.
    except OSError as error:
        raise unreadable(folder, error) from error
    return entries


def require_file(path: Path) -> None:
    """Refuse a file that is absent, empty or unreadable, and mention any file beside it with a similar name."""
    if is_folder(path):
        raise InputError("is a folder, not a file", f"{RESTORE}, and do not unpack it", path)
    try:
        with path.open("rb") as stream:
            if not stream.read(1):
                raise InputError("is empty", RESTORE, path)
    except OSError as error:
        if is_dead_link(path) or not isinstance(error, FileNotFoundError):
            raise unreadable(path, error) from error
        for entry in list_folder(path.parent) if is_folder(path.parent) else ():
            if entry.name.casefold().startswith(path.stem.casefold()):
                cause = f"is missing, but {entry.name} is there ({describe(entry) or 'not read'})"
                remedy = f"Save it in the {path.suffix} format, under the name {path.name}"
                raise InputError(cause, remedy, path) from error
        raise InputError("is missing", RESTORE, path) from error


def _move_contents(source: Path, target: Path) -> None:
    """Move all entries. If one move fails, the earlier ones are undone."""
    with ExitStack() as undo:
        for entry in sorted(source.iterdir(), reverse=True):
            undo.callback(entry.rename(target / entry.name).rename, entry)
        undo.pop_all()


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, whose content is moved to `folder` only if the block ends without an error.

    `folder` must be new or empty. The temporary folder's parent is scratch space, and is deleted afterwards.
    """
    exists = os.path.lexists(folder)
    if exists and (not is_folder(folder) or list_folder(folder)):
        raise InputError("is not empty", "Choose a new --output-dir, or remove this one", folder)
    # A folder that exists may be a mount point or have a read-only parent, so the work is done inside it.
    workplace = folder if exists else folder.parent
    try:
        workplace.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=f".{folder.absolute().name}.partial-", dir=workplace)
    except OSError as error:
        cause = f"cannot be written ({error.strerror})"
        raise InputError(cause, "Choose an --output-dir where you may write", folder) from error
    with scratch:
        building = Path(scratch.name) / "data"
        building.mkdir()
        yield building
        if exists:
            _move_contents(building, folder)
        else:
            building.rename(folder)
