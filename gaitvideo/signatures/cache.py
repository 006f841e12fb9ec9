"""Signatures saved under a fingerprint of the video, the frames and the settings."""

import base64
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

from eval.support.cache import ENTRY, cache_root, content_digest
from eval.support.errors import InputError
from eval.support.files import fingerprint, write_text
from gaitvideo.signatures.settings import SIGNATURE_VERSION, Settings
from gaitvideo.signatures.signature import NoWalkError, Signature
from gaitvideo.video.clips import Clip


def entry_for(clip: Clip, settings: Settings) -> Path:
    stamps = [content_digest(path) for path in (clip.file, settings.weights) if path is not None]
    key = fingerprint(SIGNATURE_VERSION, stamps, int(clip.first_frame), int(clip.last_frame or 0), asdict(settings))
    return cache_root() / "video" / f"{key}.json"


def load(entry: Path, clip: Clip) -> Signature | NoWalkError | None:
    """None for an entry that is missing or damaged."""
    try:
        check, fields = json.loads(entry.read_bytes())
        if check != fingerprint(fields):
            return None
        if "cause" in fields:
            return NoWalkError(fields["cause"], fields["remedy"], str(clip))
        return Signature(**fields | {"vector": np.frombuffer(base64.b64decode(fields["vector"]), "<f4")})
    except (OSError, ValueError, TypeError):
        return None


def save(entry: Path, outcome: Signature | NoWalkError) -> None:
    if isinstance(outcome, NoWalkError):
        fields = {"cause": outcome.cause, "remedy": outcome.remedy}
    else:
        fields = asdict(outcome) | {"vector": base64.b64encode(outcome.vector.astype("<f4").tobytes()).decode()}
    # A full or read-only cache costs time on the next run, and nothing else.
    with suppress(InputError):
        write_text(entry, json.dumps([fingerprint(fields), fields]), ENTRY)
