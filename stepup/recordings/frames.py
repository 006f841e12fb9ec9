"""The frames of a recording, read a few at a time from any of the formats."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from eval.support.errors import InputError, abbreviate
from eval.support.files import PathLike
from eval.support.kinds import describe, refuse_other_kind
from eval.support.tables import decode, read_text
from stepup.data.archive import DAMAGE_ERRORS, Header, ZipEntry, read_header
from stepup.data.folders import RESTORE, is_system_name, require_file
from stepup.recordings.mat import Mat
from stepup.recordings.text import parse_export

# Footscan and emed give their text exports the suffixes .xls and .lst, and Tekscan .asf.
TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".asf", ".lst", ".xls", ".dat")
SUFFIXES = (".npy", ".npz", ".mat", ".zip", *TEXT_SUFFIXES)
# Small enough to stay in the processor's cache, and long enough to estimate the sensor's noise.
CHUNK_VALUES = 2**21
FEWEST_CHUNK_FRAMES = 8
# A header that promises more than this is refused before any frame is read.
MAX_CELLS = 2**21
MAX_VALUES = 2 * 10**10
# Text, MATLAB files and arrays that are not stored frame by frame must be loaded whole.
MAX_LOADED_BYTES = 400 * 2**20
# Times in a text export are rounded, and a mat's clock is not exact.
RATE_TOLERANCE = 0.05
SAVE_AS_ARRAY = "Save the recording as one array of shape (frames, rows, columns), in .npy, .npz or .mat"
SPLIT_REMEDY = "Split it into shorter recordings"


@dataclass(frozen=True)
class Recording:
    """One recording, and what is known about it beforehand.

    Attributes:
        path: Its file.
        array: Its name inside a `.npz`, `.mat` or `.zip` file. It may be None if the file holds only one recording.
        person: The name or ID of the person who walked, or "" if that is not known.
        footwear: The footwear, in capitals.
        speed: The speed, in capitals.
        right: Whether the first whole footstep is a right foot. None means that it is found from the recording.
        columns: The other cells of its row in a manifest.
    """

    path: Path
    array: str | None = None
    person: str = ""
    footwear: str = "BF"
    speed: str = "W1"
    right: bool | None = None
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return str(self.path) if self.array is None else f"{self.path} [{self.array}]"


@dataclass(frozen=True)
class Frames:
    """An open recording. `chunks(count)` yields arrays of up to `count` frames, and can be called only once."""

    shape: tuple[int, ...]
    chunks: Callable[[int], Iterator[np.ndarray]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.chunks(max(FEWEST_CHUNK_FRAMES, CHUNK_VALUES // math.prod(self.shape[1:])))


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    require_file(path)
    kinds = ("a NumPy array", "a NumPy archive", "a zip", "a text file or table")
    refuse_other_kind(path, "a pressure recording", f"{SAVE_AS_ARRAY}, or export it as text", *kinds)
    try:
        with path.open("rb") as file:
            yield file
    except InputError:
        raise
    except (*DAMAGE_ERRORS, zlib.error, EOFError) as error:
        raise InputError(f"is truncated or damaged ({error})", RESTORE, path) from error


def _format(file: BinaryIO) -> str:
    """Recognise the format from the file's first bytes, since its suffix may be wrong."""
    start = file.read(len(b"MATLAB 7.3"))
    file.seek(0)
    marks = {b"\x93NUMPY": "npy", b"PK": "zip", b"MATLAB 7.3": "hdf5", b"\x89HDF": "hdf5", b"MATLAB": "mat"}
    return next((name for mark, name in marks.items() if start.startswith(mark)), "text")


def _zip_members(file: BinaryIO) -> dict[str, zipfile.ZipInfo]:
    """The three-dimensional arrays and the text exports of a zip."""
    with zipfile.ZipFile(file) as archive:
        members = [info for info in archive.infolist() if not any(map(is_system_name, info.filename.split("/")))]
    return {
        info.filename.removesuffix(".npy"): info
        for info in members
        if info.filename.lower().endswith(TEXT_SUFFIXES)
        or (info.filename.endswith(".npy") and len(ZipEntry(file, info).header().shape) == 3)
    }


def _matlab_shapes(file: BinaryIO) -> dict[str, tuple[int, ...]]:
    from scipy.io.matlab import MatReadError, whosmat

    try:
        return {name: shape for name, shape, _ in whosmat(file) if len(shape) == 3}
    except (MatReadError, IndexError, TypeError) as error:
        raise ValueError(error) from error


def array_names(path: PathLike) -> list[str | None]:
    """The names of the recordings in a file, or [None] if it does not hold several."""
    with _opened(Path(path)) as file:
        form = _format(file)
        if form not in ("zip", "mat"):
            return [None]
        names = _zip_members(file) if form == "zip" else _matlab_shapes(file)
    return [*names] if len(names) > 1 else [None]


def _choose(names: list[str], recording: Recording) -> str:
    if not names:
        raise InputError("holds no array of three dimensions, and no text export", SAVE_AS_ARRAY, recording.path)
    if recording.array is None and len(names) == 1:
        return names[0]
    if recording.array is None or recording.array not in names:
        cause = f"has no array '{recording.array}'" if recording.array else f"holds {len(names)} recordings"
        raise InputError(cause, f"Name one of {abbreviate(names)} in the manifest's column 'array'", recording.path)
    return recording.array


def _require_loadable(size: int, path: Path) -> None:
    if size > MAX_LOADED_BYTES:
        cause = f"must be loaded whole, and its {size >> 20:,} MB are over the limit of {MAX_LOADED_BYTES >> 20} MB"
        raise InputError(cause, f"{SPLIT_REMEDY}, or save it as .npy or .npz, frames first and in C order", path)


def _require_pressures(shape: tuple[int, ...], dtype: np.dtype, path: Path) -> None:
    if len(shape) != 3:
        raise InputError(f"holds an array of shape {shape}", SAVE_AS_ARRAY, path)
    if dtype.kind not in "uif":
        raise InputError(f"holds values of type {dtype}", "Save pressures as real numbers", path)


def _in_memory(values: np.ndarray, mat: Mat) -> Frames:
    frames = np.moveaxis(values, -1, 0) if mat.frames_last else values
    return Frames(frames.shape, lambda count: (frames[start : start + count] for start in range(0, len(frames), count)))


def _numpy_frames(header: Header, read: Callable[[int], bytes], mat: Mat, path: Path) -> Frames:
    _require_pressures(header.shape, header.dtype, path)
    if header.fortran_order or mat.frames_last:
        _require_loadable(header.nbytes, path)
        return _in_memory(header.array(read(header.nbytes)), mat)

    def chunks(count: int) -> Iterator[np.ndarray]:
        for start in range(0, header.shape[0], count):
            part = header._replace(shape=(min(count, header.shape[0] - start), *header.shape[1:]))
            yield part.array(read(part.nbytes))

    return Frames(header.shape, chunks)


def _matlab_frames(file: BinaryIO, recording: Recording, mat: Mat) -> Frames:
    from scipy.io.matlab import loadmat

    shapes = _matlab_shapes(file)
    name = _choose(list(shapes), recording)
    _require_loadable(math.prod(shapes[name]) * np.dtype(float).itemsize, recording.path)
    values = loadmat(file, variable_names=[name])[name]
    _require_pressures(values.shape, values.dtype, recording.path)
    return _in_memory(values, mat)


def _text_frames(text: str, mat: Mat, path: Path) -> Frames:
    export = parse_export(text, path)
    if export.hz and not math.isclose(export.hz, mat.hz, rel_tol=RATE_TOLERANCE):
        cause = f"its frames are timed at {export.hz:.4g} Hz, not {mat.hz:g} Hz"
        raise InputError(cause, f"Use --hz {export.hz:.4g}", path)
    return Frames(export.shape, export.chunks)


def _frames(file: BinaryIO, recording: Recording, mat: Mat) -> Frames:
    path, form = recording.path, _format(file)
    if form == "npy":
        return _numpy_frames(read_header(file.read), file.read, mat, path)
    if form == "mat":
        return _matlab_frames(file, recording, mat)
    if form == "hdf5":
        raise InputError("is an HDF5 or MATLAB 7.3 file", "In MATLAB, save it again with the option '-v7'", path)
    if form == "zip":
        members = _zip_members(file)
        info = members[_choose(list(members), recording)]
        member = ZipEntry(file, info)
        if info.filename.endswith(".npy"):
            return _numpy_frames(member.header(), member.read, mat, path)
        _require_loadable(info.file_size, path)
        return _text_frames(decode(member.read(info.file_size), path), mat, path)
    if describe(path) is None and path.suffix.lower() not in TEXT_SUFFIXES:
        raise InputError("is not in a format that can be read", f"{SAVE_AS_ARRAY}, or export it as text", path)
    _require_loadable(path.stat().st_size, path)
    return _text_frames(read_text(path), mat, path)


@contextmanager
def open_frames(recording: Recording, mat: Mat) -> Iterator[Frames]:
    """Open a recording. A fault of the file, found now or while its frames are read, becomes an InputError."""
    with _opened(recording.path) as file:
        frames = _frames(file, recording, mat)
        if not all(frames.shape):
            raise InputError(f"is empty: its shape is {frames.shape}", "Record it again", recording.path)
        if math.prod(frames.shape[1:]) > MAX_CELLS or math.prod(frames.shape) > MAX_VALUES:
            cause = f"its shape {frames.shape} is over the limit of {MAX_CELLS:,} cells or {MAX_VALUES:,} values"
            raise InputError(cause, SPLIT_REMEDY, recording.path)
        yield frames
