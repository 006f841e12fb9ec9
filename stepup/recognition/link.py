"""Linking a gallery to its system. Embeddings from two systems cannot be compared, so any other system is refused."""

import os
from collections.abc import Sequence
from pathlib import Path

from eval.support.errors import InputError
from eval.support.files import PathLike, fingerprint
from eval.support.kinds import describe
from stepup.experiment.single_model import fit_system
from stepup.experiment.system import System, backend_tensors, load_system
from stepup.models.catalogue import RecipeLike
from stepup.models.checkpoint import DESCRIBED, weights_key
from stepup.recognition.gallery import SystemLink

# Enough of a fingerprint to tell apart the systems in one folder.
KEY_CHARACTERS_IN_NAME = 8


def system_key(system: System) -> str:
    """Return a fingerprint of everything that affects an embedding: the views, the weights and the whitenings."""
    members = [
        (
            recipe.view.name,
            recipe.view.size,
            *map(weights_key, (model.state_dict(), backend_tensors(backend)["whitening"])),
        )
        for (recipe, model), backend in zip(system.networks, system.scorer.backends, strict=True)
    ]
    return fingerprint(members)


def link_to(system: System, path: PathLike, gallery: PathLike) -> SystemLink:
    place = Path(path).resolve()
    try:
        relative = Path(os.path.relpath(place, Path(gallery).resolve().parent)).as_posix()
    except ValueError:  # They are on different drives.
        relative = str(place)
    return SystemLink(system_key(system), str(place), relative)


def require_same_system(held: SystemLink, given: SystemLink, gallery: PathLike) -> None:
    if held.key != given.key:
        cause = f"was made with another system than the one that is now in {given.path}"
        raise InputError(cause, "Give --system the one that made it, or enrol everyone into a new gallery", gallery)


def open_system(path: PathLike, recipes: Sequence[RecipeLike]) -> System:
    if describe(Path(path)) == DESCRIBED["checkpoint"]:
        remedy = "To make a system from it, run 'stepup enrol' with --dataset-root and the data set that trained it"
        raise InputError("is a checkpoint, not a system", remedy, path)
    return load_system(path, recipes=recipes)


def linked_system(
    held: SystemLink, gallery: PathLike, moved_to: PathLike | None, recipes: Sequence[RecipeLike]
) -> tuple[System, SystemLink]:
    """Load a gallery's system and return it with an updated link.

    Without `moved_to`, it is looked for first at its path relative to the gallery, and then at its absolute path.
    """
    from_gallery = (Path(gallery).resolve().parent / held.relative_path).resolve()
    usual = dict.fromkeys([from_gallery, Path(held.path)])
    places = [Path(moved_to)] if moved_to else [place for place in usual if place.exists()]
    if not places:
        raise InputError(f"needs its system, which is no longer in {held.path}", "Give its path with --system", gallery)
    for place in places:
        system = open_system(place, recipes)
        if (link := link_to(system, place, gallery)).key == held.key:
            break
    require_same_system(held, link, gallery)
    return system, link


def system_from_checkpoint(
    checkpoint: PathLike, dataset_root: PathLike, gallery: Path, recipes: Sequence[RecipeLike]
) -> tuple[System, SystemLink]:
    """Fit a system, and return it with a link to the path beside the gallery where the caller should save it."""
    system = fit_system(dataset_root, checkpoint, recipe=recipes[0] if recipes else None, device="cpu")
    name = f"{gallery.stem}-system-{system_key(system)[:KEY_CHARACTERS_IN_NAME]}.pt"
    return system, link_to(system, gallery.with_name(name), gallery)
