"""Adding people to a gallery."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from eval.support.errors import InputError
from eval.support.files import PathLike, refuse_overwrite, require_writable
from gaitvideo.recognition.gallery import GALLERY, Gallery, load_gallery, save_gallery
from gaitvideo.recognition.matching import stranger_threshold
from gaitvideo.signatures.extract import extract_signatures
from gaitvideo.signatures.settings import Settings
from gaitvideo.signatures.signature import Signature, signature_size
from gaitvideo.video.clips import MAX_CLIPS, Clip, Source, input_files, one_spelling, read_clips


@dataclass(frozen=True)
class Enrolment:
    gallery: Gallery
    added: int
    already_enrolled: int
    failures: list[InputError]
    left_out: list[str]  # people with no usable clip
    crowded: list[Clip]  # clips that seem to show more than one walker

    def as_dict(self) -> dict[str, Any]:
        return {
            "added": self.added,
            "already_enrolled": self.already_enrolled,
            "failed": len(self.failures),
            "failures": [error.as_dict() for error in self.failures],
            "left_out": self.left_out,
            "people": self.gallery.people,
            "clips": len(self.gallery.subjects),
            "threshold": self.gallery.threshold,
        }


def weights_digest(settings: Settings) -> str | None:
    if settings.weights is None:
        return None
    if not Path(settings.weights).is_file():
        raise InputError("does not exist", "Say where the detector's weights are, with --weights", settings.weights)
    with Path(settings.weights).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def require_same_settings(gallery: Gallery, settings: Settings, path: PathLike) -> None:
    """Weights are compared by content, so the file may move."""
    own = gallery.settings
    for name in ("signature", "detector", "magnitude_bins"):
        if getattr(own, name) != getattr(settings, name):
            cause = f"was made with --{name.replace('_', '-')} {getattr(own, name)}, not {getattr(settings, name)}"
            raise InputError(cause, "Leave the option out, or enrol into a new file", path)
    if weights_digest(settings) != gallery.weights_digest:
        raise InputError(
            "was made with other detector weights", "Give the same weights, or enrol into a new file", path
        )


def _open_or_start(path: Path, settings: Settings | None) -> Gallery:
    if not path.exists():
        settings = settings or Settings()
        return Gallery(settings, weights_digest(settings), [], [], np.empty((0, signature_size(settings)), "<f4"), 0)
    gallery = load_gallery(path)
    require_same_settings(gallery, settings or gallery.settings, path)
    return replace(gallery, settings=settings or gallery.settings)


def _extended(gallery: Gallery, walks: list[tuple[Clip, Signature]], path: Path) -> Gallery:
    """A walk is known by its signature, so enrolling it again changes nothing, even from a renamed file."""
    names = one_spelling([*gallery.subjects, *(clip.subject for clip, _ in walks)], path)[len(gallery.subjects) :]
    subjects, sources, vectors = list(gallery.subjects), list(gallery.sources), list(gallery.vectors)
    owner = {vector.tobytes(): subject for vector, subject in zip(vectors, subjects, strict=True)}
    for name, (clip, signature) in zip(names, walks, strict=True):
        key = signature.vector.tobytes()
        if key not in owner:
            owner[key] = name
            subjects.append(name)
            sources.append(str(replace(clip, file=clip.path.name)))
            vectors.append(signature.vector)
        elif owner[key] != name:
            raise InputError(f"would be enrolled as both '{owner[key]}' and '{name}'", "Give it one name", str(clip))
    if len(subjects) > MAX_CLIPS:
        raise InputError(f"would pass the limit of {MAX_CLIPS} clips", "Start another gallery", path)
    threshold = stranger_threshold(np.array(vectors), np.array(subjects), gallery.settings.signature)
    return replace(gallery, subjects=subjects, sources=sources, vectors=np.array(vectors), threshold=threshold)


def enrol(source: Source, gallery: PathLike, settings: Settings | None = None, workers: int | None = None) -> Enrolment:
    """Add a manifest, a folder or a list of clips to a gallery file, which keeps its own settings if it exists.

    The file is replaced in one step and under a lock: a kill loses nothing, nor do two enrolments at once.
    """
    path, clips = Path(gallery), read_clips(source)
    refuse_overwrite(path, input_files(source, clips, settings.weights if settings else None))
    before = _open_or_start(path, settings)
    require_writable(path, GALLERY)
    one_spelling([*before.subjects, *(clip.subject for clip in clips)], path)
    outcomes = extract_signatures(clips, before.settings, workers)
    failures = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
    walks = [(clip, outcome) for clip, outcome in zip(clips, outcomes, strict=True) if isinstance(outcome, Signature)]
    if not walks:
        first = failures[0]
        raise InputError(f"{first.cause}, and no other clip could be enrolled", first.remedy, first.path)

    path = path.resolve()  # Through a link, so that every name for the gallery shares one lock.
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        before = _open_or_start(path, before.settings)
        after = _extended(before, walks, path)
        save_gallery(after, path)
    added = len(after.subjects) - len(before.subjects)
    left_out = sorted(set(one_spelling([*after.people, *(clip.subject for clip in clips)], path)) - set(after.people))
    crowded = [clip for clip, signature in walks if signature.other_walkers]
    return Enrolment(after, added, len(walks) - added, failures, left_out, crowded)
