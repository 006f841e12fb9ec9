"""Finding the recordings under a folder. Whatever looks like a recording is returned, even if it cannot be read."""

import os
from collections.abc import Iterator
from pathlib import Path

from eval.support.errors import InputError
from eval.support.kinds import describe
from eval.support.names import natural_order

VIDEO_SUFFIXES = {
    *(".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".m2t", ".m2ts", ".m4v", ".mkv", ".mod", ".mov"),
    *(".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
    # These cannot be read. They are listed so that the user is told.
    *(".264", ".265", ".dav", ".h264", ".h265", ".hevc", ".mjpeg", ".rm", ".rmvb"),
}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
# Beside videos or other folders, fewer pictures than this are treated as portraits or figures, not as frames.
MIN_FRAMES_AMONG_OTHERS = 8
ARCHIVE_SUFFIXES = {".7z", ".bz2", ".gz", ".rar", ".tar", ".tgz", ".xz", ".zip"}


def visible_entries(folder: Path) -> list[Path]:
    """List a folder in natural order, without the hidden files that operating systems add."""
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", "Check the folder's permissions", folder) from error
    return sorted(entries, key=lambda entry: natural_order(entry.name, decimals=False))


def pictures_among(entries: list[Path]) -> list[Path]:
    return [entry for entry in entries if entry.suffix.lower() in IMAGE_SUFFIXES]


def is_archive(path: Path) -> bool:
    """Whether a file may hold packed recordings. Galleries and submissions are zips too, but hold none."""
    return path.suffix.lower() in ARCHIVE_SUFFIXES and describe(path) in (None, "a zip")


def looks_like_recording(path: Path) -> bool:
    """True for a video, for an archive that was not unpacked, and for a link whose target is gone."""
    if not os.path.exists(path):  # noqa: PTH110 - pathlib raises inside a folder that may not be entered
        return True
    if is_archive(path):
        return not path.with_name(path.name.partition(".")[0]).is_dir()
    return path.suffix.lower() in VIDEO_SUFFIXES or describe(path) == "a video"


def find_recordings(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the videos and folders of frames at or under `path`.

    Links are followed, except back into one of the folders `above`.
    """
    if not os.path.isdir(path):  # noqa: PTH112 - as above
        if looks_like_recording(path):
            yield path
        return
    if path.resolve() in above:
        return
    try:
        entries = visible_entries(path)
    except InputError:
        yield path  # It will fail as a clip, and so be reported.
        return
    pictures = set(pictures_among(entries))
    inside = above | {path.resolve()}
    deeper = [found for entry in entries if entry not in pictures for found in find_recordings(entry, inside)]
    if len(pictures) >= (MIN_FRAMES_AMONG_OTHERS if deeper else 1):
        yield path
    yield from deeper


def require_recording(path: Path) -> None:
    """Raise `InputError`, with the true cause, unless `path` is a file that can be opened or a folder of frames."""
    try:
        if path.is_symlink() and not path.exists():
            raise InputError(f"is a link to {path.readlink()}, which does not exist", "Fix or remove the link", path)
        if path.is_dir():
            if pictures_among(visible_entries(path)):
                return
            raise InputError("is a folder with no pictures in it", "Give a video, or a folder of its frames", path)
        if not path.is_file():
            raise InputError("is not a file" if path.exists() else "does not exist", "Give the path of a video", path)
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", "Check its permissions", path) from error
    if is_archive(path):
        raise InputError("is an archive, not a video", "Unpack it", path)
