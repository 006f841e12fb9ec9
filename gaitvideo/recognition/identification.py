"""Naming the walker in new clips."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eval.support.errors import InputError
from eval.support.files import PathLike
from gaitvideo.recognition.enrolment import require_same_settings
from gaitvideo.recognition.gallery import load_gallery
from gaitvideo.recognition.matching import match
from gaitvideo.signatures.extract import as_clip, extract_signatures
from gaitvideo.signatures.signature import Signature
from gaitvideo.video.clips import Clip


@dataclass(frozen=True)
class Identification:
    clip: Clip
    ranking: list[tuple[str, float]]  # every enrolled person and their score, best first; empty after an error
    threshold: float
    other_walkers: int = 0
    error: InputError | None = None

    @property
    def name(self) -> str | None:
        """The best match, or None for an unknown walker or a failed clip."""
        return self.ranking[0][0] if self.ranking and self.ranking[0][1] > self.threshold else None

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        return {
            "file": str(self.clip.file),
            "decision": "failed" if self.error else "unknown" if self.name is None else "known",
            "name": self.name,
            "threshold": self.threshold,
            "ranking": [{"name": name, "score": score} for name, score in self.ranking[:top]],
            "other_walkers": self.other_walkers,
            "error": self.error and self.error.as_dict(),
        }


def identify(
    videos: PathLike | Clip | Sequence[PathLike | Clip],
    gallery: PathLike,
    *,
    threshold: float | None = None,
    weights: PathLike | None = None,
    workers: int | None = None,
) -> list[Identification]:
    """One answer for each video. `threshold` replaces the gallery's; `weights` says where its detector's now are."""
    enrolled = load_gallery(gallery)
    threshold = enrolled.threshold if threshold is None else threshold
    if not math.isfinite(threshold):
        raise InputError(f"the threshold is {threshold}", "Give a finite number")
    settings = enrolled.settings if weights is None else replace(enrolled.settings, weights=weights)
    require_same_settings(enrolled, settings, gallery)
    clips = [as_clip(video) for video in ([videos] if isinstance(videos, str | os.PathLike | Clip) else videos)]
    outcomes = extract_signatures(clips, settings, workers)
    probes = np.array([outcome.vector for outcome in outcomes if isinstance(outcome, Signature)])
    probes = probes.reshape(-1, enrolled.vectors.shape[1])
    rows = iter(match(enrolled.vectors, np.array(enrolled.subjects), probes, settings.signature).tolist())
    answers, people = [], enrolled.people
    for clip, outcome in zip(clips, outcomes, strict=True):
        if isinstance(outcome, InputError):
            answers.append(Identification(clip, [], threshold, error=outcome))
        else:
            ranking = sorted(zip(people, next(rows), strict=True), key=lambda pair: -pair[1])
            answers.append(Identification(clip, ranking, threshold, outcome.other_walkers))
    return answers
