"""Which clips there are and who is in each: from a manifest, or from a folder with a subfolder a person."""

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from eval.support.console import warn
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.kinds import refuse_other_kind
from eval.support.names import spelling_key, value_key
from eval.support.tables import Table, parse_integer, read_table
from gaitvideo.video.folders import VIDEO_SUFFIXES, find_recordings, is_archive, visible_entries

MAX_CLIPS = 10_000
MAX_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Clip:
    """A video, or its frames `first_frame` to `last_frame`, counted from 1 and inclusive."""

    file: PathLike
    subject: str = ""
    first_frame: int = 1
    last_frame: int | None = None
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if self.first_frame < 1 or (self.last_frame is not None and self.last_frame < self.first_frame):
            cause = f"frames {self.first_frame} to {self.last_frame or 'the end'} are no range"
            raise InputError(cause, "Count frames from 1, and put the first before the last", self.file)

    @property
    def path(self) -> Path:
        return Path(self.file)

    def __str__(self) -> str:
        whole = self.first_frame == 1 and self.last_frame is None
        return str(self.file) if whole else f"{self.file} (frames {self.first_frame}-{self.last_frame or 'end'})"

    def column(self, name: str) -> str:
        """A cell of the clip's manifest row."""
        row = Table(self.path, list(self.columns), [list(self.columns.values())], [1])
        if not row.has(name):
            known = ", ".join(self.columns) or "none, since the clips come from no manifest"
            raise InputError(f"the clips have no column '{name}'", f"Their columns are: {known}")
        return row.text(name)[0]


Source = PathLike | Sequence[Clip]


def one_spelling(names: Iterable[str], place: PathLike | None) -> list[str]:
    """Each name as it first appears. `007` beside `7` is refused: a spreadsheet may have made it."""
    first: dict[str, str] = {}
    spelled = []
    for name in names:
        unprintable = {"Cc", "Cs"} & set(map(unicodedata.category, "".join(name.split())))
        if not name.strip() or len(name) > MAX_NAME_CHARACTERS or unprintable:
            remedy = f"Name the person in each clip, in 1 to {MAX_NAME_CHARACTERS} printable characters"
            raise InputError(f"{name[:40]!r} is no name", remedy, place)
        known = first.setdefault(value_key(name), unicodedata.normalize("NFC", " ".join(name.split())))
        if spelling_key(known) != spelling_key(name):
            remedy = "Write them alike, or give them names that differ by more than zeros"
            raise InputError(f"'{known}' and '{name}' may be one person or two", remedy, place)
        spelled.append(known)
    return spelled


def _subject(cell: str) -> str:
    if not cell:
        raise ValueError(cell)
    return cell


def _frame_number(cell: str) -> int | None:
    if cell and parse_integer(cell) < 1:
        raise ValueError(cell)
    return parse_integer(cell) if cell else None


def _from_manifest(manifest: Path) -> list[Clip]:
    remedy = "Give a manifest in CSV form, or a folder with one subfolder per person"
    refuse_other_kind(manifest, "a manifest", remedy, "a text file or table")
    if manifest.suffix.lower() in VIDEO_SUFFIXES:
        raise InputError("is a video, not a manifest", remedy, manifest)
    table = read_table(manifest, ["file", "subject"])
    _refuse_too_many(len(table), manifest)

    def locate(cell: str) -> Path:
        # As written, then as Windows writes separators, then as macOS and others store accents.
        forms = [cell, *(unicodedata.normalize(form, cell.replace("\\", "/")) for form in ("NFC", "NFD"))]
        for form in forms:
            if os.path.isfile(manifest.parent / form):  # noqa: PTH113 - pathlib raises on a name that is too long
                return manifest.parent / form
        raise ValueError(cell)

    files = table.parse("file", locate, "the path of a video that exists, from the manifest's folder")
    subjects = table.parse("subject", _subject, "the person's name or ID")
    firsts, lasts = (
        table.parse(name, _frame_number, "a frame number from 1, or nothing")
        if table.has(name)
        else [None] * len(table)
        for name in ("first_frame", "last_frame")
    )
    for line, first, last in zip(table.lines, firsts, lasts, strict=True):
        if first and last and last < first:
            raise InputError(f"line {line} ends at frame {last}, before frame {first}", "Swap the two", manifest)
    return [
        Clip(file, subject, first or 1, last, dict(zip(table.names, row, strict=False)))
        for file, subject, first, last, row in zip(files, subjects, firsts, lasts, table.rows, strict=True)
    ]


def _from_folder(folder: Path) -> list[Clip]:
    clips = []
    for entry in visible_entries(folder):
        recordings = list(find_recordings(entry, frozenset([folder.resolve()])))
        if os.path.isfile(entry) and recordings and not is_archive(entry):  # noqa: PTH113
            raise InputError("is in no person's subfolder", "Move it into one, or give a manifest instead", entry)
        if os.path.isdir(entry) and not recordings:  # noqa: PTH112
            warn(f"{entry} holds no video, so it is not taken for a person.")
        name = entry.name.partition(".")[0] if is_archive(entry) else entry.name
        clips += [Clip(recording, name) for recording in recordings]
        _refuse_too_many(len(clips), folder)
    return clips


def _refuse_too_many(count: int, place: PathLike | None) -> None:
    if count > MAX_CLIPS:
        raise InputError(f"{count} clips are over the limit of {MAX_CLIPS}", "Use fewer at a time", place)


def read_clips(source: Source) -> list[Clip]:
    """Clips from a manifest (`file`, `subject`, optionally `first_frame`, `last_frame`), a folder or a list."""
    place = Path(source) if isinstance(source, str | os.PathLike) else None
    if isinstance(source, str | os.PathLike):
        clips = _from_folder(Path(source)) if Path(source).is_dir() else _from_manifest(Path(source))
    else:
        clips = list(source)
    if not clips:
        raise InputError("no video was found", "List videos in a manifest, or put them in a subfolder a person", place)
    _refuse_too_many(len(clips), place)
    names = one_spelling((str(clip.subject) for clip in clips), place)
    return [replace(clip, subject=name) for clip, name in zip(clips, names, strict=True)]


def input_files(source: Source, clips: Iterable[Clip], weights: PathLike | None) -> list[PathLike]:
    """Every file that a run reads, and that no output may replace."""
    named = [source, weights, *(clip.file for clip in clips)]
    return [path for path in named if isinstance(path, str | os.PathLike)]
