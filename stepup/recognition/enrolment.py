"""Adding people to a gallery."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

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
FEWEST_OF_A_SIDE = 2


@dataclass(frozen=True)
class Enrolled:
    """What `enrol` did. The counts are of recordings."""

    gallery: Gallery
    added: int
    already_enrolled: int
    failures: list[InputError]
    # People with no usable recording.
    left_out: list[str]
    # Those of the failures that are a damaged recording or an empty folder. A whole person may be missing with them.
    unreadable: list[InputError]

    @property
    def need_more_steps(self) -> list[str]:
        """The enrolled people who have under two footsteps of a side. They will often be called unknown."""
        rows = self.gallery.contents.enrolled
        counts = np.zeros((len(rows.people), 2), int)
        np.add.at(counts, (np.searchsorted(rows.people, rows.subjects), sides_of(rows)), 1)
        return [name for name, own in zip(rows.people, counts, strict=True) if own.min() < FEWEST_OF_A_SIDE]

    def as_dict(self) -> dict[str, Any]:
        return {
            "added": self.added,
            "already_enrolled": self.already_enrolled,
            "failed": len(self.failures),
            "failures": [error.as_dict() for error in self.failures],
            "left_out": self.left_out,
            "need_more_steps": self.need_more_steps,
            "people": self.gallery.people,
            "background_people": self.gallery.contents.background.people,
            "recordings": self.gallery.recordings,
            "system": self.gallery.system.path,
            "mat": asdict(self.gallery.mat),
        }


def _named_recordings(source: Sources, name: str | None) -> Listing:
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


def _unreadable(skipped: list[InputError]) -> list[InputError]:
    """Files that are no recording, or lie beside the people's folders, are passed over with no harm."""
    return [
        fault
        for fault in skipped
        if (path := Path(fault.path or "")).is_dir()
        or (path.suffix.lower() in SUFFIXES and fault.remedy != ONE_PER_PERSON)
    ]


def _require_same_mat(held: Mat, given: Mat, gallery: Path) -> None:
    """People who were enrolled on different mats would be told apart by their mats."""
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
    if given and dataset_root:
        system, link = system_from_checkpoint(given, dataset_root, path, recipes)
        require_same_system(held.system if held else link, link, path)
        return system, link
    if held and not dataset_root:
        return linked_system(held.system, path, given, recipes)
    if not given:
        remedy = "Give --system a system.pt from 'stepup run', or a checkpoint together with --dataset-root"
        raise InputError("needs a system", remedy, path)
    return (system := open_system(given, recipes)), link_to(system, given, path)


def _digest(rows: Recordings, row: int = 0) -> str:
    return StepSource.parse(rows.sources[row]).digest


def _new_rows(walks: list[Recordings], contents: GalleryContents, path: Path) -> Recordings:
    """The footsteps of the recordings that are not yet held. Their embeddings may differ between machines."""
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
    return Recordings(
        [n for walk in fresh for n in walk.subjects], [s for walk in fresh for s in walk.sources], vectors
    )


def _require_room(footsteps: int, path: Path) -> None:
    if footsteps > MAX_FOOTSTEPS:
        remedy = "Enrol fewer recordings of each person, or start another gallery"
        raise InputError(f"would pass the limit of {MAX_FOOTSTEPS:,} footsteps", remedy, path)


def _embed_all(
    system: System, recordings: list[Recording], mat: Mat, path: Path
) -> tuple[list[Recordings], list[InputError], Mat]:
    """Each usable recording's rows, the faults of the others, and the mat with its unit filled in."""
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
    """Add the footsteps of raw recordings to a gallery file. A kill loses nothing, and neither do two calls at once.

    Args:
        source: A folder with one subfolder per person, or a manifest. With `name`, any files or folders.
        gallery: The file. It is made if it does not exist, and then remembers its system and its mat.
        system: A `system.pt` or a run's folder. With `dataset_root`, a checkpoint from `train`.
        mat: The mat's cell size, frame rate and unit.
        name: The one person in all these recordings.
        background: These people are never named. They show the gallery what strangers look like.
        dataset_root: The data set that trained the checkpoint. A system is fitted on it and saved beside the gallery.
        recipes: Those of the system's recipes that have a model or a view of your own.

    Returns:
        An `Enrolled`. A recording that cannot be used is left out, and named in its `failures`.

    Raises:
        InputError: If over half of the recordings cannot be used, a name is ambiguous, a recording would have two
            names, the system or the mat is missing or not the gallery's, or the gallery would pass 20,000 footsteps.
            The gallery is then unchanged.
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
    nobody = GalleryContents(Recordings.none(row_width(loaded)), Recordings.none(row_width(loaded)))
    people = [recording.person for recording in listing.recordings]
    names_for(held.contents if held else nobody, people, path, background)
    del held  # A large gallery is read again under the lock.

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

    before, after = change_gallery(path, extended, Gallery(nobody, used_mat, link))
    added = after.recordings - before.recordings
    left_out = set(names_for(after.contents, people, path, background)) - {row["name"] for row in after.listing()}
    failures, unreadable = listing.skipped + refused, _unreadable(listing.skipped)
    return Enrolled(after, added, len(walks) - added, failures, sorted(left_out), unreadable)
