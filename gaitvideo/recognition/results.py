"""What an evaluation found, and its measures."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eval import (
    InputError,
    balanced_accuracy,
    classification_error,
    eer,
    fnmr_at_fmr,
    intervals,
    mean_interval,
)
from eval.support.files import PathLike, refuse_overwrite, remove_own, require_writable, write_text
from eval.support.kinds import Kind
from eval.support.names import natural_order, value_key
from eval.support.tables import write_table
from gaitvideo.recognition.classify import CLASSIFIERS
from gaitvideo.recognition.projection import Recipe
from gaitvideo.recognition.protocols import CLOSED_SET, SUBJECT_DISJOINT
from gaitvideo.recognition.strangers import OpenSet
from gaitvideo.signatures.settings import Settings
from gaitvideo.video.clips import Clip

NOBODY = ""
# With many claims there are many people, and a fifth of the resamples gives their variance well enough.
RESAMPLES, MANY_CLAIMS = 1000, 20_000
SAVED_SCORES = Kind("file of saved scores", (".txt", ".csv"))
METRICS = {"error": "Error", "bac": "Balanced accuracy", "eer": "EER", "fnmr@fmr1": "FNMR at 1% FMR"}


def count_range(counts: tuple[int, int]) -> str:
    return str(counts[0]) if counts[0] == counts[1] else f"{counts[0]} to {counts[1]}"


def _score_files(folder: PathLike) -> list[Path]:
    names = ["truth.csv", *(f"{classifier}.txt" for classifier in CLASSIFIERS)]
    return [Path(folder, protocol, name) for protocol in (SUBJECT_DISJOINT, CLOSED_SET) for name in names]


def require_room_for_scores(folder: PathLike, inputs: list[PathLike]) -> None:
    """Raise `InputError` if saving scores in `folder` would replace anything but earlier saved scores."""
    for path in _score_files(folder):
        refuse_overwrite(path, inputs)
        require_writable(path, SAVED_SCORES)


@dataclass(frozen=True, eq=False)
class Result:
    """One classifier under one protocol: a name for each probe, and a score for each claim of a probe to be someone."""

    protocol: str
    classifier: str
    probes: np.ndarray  # indices into the evaluation's clips
    true: np.ndarray
    predicted: np.ndarray  # NOBODY where no walk was found
    claim_clips: np.ndarray
    claim_people: np.ndarray
    claimed: np.ndarray
    scores: np.ndarray
    choices: tuple[int, int]  # the fewest and the most people that a probe was compared with

    @cached_property
    def labels(self) -> np.ndarray:
        return self.claim_people == self.claimed

    @cached_property
    def metrics(self) -> dict[str, float]:
        return {
            "error": classification_error(self.true, self.predicted),
            "bac": balanced_accuracy(self.true, self.predicted),
            "eer": eer(self.labels, self.scores),
            "fnmr@fmr1": fnmr_at_fmr(self.labels, self.scores, 1),
        }

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """95%, by resampling people."""
        right = 100.0 * (self.true == self.predicted)
        names, person = np.unique(self.true, return_inverse=True)
        resamples = RESAMPLES if len(self.scores) < MANY_CLAIMS else RESAMPLES // 5
        claims = intervals(self.labels, self.scores, 0, self.claim_people, self.claimed, resamples)
        return {
            "error": mean_interval(100 - right, self.true),
            "bac": mean_interval(np.bincount(person, right) / np.bincount(person), names),
            "eer": claims["eer"],
            "fnmr@fmr1": claims["fnmr@fmr1"],
        }


@dataclass(frozen=True, eq=False)
class Findings:
    settings: Settings
    recipe: Recipe
    split_by: str | None
    clips: list[Clip]
    vectors: np.ndarray  # zeros where a clip failed
    failures: dict[int, InputError]  # by index of the clip
    results: list[Result]
    notes: list[str]
    inputs: list[PathLike]
    by: list[str]  # the columns whose values make the probed groups
    open_set: OpenSet | None
    design: str  # how the clips were split, in words

    @cached_property
    def _groups(self) -> tuple[list[tuple[str, ...]], np.ndarray]:
        """The groups' values in natural order, and each clip's place among them."""
        cells = [[clip.subject if name == "subject" else clip.column(name) for name in self.by] for clip in self.clips]
        keys = [tuple(map(value_key, row)) for row in cells]
        values = dict(reversed(list(zip(keys, map(tuple, cells), strict=True))))
        order = {key: place for place, key in enumerate(sorted(values, key=lambda key: list(map(natural_order, key))))}
        return [values[key] for key in order], np.array([order[key] for key in keys])

    def groups(self, result: Result) -> list[dict[str, Any]]:
        """A row for each probed group: its values in `by`, `probes`, and `accuracy` and `eer` in percent."""
        values, group = self._groups
        right, rows = result.true == result.predicted, []
        of_probes, of_claims = group[result.probes], group[result.claim_clips]
        for place in np.unique(of_probes):
            labels, scores = result.labels[of_claims == place], result.scores[of_claims == place]
            rows.append(
                {
                    "group": dict(zip(self.by, values[place], strict=True)),
                    "probes": int((of_probes == place).sum()),
                    "accuracy": 100 * float(right[of_probes == place].mean()),
                    "eer": eer(labels, scores) if labels.any() and not labels.all() else None,
                }
            )
        return rows

    def group_table(self) -> tuple[list[str], list[list[object]]]:
        """The header and rows of kNN's figures for each probed group, under each protocol."""
        results = [result for result in self.results if result.classifier == "knn"]
        header = [*self.by, "Probes", *(f"{name}, {one.protocol}" for one in results for name in ("Accuracy", "EER"))]
        figures = [{tuple(row["group"].values()): row for row in self.groups(result)} for result in results]
        rows = [
            [*values, row["probes"], *(own.get(values, {}).get(key) for own in figures for key in ("accuracy", "eer"))]
            for values, row in figures[-1].items()
        ]
        return header, rows

    def result(self, protocol: str, classifier: str = "knn") -> Result:
        return {(result.protocol, result.classifier): result for result in self.results}[protocol, classifier]

    def rows(self) -> list[dict[str, Any]]:
        """What `gaitvideo evaluate --json` prints."""
        return [
            {
                "protocol": result.protocol,
                "classifier": result.classifier,
                **result.metrics,
                "intervals": result.intervals,
                "probes": len(result.true),
                "people": result.choices[1],
                "fewest_people": result.choices[0],
                "groups": self.groups(result) if result.classifier == "knn" else None,
                "open_set": self.open_set.as_dict() if self.open_set else None,
                "failed": len(self.failures),
                "failures": [error.as_dict() for error in self.failures.values()],
            }
            for result in self.results
        ]

    def save_scores(self, folder: PathLike) -> None:
        """Write PROTOCOL/truth.csv and PROTOCOL/CLASSIFIER.txt, which `stepup score` reads."""
        require_room_for_scores(folder, self.inputs)
        remove_own(_score_files(folder), SAVED_SCORES)  # An earlier run may have had a protocol that this one lacks.
        for result in self.results:
            # Stretched to the [0, 1] that a submission must keep to; the order, and so the EER, is unchanged.
            scores = (result.scores - result.scores.min()) / (np.ptp(result.scores) or 1)
            lines = "".join(f"{score!r}\n" for score in scores.tolist())
            write_text(Path(folder, result.protocol, f"{result.classifier}.txt"), lines, SAVED_SCORES)
        for protocol, result in {result.protocol: result for result in self.results}.items():
            clips = [self.clips[index] for index in result.claim_clips]
            truth = {
                "Index": range(len(clips)),
                "ClaimID": result.claimed.tolist(),
                "TrueID": result.claim_people.tolist(),
                "label": result.labels.astype(int).tolist(),
                "clip": map(str, clips),
            }
            if self.split_by is not None:
                truth["group"] = [clip.column(self.split_by) for clip in clips]
            write_table(Path(folder, protocol, "truth.csv"), truth, SAVED_SCORES)
