"""Listing the recordings and their people, from a manifest or from a folder with one subfolder per person."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from eval.matching.gallery import one_spelling
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.kinds import refuse_other_kind
from eval.support.names import locate, natural_order, parse_name
from eval.support.tables import Table, column_key, header_width, parse_table, read_text
from stepup.data.folders import is_dead_link, is_folder, list_folder, require_file, unreadable
from stepup.data.layout import FOOTWEAR, MARKER, SPEEDS, STANDING, TRIAL_ARCHIVE, TRIAL_TABLE
from stepup.data.metadata import UNKNOWN, collecting, parse_side
from stepup.recordings.frames import SUFFIXES, Recording, array_names
from stepup.recordings.trial import COLUMNS

# A source with more recordings than this is probably the wrong folder.
MAX_RECORDINGS = 100_000
PERSON_COLUMNS = ("person", "subject", "ParticipantID")
OWN_COLUMNS = ("file", "array", "footwear", "speed", "side", *PERSON_COLUMNS)
# What the public release keeps beside each raw recording.
PREPARED_FILES = (TRIAL_TABLE, TRIAL_ARCHIVE, "pipeline_2.npz")
# A footwear or a speed becomes the name of a folder, so it must be a valid name on every operating system.
CONDITION = re.compile(r"[^\W_][\w .,+%()-]{0,39}(?<![ .])")
RESERVED_BY_WINDOWS = re.compile(r"(CON|PRN|AUX|NUL|COM\d|LPT\d)(\..*)?")
ONE_PER_PERSON = "Put each person's recordings in a subfolder of their own, or list them in a manifest"


T = TypeVar("T")


@dataclass(frozen=True)
class Listing:
    """What `find_recordings` found.

    Attributes:
        recordings: The recordings, each with its person and condition.
        skipped: A fault for each file or folder that looks like a recording but cannot be read.
    """

    recordings: list[Recording]
    skipped: list[InputError]


def recordings_in(path: PathLike) -> list[Recording]:
    """The recordings of one file: several, if it is a `.npz`, `.mat` or `.zip` that holds several.

    Raises:
        InputError: If the file cannot be read.
    """
    return [Recording(Path(path), name) for name in array_names(path)]


def storable(text: str) -> str:
    """Make a file's name safe to write as UTF-8, by replacing each byte that could not be decoded with "?"."""
    return text.encode(errors="replace").decode()


def _files(folder: Path, skipped: list[InputError], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if folder.resolve() in above:  # A link to a parent folder would make the search endless.
        return
    entries = []
    with collecting(skipped):
        entries = sorted(list_folder(folder), key=natural_order)
    for entry in entries:
        if is_folder(entry):
            if not (entry.name.upper() in STANDING and folder.name.upper() in FOOTWEAR):
                yield from _files(entry, skipped, (*above, folder.resolve()))
        elif is_dead_link(entry):
            skipped.append(unreadable(entry))
        elif entry.suffix.lower() not in SUFFIXES:
            skipped.append(
                InputError("is not in a format that can be read", "Export it as text if it is a walk", entry)
            )
        elif entry.name not in PREPARED_FILES:
            yield entry


def _of_person(folder: Path, skipped: list[InputError]) -> list[Recording]:
    found = []
    for file in _files(folder, skipped):
        levels = [name.upper() for name in file.relative_to(folder).parent.parts]
        footwear = next((name for name in levels if name in FOOTWEAR), Recording.footwear)
        speed = next((name for name in levels if name in SPEEDS), Recording.speed)
        with collecting(skipped):
            found += [Recording(file, array, storable(folder.name), footwear, speed) for array in array_names(file)]
    return found


def _from_folder(folder: Path) -> Listing:
    listing = Listing([], [])
    for entry in sorted(list_folder(folder), key=natural_order):
        if is_folder(entry):
            faults = len(listing.skipped)
            found = _of_person(entry, listing.skipped)
            listing.recordings.extend(found)
            if not found and len(listing.skipped) == faults:
                listing.skipped.append(InputError("holds no raw recordings", "Add this person's recordings", entry))
        elif is_dead_link(entry):
            listing.skipped.append(unreadable(entry))
        elif entry.name not in (MARKER, "participant_metadata.csv"):
            listing.skipped.append(InputError("is in no person's subfolder", ONE_PER_PERSON, entry))
    return listing


def _condition(cell: str, default: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(cell.upper().split())) or default
    if not CONDITION.fullmatch(name) or RESERVED_BY_WINDOWS.fullmatch(name):
        raise ValueError(cell)
    return name


def _speed(cell: str) -> str:
    if cell.upper() in STANDING:
        raise ValueError(cell)
    return _condition(cell, Recording.speed)


def _further_columns(table: Table) -> dict[str, list[str]]:
    def is_among(name: str, names: tuple[str, ...]) -> bool:
        return column_key(name) in map(column_key, names)

    further = [name for name in table.names if name and not is_among(name, OWN_COLUMNS)]
    if taken := [name for name in further if is_among(name, COLUMNS)]:
        cause = f"has a column '{taken[0]}', which the import writes itself"
        raise InputError(cause, "Give that column another name", table.path)
    return {name: table.text(name) for name in further}


def _from_manifest(manifest: Path) -> Listing:
    require_file(manifest)
    refuse_other_kind(manifest, "a text file or table", f"{ONE_PER_PERSON}, saved as CSV")
    text = read_text(manifest)
    person_column = next((name for name in PERSON_COLUMNS if header_width(text, [name])), PERSON_COLUMNS[0])
    table = parse_table(text, ["file", person_column], manifest)
    _refuse_too_many(len(table), manifest)

    def optional(name: str, convert: Callable[[str], T], expected: str) -> list[T]:
        return table.parse(name, convert, expected) if table.has(name) else [convert("")] * len(table)

    short_name = "a name of up to 40 letters, digits and spaces"
    rows = zip(
        table.parse(
            "file",
            lambda cell: locate(cell, manifest.parent, os.path.isfile),
            "a file's path from the manifest's folder",
        ),
        optional("array", lambda cell: cell or None, "an array's name"),
        table.parse(person_column, parse_name, "the person's name or ID"),
        optional("footwear", lambda cell: _condition(cell, Recording.footwear), short_name),
        optional("speed", _speed, f"{short_name}, other than {', '.join(STANDING)}, which mean standing"),
        optional("side", lambda cell: None if cell.casefold() in UNKNOWN else parse_side(cell), "Left or Right"),
        strict=True,
    )
    further = _further_columns(table)
    listing = Listing([], [])
    lines: dict[tuple[Path, str | None], int] = {}
    for place, (file, array, person, footwear, speed, right) in enumerate(rows):
        columns = {name: cells[place] for name, cells in further.items()}
        names = [array]
        if array is None:
            names = []
            with collecting(listing.skipped):
                names = array_names(file)
        for name in names:
            line = table.lines[place]
            first_line = lines.setdefault((file.resolve(), name), line)
            if first_line != line:
                cause = f"lines {first_line} and {line} name the same recording"
                raise InputError(cause, "Keep one of them, or name each line's array in a column 'array'", manifest)
            listing.recordings.append(Recording(file, name, person, footwear, speed, right, columns))
    return listing


def _refuse_too_many(count: int, source: Path) -> None:
    if count > MAX_RECORDINGS:
        raise InputError(f"has over {MAX_RECORDINGS:,} recordings, which is the limit", "Use fewer at a time", source)


def _one_spelling(recordings: list[Recording], source: Path) -> list[Recording]:
    names = one_spelling((recording.person for recording in recordings), source)
    return [replace(recording, person=name) for recording, name in zip(recordings, names, strict=True)]


def find_recordings(source: PathLike) -> Listing:
    """List raw recordings and their people. No frames are read.

    Args:
        source: A folder with one subfolder per person, or a manifest: a table with the columns `file` and `person`,
            and optionally `array`, `footwear`, `speed`, `side` and any others.

    Returns:
        A `Listing`. Give each of its `recordings` to `read_walk`, and show its `skipped` to the user.

    Raises:
        InputError: If the manifest has a fault, or there is no recording.
    """
    path = Path(source)
    listing = _from_folder(path) if is_folder(path) else _from_manifest(path)
    if not listing.recordings:
        raise listing.skipped[0] if listing.skipped else InputError("has no recordings", ONE_PER_PERSON, path)
    _refuse_too_many(len(listing.recordings), path)
    return replace(listing, recordings=_one_spelling(listing.recordings, path))
