"""The video gallery: the enrolled signatures, the settings that made them, and what was fitted on them."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eval.matching.gallery import (
    DAMAGE,
    RESTORE,
    GalleryContents,
    GalleryFormat,
    Recordings,
    read_gallery,
    update_gallery,
)
from eval.support.errors import InputError
from eval.support.files import PathLike, file_digest
from gaitvideo.recognition.matching import Matcher
from gaitvideo.signatures.registry import SIGNATURES
from gaitvideo.signatures.settings import SIGNATURE_VERSION, Settings
from gaitvideo.video.clips import MAX_CLIPS
from gaitvideo.walks.detectors import DETECTORS

FORMAT = GalleryFormat("gaitvideo-gallery", 2, "video gallery", "gaitvideo", MAX_CLIPS)
GALLERY = FORMAT.kind


@dataclass(frozen=True, eq=False)
class Gallery:
    """The people who were enrolled from video.

    Attributes:
        settings: How the signatures were made.
        contents: The signature and the person of each clip, for the enrolled and the background people.
    """

    settings: Settings
    contents: GalleryContents

    @property
    def subjects(self) -> list[str]:
        """The name of the person in each enrolled clip."""
        return self.contents.enrolled.subjects

    @property
    def sources(self) -> list[str]:
        """The file name of each enrolled clip, with its frame range if it has one."""
        return self.contents.enrolled.sources

    @property
    def vectors(self) -> np.ndarray:
        """The signatures of the enrolled clips, of shape (clips, features)."""
        return self.contents.enrolled.vectors

    @property
    def people(self) -> list[str]:
        """The enrolled people's names, sorted. Background people are not included."""
        return self.contents.enrolled.people

    @property
    def weights_digest(self) -> str | None:
        """The SHA-256 digest of the detector's weights, or None if the detector has none."""
        return self.contents.facts["weights_sha256"]

    @cached_property
    def matcher(self) -> Matcher:
        """The fitted projection and decision rule. A version 1 file stores none, so they are fitted on first use."""
        parts = self.settings, self.contents.enrolled, self.contents.background
        return Matcher.restore(*parts, dict(self.contents.arrays)) if self.contents.arrays else Matcher.fit(*parts)

    @property
    def threshold(self) -> float:
        """The score that strangers rarely reach, or 1 if there are too few people to estimate it."""
        return min(self.matcher.score_limit, 1.0) if self.subjects else 1.0

    def listing(self) -> list[dict[str, Any]]:
        """Return one row per person, with the keys `name`, `role` (enrolled or background) and `recordings`."""
        return self.contents.listing()


def weights_digest(settings: Settings) -> str | None:
    if settings.weights is None:
        return None
    if not Path(settings.weights).is_file():
        raise InputError("does not exist", "Say where the detector's weights are, with --weights", settings.weights)
    return file_digest(settings.weights)


def _facts(settings: Settings, digest: str | None) -> dict[str, Any]:
    options = asdict(settings)
    return {"signature_version": options.pop("version"), "settings": options, "weights_sha256": digest}


def empty_gallery(settings: Settings) -> Gallery:
    none = Recordings.none(settings.method.size)
    return Gallery(settings, GalleryContents(none, none, _facts(settings, weights_digest(settings))))


def with_settings(gallery: Gallery, settings: Settings, path: PathLike) -> Gallery:
    """Return the gallery with the weights' path from `settings`. Raises `InputError` if anything else differs.

    The gallery keeps its signature version. Weights are compared by content, so their file may move.
    """
    own = gallery.settings
    for name in ("signature", "detector", "magnitude_bins"):
        if getattr(own, name) != getattr(settings, name):
            cause = f"was made with --{name.replace('_', '-')} {getattr(own, name)}, not {getattr(settings, name)}"
            raise InputError(cause, "Leave the option out, or enrol into a new file", path)
    if weights_digest(settings) != gallery.weights_digest:
        remedy = "Give the same weights, or enrol into a new file"
        raise InputError("was made with other detector weights", remedy, path)
    if settings.weights == own.weights:
        return gallery
    return replace(gallery, settings=replace(own, weights=settings.weights))


def _stored_settings(contents: GalleryContents, path: PathLike) -> Settings:
    version, options = contents.facts["signature_version"], contents.facts["settings"]
    if version > SIGNATURE_VERSION:
        raise InputError("was made by a later release", "Upgrade stepup-gait", path)
    for what, known in ("signature", SIGNATURES), ("detector", DETECTORS):
        if options.get(what, getattr(Settings, what)) not in known:
            remedy = "Load the code that registers it with --plugin, or upgrade stepup-gait"
            raise InputError(f"was made with the {what} {options[what]!r:.40}, which is not known", remedy, path)
    try:
        return Settings(**options, version=version)
    except InputError as error:
        raise ValueError(error.cause) from error


def _checked(contents: GalleryContents, path: PathLike) -> Gallery:
    try:
        gallery = Gallery(_stored_settings(contents, path), contents)
        has_right_width = gallery.vectors.shape[1] == gallery.settings.method.size
        if not has_right_width or not isinstance(gallery.weights_digest, str | None):
            raise ValueError("its signatures do not fit its settings")
        if contents.arrays and math.isnan(gallery.threshold):  # This restores the matcher, and so checks it.
            raise ValueError("it holds numbers that are not finite")
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"is damaged or not a gallery ({error})", RESTORE, path) from error
    return gallery


def load_gallery(path: PathLike) -> Gallery:
    """Open a video gallery of this or an earlier release.

    Args:
        path: A file made by `enrol`.

    Returns:
        The gallery, with its `people`, its `settings` and the signatures in `vectors`.

    Raises:
        InputError: If the file is missing, damaged, of another kind or from a later release, or if it needs a signature
            or detector that has not been registered.
    """
    return _checked(read_gallery(path, FORMAT), path)


def change_gallery(
    path: PathLike, change: Callable[[Gallery], Gallery], empty: Gallery | None = None
) -> tuple[Gallery, Gallery]:
    """Apply `change` under the file's lock, fit the matcher again and save. Returns the gallery before and after."""

    def refitted(contents: GalleryContents) -> GalleryContents:
        changed = change(_checked(contents, path))
        facts = _facts(changed.settings, changed.weights_digest)
        return replace(changed.contents, facts=facts, arrays=changed.matcher.arrays if changed.subjects else {})

    before, after = update_gallery(path, FORMAT, refitted, empty.contents if empty else None)
    return _checked(before, path), _checked(after, path)
