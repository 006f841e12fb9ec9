"""Adding people to a gallery, and removing them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from eval.matching.enrolment import EnrolmentSummary, people_left_out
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
class Enrolment(EnrolmentSummary):
    """The result of `enrol`. It also has the attributes `added`, `already_enrolled`, `failures` and `left_out`.

    Attributes:
        gallery: The gallery after the change.
        crowded: The clips that seem to show more than one walker. The main walker of each was enrolled.
    """

    gallery: Gallery
    crowded: list[Clip]

    @property
    def uses_background(self) -> bool:
        """Whether the background clips resemble the enrolled ones enough to serve as examples of strangers."""
        return is_comparable(self.gallery.contents.enrolled, self.gallery.contents.background)

    def as_dict(self) -> dict[str, Any]:
        return {
            **super().as_dict(),
            "people": self.gallery.people,
            "clips": len(self.gallery.subjects),
            "threshold": self.gallery.threshold,
            "background_people": self.gallery.contents.background.people,
            "uses_background": self.uses_background,
        }


def _clip_count(gallery: Gallery) -> int:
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
    """Add clips to a gallery file.

    The file is replaced in one step under a lock, so no data is lost if the process is killed or two calls run at once.

    Args:
        source: A manifest, a folder with one subfolder per person, or a list of clips. With `name`, one video, folder
            of frames or `Clip`.
        gallery: The file. It is made if it does not exist.
        settings: How signatures are made. By default, an existing gallery's own settings, or else `Settings()`.
        workers: How many files are read at once. The default is one per core, up to 8.
        name: The name of the person, if `source` is a single clip.
        background: Whether to add these people as examples of strangers. `identify` never names them.
        fps: Frames per second, for folders of frames. The default is 25.

    Returns:
        The counts of clips and the new gallery. A clip that cannot be used is listed in `failures`.

    Raises:
        InputError: If no clip shows a walk, a name is ambiguous, a clip would have two names, the settings differ from
            the gallery's, or the gallery would exceed 10,000 clips. The gallery is then unchanged.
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
    del start  # Free its memory. The gallery is read again under the lock.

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
    added = _clip_count(after) - _clip_count(before)
    return Enrolment(
        added=added,
        already_enrolled=len(walks) - added,
        failures=failures,
        left_out=people_left_out(after.contents, names, path, background),
        gallery=after,
        crowded=[clip for clip, signature in walks if signature.other_walkers],
    )


def remove(names: str | Iterable[str], gallery: PathLike) -> Gallery:
    """Remove people and all their signatures from a gallery file.

    Args:
        names: One name or several, of enrolled or background people. Case and spacing do not matter.
        gallery: A file made by `enrol`.

    Returns:
        The gallery after the change.

    Raises:
        InputError: If the file cannot be opened or written, or lacks one of the names. It is then unchanged.
    """
    leaving = [names] if isinstance(names, str) else list(names)
    _, after = change_gallery(gallery, lambda now: replace(now, contents=remove_people(now.contents, leaving, gallery)))
    return after
