"""Recognise what a file is, so that an output never replaces something else and an error can name a wrong input."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from eval.support.errors import InputError

# Formats keep their names in a header or a trailer. The longest trailer is a zip's comment, of 64 kB.
SAMPLE_BYTES = 2**17

# Each of these suffixes stands for a format. Any other suffix, such as `.v2`, is allowed on any output.
MEANINGFUL_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".log", ".json", ".toml", ".yaml", ".md", ".tex", ".py", ".ipynb", ".html", ".htm"),
    *(".xlsx", ".xls", ".ods", ".docx", ".pdf", ".png", ".jpg", ".jpeg", ".svg", ".eps", ".gif", ".tif", ".tiff"),
    *(".zip", ".gz", ".tar", ".npz", ".npy", ".mat", ".pt", ".pth", ".onnx", ".gallery"),
    *(".mp4", ".avi", ".mov", ".mkv", ".webm"),
}

# The first match names the file, so special zips come before the plain one.
SIGNATURES = {
    "a stepup checkpoint": rb"\APK.*stepup-gait checkpoint",
    "a system from 'stepup run'": rb"\APK.*stepup-gait system",
    "a video gallery": rb"\APK.*gaitvideo-gallery",
    "a footstep gallery": rb"\APK.*stepup-gait gallery",
    "an Excel workbook": rb"\APK.*xl/workbook\.|\A\xd0\xcf\x11\xe0",
    "an OpenDocument spreadsheet": rb"\APK.*opendocument\.spreadsheet",
    "a submission zip": rb"\APK.*scores\.txt",
    "a PyTorch file": rb"\APK.*/data\.pkl",
    "a NumPy archive": rb"\APK.*\.npy",
    "a zip": rb"\APK\x03\x04",
    "a NumPy array": rb"\A\x93NUMPY",
    "a video": rb"\A....ftyp|\ARIFF....AVI |\A\x1a\x45\xdf\xa3|\AFLV\x01",
    "a picture": rb"\A\x89PNG|\A\xff\xd8\xff",
    "a PDF": rb"\A%PDF",
    "a web page": rb"(?i)\A\s*<(!doctype )?html",
    "a text file or table": rb"\A[^\x00-\x08\x0e-\x1a]+\Z|\A\xff\xfe",
}


@dataclass(frozen=True)
class Kind:
    """A kind of output.

    `recognise` says whether an existing file is an earlier output of this kind. Leave it out for a format that cannot
    carry a mark, such as CSV. The writer then records each file's digest in a hidden list in the same folder.
    """

    name: str
    suffixes: tuple[str, ...]
    recognise: Callable[[Path], bool] | None = None


def _both_ends(path: Path) -> bytes:
    with path.open("rb") as stream:
        start = stream.read(SAMPLE_BYTES)
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(len(start), size - SAMPLE_BYTES))
        return start + stream.read()


def marked(pattern: bytes) -> Callable[[Path], bool]:
    """Make a `Kind.recognise` that looks for a regular expression near the start and the end of a file."""
    return lambda path: bool(re.search(pattern, _both_ends(path), re.DOTALL))


def describe(path: Path) -> str | None:
    """Name a file's format from its content, such as "an Excel workbook". Return None if it is not known."""
    try:
        sample = _both_ends(path) if path.is_file() else b""
    except OSError:
        return None
    return next((name for name, pattern in SIGNATURES.items() if re.search(pattern, sample, re.DOTALL)), None)


def refuse_other_kind(path: Path, wanted: str, remedy: str, *accepted: str) -> None:
    """Refuse a file that is clearly not `wanted` (such as "a video"), unless `describe` calls it one of `accepted`."""
    if (found := describe(path)) and found not in (wanted, *accepted):
        raise InputError(f"is {found}, not {wanted}", remedy, path)
