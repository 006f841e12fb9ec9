"""What our zips carry besides their two members.

The zip's comment holds the provenance, the claim list's fingerprint and a digest of the scores. Validation scores are
too many for a comment, so they go beside the zip, in a file named after its own digest, which the comment records.
"""

import hashlib
import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eval.support.errors import InputError
from eval.support.files import write_text
from eval.support.kinds import Kind
from eval.support.tables import read_text
from submissions.model import Submission, Validation

FORMAT = "stepup-gait submission"
VERSION = 1
MAX_COMMENT_BYTES = 2**16 - 1
VALIDATION_FOLDER = "validation"
# The file is named after its digest, so whatever has that name is the same scores, or a damaged copy of them.
VALIDATION_SCORES = Kind("file of validation scores", (".json",), lambda path: True)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def _scores_digest(submission: Submission) -> str:
    return _digest(submission.scores.astype("<f8").tobytes())


def _to_json(record: dict[str, Any]) -> str:
    def plain(value: object) -> object:
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)

    return json.dumps({"format": FORMAT, "version": VERSION, **record}, sort_keys=True, default=plain)


def made_by(provenance: dict[str, Any]) -> str | None:
    """The command that wrote a zip, or None for a user's own program. Release 0.1 recorded it only for `run`."""
    if "command" in provenance:
        return str(provenance["command"])
    return "fuse" if "weights_from" in provenance else "make-submissions" if "cohort" in provenance else None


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


def _validation_path(archive: Path, digest: str) -> Path:
    return archive.parent / VALIDATION_FOLDER / f"{digest}.json"


def save_provenance(archive: Path, submission: Submission) -> bytes:
    """Save the validation scores, if any, and return the comment for the zip."""
    validation = _to_json(vars(submission.validation)) if submission.validation else ""
    digest = _digest(validation.encode())
    record = {"provenance": submission.provenance, "claims": submission.claims, "scores": _scores_digest(submission)}
    comment = _to_json(record | {"validation": digest if validation else None}).encode()
    if len(comment) > MAX_COMMENT_BYTES:
        raise InputError("would have over 64 KB of provenance", "Record less in `provenance`", archive)
    if validation:
        write_text(_validation_path(archive, digest), validation, VALIDATION_SCORES)
    return comment


def with_provenance(submission: Submission, archive: Path, comment: bytes) -> Submission:
    """Add what the comment records, as far as it still holds for these scores."""
    try:
        record = json.loads(comment, parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        return submission
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        return submission
    if record.get("version") != VERSION or not isinstance(record.get("provenance"), dict):
        return replace(submission, notes=["its provenance is in a format this version cannot read, and was ignored"])
    claims = str(record["claims"]) if record.get("claims") else None
    if record.get("scores") != _scores_digest(submission):
        note = "its scores were edited after it was written, so its provenance and validation scores were ignored"
        return replace(submission, claims=claims, notes=[note])
    submission = replace(submission, provenance=record["provenance"], claims=claims)
    if not re.fullmatch("[0-9a-f]{24}", digest := str(record.get("validation"))):
        return submission
    if validation := _load_validation(_validation_path(archive, digest)):
        return replace(submission, validation=validation)
    note = f"its validation scores, {VALIDATION_FOLDER}/{digest}.json beside it, are missing or damaged"
    return replace(submission, notes=[note])


def _load_validation(path: Path) -> Validation | None:
    try:
        text = read_text(path)
        if _digest(text.encode()) != path.stem:
            return None
        saved = json.loads(text)
        return Validation(saved["labels"], saved["scores"], saved["people"], saved["claimed"], saved["fingerprint"])
    except (ValueError, KeyError, TypeError):
        return None
