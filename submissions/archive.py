"""Find a submission's two files, in a zip or outside one."""

import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from eval.support.errors import InputError
from eval.support.kinds import refuse_other_kind
from eval.support.tables import read_bytes

SCORES, THRESHOLD = "scores.txt", "threshold.txt"
# Ten million scores fit within this limit, which keeps a wrong file from filling the memory.
MAX_ZIP_BYTES = 256 * 2**20
# The leaderboard takes a zip with one of these files for a program, and not for scores.
CODE_MARKERS = ("metadata", "metadata.yaml")
# The first bytes of a zip with members, and of an empty zip.
ZIP_STARTS = (b"PK\3\4", b"PK\5\6")
ENCRYPTED_FLAG = 1
REZIP = f"Zip {SCORES} and {THRESHOLD} themselves, so that both are at the root"


@dataclass
class Contents:
    """The files found, by their proper names, and what the leaderboard would refuse in how they are packed."""

    files: dict[str, bytes] = field(default_factory=dict)
    is_zip: bool = False
    comment: bytes = b""
    faults: list[InputError] = field(default_factory=list)


def unpack(path: Path) -> Contents:
    """Open a zip, a folder that holds the two files, or a plain file of scores."""
    if path.is_dir():
        return _loose_files(path / SCORES)
    try:
        with path.open("rb") as stream:
            is_zip = stream.read(4) in ZIP_STARTS or path.suffix.lower() == ".zip"
        if not is_zip:
            return _loose_files(path)
        _require_within_limit(path.stat().st_size, path)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", "Check the path", path) from error
    try:
        with zipfile.ZipFile(path) as archive:
            return _members(archive, path)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError, OSError) as error:
        raise InputError(f"is not a whole zip ({error})", "Copy, download or write it again", path) from error


def _loose_files(scores: Path) -> Contents:
    contents = Contents({SCORES: read_bytes(scores)}, faults=[InputError("is not a zip", REZIP, scores)])
    if scores.name == SCORES and (threshold := scores.with_name(THRESHOLD)).is_file():
        contents.files[THRESHOLD] = read_bytes(threshold)
    return contents


def _require_within_limit(size: int, path: Path) -> None:
    if size > MAX_ZIP_BYTES:
        raise InputError(f"holds {size >> 20:,} MB, over the limit of {MAX_ZIP_BYTES >> 20} MB", REZIP, path)


def _members(archive: zipfile.ZipFile, path: Path) -> Contents:
    _require_within_limit(sum(member.file_size for member in archive.infolist()), path)
    contents = Contents(is_zip=True, comment=archive.comment)
    for marker in sorted(set(CODE_MARKERS) & set(archive.namelist())):
        contents.faults.append(InputError(f"holds '{marker}', which marks a code submission", "Remove that file", path))
    for name in (SCORES, THRESHOLD):
        member = _find_member(archive, name, path)
        if member is None:
            if name == SCORES:
                refuse_other_kind(path, "a submission zip", "Give a zip, or the scores as a text file", "a zip")
            contents.faults.append(InputError(f"has no {name}", REZIP, path))
            continue
        inner_path = _member_path(member)
        if len(inner_path.parts) > 1:
            contents.faults.append(InputError(f"has {name} inside the folder {str(inner_path.parent)!r}", REZIP, path))
        if inner_path.name != name:
            contents.faults.append(
                InputError(f"has {inner_path.name!r} in another letter case", f"Name it {name}", path)
            )
        contents.files[name] = _inflate(archive, member, path)
    return contents


def _member_path(member: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(member.filename.replace("\\", "/"))


def _find_member(archive: zipfile.ZipFile, name: str, path: Path) -> zipfile.ZipInfo | None:
    """Find the member `name` at the root, or else in any folder and any letter case."""
    files = [(member, _member_path(member)) for member in archive.infolist() if not member.filename.endswith("/")]
    alike = [
        member for member, inner_path in files if inner_path.name.lower() == name and "__MACOSX" not in inner_path.parts
    ]
    found = [member for member in alike if str(_member_path(member)) == name] or alike
    if len(found) > 1:
        listed = ", ".join(repr(member.filename) for member in found[:3])
        raise InputError(f"has more than one {name}: {listed}", "Keep only one", path)
    return found[0] if found else None


def _inflate(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> bytes:
    if member.flag_bits & ENCRYPTED_FLAG:
        raise InputError("is protected by a password", "Zip it again without one", path)
    # With other methods, Python may unpack far more than the size that the zip declares.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("uses an unusual compression method", "Zip it again with the usual one, Deflate", path)
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)
