"""Signatures saved under a fingerprint of the video, the frames and the settings.

An entry is a checksum, a line of JSON, and then the vectors as little-endian floats.
"""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from eval.support.cache import ENTRY, cache_root, content_digest
from eval.support.errors import InputError
from eval.support.files import atomic_write, file_digest, fingerprint
from gaitvideo.signatures.settings import Settings
from gaitvideo.signatures.signature import NoWalkError, Passage, Signature
from gaitvideo.video.clips import Clip
from gaitvideo.video.folders import pictures_among, visible_entries

# Increase this when a release changes what counts as a walk, or what an entry holds.
REVISION = 5
CHECKSUM_BYTES = 4
STORED_FIELDS = "seconds", "cadence", "stride", "other_walkers", "spread"


def entry_for(clip: Clip, settings: Settings) -> Path | None:
    """Return the path of a clip's entry, or None if it is not cached.

    Results of a user's own code are not cached, because that code may change. Nor are clips that cannot be read.
    """
    if not settings.is_built_in:
        return None
    try:
        if clip.path.is_dir():
            content: object = clip.fps, [file_digest(frame) for frame in pictures_among(visible_entries(clip.path))]
        else:
            content = content_digest(clip.path)
    except OSError:
        return None
    options = vars(settings) | {"weights": settings.weights and content_digest(settings.weights)}
    key = fingerprint(REVISION, content, int(clip.first_frame), int(clip.last_frame or 0), options)
    return cache_root() / "video" / f"{key}.bin"


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(CHECKSUM_BYTES)


def load(entry: Path, clip: Clip) -> Signature | NoWalkError | None:
    """Return what was saved, or None if the entry is missing or damaged."""
    try:
        stored = entry.read_bytes()
    except OSError:
        return None
    data = stored[CHECKSUM_BYTES:]
    if not data or stored[:CHECKSUM_BYTES] != _checksum(data):
        return None
    header, _, numbers = data.partition(b"\n")
    fields = json.loads(header)
    if "cause" in fields:
        return NoWalkError(fields["cause"], fields["remedy"], str(clip))
    paths = fields.pop("paths")
    vectors = np.frombuffer(numbers, "<f4").reshape(-1, fields.pop("size"))
    # The vector of a clip's only passage is the clip's own, and is stored once.
    passages = tuple(
        Passage(vector, np.array(path)) for vector, path in zip(vectors[-len(paths) :], paths, strict=True)
    )
    return Signature(vectors[0], **fields, passages=passages)


def save(entry: Path, outcome: Signature | NoWalkError) -> None:
    fields: dict[str, Any]
    if isinstance(outcome, NoWalkError):
        fields, vectors = {"cause": outcome.cause, "remedy": outcome.remedy}, []
    else:
        fields = {name: getattr(outcome, name) for name in STORED_FIELDS}
        fields |= {"size": len(outcome.vector), "paths": [passage.path.tolist() for passage in outcome.passages]}
        vectors = [passage.vector for passage in outcome.passages]
        if len(vectors) > 1 or not np.array_equal(vectors[0], outcome.vector):
            vectors.insert(0, outcome.vector)
    data = json.dumps(fields).encode() + b"\n" + np.array(vectors, "<f4").tobytes()
    # A full or read-only cache costs time on the next run, and nothing else.
    with suppress(InputError), atomic_write(entry, ENTRY) as stream:
        stream.write(_checksum(data) + data)
