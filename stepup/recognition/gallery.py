"""The footstep gallery: its file, and listing and removing people. None of this needs the system or torch.

Each row of the file is one footstep. Its source is the text "SIDE DIGEST NAME": the foot, and the digest and file name
of its recording.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from eval.matching.gallery import (
    RESTORE,
    GalleryContents,
    GalleryFormat,
    Recordings,
    read_gallery,
    remove_people,
    update_gallery,
)
from eval.support.errors import InputError
from eval.support.files import PathLike
from stepup.recordings.mat import Mat

# A footstep takes 20 kB with a default run's system, so the largest file has 400 MB.
MAX_FOOTSTEPS = 20_000
FORMAT = GalleryFormat("stepup-gait gallery", 1, "footstep gallery", "stepup", MAX_FOOTSTEPS)
SIDES = ("Left", "Right")


class StepSource(NamedTuple):
    """Where a footstep came from. The `digest` of its recording's readings stays the same when the file is renamed."""

    side: str
    digest: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "StepSource":
        side, digest, name = text.split(" ", 2)
        if side not in SIDES:
            raise ValueError("a footstep has no side")
        return cls(side, digest, name)

    def __str__(self) -> str:
        return " ".join(self)


def sides_of(footsteps: Recordings) -> np.ndarray:
    """Return 1 for each right footstep and 0 for each left one."""
    return np.array([SIDES.index(StepSource.parse(source).side) for source in footsteps.sources], int)


def count_recordings(footsteps: Recordings) -> Counter[str]:
    """Count the recordings of each person."""
    digests = (StepSource.parse(source).digest for source in footsteps.sources)
    return Counter(name for name, _ in set(zip(footsteps.subjects, digests, strict=True)))


class SystemLink(NamedTuple):
    """The system that made a gallery's embeddings: its fingerprint, its full path, and its path from the gallery."""

    key: str
    path: str
    relative_path: str


@dataclass(frozen=True, eq=False)
class Gallery:
    """The people who were enrolled from a mat.

    Attributes:
        contents: The embedding and the person of each footstep, for the enrolled and the background people.
        mat: The settings of the mat that recorded the footsteps.
        system: The fingerprint and the path of the system that embedded them.
    """

    contents: GalleryContents
    mat: Mat
    system: SystemLink

    @property
    def stored(self) -> GalleryContents:
        """The contents as they are written to the file, with the mat and the system among their facts."""
        return replace(self.contents, facts={"mat": asdict(self.mat), "system": self.system._asdict()})

    @property
    def people(self) -> list[str]:
        """The enrolled people's names, sorted."""
        return self.contents.enrolled.people

    @property
    def recordings(self) -> int:
        """The number of recordings, including those of background people."""
        return sum(row["recordings"] for row in self.listing())

    def listing(self) -> list[dict[str, Any]]:
        """Return one row per person, with `name`, `role` (enrolled or background), `recordings` and `footsteps`."""
        recordings = count_recordings(self.contents.enrolled) + count_recordings(self.contents.background)
        return [
            row | {"recordings": recordings[row["name"]], "footsteps": row["recordings"]}
            for row in self.contents.listing()
        ]


def _from_contents(contents: GalleryContents, path: PathLike) -> Gallery:
    try:
        for source in contents.enrolled.sources + contents.background.sources:
            StepSource.parse(source)  # Raises ValueError if it is damaged.
        link = SystemLink(*(str(contents.facts["system"][name]) for name in SystemLink._fields))
        return Gallery(contents, Mat(**contents.facts["mat"]), link)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"is damaged ({error})", RESTORE, path) from error


def load_gallery(path: PathLike) -> Gallery:
    """Open a footstep gallery. The gallery's system is not needed for this.

    Args:
        path: A file made by `enrol`.

    Returns:
        The gallery, with its `people`, its `mat` and the link to its `system`.

    Raises:
        InputError: If the file is missing, damaged, of another kind, or from a later release.
    """
    return _from_contents(read_gallery(path, FORMAT), path)


def change_gallery(
    path: PathLike, change: Callable[[Gallery], Gallery], empty: Gallery | None = None
) -> tuple[Gallery, Gallery]:
    """Apply `change` under the file's lock and save the result. Return the gallery before and after the change."""
    before, after = update_gallery(
        path, FORMAT, lambda contents: change(_from_contents(contents, path)).stored, empty.stored if empty else None
    )
    return _from_contents(before, path), _from_contents(after, path)


def remove(names: str | Iterable[str], gallery: PathLike) -> Gallery:
    """Remove people and all their footsteps from a gallery file.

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
