"""Saving an evaluation's scores and truth in the form that `stepup score` reads."""

from pathlib import Path

import numpy as np

from eval.support.files import PathLike, refuse_overwrite, remove_own, require_writable, write_text
from eval.support.kinds import Kind
from eval.support.tables import write_table
from gaitvideo.recognition.classify import CLASSIFIERS
from gaitvideo.recognition.protocols import CLOSED_SET, SUBJECT_DISJOINT
from gaitvideo.recognition.results import Findings, Result

SAVED_SCORES = Kind("file of saved scores", (".txt", ".csv"))


def _score_files(folder: PathLike) -> list[Path]:
    names = ["truth.csv", *(f"{classifier}.txt" for classifier in CLASSIFIERS)]
    return [Path(folder, protocol, name) for protocol in (SUBJECT_DISJOINT, CLOSED_SET) for name in names]


def require_scores_writable(folder: PathLike, inputs: list[PathLike]) -> None:
    """Raise `InputError` if saving scores in `folder` would replace anything but earlier saved scores."""
    for path in _score_files(folder):
        refuse_overwrite(path, inputs)
        require_writable(path, SAVED_SCORES)


def _write_truth(findings: Findings, result: Result, path: Path) -> None:
    clips = [findings.clips[index] for index in result.claim_clips]
    truth = {
        "Index": range(len(clips)),
        "ClaimID": result.claimed.tolist(),
        "TrueID": result.claim_people.tolist(),
        "label": result.labels.astype(int).tolist(),
        "clip": map(str, clips),
    }
    if findings.split_by is not None:
        truth["group"] = [clip.column(findings.split_by) for clip in clips]
    write_table(path, truth, SAVED_SCORES)


def write_scores(findings: Findings, folder: PathLike) -> None:
    require_scores_writable(folder, findings.inputs)
    remove_own(_score_files(folder), SAVED_SCORES)  # An earlier run may have had a protocol that this one lacks.
    for result in findings.results:
        # A submission's scores must lie between 0 and 1. Rescaling keeps their order, and so the EER.
        scores = (result.scores - result.scores.min()) / (np.ptp(result.scores) or 1)
        lines = "".join(f"{score!r}\n" for score in scores.tolist())
        write_text(Path(folder, result.protocol, f"{result.classifier}.txt"), lines, SAVED_SCORES)
        if result.classifier == "knn":  # All classifiers of a protocol score the same claims.
            _write_truth(findings, result, Path(folder, result.protocol, "truth.csv"))
