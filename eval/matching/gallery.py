"""Galleries of any kind of recording: who is enrolled, and the file that stores them.

The file is a zip. `gallery.json` holds the format, its version, the person and source of each recording, and any
further facts. `signatures.f32` holds one row of little-endian floats per recording, first the enrolled ones and then
the background. Each further array is a file `NAME.f32`. Nothing in the file is ever run as code.
"""

import json
import math
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from eval.support.errors import InputError
from eval.support.files import PathLike, atomic_write
from eval.support.kinds import Kind, marked, refuse_other_kind
from eval.support.names import spelling_key, value_key

HEADER, VECTORS = "gallery.json", "signatures"
# These limits keep a damaged file from filling the memory.
MAX_HEADER_BYTES = 32 * 2**20
MAX_ARRAY_BYTES = 2**31
MAX_NAME_CHARACTERS = 200
FLOAT_BYTES = 4
RESTORE = "Restore it from a backup, or enrol into a new file"
# What a damaged zip, damaged JSON, or JSON of the wrong shape can raise.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    AttributeError,
)


@dataclass(frozen=True)
class GalleryFormat:
    """The format of one command's galleries. `tag` is written into the file, and `name` is used in messages."""

    tag: str
    version: int
    name: str
    command: str
    max_recordings: int = 10_000

    @property
    def kind(self) -> Kind:
        return Kind(self.name, (".gallery", ".zip"), marked(rb"\APK.*" + self.tag.encode()))


@dataclass(frozen=True, eq=False)
class Recordings:
    """A person's name, a source such as a file name, and one row of the float32 `vectors` for each recording."""

    subjects: list[str]
    sources: list[str]
    vectors: np.ndarray

    @classmethod
    def none(cls, width: int) -> "Recordings":
        return cls([], [], np.empty((0, width), np.float32))

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def people(self) -> list[str]:
        """The names, in sorted order."""
        return sorted(set(self.subjects))

    def part(self, rows: Iterable[int]) -> "Recordings":
        rows = list(rows)
        return Recordings([self.subjects[row] for row in rows], [self.sources[row] for row in rows], self.vectors[rows])

    def followed_by(self, other: "Recordings") -> "Recordings":
        vectors = np.concatenate([self.vectors, other.vectors], dtype=np.float32)
        return Recordings(self.subjects + other.subjects, self.sources + other.sources, vectors)


@dataclass(frozen=True, eq=False)
class GalleryContents:
    """What a gallery file holds.

    `background` holds people who are never named; they show what strangers look like. `facts` is anything that JSON can
    hold, such as settings, and `arrays` is anything that was fitted. This module only stores those two.
    """

    enrolled: Recordings
    background: Recordings
    facts: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)

    def listing(self) -> list[dict[str, Any]]:
        """A row for each person, with the keys `name`, `role` (enrolled or background) and `recordings`."""
        return [
            {"name": name, "role": role, "recordings": count}
            for role, recordings in (("enrolled", self.enrolled), ("background", self.background))
            for name, count in sorted(Counter(recordings.subjects).items())
        ]


def one_spelling(names: Iterable[str], place: PathLike | None) -> list[str]:
    """Spell each name as it first appears. Errors name the file `place`.

    `007` together with `7` is refused. They may be two people, or a spreadsheet may have dropped the zeros of one.
    """
    names = list(names)
    first_spellings: dict[str, str] = {}
    spelled: dict[str, str] = {}
    for name in dict.fromkeys(names):
        unprintable = {"Cc", "Cs"} & set(map(unicodedata.category, "".join(name.split())))  # Controls, surrogates.
        if not name.strip() or len(name) > MAX_NAME_CHARACTERS or unprintable:
            remedy = f"Name the person in each recording, in 1 to {MAX_NAME_CHARACTERS} printable characters"
            raise InputError(f"{name[:40]!r} is not a valid name", remedy, place)
        tidied = unicodedata.normalize("NFC", " ".join(name.split()))
        spelled[name] = known = first_spellings.setdefault(value_key(name), tidied)
        if spelling_key(known) != spelling_key(name):
            remedy = "Write them alike, or give them names that differ by more than zeros"
            raise InputError(f"'{known}' and '{name}' may be one person or two", remedy, place)
    return [spelled[name] for name in names]


def names_for(contents: GalleryContents, names: Iterable[str], path: PathLike, background: bool = False) -> list[str]:
    """Spell new names as the gallery does. Call it before long work too, to find a bad name early.

    Raises `InputError` for a bad or ambiguous name, and for someone who would be both enrolled and background.
    """
    known = [*contents.enrolled.people, *contents.background.people]
    spelled = one_spelling([*known, *names], path)[len(known) :]
    other_role = contents.enrolled if background else contents.background
    if both := sorted(set(spelled) & set(other_role.subjects)):
        raise InputError(f"would hold '{both[0]}' both as enrolled and as background", "Remove that person first", path)
    return spelled


def add_recordings(
    contents: GalleryContents, new: Recordings, path: PathLike, background: bool = False
) -> GalleryContents:
    """Add the recordings that the gallery lacks, and drop the fitted `arrays`, which no longer apply.

    A recording is recognised by its vector, so adding it again changes nothing, even from a renamed file. Raises
    `InputError` as `names_for` does, and if one recording would have two names. `path` is for messages.
    """
    new = Recordings(names_for(contents, new.subjects, path, background), new.sources, new.vectors.astype(np.float32))
    owners = {
        vector.tobytes(): subject
        for held in (contents.enrolled, contents.background)
        for vector, subject in zip(held.vectors, held.subjects, strict=True)
    }
    fresh = []
    for row, (name, source, vector) in enumerate(zip(new.subjects, new.sources, new.vectors, strict=True)):
        if (key := vector.tobytes()) not in owners:
            owners[key] = name
            fresh.append(row)
        elif owners[key] != name:
            raise InputError(f"would be enrolled as both '{owners[key]}' and '{name}'", "Give it one name", source)
    if background:
        return replace(contents, background=contents.background.followed_by(new.part(fresh)), arrays={})
    return replace(contents, enrolled=contents.enrolled.followed_by(new.part(fresh)), arrays={})


def remove_people(contents: GalleryContents, names: Iterable[str], path: PathLike) -> GalleryContents:
    """Remove these people, whether enrolled or background, and drop the fitted `arrays`.

    Case and spacing do not matter. Raises `InputError` for a name that the gallery lacks.
    """
    held = {spelling_key(name): name for name in [*contents.enrolled.people, *contents.background.people]}
    leaving = set()
    for name in names:
        if spelling_key(name) not in held:
            raise InputError(f"holds nobody called {name[:40]!r}", "List its people to see their names", path)
        leaving.add(held[spelling_key(name)])
    enrolled, background = (
        recordings.part(row for row, name in enumerate(recordings.subjects) if name not in leaving)
        for recordings in (contents.enrolled, contents.background)
    )
    return replace(contents, enrolled=enrolled, background=background, arrays={})


def _listed(recordings: Recordings) -> list[dict[str, str]]:
    pairs = zip(recordings.subjects, recordings.sources, strict=True)
    return [{"subject": subject, "source": source} for subject, source in pairs]


def write_gallery(contents: GalleryContents, path: PathLike, form: GalleryFormat) -> None:
    """Replace the file in one step. To change a gallery that others may use, call `update_gallery` instead."""
    everyone = contents.enrolled.followed_by(contents.background)
    if len(everyone) > form.max_recordings:
        raise InputError(f"would pass the limit of {form.max_recordings} recordings", "Start another gallery", path)
    header = {
        "format": form.tag,
        "version": form.version,
        **contents.facts,
        "width": everyone.vectors.shape[1],
        "arrays": {name: array.shape for name, array in contents.arrays.items()},
        "clips": _listed(contents.enrolled),
        "background": _listed(contents.background),
    }
    with atomic_write(path, form.kind) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1))
        for name, array in {VECTORS: everyone.vectors, **contents.arrays}.items():
            numbers = np.ascontiguousarray(array, "<f4").reshape(-1).view(np.uint8)
            archive.writestr(zipfile.ZipInfo(f"{name}.f32"), numbers.data)


def _read_member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > limit or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is larger than it can be, or packed in an unusual way")
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)


def _read_array(archive: zipfile.ZipFile, name: str, shape: Iterable[int]) -> np.ndarray:
    shape = tuple(map(int, shape))
    data = _read_member(archive, f"{name}.f32", min(FLOAT_BYTES * math.prod(shape), MAX_ARRAY_BYTES))
    array = np.frombuffer(data, "<f4").reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("it holds numbers that are not finite")
    return array


def _parse(archive: zipfile.ZipFile, path: Path, form: GalleryFormat) -> GalleryContents:
    header = json.loads(_read_member(archive, HEADER, MAX_HEADER_BYTES))
    if header.pop("format") != form.tag:
        raise ValueError("it is of another format")
    if header.pop("version") > form.version:
        raise InputError("was made by a later release", "Upgrade stepup-gait", path)
    enrolled, background = header.pop("clips"), header.pop("background", [])
    count = len(enrolled) + len(background)
    if count > form.max_recordings:
        raise ValueError(f"it lists {count} recordings, over the limit of {form.max_recordings}")
    # The first video galleries did not state their width.
    width = header.pop("width", None) or archive.getinfo(f"{VECTORS}.f32").file_size // (FLOAT_BYTES * max(count, 1))
    vectors = _read_array(archive, VECTORS, (count, width))
    arrays = {name: _read_array(archive, name, shape) for name, shape in header.pop("arrays", {}).items()}

    def recordings(rows: list[dict[str, str]], their_vectors: np.ndarray) -> Recordings:
        return Recordings([str(row["subject"]) for row in rows], [str(row["source"]) for row in rows], their_vectors)

    split = len(enrolled)
    return GalleryContents(
        recordings(enrolled, vectors[:split]), recordings(background, vectors[split:]), header, arrays
    )


def read_gallery(path: PathLike, form: GalleryFormat) -> GalleryContents:
    """Read a gallery. Raises `InputError` if the file is missing, damaged, of another kind, or from a later release."""
    path, remedy = Path(path), f"Give the path of a gallery; `{form.command} enrol` makes one"
    if not path.is_file():
        raise InputError("is not a file" if path.exists() else "does not exist", remedy, path)
    try:
        with zipfile.ZipFile(path) as archive:
            return _parse(archive, path, form)
    except InputError:
        raise
    except DAMAGE as error:
        refuse_other_kind(path, f"a {form.name}", remedy, "a zip")
        raise InputError(f"is damaged or not a gallery ({error})", RESTORE, path) from error


def update_gallery(
    path: PathLike,
    form: GalleryFormat,
    change: Callable[[GalleryContents], GalleryContents],
    empty: GalleryContents | None = None,
) -> tuple[GalleryContents, GalleryContents]:
    """Read a gallery, apply `change` and write the result, all under a lock. Returns the contents before and after.

    No data is lost if the process is killed, or if two updates run at once. If the file does not exist, the gallery
    starts as `empty`, or `InputError` is raised if that is None. Other processes wait while `change` runs, so do slow
    work before this call.
    """
    from filelock import FileLock

    if empty is None and not Path(path).exists():
        read_gallery(path, form)  # This raises the error before a lock file is made.
    target = Path(path).resolve()  # Links are followed, so that all paths to the gallery share one lock.
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise InputError(
            f"cannot be written ({error.strerror})", "Choose a folder that you may write to", path
        ) from error
    try:
        before = read_gallery(target, form) if empty is None or target.exists() else empty
        after = change(before)
        write_gallery(after, target, form)
    finally:
        lock.release()
    return before, after
