"""The footstep gallery: its file, and listing and removing people. None of this needs the system, or torch.

Each row of the file is one footstep. Its source is "SIDE DIGEST NAME", where the last two stand for its recording.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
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
    """1 for each right footstep, and 0 for each left one."""
    return np.array([SIDES.index(StepSource.parse(source).side) for source in footsteps.sources], int)


def count_recordings(footsteps: Recordings) -> Counter[str]:
    """How many recordings each person's footsteps came from."""
    digests = (StepSource.parse(source).digest for source in footsteps.sources)
    return Counter(name for name, _ in set(zip(footsteps.subjects, digests, strict=True)))


class SystemLink(NamedTuple):
    """The system that made a gallery's embeddings: its fingerprint, and its path in full and from the gallery."""

    key: str
    path: str
    relative_path: str


@dataclass(frozen=True, eq=False)
class Gallery:
    """The embeddings of people's footsteps, the settings of the mat that recorded them, and a link to the system."""

    contents: GalleryContents
    mat: Mat
    system: SystemLink

    @classmethod
    def parse(cls, contents: GalleryContents, path: PathLike) -> "Gallery":
        try:
            sides_of(contents.enrolled), sides_of(contents.background)
            link = SystemLink(*(str(contents.facts["system"][name]) for name in SystemLink._fields))
            return cls(contents, Mat(**contents.facts["mat"]), link)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"is damaged ({error})", RESTORE, path) from error

    @property
    def stored(self) -> GalleryContents:
        return replace(self.contents, facts={"mat": asdict(self.mat), "system": self.system._asdict()})

    @property
    def people(self) -> list[str]:
        """The enrolled people's names, sorted."""
        return self.contents.enrolled.people

    @property
    def recordings(self) -> int:
        """How many recordings it holds, those of the background included."""
        return sum(row["recordings"] for row in self.listing())

    def listing(self) -> list[dict[str, Any]]:
        """A row for each person, with `name`, `role` (enrolled or background), `recordings` and `footsteps`."""
        recordings = count_recordings(self.contents.enrolled) + count_recordings(self.contents.background)
        return [
            row | {"recordings": recordings[row["name"]], "footsteps": row["recordings"]}
            for row in self.contents.listing()
        ]


def load_gallery(path: PathLike) -> Gallery:
    """Open a file made by `enrol`. Raises `InputError` if it is missing, damaged, of another kind, or too new."""
    return Gallery.parse(read_gallery(path, FORMAT), path)


def change_gallery(
    path: PathLike, change: Callable[[Gallery], Gallery], empty: Gallery | None = None
) -> tuple[Gallery, Gallery]:
    """As `update_gallery`: the gallery before and after a change, made under a lock and written in one step."""
    before, after = update_gallery(
        path, FORMAT, lambda contents: change(Gallery.parse(contents, path)).stored, empty.stored if empty else None
    )
    return Gallery.parse(before, path), Gallery.parse(after, path)


def remove(names: str | Iterable[str], gallery: PathLike) -> Gallery:
    """Take people and all their footsteps out of a gallery file, and return what is left.

    Raises `InputError`, and changes nothing, if the gallery lacks one of the names.
    """
    leaving, path = [names] if isinstance(names, str) else list(names), Path(gallery)
    return change_gallery(path, lambda now: replace(now, contents=remove_people(now.contents, leaving, path)))[1]
