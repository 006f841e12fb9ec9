"""Listing clips and their people, from a manifest or from a folder with one subfolder per person."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from eval.matching.gallery import one_spelling
from eval.support.console import warn
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.kinds import refuse_other_kind
from eval.support.names import locate, parse_name
from eval.support.tables import Table, parse_integer, parse_number, read_table
from gaitvideo.video.folders import (
    MIN_FRAMES_AMONG_OTHERS,
    VIDEO_SUFFIXES,
    find_recordings,
    is_archive,
    pictures_among,
    visible_entries,
)

MAX_CLIPS = 10_000
MAX_FPS = 1000
SOURCE_REMEDY = "Give a manifest in CSV form, or a folder with one subfolder per person; `enrol --name` takes one clip"
# The folders below a person's folder, as most gait data sets name them.
LEVELS = "condition", "view"


@dataclass(frozen=True)
class Clip:
    """A video file or a folder of frames, or a range of its frames, and the person who walks in it.

    Args:
        file: The path of the video or of the folder of frames.
        subject: The person's name or ID. `identify` does not need it.
        first_frame: The first frame to use, counted from 1.
        last_frame: The last frame to use, inclusive. The default is the end of the recording.
        columns: Further facts by name, such as the cells of a manifest's row.
        fps: Frames per second, for a folder of frames. The default is 25. A video's own rate is always used.

    Raises:
        InputError: If the frames are not a range that starts at 1 or later, or `fps` is not above 0 and at most 1000.
    """

    file: PathLike
    subject: str = ""
    first_frame: int = 1
    last_frame: int | None = None
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)
    fps: float | None = None

    def __post_init__(self) -> None:
        if self.first_frame < 1 or (self.last_frame is not None and self.last_frame < self.first_frame):
            cause = f"frames {self.first_frame} to {self.last_frame or 'the end'} are not a valid range"
            raise InputError(cause, "Count frames from 1, and put the first before the last", self.file)
        if self.fps is not None and not 0 < self.fps <= MAX_FPS:
            raise InputError(f"the frame rate is {self.fps}", f"Give one above 0, up to {MAX_FPS}", self.file)

    @cached_property
    def path(self) -> Path:
        """The `file` as a `Path`."""
        return Path(self.file)

    def __str__(self) -> str:
        whole = self.first_frame == 1 and self.last_frame is None
        return str(self.file) if whole else f"{self.file} (frames {self.first_frame}-{self.last_frame or 'end'})"

    def column(self, name: str) -> str:
        """Look up one of the clip's `columns`.

        Args:
            name: The column's name. Case and spacing do not matter.

        Returns:
            The cell's text.

        Raises:
            InputError: If the clip has no such column.
        """
        if name in self.columns:
            return self.columns[name].strip()
        row = Table(self.path, list(self.columns), [list(self.columns.values())], [1])
        if not row.has(name):
            known = ", ".join(self.columns) or "none, since the clips have no manifest and no subfolders"
            raise InputError(f"the clips have no column '{name}'", f"Their columns are: {known}")
        return row.text(name)[0]


Source = PathLike | Sequence[Clip]


def _frame_number(cell: str) -> int | None:
    if cell and parse_integer(cell) < 1:
        raise ValueError(cell)
    return parse_integer(cell) if cell else None


def _frame_rate(cell: str) -> float | None:
    if cell and not 0 < parse_number(cell) <= MAX_FPS:
        raise ValueError(cell)
    return parse_number(cell) if cell else None


def _optional(table: Table, name: str, convert: Callable[[str], Any], expected: str) -> list[Any]:
    return table.parse(name, convert, f"{expected}, or nothing") if table.has(name) else [None] * len(table)


def read_manifest(manifest: PathLike, *, named: bool = True) -> list[Clip]:
    """Return the clips of a manifest, in its order. With `named=False` it needs no `subject` column."""
    manifest = Path(manifest)
    refuse_other_kind(manifest, "a manifest", SOURCE_REMEDY, "a text file or table")
    if manifest.suffix.lower() in VIDEO_SUFFIXES:
        raise InputError("is a video, not a manifest", SOURCE_REMEDY, manifest)
    table = read_table(manifest, ["file", "subject"] if named else ["file"])
    _refuse_too_many(len(table), manifest)

    files = table.parse(
        "file",
        lambda cell: locate(cell, manifest.parent),
        "the path of a video or folder that exists, from the manifest's folder",
    )
    if named:
        subjects = table.parse("subject", parse_name, "the person's name or ID")
    else:
        subjects = table.text("subject") if table.has("subject") else [""] * len(table)
    firsts = _optional(table, "first_frame", _frame_number, "a frame number from 1")
    lasts = _optional(table, "last_frame", _frame_number, "a frame number from 1")
    # Videos have their own frame rate, so without folders a column called fps is not interpreted.
    has_folders = any(file.is_dir() for file in files)
    rates = _optional(table, "fps", _frame_rate, "frames per second") if has_folders else [None] * len(table)
    for line, first, last in zip(table.lines, firsts, lasts, strict=True):
        if first and last and last < first:
            raise InputError(f"line {line} ends at frame {last}, before frame {first}", "Swap the two", manifest)
    return [
        Clip(file, subject, first or 1, last, dict(zip(table.names, row, strict=False)), fps)
        for file, subject, first, last, row, fps in zip(files, subjects, firsts, lasts, table.rows, rates, strict=True)
    ]


def _level_columns(recording: Path, person: Path) -> dict[str, str]:
    """Make columns from the names of the folders below the person's. A condition `nm-01` also gives the `type` `nm`."""
    levels = recording.relative_to(person).parts
    levels = levels if os.path.isdir(recording) else levels[:-1]  # noqa: PTH112
    names = [*LEVELS, *(f"level{depth}" for depth in range(len(LEVELS) + 2, len(levels) + 2))]
    columns = dict(zip(names, levels, strict=False))
    if levels:
        columns["type"] = re.sub(r"(?<=\D)[-_ ]\d+$", "", levels[0])
    return columns


def _from_folder(folder: Path) -> list[Clip]:
    entries = visible_entries(folder)
    clips = []
    if len(pictures_among(entries)) >= MIN_FRAMES_AMONG_OTHERS:
        raise InputError("is a folder of frames, not of people", SOURCE_REMEDY, folder)
    for entry in entries:
        recordings = list(find_recordings(entry, frozenset([folder.resolve()])))
        if os.path.isfile(entry) and recordings and not is_archive(entry):  # noqa: PTH113
            raise InputError("is in no person's subfolder", "Move it into one, or give a manifest instead", entry)
        if os.path.isdir(entry) and not recordings:  # noqa: PTH112
            warn(f"{entry} holds no video or frames, so it is not treated as a person.")
        name = entry.name.partition(".")[0] if is_archive(entry) else entry.name
        clips += [Clip(recording, name, columns=_level_columns(recording, entry)) for recording in recordings]
        _refuse_too_many(len(clips), folder)
    # A clip with fewer folder levels than the others gets empty cells for the missing levels.
    blank = {name: "" for clip in clips for name in clip.columns}
    return [replace(clip, columns={**blank, **clip.columns}) for clip in clips]


def _refuse_too_many(count: int, place: PathLike | None) -> None:
    if count > MAX_CLIPS:
        raise InputError(f"{count} clips are over the limit of {MAX_CLIPS}", "Use fewer at a time", place)


def as_clip(video: PathLike | Clip) -> Clip:
    return video if isinstance(video, Clip) else Clip(video)


def with_default_fps(clips: Iterable[Clip], fps: float | None) -> list[Clip]:
    """Give `fps` to the clips that have no frame rate of their own."""
    return [replace(clip, fps=fps) if fps is not None and clip.fps is None else clip for clip in clips]


def read_clips(source: Source, fps: float | None = None) -> list[Clip]:
    """List the clips of named people, without decoding any video.

    Args:
        source: A manifest, a folder with one subfolder per person, or a list of clips. A manifest has the columns
            `file` and `subject`, and may have `first_frame`, `last_frame`, `fps` and any others.
        fps: Frames per second, for folders of frames that have no rate of their own. The default is 25.

    Returns:
        The clips, in order. Names that differ only in case or spacing are given one spelling.

    Raises:
        InputError: If the manifest is faulty, a name is ambiguous, or there are no clips or more than 10,000.
    """
    place = Path(source) if isinstance(source, str | os.PathLike) else None
    if isinstance(source, str | os.PathLike):
        clips = _from_folder(Path(source)) if Path(source).is_dir() else read_manifest(Path(source))
    else:
        clips = list(source)
    if not clips:
        raise InputError("no video was found", "List videos in a manifest, or give each person a subfolder", place)
    _refuse_too_many(len(clips), place)
    names = one_spelling((str(clip.subject) for clip in clips), place)
    return with_default_fps((replace(clip, subject=name) for clip, name in zip(clips, names, strict=True)), fps)


def input_files(source: Source, clips: Iterable[Clip], weights: PathLike | None) -> list[PathLike]:
    """List the files that a command reads, which no output may replace."""
    named = [source, weights, *(clip.file for clip in clips)]
    return [path for path in named if isinstance(path, str | os.PathLike)]
