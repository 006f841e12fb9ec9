"""Finding the trials of a data set. Anything that looks like data is either read or reported to the user."""

import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from eval.support.errors import InputError, abbreviate
from eval.support.files import PathLike
from stepup.data.folders import PACKED_SUFFIXES, is_dead_link, is_folder, list_folder, unreadable
from stepup.data.layout import PROBE, REFERENCE, SPEEDS, STANDING, TRAINING, TRIAL_ARCHIVE, TRIAL_TABLE, Trial
from stepup.data.metadata import collecting

# 003, P003, sub-003, or 003 (1) as a browser names a second download. The metadata must confirm the number.
PERSON_NAME = re.compile(r"(?:p|s|id|sub|subject|person|participant)?[ _-]?(\d{1,15})(?: ?\(\d+\))?", re.IGNORECASE)
PART_NAME = re.compile(r"(\d\W+)?(training|reference|probe)\b|py$", re.IGNORECASE)
DATA_ARCHIVES = (TRIAL_ARCHIVE, REFERENCE.archive, PROBE.archive)
# Folders from a data set's root down to a trial's files: training, person, footwear and speed.
DEPTH = 4
TRIAL_PLACE = "PERSON/FOOTWEAR/SPEED, such as 001/BF/W1"


@dataclass
class Contents:
    """What a search found. `faults` stop every command; `passed_over` holds warnings about unused files."""

    trials: list[Trial] = field(default_factory=list)
    people: dict[Path, int] = field(default_factory=dict)
    faults: list[InputError] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)


def person_number(name: str) -> int | None:
    """The ID in a person's folder name, or None if the name is not that of a person."""
    match = PERSON_NAME.fullmatch(name.strip())
    return int(match[1]) if match else None


def _readable_entries(folder: Path) -> list[Path]:
    with suppress(InputError):
        return list_folder(folder)
    return []


def _first_archive(path: Path, depth: int = DEPTH) -> Path | None:
    """An archive of footsteps at or below `path`. The depth is limited, since links may form a loop."""
    if path.name.casefold() in DATA_ARCHIVES:
        return path
    if depth < 0 or path.name.upper() in STANDING or not is_folder(path):
        return None
    return next(filter(None, (_first_archive(entry, depth - 1) for entry in _readable_entries(path))), None)


def _packed_stem(path: Path) -> str | None:
    """`005` for `005.tar.gz`, or None for a file that is not packed."""
    stem = path
    while stem.suffix.casefold() in PACKED_SUFFIXES:
        stem = stem.with_suffix("")
    return None if stem == path or is_folder(path) else stem.name


def _zipped_archives(path: Path) -> list[PurePosixPath] | None:
    """The archives of footsteps inside a zip, or None if it cannot be listed."""
    try:
        with zipfile.ZipFile(path) as packed:
            return [member for member in map(PurePosixPath, packed.namelist()) if member.name in DATA_ARCHIVES]
    except (OSError, zipfile.BadZipFile):
        return None


def _report_packed(path: Path, stem: str, expected: bool, found: Contents) -> None:
    """Report a zip or similar file, unless it holds no footsteps or has already been unpacked."""
    members = _zipped_archives(path) if path.suffix.casefold() == ".zip" else None
    if members == [] or _first_archive(path.with_name(stem or path.name)):
        return
    known = {trial.person for trial in found.trials}
    owners = {person_number(member.parts[-DEPTH]) for member in members or () if len(member.parts) >= DEPTH}
    if (owners and owners <= known) or (person_number(stem) in known and path.parent not in found.people):
        return
    if expected:
        found.faults.append(InputError("is still packed", "Unpack it here, or move it out of the data set", path))
    elif absent := sorted(person for person in owners - known if person is not None):
        found.passed_over.append(f"{path}: people {abbreviate(absent)} are not unpacked from it, and are not read.")


def _report_unread(path: Path, found: Contents, inside: bool) -> None:
    """Report an entry that is not read, if it looks like data. `inside` means that it is in a folder of trials."""
    stem = _packed_stem(path)
    name = path.name if stem is None else stem
    expected = inside or person_number(name) is not None or bool(PART_NAME.match(name))
    if is_dead_link(path):
        if expected:
            found.faults.append(unreadable(path))
    elif stem is not None:
        _report_packed(path, stem, expected, found)
    elif archive := _first_archive(path):
        below = len(archive.relative_to(path.parent).parts)
        if expected or below == DEPTH:
            cause = f"holds footsteps that would not be read ({archive.relative_to(path.parent)})"
            remedy = f"Trials belong in {TRIAL_PLACE}. Rename or move it, or take it out of the data set"
            found.faults.append(InputError(cause, remedy, path))
        else:
            found.passed_over.append(f"{path}: holds footsteps, but is not part of this data set, and is not read.")
    elif expected and is_folder(path):
        with collecting(found.faults):
            list_folder(path)


def _subfolders(parent: Path, found: Contents, unread: list[Path]) -> list[Path]:
    entries = []
    with collecting(found.faults):
        entries = list_folder(parent)
    unread += [entry for entry in entries if not is_folder(entry)]
    return [entry for entry in entries if is_folder(entry)]


def _search_person(person: Path, number: int, found: Contents, unread: list[Path]) -> None:
    for footwear in _subfolders(person, found, unread):
        for speed in _subfolders(footwear, found, unread):
            if speed.name.upper() in STANDING:
                continue
            with collecting(found.faults):
                names = {entry.name.casefold() for entry in list_folder(speed)}
                if speed.name.upper() in SPEEDS or names & {TRIAL_TABLE, TRIAL_ARCHIVE}:
                    found.trials.append(Trial(speed, number, footwear.name.upper(), speed.name.upper()))
                    unread += [entry for entry in list_folder(speed) if is_folder(entry)]
                else:
                    unread.append(speed)


def _search(training: Path, root: Path) -> Contents:
    found = Contents()
    unread_inside: list[Path] = []
    with collecting(found.faults):
        for entry in list_folder(training):
            number = person_number(entry.name)
            if number is not None and is_folder(entry):
                found.people[entry] = number
                _search_person(entry, number, found, unread_inside)
            elif training != root:
                unread_inside.append(entry)
    for entry in unread_inside:
        if entry.stem.upper() not in STANDING:
            _report_unread(entry, found, inside=True)
    for entry in _readable_entries(root):
        is_test_part = entry.name in (REFERENCE.folder, PROBE.folder) and is_folder(entry)
        if entry != training and entry not in found.people and not is_test_part:
            _report_unread(entry, found, inside=False)
    return found


def _training_folder(root: Path) -> Path | None:
    for folder in (root / TRAINING, root / "py", root):
        found = Contents()
        for entry in _readable_entries(folder):
            if (number := person_number(entry.name)) is not None:
                _search_person(entry, number, found, [])
            if found.trials:
                return folder
    return None


def _refuse_misplaced(root: Path) -> None:
    """If a data set lies just above or below `root`, raise an InputError that gives the right folder."""
    whole = root.absolute()
    for child in _readable_entries(root):
        if _training_folder(child):
            raise InputError("is one level too high", f"Use --dataset-root '{child}'", root)
    for parent in whole.parents[:DEPTH]:
        training = _training_folder(parent)
        below = whole.relative_to(parent).parts[0]
        if training and (person_number(below) is not None or PART_NAME.match(below)):
            above = parent.parent if parent.name == TRAINING else parent
            raise InputError("is too low, inside a data set", f"Use --dataset-root '{above}'", root)


def find_trials(dataset_root: PathLike) -> Contents:
    """Search the competition download or the public release. Raises InputError if there is no trial at all."""
    root = Path(dataset_root)
    if not is_folder(root):
        if is_dead_link(root):
            raise unreadable(root)
        raise InputError("is not a folder", f"Give the unpacked folder that holds '{TRAINING}'", root)
    list_folder(root)
    whole = root.absolute()
    if whole.name == TRAINING and is_folder(whole.parent / REFERENCE.folder):
        raise InputError("is one level too low", f"Use --dataset-root '{whole.parent}'", root)
    if training := _training_folder(root):
        return _search(training, root)
    _refuse_misplaced(root)
    if faults := _search(root / TRAINING if is_folder(root / TRAINING) else root, root).faults:
        raise faults[0]
    remedy = f"Give the folder that holds '{TRAINING}/001/BF/W1/{TRIAL_TABLE}'. For raw recordings, use 'stepup import'"
    raise InputError("holds no walking trials", remedy, root)
