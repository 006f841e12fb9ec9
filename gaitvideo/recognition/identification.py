"""Naming the walkers in new clips."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from eval.support.errors import InputError
from eval.support.files import PathLike
from gaitvideo.recognition.answers import Identification, WalkerAnswer
from gaitvideo.recognition.gallery import Gallery, load_gallery, with_settings
from gaitvideo.signatures.extract import extract_signatures
from gaitvideo.signatures.signature import Signature
from gaitvideo.video.clips import Clip, at_rate, read_manifest

MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt"}

Videos = PathLike | Clip | Sequence[PathLike | Clip]


def clips_to_identify(videos: Videos, fps: float | None = None) -> list[Clip]:
    """One clip for each video or folder of frames, and one for each row of a manifest."""
    clips = []
    for video in [videos] if isinstance(videos, str | os.PathLike | Clip) else videos:
        if isinstance(video, Clip):
            clips.append(video)
        elif Path(video).suffix.lower() in MANIFEST_SUFFIXES:
            clips += (rows := read_manifest(video, named=False))
            if not rows:
                raise InputError("lists no video", "Add a row for each clip", video)
        else:
            clips.append(Clip(video))
    return at_rate(clips, fps)


def _answers(
    gallery: Gallery, signatures: list[Signature], threshold: float | None
) -> Iterator[tuple[list[tuple[str, float]], float]]:
    """A ranking and a threshold for each signature, and after it for each of its passages."""
    vectors = [vector for one in signatures for vector in (one.vector, *(passage.vector for passage in one.passages))]
    # The only passage of a clip has the clip's own vector, which is matched once.
    distinct = {vector.tobytes(): vector for vector in vectors}
    spreads = {one.vector.tobytes(): one.spread for one in signatures}
    places, people = {key: place for place, key in enumerate(distinct)}, gallery.people
    scores, decisions = gallery.matcher.match(
        np.array(list(distinct.values())), [spreads.get(key, 0) for key in places]
    )
    for vector in vectors:
        row, decision = scores[places[vector.tobytes()]], decisions[places[vector.tobytes()]]
        order = np.argsort(-row, kind="stable").tolist()
        if threshold is None and decision.person is not None:
            # A walk that repeats someone's clips is theirs, even in the rare case that another scores higher.
            order.sort(key=lambda person: person != decision.person)
        yield (
            [(people[person], float(row[person])) for person in order],
            decision.threshold if threshold is None else threshold,
        )


def identify(
    videos: Videos,
    gallery: PathLike,
    *,
    threshold: float | None = None,
    weights: PathLike | None = None,
    workers: int | None = None,
    fps: float | None = None,
) -> list[Identification]:
    """Name the walkers in each clip, or call them unknown. There is one answer per clip.

    Args:
        videos: A video, a folder of frames, a `Clip` or a manifest with a `file` column; or a list of those.
        gallery: A file made by `enrol`.
        threshold: Name the best match whenever its score is above this. It replaces the rule that turns strangers away.
        weights: Where the weights of the gallery's detector now are.
        workers: How many files are read at once.
        fps: The frame rate of folders of frames.

    Raises:
        InputError: The gallery or a manifest cannot be used. A clip that fails has the `error` in its answer instead.
    """
    enrolled = load_gallery(gallery)
    if not enrolled.subjects:
        raise InputError("holds no enrolled person", "Add someone with `gaitvideo enrol`", gallery)
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"the threshold is {threshold}", "Give a finite number")
    moved = enrolled.settings if weights is None else replace(enrolled.settings, weights=weights)
    enrolled, clips = with_settings(enrolled, moved, gallery), clips_to_identify(videos, fps)
    outcomes = extract_signatures(clips, enrolled.settings, workers)
    signatures = [outcome for outcome in outcomes if isinstance(outcome, Signature)]
    answers = _answers(enrolled, signatures, threshold)
    identifications = []
    for clip, outcome in zip(clips, outcomes, strict=True):
        if isinstance(outcome, InputError):
            usual = enrolled.threshold if threshold is None else threshold
            identifications.append(Identification([], usual, clip, error=outcome))
        else:
            main = next(answers)
            walkers = [WalkerAnswer(*next(answers), passage) for passage in outcome.passages]
            identifications.append(Identification(*main, clip, walkers, outcome.other_walkers))
    return identifications
