"""Reading and writing `.npz` archives, one footstep or stride at a time.

`numpy.load` decompresses a whole array before its shape can be checked. This reader can read a header alone, streams
the arrays, and decompresses them with ISA-L, which is several times faster than zlib.
"""

import io
import math
import struct
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal import isal_zlib

from eval.support.errors import InputError
from eval.support.files import Stamp, atomic_write, file_stamp
from eval.support.kinds import refuse_other_kind
from stepup.data.folders import RESTORE, require_file

# The name that NumPy gives to an unnamed array. The public release stacks all footsteps of a trial under it.
STACKED = "arr_0"
# These limits keep a damaged or hostile file from filling the memory.
MAX_STACKED_FOOTSTEPS = 2_000
MAX_HEADER_BYTES = 4096
# A `.npy` file starts with a mark (6 bytes), a version (2) and the length of its header (2, or 4 from version 2).
NPY_PREFIX_BYTES = 12
# What comes before each file in a zip: a signature, and the lengths of the file's name and of its extra field.
ZIP_ENTRY_HEADER = struct.Struct("<4s22xHH")
# zlib's code for a stream without a header, as zips store them.
RAW_DEFLATE = -15
# What reading a damaged file may raise.
DAMAGE_ERRORS: tuple[Any, ...] = (
    OSError,
    ValueError,
    NotImplementedError,
    TokenError,
    struct.error,
    zipfile.BadZipFile,
    isal_zlib.error,
)


class Header(NamedTuple):
    """The header of a `.npy` array."""

    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def array(self, data: bytes) -> np.ndarray:
        if len(data) < self.nbytes:
            raise ValueError("it ends early")
        return np.frombuffer(data, self.dtype).reshape(self.shape, order="F" if self.fortran_order else "C")


@lru_cache(maxsize=256)
def _parse_header(raw: bytes) -> Header:
    stream = io.BytesIO(raw)
    first_version = np.lib.format.read_magic(stream) == (1, 0)
    parse = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
    return Header(*parse(stream))


def read_header(read: Callable[[int], bytes]) -> Header:
    """Read the header of a `.npy` array, and nothing after it."""
    start = read(NPY_PREFIX_BYTES)
    is_version_1 = start[6:7] == b"\1"
    prefix_bytes = NPY_PREFIX_BYTES - 2 if is_version_1 else NPY_PREFIX_BYTES
    length = prefix_bytes + int.from_bytes(start[8:10], "little")
    if not start.startswith(b"\x93NUMPY") or not NPY_PREFIX_BYTES < length <= MAX_HEADER_BYTES:
        raise ValueError("an array has no valid header")
    return _parse_header(start + read(length - NPY_PREFIX_BYTES))


@lru_cache(maxsize=4)
def _directory(stamp: Stamp) -> dict[str, zipfile.ZipInfo]:
    with zipfile.ZipFile(stamp[0]) as archive:
        return {member.filename.removesuffix(".npy"): member for member in archive.infolist()}


class ZipEntry:
    """Reads one file inside a zip from its start, and verifies its checksum at its end."""

    def __init__(self, file: BinaryIO, info: zipfile.ZipInfo) -> None:
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{info.filename} is not compressed as NumPy does it")
        file.seek(info.header_offset)
        magic, name_length, extra_length = ZIP_ENTRY_HEADER.unpack(file.read(ZIP_ENTRY_HEADER.size))
        if magic != b"PK\3\4":
            raise ValueError(f"{info.filename} is not where the directory says")
        file.seek(name_length + extra_length, io.SEEK_CUR)
        self.file, self.info = file, info
        self.inflater = isal_zlib.decompressobj(RAW_DEFLATE) if info.compress_type == zipfile.ZIP_DEFLATED else None
        self.unread = info.compress_size
        self.position = self.checksum = 0

    def _inflate(self, count: int) -> bytes:
        if self.inflater is None:
            return self.file.read(count)
        parts = []
        while count and not self.inflater.eof:
            packed = self.inflater.unconsumed_tail
            # Footsteps usually compress to under an eighth, so one read is enough and no parts need to be joined.
            fresh = self.file.read(min(self.unread, max(0, 1024 + count // 8 - len(packed))))
            self.unread -= len(fresh)
            packed += fresh
            parts.append(self.inflater.decompress(packed, count))
            count -= len(parts[-1])
            if not packed and not parts[-1]:
                break
        return b"".join(parts)

    def read(self, count: int) -> bytes:
        data = self._inflate(count)
        self.position += len(data)
        self.checksum = isal_zlib.crc32(data, self.checksum)
        if len(data) < count:
            raise ValueError(f"{self.info.filename} ends early")
        if self.position == self.info.file_size and self.checksum != self.info.CRC:
            raise ValueError(f"{self.info.filename} fails its checksum")
        return data

    def header(self) -> Header:
        return read_header(self.read)

    def array(self, header: Header) -> np.ndarray:
        return header.array(self.read(header.nbytes))


class Archive:
    """An `.npz` file of footsteps or strides, which all have one `shape`.

    It holds one array per key, or one stack named `arr_0`. In a stack, the key is the position.
    """

    def __init__(self, path: Path, shape: tuple[int, ...]) -> None:
        self.path, self.shape = path, shape
        with self._open():
            self.members = _directory(file_stamp(path))
        if not all(member.filename.endswith(".npy") for member in self.members.values()):
            self._refuse_other_kind()
        self.stacked = list(self.members) == [STACKED] and len(shape) == 3

    def _refuse_other_kind(self, *accepted: str) -> None:
        refuse_other_kind(self.path, "a NumPy archive", "Put the .npz file of footsteps in its place", *accepted)

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as file:
                yield file
        except InputError:
            raise
        except DAMAGE_ERRORS as error:
            require_file(self.path)
            self._refuse_other_kind("a zip")  # The start of a truncated archive looks like any zip.
            raise InputError(f"is truncated or damaged ({error})", RESTORE, self.path) from error

    def _open_array(self, file: BinaryIO, name: str) -> tuple[ZipEntry, Header]:
        if name not in self.members:
            self._refuse_other_kind()
            raise InputError(f"has no array '{name}'", f"{RESTORE}, with its metadata", self.path)
        member = ZipEntry(file, self.members[name])
        header = member.header()
        if self.stacked and header.shape[:1] == (0,):  # NumPy saves an empty list of footsteps with shape (0,).
            return member, header
        shape = header.shape[1:] if self.stacked else header.shape
        if shape != self.shape:
            self._refuse_other_kind()
            if shape == self.shape[1:] and len(shape) == 3:
                cause = "holds single footsteps, as the 2025 edition does"
                raise InputError(cause, "Give its table that edition's Side column", self.path)
            if shape[1:] == self.shape and not self.stacked:
                remedy = "Save single footsteps, or remove the Side column from the table of references or probes"
                raise InputError(f"array '{name}' has shape {header.shape}, as a stride does", remedy, self.path)
            cause = f"array '{name}' has shape {header.shape}"
            raise InputError(cause, f"Each recording must have shape {self.shape}", self.path)
        if header.dtype.kind not in "uif":
            raise InputError(f"array '{name}' holds {header.dtype}", "Save pressures as real numbers", self.path)
        if self.stacked and header.shape[0] > MAX_STACKED_FOOTSTEPS:
            cause = f"stacks {header.shape[0]} footsteps, over the limit of {MAX_STACKED_FOOTSTEPS}"
            raise InputError(cause, "Save one array per footstep, keyed by FootstepID", self.path)
        if member.position + header.nbytes != member.info.file_size:
            raise ValueError(f"array '{name}' is not as long as its header says")
        return member, header

    def keys(self) -> list[str]:
        if not self.stacked:
            return list(self.members)
        with self._open() as file:
            return [str(position) for position in range(self._open_array(file, STACKED)[1].shape[0])]

    def match_rows(self, ids: Sequence[int]) -> None:
        """Check that a stack can be matched to its metadata. Only the order of the rows links the two."""
        if (count := len(self.keys())) != len(ids):
            cause = f"holds {count} footsteps, but its metadata has {len(ids)} rows"
            raise InputError(cause, f"{RESTORE}, with its metadata", self.path)
        if list(ids) != sorted(ids):
            cause = "stacks footsteps in the order of its metadata's rows, which seem to have been re-sorted"
            raise InputError(cause, "Sort metadata.csv by FootstepID", self.path)

    def header_faults(self) -> list[InputError]:
        faults = []
        with self._open() as file:
            for name in self.members:
                try:
                    self._open_array(file, name)
                except InputError as fault:
                    faults.append(fault)
        return faults

    def read(self, keys: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield (key, recording), in the order that is quickest to read."""
        with self._open() as file:
            if not self.stacked:
                for key in keys:
                    member, header = self._open_array(file, str(key))
                    yield key, member.array(header)
                return
            member, header = self._open_array(file, STACKED)
            count, wanted = header.shape[0], set(keys)
            one = header._replace(shape=self.shape)
            recordings = member.array(header) if header.fortran_order else (member.array(one) for _ in range(count))
            yield from ((position, array) for position, array in enumerate(recordings) if position in wanted)


def write_archive(path: Path, recordings: Iterable[tuple[int, np.ndarray]]) -> None:
    """Write (key, recording) pairs as they come; the same recordings give the same bytes."""
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for key, recording in recordings:
            buffer = io.BytesIO()
            np.lib.format.write_array(buffer, recording)
            archive.writestr(zipfile.ZipInfo(f"{key}.npy"), buffer.getbuffer(), zipfile.ZIP_DEFLATED, compresslevel=1)


def write_stacked(path: Path, footsteps: Iterable[np.ndarray], header: Header) -> None:
    """Write footsteps as they come into one `arr_0`, as the public release has them. `header` describes the stack."""
    description = {"descr": header.dtype.str, "fortran_order": False, "shape": tuple(map(int, header.shape))}
    with (
        atomic_write(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(f"{STACKED}.npy", "w", force_zip64=True) as array,
    ):
        np.lib.format.write_array_header_1_0(array, description)
        for footstep in footsteps:
            array.write(footstep.astype(header.dtype, copy=False).tobytes())
