"""What our zips record besides the scores and the threshold.

The comment of the zip holds the provenance, the claimed IDs with their fingerprint, and a digest of the scores. Data
that is too long for a comment, such as validation scores, goes into an attachment. That is a file in a folder beside
the zip, named after its own digest. The comment records that digest.
"""

import base64
import json
import re
import zipfile
import zlib
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval.arrays import number_values
from eval.support.errors import InputError
from eval.support.files import DIGEST_CHARACTERS, short_digest, write_text
from eval.support.kinds import Kind
from eval.support.tables import read_bytes
from submissions.model import Submission, Validation

FORMAT = "stepup-gait submission"
VERSION = 2
READABLE_VERSIONS = (1, 2)  # Version 2 added the claimed IDs and the keys of validation claims.
MAX_COMMENT_BYTES = 2**16 - 1  # The zip format allows no more.
VALIDATION_FOLDER = "validation"
# The file is named after its digest, so whatever has that name is the same content, or a damaged copy of it.
ATTACHMENT = Kind("file of validation scores", (".json",), lambda path: True)
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, zlib.error)


def _scores_digest(submission: Submission) -> str:
    return short_digest(submission.scores.astype("<f8").tobytes())


def _to_json(record: dict[str, Any]) -> str:
    def plain(value: object) -> object:
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)

    return json.dumps({"format": FORMAT, "version": VERSION, **record}, sort_keys=True, default=plain)


def made_by(provenance: dict[str, Any]) -> str | None:
    """The command that wrote a zip, or None for a user's own program. Release 0.1 recorded it only for `run`."""
    if "command" in provenance:
        return str(provenance["command"])
    if "weights_from" in provenance:
        return "fuse"
    return "make-submissions" if "cohort" in provenance else None


def uses_other_probes(provenance: dict[str, Any]) -> bool:
    """Whether the score of a claim depends on the other probes. In release 0.1, every fusion did."""
    return bool(provenance.get("use_other_probes", made_by(provenance) == "fuse"))


def submission_kind(command: str | None) -> Kind:
    """The zips that one command wrote. They replace one another, and no other zip."""

    def recognise(path: Path) -> bool:
        try:
            with zipfile.ZipFile(path) as archive:
                record = json.loads(archive.comment)
            return record["format"] == FORMAT and made_by(record["provenance"]) == command
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, RecursionError):
            return False

    return Kind(f"zip from '{command or 'write_submission'}'", (".zip",), recognise)


def _attachment_path(archive: Path, digest: str) -> Path:
    return archive.parent / VALIDATION_FOLDER / f"{digest}.json"


def _pack_ids(ids: NDArray[Any]) -> dict[str, Any]:
    names, indices = number_values(ids)
    # Grouping the bytes by significance leaves long runs of zeros, which compress well.
    byte_planes = indices.astype("<u4").view(np.uint8).reshape(-1, 4).T
    return {"names": names, "places": base64.b64encode(zlib.compress(byte_planes.tobytes())).decode()}


def _unpack_ids(packed: dict[str, Any], count: int) -> NDArray[Any]:
    byte_planes = zlib.decompressobj().decompress(base64.b64decode(packed["places"]), 4 * count)
    indices = np.frombuffer(byte_planes, np.uint8).reshape(4, count).T.copy().view("<u4")
    return np.array(packed["names"])[indices.ravel()]


def save_provenance(archive: Path, submission: Submission) -> bytes:
    """Save the attachments, if there are any, and return the comment for the zip."""
    attachments: dict[str, str] = {}

    def attach(content: dict[str, Any]) -> str:
        text = _to_json(content)
        digest = short_digest(text.encode())
        attachments[digest] = text
        return digest

    record: dict[str, Any] = {
        "provenance": submission.provenance,
        "claims": submission.claims,
        "scores": _scores_digest(submission),
        "validation": attach(vars(submission.validation)) if submission.validation else None,
        "claimed": None if submission.claimed is None else _pack_ids(submission.claimed),
    }
    if record["claimed"] and len(_to_json(record)) > MAX_COMMENT_BYTES:
        record["claimed"] = attach(record["claimed"])
    comment = _to_json(record).encode()
    if len(comment) > MAX_COMMENT_BYTES:
        raise InputError("would have over 64 KB of provenance", "Record less in `provenance`", archive)
    for digest, text in attachments.items():
        write_text(_attachment_path(archive, digest), text, ATTACHMENT)
    return comment


def with_provenance(submission: Submission, archive: Path, comment: bytes) -> Submission:
    """Add what the comment records, as far as it still holds for these scores."""
    try:
        record = json.loads(comment, parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        return submission
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        return submission
    if record.get("version") not in READABLE_VERSIONS or not isinstance(record.get("provenance"), dict):
        return replace(submission, notes=["its provenance is in a format this version cannot read, and was ignored"])
    claims = str(record["claims"]) if record.get("claims") else None
    if record.get("scores") != _scores_digest(submission):
        note = "its scores were edited after it was written, so its provenance and validation scores were ignored"
        return replace(submission, claims=claims or submission.claims, notes=[note])
    validation, claimed, notes = None, None, []
    if digest := record.get("validation"):
        try:
            saved = _load_attachment(archive, digest)
            validation = Validation(**{field.name: saved.get(field.name) for field in fields(Validation)})
        except DAMAGE:
            notes.append(f"its validation scores, {VALIDATION_FOLDER}/{digest}.json beside it, are missing or damaged")
    if packed := record.get("claimed"):
        try:
            packed = packed if isinstance(packed, dict) else _load_attachment(archive, packed)
            claimed = _unpack_ids(packed, len(submission.scores))
        except DAMAGE:
            notes.append("its claimed IDs are missing or damaged")
    return replace(
        submission, provenance=record["provenance"], claims=claims, validation=validation, claimed=claimed, notes=notes
    )


def _load_attachment(archive: Path, digest: str) -> Any:
    if not re.fullmatch("[0-9a-f]" * DIGEST_CHARACTERS, digest):
        raise ValueError(digest)
    content = read_bytes(_attachment_path(archive, digest))
    if short_digest(content) != digest:
        raise ValueError(digest)
    return json.loads(content)
