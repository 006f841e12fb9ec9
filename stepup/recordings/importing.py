"""`import`: raw recordings to a data set in the public release's layout."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eval.support.console import progress
from eval.support.errors import InputError, abbreviate
from eval.support.files import PathLike
from eval.support.tables import parse_integer, write_table
from stepup.data.folders import is_folder, new_folder
from stepup.data.layout import MARKER
from stepup.data.metadata import collecting
from stepup.data.search import person_number
from stepup.recordings.frames import Recording
from stepup.recordings.listing import find_recordings, storable
from stepup.recordings.mat import POSSIBLE_NEWTONS, Mat
from stepup.recordings.page import FIRST_PAGE, ImportPages, count_reasons, list_reasons
from stepup.recordings.trial import number_steps, pair_rows, write_trial
from stepup.recordings.walk import Walk, read_walk

PEOPLE_TABLE = "participant_metadata.csv"


@dataclass
class Imported:
    """What an import made.

    Attributes:
        root: The new data set.
        page: The page that shows every recording.
        mat: The settings used, with the unit filled in.
        people: The ParticipantID of each name.
        recordings: The number of recordings that were imported.
        footsteps: The number of their footsteps, including the excluded ones.
        strides: The number of strides. They overlap, as in training.
        excluded: How many of the footsteps are excluded, for each reason.
        skipped: A fault for each file that was not imported.
        warnings: What else the user should know.
    """

    root: Path
    page: Path
    mat: Mat
    people: dict[str, int] = field(default_factory=dict)
    recordings: int = 0
    footsteps: int = 0
    strides: int = 0
    excluded: dict[str, int] = field(default_factory=dict)
    skipped: list[InputError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        """Return the same values as `stepup import --json` prints."""
        paths = {"root": str(self.root), "page": str(self.page)}
        return vars(self) | paths | {"mat": vars(self.mat), "skipped": [fault.as_dict() for fault in self.skipped]}


def number_people(names: Iterable[str]) -> dict[str, int]:
    """Give each name an ID. A number is its own ID, and P003 gets 3 if that is free. Other names get the next IDs."""
    names = list(dict.fromkeys(names))
    ids: dict[str, int] = {}
    for name in names:
        with suppress(ValueError):
            if (number := parse_integer(name)) >= 0:
                ids[name] = number
    for name in names:
        if name not in ids and (inside := person_number(name)) is not None and inside not in ids.values():
            ids[name] = inside
    others = [name for name in names if name not in ids]
    return ids | {name: number for number, name in enumerate(others, max(ids.values(), default=0) + 1)}


class _Reader:
    """Reads all recordings in the same unit, and collects the faults and warnings."""

    def __init__(self, result: Imported) -> None:
        self.result = result
        self.refused: list[InputError] = []
        self.seen: dict[bytes, Recording] = {}

    def read(self, recording: Recording) -> Walk | None:
        with collecting(self.refused):
            walk = read_walk(recording, self.result.mat)
            self._add_warnings(walk)
            self.result.mat = walk.mat
            return walk
        return None

    def _add_warnings(self, walk: Walk) -> None:
        warnings, unit = self.result.warnings, walk.mat.unit
        if self.result.mat.unit is None and unit not in (None, "kPa"):
            warnings.append(
                f"The values cannot be in kPa, so --unit {unit} was assumed: it gives a step in {walk.recording} a "
                f"force of {walk.newtons:.0f} N. If you know the unit, give it with --unit."
            )
        if walk.newtons and not POSSIBLE_NEWTONS[0] <= walk.newtons <= POSSIBLE_NEWTONS[1]:
            warnings.append(f"{walk.recording}: with --unit {unit}, a step has a force of {walk.newtons:.3g} N.")
        digest = hashlib.sha256(b"".join(step.contact.load.tobytes() for step in walk.steps)).digest()
        if (first := self.seen.setdefault(digest, walk.recording)) is not walk.recording:
            warnings.append(f"{walk.recording}: is a copy of {first}. Remove one before you measure accuracy.")


def _source_name(recording: Recording, folder: Path) -> str:
    path = recording.path.relative_to(folder) if recording.path.is_relative_to(folder) else recording.path
    return storable(path.as_posix() + ("" if recording.array is None else f" [{recording.array}]"))


def _require_most_imported(result: Imported, refused: Sequence[InputError]) -> None:
    """If most recordings fail, the settings are probably wrong, so the other recordings cannot be trusted either."""
    if len(refused) > result.recordings:
        others = f". In all, {len(refused)} recordings were refused, so nothing was imported" if refused[1:] else ""
        raise InputError(refused[0].cause, refused[0].remedy + others, refused[0].path)


def import_recordings(
    source: PathLike,
    output_dir: PathLike,
    cell_mm: Sequence[float],
    hz: float,
    *,
    unit: str | None = None,
    mirrored: bool = False,
    frames_last: bool = False,
) -> Imported:
    """Turn raw recordings into a data set that every other command reads, with a page on which to check it.

    Args:
        source: A folder with one subfolder per person, or a manifest, as for `find_recordings`.
        output_dir: A new or empty folder. It is filled only if the import succeeds.
        cell_mm: The distance between rows, and between columns, in millimetres.
        hz: Frames per second.
        unit: The unit of the values, as for `Mat`. By default it is chosen from the first walker's weight.
        mirrored: Whether the export shows the floor from below.
        frames_last: Whether arrays have the shape (rows, columns, frames).

    Returns:
        An `Imported`. A recording that cannot be used is left out, and named in its `skipped`.

    Raises:
        InputError: If a setting or the manifest has a fault, the output folder is in use, or more than half of the
            recordings cannot be used.
    """
    source, output = Path(source), Path(output_dir)
    mat = Mat(cell_mm, hz, unit, mirrored, frames_last)
    listing = find_recordings(source)
    folder = source if is_folder(source) else source.parent
    ids = number_people(recording.person for recording in listing.recordings)
    trials: dict[tuple[int, str, str], list[Recording]] = {}
    for recording in listing.recordings:
        trials.setdefault((ids[recording.person], recording.footwear, recording.speed), []).append(recording)

    result = Imported(output, output / FIRST_PAGE, mat)
    reader = _Reader(result)
    reasons: Counter[str] = Counter()
    strides: Counter[str] = Counter()
    with new_folder(output) as building, progress("Importing", len(listing.recordings)) as advance:
        pages = ImportPages(building)
        for (person, footwear, speed), recordings in sorted(trials.items()):
            walks: list[Walk] = []
            for recording in recordings:
                if walk := reader.read(recording):
                    walks.append(walk)
                advance(1)
            if not walks:
                continue
            rows = number_steps(walks)
            stride_count = len(pair_rows(rows))
            trial_name = f"{person:03}/{footwear}/{speed}"
            sources = [_source_name(row.walk.recording, folder) for row in rows]
            write_trial(building / trial_name, rows, person, sources)
            pages.add_trial(trial_name, rows, sources, stride_count)
            result.people[recordings[0].person] = person
            result.recordings += len(walks)
            result.footsteps += len(rows)
            reasons += count_reasons(rows)
            strides[recordings[0].person] += stride_count
        _require_most_imported(result, reader.refused)
        result.strides, result.excluded = strides.total(), dict(reasons)
        result.skipped = listing.skipped + reader.refused
        result.warnings += _warnings_about_people(list(ids), strides, reasons)
        write_table(building / PEOPLE_TABLE, {"ParticipantID": result.people.values(), "Name": result.people})
        if (folder / MARKER).exists():
            shutil.copyfile(folder / MARKER, building / MARKER)
        pages.save(describe_import(result), result.warnings, result.skipped)
    return result


def _warnings_about_people(names: list[str], strides: Counter[str], reasons: Counter[str]) -> list[str]:
    if not (without := [name for name in names if not strides[name]]):
        return []
    all_standing = set(reasons) == {"standing"} and strides.total() == 0
    hint = " Every step lasts too long for a walk: check --hz." if all_standing else ""
    return [f"These people have no stride: {abbreviate(without)}. It takes a whole left and a whole right step.{hint}"]


def describe_import(result: Imported) -> str:
    """A few sentences on what was imported, and with which settings."""
    mat = result.mat
    excluded = f" Excluded: {list_reasons(result.excluded)}." if result.excluded else ""
    return (
        f"People: {len(result.people):,}. Recordings: {result.recordings:,}. Footsteps: {result.footsteps:,}."
        f"{excluded} Strides: {result.strides:,}.\n"
        f"Cells of {mat.cell_text.replace(',', ' x ')} mm, {mat.hz:g} Hz, unit {mat.unit or 'kPa'}"
        f"{', mirrored' if mat.mirrored else ''}."
    )
