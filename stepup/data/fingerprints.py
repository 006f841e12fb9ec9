"""Fingerprints of data. They depend only on the content, so copying or moving the data does not change them."""

import hashlib
import os
import struct
import zipfile
from functools import lru_cache
from pathlib import Path

import numpy as np

from eval.support.errors import InputError
from eval.support.files import Stamp, file_digest, file_stamp, fingerprint
from stepup.data.dataset import Dataset
from stepup.data.folders import RESTORE
from stepup.data.strides import Source, Strides

# The record that ends a zip: its signature, and where the directory starts.
END_RECORD, END_SIGNATURE = struct.Struct("<4s12xI2x"), b"PK\5\6"
# Stored fingerprints of format version 1 cover this many bytes at the end of each archive.
VERSION_1_TAIL_BYTES = 8192


@lru_cache(maxsize=2**15)
def _archive_digest(stamp: Stamp) -> str:
    """A zip's directory lists the size and checksum of every array, so the arrays need not be read."""
    with Path(stamp[0]).open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - END_RECORD.size))
        signature, start = END_RECORD.unpack(file.read().ljust(END_RECORD.size))
        # With a comment, or over 4 GB, the directory is harder to find.
        if signature != END_SIGNATURE or start >= min(size, 2**32 - 1):
            return _slow_digest(Path(stamp[0]))
        file.seek(start)
        return hashlib.sha256(file.read()).hexdigest()


def _slow_digest(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            return fingerprint([(member.filename, member.CRC, member.file_size) for member in archive.infolist()])
    except (zipfile.BadZipFile, ValueError):
        return file_digest(path)  # The damage is reported later, when the arrays are read.


def source_key(source: Source) -> str:
    if not source.path.is_file():
        raise InputError("is missing", RESTORE, source.path)
    return fingerprint(_archive_digest(file_stamp(source.path)), source.keys, source.right, source.table_ids)


def strides_key(strides: Strides) -> str:
    """Changes when the strides, their order, their labels or the checksum of any array in their archives do."""
    used, places = strides.locate(strides.feet)
    sources, order = np.unique(used, return_inverse=True)
    numbers = np.column_stack([order.reshape(places.shape), places, strides.person]).astype("<i8")
    keys = [source_key(strides.sources[source]) for source in sources]
    labels = strides.footwear.tolist(), strides.speed.tolist()
    return fingerprint(keys, hashlib.sha256(numbers.tobytes()).hexdigest(), labels)


def dataset_key(dataset: Dataset) -> str:
    return fingerprint([strides_key(part) for part in (dataset.training, dataset.references, dataset.probes) if part])


def version_1_key(strides: Strides) -> str:
    """The fingerprint in checkpoints and plans of format version 1. It covers only the end of each archive."""
    used, places = strides.locate(strides.feet)
    digest = hashlib.sha256(np.column_stack([places, strides.person]).astype("<i8").tobytes())
    for source in (strides.sources[number] for number in np.unique(used)):
        with source.path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - VERSION_1_TAIL_BYTES))
            digest.update(file.read() + repr(source.keys).encode())
    return digest.hexdigest()[:24]
