"""Naming the walkers in new clips."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from eval.matching.answers import Answer, require_ready_to_identify
from eval.support.errors import InputError
from eval.support.files import PathLike
from gaitvideo.recognition.answers import Identification, WalkerAnswer
from gaitvideo.recognition.gallery import FORMAT, Gallery, load_gallery, with_settings
from gaitvideo.signatures.extract import extract_signatures
from gaitvideo.signatures.signature import Passage, Signature
from gaitvideo.video.clips import Clip, read_manifest, with_default_fps

MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt"}

Videos = PathLike | Clip | Sequence[PathLike | Clip]


def clips_to_identify(videos: Videos, fps: float | None = None) -> list[Clip]:
    """Return one clip per video or folder of frames, and one per row of a manifest."""
    clips = []
    for video in [videos] if isinstance(videos, str | os.PathLike | Clip) else videos:
        if isinstance(video, Clip):
            clips.append(video)
        elif Path(video).suffix.lower() in MANIFEST_SUFFIXES:
            rows = read_manifest(video, named=False)
            if not rows:
                raise InputError("lists no video", "Add a row for each clip", video)
            clips += rows
        else:
            clips.append(Clip(video))
    return with_default_fps(clips, fps)


def _answers(gallery: Gallery, signatures: list[Signature], threshold: float | None) -> dict[bytes, Answer]:
    """Answer for every signature and passage. The keys are the bytes of their vectors.

    The only passage of a clip has the same vector as the clip, so it is matched once.
    """
    vectors = {part.vector.tobytes(): part.vector for one in signatures for part in _with_passages(one)}
    if not vectors:
        return {}
    spreads = {one.vector.tobytes(): one.spread for one in signatures}
    scores, decisions = gallery.matcher.match(
        np.array(list(vectors.values())), [spreads.get(key, 0) for key in vectors]
    )
    people = gallery.people
    answers = {}
    for key, row, decision in zip(vectors, scores, decisions, strict=True):
        order = np.argsort(-row, kind="stable").tolist()
        if threshold is None and decision.person is not None:
            # A close match to someone's clips is ranked first, even in the rare case that another person scores higher.
            order.remove(decision.person)
            order.insert(0, decision.person)
        ranking = [(people[person], float(row[person])) for person in order]
        answers[key] = Answer(ranking, decision.threshold if threshold is None else threshold)
    return answers


def _with_passages(signature: Signature) -> list[Signature | Passage]:
    return [signature, *signature.passages]


def _identification(clip: Clip, signature: Signature, answers: dict[bytes, Answer]) -> Identification:
    main, *of_passages = (answers[part.vector.tobytes()] for part in _with_passages(signature))
    walkers = [
        WalkerAnswer(answer.ranking, answer.threshold, passage)
        for answer, passage in zip(of_passages, signature.passages, strict=True)
    ]
    return Identification(main.ranking, main.threshold, clip, walkers, signature.other_walkers)


def identify(
    videos: Videos,
    gallery: PathLike,
    *,
    threshold: float | None = None,
    weights: PathLike | None = None,
    workers: int | None = None,
    fps: float | None = None,
) -> list[Identification]:
    """Name the walkers in each clip, or answer "unknown".

    Args:
        videos: A video, a folder of frames, a `Clip` or a manifest with a `file` column; or a list of those.
        gallery: A file made by `enrol`.
        threshold: Name the best match whenever its score is above this. It replaces the rule that rejects strangers.
        weights: The path of the weights of the gallery's detector, if that file has moved.
        workers: How many files are read at once. The default is one per core, up to 8.
        fps: Frames per second, for folders of frames. The default is 25.

    Returns:
        One `Identification` per clip, in the order given.

    Raises:
        InputError: If the gallery, the weights, a manifest or the threshold cannot be used. A clip that cannot be used
            raises nothing; its answer has an `error`.
    """
    enrolled = load_gallery(gallery)
    require_ready_to_identify(enrolled.contents, threshold, gallery, FORMAT)
    settings = enrolled.settings if weights is None else replace(enrolled.settings, weights=weights)
    enrolled = with_settings(enrolled, settings, gallery)
    clips = clips_to_identify(videos, fps)
    outcomes = extract_signatures(clips, enrolled.settings, workers)
    signatures = [outcome for outcome in outcomes if isinstance(outcome, Signature)]
    answers = _answers(enrolled, signatures, threshold)
    identifications = []
    for clip, outcome in zip(clips, outcomes, strict=True):
        if isinstance(outcome, InputError):
            usual = enrolled.threshold if threshold is None else threshold
            identifications.append(Identification([], usual, clip, error=outcome))
        else:
            identifications.append(_identification(clip, outcome, answers))
    return identifications
