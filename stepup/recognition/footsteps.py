"""From raw recordings to one embedding per footstep.

Footsteps are embedded one by one, so that a walkway's passes and a plate's single steps can be compared.
A system of strides gets each footstep together with its mirror image.
"""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eval.matching.gallery import Recordings
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.names import natural_order
from eval.support.tables import decode, header_width
from stepup.data.folders import is_system_name
from stepup.experiment.scorer import blank_strides
from stepup.experiment.system import Enrolment, System
from stepup.recognition.gallery import SIDES, StepSource, sides_of
from stepup.recordings.frames import SUFFIXES, TEXT_SUFFIXES, Recording
from stepup.recordings.listing import find_recordings, recordings_in, storable
from stepup.recordings.mat import POSSIBLE_NEWTONS, Mat
from stepup.recordings.walk import Step, Walk, read_walk

# A manifest's header is within this many bytes of its start. Text exports, which share its suffixes, can be huge.
HEADER_BYTES = 4096
# These 64 bits of a hash are enough to tell apart all the recordings that a gallery can hold.
DIGEST_CHARACTERS = 16

Sources = PathLike | Recording | Sequence[PathLike | Recording]


def as_list(sources: Sources) -> list[PathLike | Recording]:
    return [sources] if isinstance(sources, str | os.PathLike | Recording) else list(sources)


def is_manifest(path: Path) -> bool:
    """Tell a manifest from a text export of frames: only a manifest has a `file` column."""
    if not path.is_file() or path.suffix.lower() not in TEXT_SUFFIXES:
        return False
    with path.open("rb") as stream:
        start = stream.read(HEADER_BYTES)
    try:
        return bool(header_width(decode(start, path), ["file"]))
    except InputError:
        return False


def _files_in(folder: Path) -> list[Path]:
    def is_recording(file: Path) -> bool:
        is_hidden = any(map(is_system_name, file.relative_to(folder).parts))
        return file.suffix.lower() in SUFFIXES and not is_hidden and file.is_file() and not is_manifest(file)

    files = sorted(filter(is_recording, folder.rglob("*")), key=lambda file: list(map(natural_order, file.parts)))
    if not files:
        raise InputError("holds no recordings", "Give the files that the mat wrote, or their folder", folder)
    return files


def list_recordings(sources: Sources) -> list[Recording | InputError]:
    """List the recordings in some files, folders and manifests, in order. An unreadable file is listed as its error."""
    found: list[Recording | InputError] = []
    for source in as_list(sources):
        if isinstance(source, Recording):
            found.append(source)
        elif is_manifest(path := Path(source)):
            listing = find_recordings(path)
            found += [*listing.recordings, *listing.skipped]
        else:
            for file in _files_in(path) if path.is_dir() else [path]:
                try:
                    found += recordings_in(file)
                except InputError as fault:
                    found.append(fault)
    if not found:
        raise InputError("no recording was given", "Give one or more files")
    return found


@dataclass(frozen=True, eq=False)
class EmbeddedWalk:
    """The usable `steps` of one recording, with one row of `embedded` for each."""

    recording: Recording
    mat: Mat
    steps: list[Step]
    embedded: Enrolment

    def as_rows(self, name: str) -> Recordings:
        """Return the footsteps as a gallery stores them, with the embeddings of all members joined into one row."""
        loads = b"".join(step.contact.load.tobytes() for step in self.steps)
        digest = hashlib.sha256(loads).hexdigest()[:DIGEST_CHARACTERS]
        file = storable(str(Recording(Path(self.recording.path.name), self.recording.array)))
        sources = [str(StepSource(step.side, digest, file)) for step in self.steps]
        vectors = np.hstack([own.reshape(len(own), -1) for own in self.embedded.transformed], dtype=np.float32)
        return Recordings([name] * len(sources), sources, vectors)


def row_width(system: System) -> int:
    """Return the length of a gallery's row for this system."""
    return sum(backend.cohort[0].size for backend in system.scorer.backends)


def from_rows(rows: Recordings, system: System) -> Enrolment:
    """Split a gallery's rows into the embeddings of each member. This reverses `EmbeddedWalk.as_rows`."""
    samples = [backend.cohort[0] for backend in system.scorer.backends]
    blocks = np.split(rows.vectors, np.cumsum([sample.size for sample in samples[:-1]], dtype=int), axis=1)
    transformed = [block.reshape(len(rows), *sample.shape) for block, sample in zip(blocks, samples, strict=True)]
    return Enrolment(transformed, sides_of(rows))


def embed_footsteps(system: System, footsteps: Iterable[np.ndarray], right: Sequence[bool]) -> Enrolment:
    """Embed unmirrored footsteps of shape (101, 75, 40). `right` is True for each footstep of a right foot."""
    if system.feet == 1:
        return system.enrol(footsteps, [SIDES[is_right] for is_right in right])
    strides = (
        np.stack([footstep[..., ::-1], footstep] if is_right else [footstep, footstep[..., ::-1]])
        for footstep, is_right in zip(footsteps, right, strict=True)
    )
    sides, members = np.array(right, int), zip(system.scorer.backends, system.enrol(strides).transformed, strict=True)
    return Enrolment([one.whitening.one_foot(own, sides) if one.whitening else own for one, own in members], sides)


def _require_usable(walk: Walk) -> None:
    if not walk.kept:
        reasons = ", ".join(dict.fromkeys(str(step.excluded) for step in walk.steps))
        remedy = "Record a walk in which at least one foot lands wholly on the mat"
        raise InputError(f"holds no usable footstep ({reasons})", remedy, str(walk.recording))
    if walk.newtons and not POSSIBLE_NEWTONS[0] <= walk.newtons <= POSSIBLE_NEWTONS[1]:
        cause = f"has steps with a force of {walk.newtons:,.0f} N if its unit is {walk.mat.unit}, which no walker has"
        raise InputError(cause, "Export it in that unit, or give the right --unit", str(walk.recording))


def embed_walk(system: System, recording: Recording, mat: Mat) -> EmbeddedWalk:
    """Find and embed a recording's footsteps. Raises `InputError` if none is usable or their force is impossible."""
    walk = read_walk(recording, mat)
    _require_usable(walk)
    try:
        embedded = embed_footsteps(system, (step.footstep() for step in walk.kept), [step.right for step in walk.kept])
    except InputError as fault:
        raise InputError(fault.cause, fault.remedy, str(recording)) from fault
    usable = np.flatnonzero(~blank_strides(embedded.transformed))
    return EmbeddedWalk(recording, walk.mat, [walk.kept[row] for row in usable], embedded.part(usable))
