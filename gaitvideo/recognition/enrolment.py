"""Adding people to a gallery, and removing them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from eval.matching.gallery import Recordings, add_recordings, names_for, remove_people
from eval.matching.open_set import is_comparable
from eval.support.errors import InputError
from eval.support.files import PathLike, refuse_overwrite, require_writable
from gaitvideo.recognition.gallery import GALLERY, Gallery, change_gallery, empty_gallery, load_gallery, with_settings
from gaitvideo.signatures.extract import extract_signatures
from gaitvideo.signatures.settings import Settings
from gaitvideo.signatures.signature import Signature
from gaitvideo.video.clips import Clip, Source, as_clip, input_files, read_clips


@dataclass(frozen=True)
class Enrolment:
    gallery: Gallery
    added: int
    already_enrolled: int
    failures: list[InputError]
    left_out: list[str]  # people with no usable clip
    crowded: list[Clip]  # clips that seem to show more than one walker

    @property
    def uses_background(self) -> bool:
        """Whether the gallery's background is like enough to its enrolled clips to play strangers."""
        return is_comparable(self.gallery.contents.enrolled, self.gallery.contents.background)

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
            "background_people": self.gallery.contents.background.people,
            "uses_background": self.uses_background,
        }


def _size(gallery: Gallery) -> int:
    return len(gallery.contents.enrolled) + len(gallery.contents.background)


def enrol(
    source: Source | Clip,
    gallery: PathLike,
    settings: Settings | None = None,
    workers: int | None = None,
    *,
    name: str | None = None,
    background: bool = False,
    fps: float | None = None,
) -> Enrolment:
    """Add clips to a gallery file. A kill loses nothing, and neither do two enrolments at once.

    Args:
        source: A manifest, a folder with one subfolder per person, or a list of clips. With `name`, one recording.
        gallery: The file. It is made if it does not exist.
        settings: How signatures are made. A gallery that exists keeps its own.
        workers: How many files are read at once.
        name: The person in the one recording, which is a video, a folder of frames or a `Clip`.
        background: These people are never named. They show the gallery what strangers look like.
        fps: The frame rate of folders of frames.

    Raises:
        InputError: No clip shows a walk, a name is ambiguous, or the settings differ from the gallery's.
    """
    if isinstance(source, Clip) or name is not None:
        if not isinstance(source, Clip | str | Path):
            raise InputError("a name was given for several clips", "Give one recording, or name each clip")
        source = [as_clip(source) if name is None else replace(as_clip(source), subject=name)]
    path, clips = Path(gallery), read_clips(source, fps)
    refuse_overwrite(path, input_files(source, clips, settings.weights if settings else None))
    start = load_gallery(path) if path.exists() else empty_gallery(settings or Settings())
    settings = with_settings(start, settings or start.settings, path).settings
    require_writable(path, GALLERY)
    names = names_for(start.contents, (clip.subject for clip in clips), path, background)
    del start  # A large gallery is read again under the lock.

    outcomes = extract_signatures(clips, settings, workers)
    failures = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
    walks = [(clip, outcome) for clip, outcome in zip(clips, outcomes, strict=True) if isinstance(outcome, Signature)]
    if not walks:
        cause = failures[0].cause + (", and no other clip could be enrolled" if name is None else "")
        raise InputError(cause, failures[0].remedy, failures[0].path)
    new = Recordings(
        [clip.subject for clip, _ in walks],
        [str(replace(clip, file=clip.path.name)) for clip, _ in walks],
        np.array([signature.vector for _, signature in walks]),
    )

    def extended(current: Gallery) -> Gallery:
        current = with_settings(current, settings, path)
        return replace(current, contents=add_recordings(current.contents, new, path, background))

    before, after = change_gallery(path, extended, empty_gallery(settings))
    added = _size(after) - _size(before)
    left_out = sorted(
        set(names_for(after.contents, names, path, background)) - {row["name"] for row in after.listing()}
    )
    crowded = [clip for clip, signature in walks if signature.other_walkers]
    return Enrolment(after, added, len(walks) - added, failures, left_out, crowded)


def remove(names: str | Iterable[str], gallery: PathLike) -> Gallery:
    """Take people and all their signatures out of a gallery file, and return what is left.

    Raises `InputError`, and changes nothing, if the gallery lacks one of the names.
    """
    leaving = [names] if isinstance(names, str) else list(names)
    return change_gallery(gallery, lambda now: replace(now, contents=remove_people(now.contents, leaving, gallery)))[1]
