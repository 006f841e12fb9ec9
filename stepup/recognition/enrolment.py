"""Adding people to a gallery."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from eval.matching.enrolment import EnrolmentSummary, people_left_out
from eval.matching.gallery import GalleryContents, Recordings, add_recordings, names_for
from eval.support.console import progress
from eval.support.errors import InputError
from eval.support.files import PathLike, require_writable
from stepup.data.metadata import collecting
from stepup.experiment.system import System
from stepup.models.catalogue import RecipeLike
from stepup.recognition.footsteps import Sources, as_list, embed_walk, is_manifest, list_recordings, row_width
from stepup.recognition.gallery import (
    FORMAT,
    MAX_FOOTSTEPS,
    Gallery,
    StepSource,
    SystemLink,
    change_gallery,
    load_gallery,
    sides_of,
)
from stepup.recognition.link import link_to, linked_system, open_system, require_same_system, system_from_checkpoint
from stepup.recordings.frames import SUFFIXES, Recording
from stepup.recordings.listing import ONE_PER_PERSON, Listing, find_recordings
from stepup.recordings.mat import Mat

# With fewer footsteps of one side, the gallery cannot tell how much a person's steps vary.
MIN_FOOTSTEPS_PER_SIDE = 2


@dataclass(frozen=True)
class Enrolled(EnrolmentSummary):
    """The result of `enrol`. It also has the attributes `added`, `already_enrolled`, `failures` and `left_out`.

    Attributes:
        gallery: The gallery after the change.
        unreadable: The failures that are a damaged recording or an empty folder. They may hide a whole person.
    """

    gallery: Gallery
    unreadable: list[InputError]

    @property
    def need_more_steps(self) -> list[str]:
        """The enrolled people who have fewer than two footsteps of one foot. They will often be called unknown."""
        rows = self.gallery.contents.enrolled
        counts = np.zeros((len(rows.people), 2), int)
        np.add.at(counts, (np.searchsorted(rows.people, rows.subjects), sides_of(rows)), 1)
        return [name for name, own in zip(rows.people, counts, strict=True) if own.min() < MIN_FOOTSTEPS_PER_SIDE]

    def as_dict(self) -> dict[str, Any]:
        return {
            **super().as_dict(),
            "need_more_steps": self.need_more_steps,
            "people": self.gallery.people,
            "background_people": self.gallery.contents.background.people,
            "recordings": self.gallery.recordings,
            "system": self.gallery.system.path,
            "mat": asdict(self.gallery.mat),
        }


def _named_recordings(source: Sources, name: str | None) -> Listing:
    """List the recordings with their people, who are named by `name`, by a manifest or by subfolders."""
    listing = Listing([], [])
    for one in as_list(source):
        lists_people = not isinstance(one, Recording) and is_manifest(Path(one))
        if name is not None and lists_people:
            raise InputError("is a manifest, which names its own people", "Leave out --name", str(one))
        if name is not None or isinstance(one, Recording):
            for found in list_recordings(one):
                if isinstance(found, InputError):
                    listing.skipped.append(found)
                else:
                    listing.recordings.append(found if name is None else replace(found, person=name))
        elif Path(one).is_file() and Path(one).suffix.lower() != ".csv" and not lists_people:
            remedy = "Give --name for one person's recordings, or a folder with one subfolder per person, or a manifest"
            raise InputError("does not say who walked", remedy, one)
        else:
            found_there = find_recordings(one)
            listing.recordings.extend(found_there.recordings)
            listing.skipped.extend(found_there.skipped)
    if not listing.recordings:
        raise listing.skipped[0] if listing.skipped else InputError("no recording was given", "Give one or more files")
    return listing


def _is_unreadable(skipped: InputError) -> bool:
    """Tell a recording or folder that failed from a file that is harmless to skip, such as a note."""
    path = Path(skipped.path or "")
    is_outside_peoples_folders = skipped.remedy == ONE_PER_PERSON
    return path.is_dir() or (path.suffix.lower() in SUFFIXES and not is_outside_peoples_folders)


def _require_same_mat(held: Mat, given: Mat, gallery: Path) -> None:
    """Refuse a second mat, because the system would tell people apart by the mat on which they were enrolled."""
    same_unit = not held.unit or not given.unit or held.kpa_per(held.unit) == held.kpa_per(given.unit)
    if not same_unit or replace(given, unit=held.unit) != held:
        flags = " --mirrored" * held.mirrored + " --frames-last" * held.frames_last
        cause = f"holds footsteps read with --cell-mm {held.cell_text} --hz {held.hz:g} --unit {held.unit}{flags}"
        raise InputError(cause, "Leave the mat's settings out, or start another gallery for another mat", gallery)


def _choose_system(
    given: PathLike | None,
    dataset_root: PathLike | None,
    held: Gallery | None,
    path: Path,
    recipes: Sequence[RecipeLike],
) -> tuple[System, SystemLink]:
    """Fit a system from a checkpoint, or open the gallery's system, or open the given one for a new gallery."""
    if given and dataset_root:
        system, link = system_from_checkpoint(given, dataset_root, path, recipes)
        require_same_system(held.system if held else link, link, path)
        return system, link
    if held and not dataset_root:
        return linked_system(held.system, path, given, recipes)
    if not given:
        remedy = "Give --system a system.pt from 'stepup run', or a checkpoint together with --dataset-root"
        raise InputError("needs a system", remedy, path)
    system = open_system(given, recipes)
    return system, link_to(system, given, path)


def _digest(rows: Recordings, row: int = 0) -> str:
    return StepSource.parse(rows.sources[row]).digest


def _new_rows(walks: list[Recordings], contents: GalleryContents, path: Path) -> Recordings:
    """Return the footsteps of the recordings that the gallery does not hold yet.

    Recordings are compared by the digest of their readings, because embeddings can differ slightly between machines.
    """
    owners = {
        _digest(rows, row): name
        for rows in (contents.enrolled, contents.background)
        for row, name in enumerate(rows.subjects)
    }
    fresh = []
    for walk in walks:
        if _digest(walk) not in owners:
            owners[_digest(walk)] = walk.subjects[0]
            fresh.append(walk)
        elif (owner := owners[_digest(walk)]) != walk.subjects[0]:
            cause = f"would hold {StepSource.parse(walk.sources[0]).name} as both '{owner}' and '{walk.subjects[0]}'"
            raise InputError(cause, "Give each recording one name", path)
    vectors = np.concatenate([walks[0].vectors[:0], *(walk.vectors for walk in fresh)])
    subjects = [subject for walk in fresh for subject in walk.subjects]
    sources = [source for walk in fresh for source in walk.sources]
    return Recordings(subjects, sources, vectors)


def _require_room(footsteps: int, path: Path) -> None:
    if footsteps > MAX_FOOTSTEPS:
        remedy = "Enrol fewer recordings of each person, or start another gallery"
        raise InputError(f"would exceed the limit of {MAX_FOOTSTEPS:,} footsteps", remedy, path)


def _embed_all(
    system: System, recordings: list[Recording], mat: Mat, path: Path
) -> tuple[list[Recordings], list[InputError], Mat]:
    """Return the rows of each usable recording, the errors of the others, and the mat with its unit filled in."""
    walks: list[Recordings] = []
    refused: list[InputError] = []
    footsteps = 0
    with progress("Enrolling", len(recordings)) as advance:
        for recording in recordings:
            with collecting(refused):
                walk = embed_walk(system, recording, mat)
                mat, footsteps = walk.mat, footsteps + len(walk.steps)
                walks.append(walk.as_rows(recording.person))
            _require_room(max(footsteps, len(recordings)), path)
            advance(1)
    # When most recordings fail, the settings are the likely cause, and the few that pass are wrong too.
    if len(refused) > len(walks):
        others = f". In all, {len(refused)} recordings were refused, so nobody was enrolled" if refused[1:] else ""
        raise InputError(refused[0].cause, refused[0].remedy + others, refused[0].path)
    return walks, refused, mat


def enrol(
    source: Sources,
    gallery: PathLike,
    system: PathLike | None = None,
    mat: Mat | None = None,
    *,
    name: str | None = None,
    background: bool = False,
    dataset_root: PathLike | None = None,
    recipes: Sequence[RecipeLike] = (),
) -> Enrolled:
    """Add the footsteps of raw recordings to a gallery file.

    The file is replaced in one step under a lock, so no data is lost if the process is killed or two calls run at once.

    Args:
        source: A folder with one subfolder per person, or a manifest. With `name`, any files or folders.
        gallery: The file. It is made if it does not exist, and then remembers its system and its mat.
        system: A `system.pt` or a run's folder. With `dataset_root`, a checkpoint from `train`.
        mat: The mat's cell size, frame rate and unit. Like `system`, it is needed only for a new gallery.
        name: The name of the person, if all the recordings show one person.
        background: Whether to add these people as examples of strangers. `identify` never names them.
        dataset_root: The data set that trained the checkpoint. A system is fitted on it and saved beside the gallery.
        recipes: Your own recipes, if the system uses a model or a view that is not built in.

    Returns:
        The counts of recordings and the new gallery. A recording that cannot be used is listed in `failures`.

    Raises:
        InputError: If over half of the recordings cannot be used, a name is ambiguous, a recording would have two
            names, the system or the mat is missing or not the gallery's, or the gallery would exceed 20,000
            footsteps. The gallery is then unchanged.
    """
    path = Path(gallery)
    held = load_gallery(path) if path.exists() else None
    require_writable(path, FORMAT.kind)
    if held:
        _require_same_mat(held.mat, mat or held.mat, path)
        mat = held.mat
    elif mat is None:
        raise InputError("is new, so it needs the mat's settings", "Give --cell-mm and --hz", path)
    listing = _named_recordings(source, name)
    loaded, link = _choose_system(system, dataset_root, held, path, recipes)
    empty = GalleryContents(Recordings.none(row_width(loaded)), Recordings.none(row_width(loaded)))
    people = [recording.person for recording in listing.recordings]
    names_for(held.contents if held else empty, people, path, background)  # Refuse bad names before the slow work.
    del held  # Free its memory. The gallery is read again under the lock.

    walks, refused, used_mat = _embed_all(loaded, listing.recordings, mat, path)
    if dataset_root:
        loaded.save(link.path)

    def extended(now: Gallery) -> Gallery:
        require_same_system(now.system, link, path)
        _require_same_mat(now.mat, used_mat, path)
        names = names_for(now.contents, (walk.subjects[0] for walk in walks), path, background)
        spelled = [replace(walk, subjects=[one] * len(walk)) for walk, one in zip(walks, names, strict=True)]
        contents = add_recordings(now.contents, _new_rows(spelled, now.contents, path), path, background)
        _require_room(len(contents.enrolled) + len(contents.background), path)
        return Gallery(contents, now.mat, link)

    before, after = change_gallery(path, extended, Gallery(empty, used_mat, link))
    added = after.recordings - before.recordings
    return Enrolled(
        added=added,
        already_enrolled=len(walks) - added,
        failures=listing.skipped + refused,
        left_out=people_left_out(after.contents, people, path, background),
        gallery=after,
        unreadable=list(filter(_is_unreadable, listing.skipped)),
    )
