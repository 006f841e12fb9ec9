"""The gallery file: a zip of `gallery.json` and `signatures.f32` (little-endian rows). Nothing in it is ever run."""

import json
import math
import zipfile
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval.support.errors import InputError
from eval.support.files import PathLike, atomic_write
from eval.support.kinds import Kind, marked, refuse_other_kind
from gaitvideo.signatures.settings import SIGNATURE_VERSION, Settings
from gaitvideo.signatures.signature import signature_size
from gaitvideo.video.clips import MAX_CLIPS

FORMAT, VERSION = "gaitvideo-gallery", 1
HEADER, SIGNATURES = "gallery.json", "signatures.f32"
MAX_HEADER_BYTES = 32 * 2**20
GALLERY = Kind("video gallery", (".gallery", ".zip"), marked(rb"\APK.*" + FORMAT.encode()))
RESTORE = "Restore it from a backup, or enrol into a new file"


@dataclass(frozen=True, eq=False)
class Gallery:
    """A subject, a source and a row of `vectors` for each enrolled clip."""

    settings: Settings
    weights_digest: str | None
    subjects: list[str]
    sources: list[str]
    vectors: np.ndarray
    threshold: float

    @property
    def people(self) -> list[str]:
        return sorted(set(self.subjects))


def save_gallery(gallery: Gallery, path: PathLike) -> None:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "signature_version": SIGNATURE_VERSION,
        "settings": asdict(gallery.settings),
        "weights_sha256": gallery.weights_digest,
        "threshold": gallery.threshold,
        "clips": [{"subject": a, "source": b} for a, b in zip(gallery.subjects, gallery.sources, strict=True)],
    }
    with atomic_write(path, GALLERY) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1))
        archive.writestr(zipfile.ZipInfo(SIGNATURES), gallery.vectors.astype("<f4").tobytes())


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > limit or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is larger than it can be, or packed in an unusual way")
    with archive.open(member) as stream:
        return stream.read(limit + 1)


def _require_known_version(header: dict[str, Any], path: Path) -> None:
    if header["format"] != FORMAT:
        raise ValueError("it is of another format")
    if header["version"] > VERSION or header["signature_version"] > SIGNATURE_VERSION:
        raise InputError("was made by a later release", "Upgrade stepup-gait", path)


def _parse(archive: zipfile.ZipFile, path: Path) -> Gallery:
    header = json.loads(_member(archive, HEADER, MAX_HEADER_BYTES))
    _require_known_version(header, path)
    try:
        settings = Settings(**header["settings"])
    except InputError as error:
        raise ValueError(error.cause) from error
    clips, threshold = header["clips"], float(header["threshold"])
    if not 0 < len(clips) <= MAX_CLIPS:
        raise ValueError(f"it lists {len(clips)} clips, outside 1 to {MAX_CLIPS}")
    shape = len(clips), signature_size(settings)
    vectors = np.frombuffer(_member(archive, SIGNATURES, 4 * math.prod(shape)), "<f4").reshape(shape)
    if not (np.isfinite(vectors).all() and math.isfinite(threshold)):
        raise ValueError("it holds numbers that are not finite")
    subjects, sources = ([str(clip[key]) for clip in clips] for key in ("subject", "source"))
    return Gallery(settings, header["weights_sha256"], subjects, sources, vectors, threshold)


def load_gallery(path: PathLike) -> Gallery:
    path = Path(path)
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise InputError(cause, "Give the path of a gallery; `gaitvideo enrol` makes one", path)
    try:
        with zipfile.ZipFile(path) as archive:
            return _parse(archive, path)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
        refuse_other_kind(path, "a video gallery", "Give the path of a gallery; `gaitvideo enrol` makes one", "a zip")
        raise InputError(f"is damaged or not a gallery ({error})", RESTORE, path) from error
