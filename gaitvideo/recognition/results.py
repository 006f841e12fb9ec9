"""The results of an evaluation, and their metrics."""

from dataclasses import dataclass
from functools import cached_property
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
from eval.support.files import PathLike
from eval.support.names import natural_order, value_key
from gaitvideo.recognition.projection import ProjectionOptions
from gaitvideo.recognition.strangers import OpenSet
from gaitvideo.signatures.settings import Settings
from gaitvideo.video.clips import Clip

# The predicted name of a probe that could not be scored.
NOBODY = ""
# With many claims there are many people, and fewer resamples estimate the intervals well enough.
RESAMPLES, FEWER_RESAMPLES, MANY_CLAIMS = 1000, 200, 20_000
METRICS = {"error": "Error", "bac": "Balanced accuracy", "eer": "EER", "fnmr@fmr1": "FNMR at 1% FMR"}


def count_range(counts: tuple[int, int]) -> str:
    return str(counts[0]) if counts[0] == counts[1] else f"{counts[0]} to {counts[1]}"


@dataclass(frozen=True, eq=False)
class Result:
    """The output of one classifier under one protocol: a predicted name per probe, and a score per claim.

    Attributes:
        protocol: "subject-disjoint" or "closed-set".
        classifier: "knn", "svm", "logistic", "lda" or "glr".
        probes: The index of each probe among the evaluation's clips.
        true: The true name of each probe.
        predicted: The predicted name of each probe. It is "" if the probe could not be scored.
        claim_clips: The index of each claim's probe among the evaluation's clips.
        claim_people: The true name of each claim's probe.
        claimed: The claimed name of each claim.
        scores: The score of each claim. Higher means a likelier match.
        choices: The fewest and the most people that a probe was compared with.
    """

    protocol: str
    classifier: str
    probes: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    claim_clips: np.ndarray
    claim_people: np.ndarray
    claimed: np.ndarray
    scores: np.ndarray
    choices: tuple[int, int]

    @cached_property
    def labels(self) -> np.ndarray:
        """True for each genuine claim, and False for each impostor's claim."""
        return self.claim_people == self.claimed

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The `error`, `bac` (balanced accuracy), `eer` and `fnmr@fmr1`, in percent."""
        return {
            "error": classification_error(self.true, self.predicted),
            "bac": balanced_accuracy(self.true, self.predicted),
            "eer": eer(self.labels, self.scores),
            "fnmr@fmr1": fnmr_at_fmr(self.labels, self.scores, 1),
        }

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% interval of each of the `metrics`, in percent, from resampling people."""
        right = 100.0 * (self.true == self.predicted)
        names, person = np.unique(self.true, return_inverse=True)
        resamples = RESAMPLES if len(self.scores) < MANY_CLAIMS else FEWER_RESAMPLES
        claims = intervals(self.labels, self.scores, 0, self.claim_people, self.claimed, resamples)
        return {
            "error": mean_interval(100 - right, self.true),
            "bac": mean_interval(np.bincount(person, right) / np.bincount(person), names),
            "eer": claims["eer"],
            "fnmr@fmr1": claims["fnmr@fmr1"],
        }


@dataclass(frozen=True, eq=False)
class Findings:
    """Everything that an evaluation measured.

    Attributes:
        settings: How the signatures were made.
        projection_options: How they were projected.
        split_by: The column that split the clips, if one did.
        clips: All the clips, including those that failed.
        vectors: The signatures, of shape (clips, features). A failed clip has a row of zeros.
        failures: The error of each failed clip, by its index in `clips`.
        results: One result per protocol and classifier.
        notes: Warnings about what the figures mean.
        inputs: The files that were read. No output may replace them.
        by: The columns whose values make the probed groups.
        open_set: How often `identify`'s rule names strangers and enrolled people. None if there are too few people.
        design: How the clips were split, in words.
    """

    settings: Settings
    projection_options: ProjectionOptions
    split_by: str | None
    clips: list[Clip]
    vectors: np.ndarray
    failures: dict[int, InputError]
    results: list[Result]
    notes: list[str]
    inputs: list[PathLike]
    by: list[str]
    open_set: OpenSet | None
    design: str

    @cached_property
    def _groups(self) -> tuple[list[tuple[str, ...]], np.ndarray]:
        """The values of each group, with groups in natural order, and the index of each clip's group."""
        keys = []
        first_spelling: dict[tuple[str, ...], tuple[str, ...]] = {}
        for clip in self.clips:
            cells = tuple(clip.subject if name == "subject" else clip.column(name) for name in self.by)
            keys.append(tuple(map(value_key, cells)))
            first_spelling.setdefault(keys[-1], cells)
        ordered = sorted(first_spelling, key=lambda key: list(map(natural_order, key)))
        index = {key: place for place, key in enumerate(ordered)}
        return [first_spelling[key] for key in ordered], np.array([index[key] for key in keys])

    def groups(self, result: Result) -> list[dict[str, Any]]:
        """Measure one result separately for each probed group.

        Args:
            result: One of `results`.

        Returns:
            One row per group, with its `group` (its values in the columns `by`), its number of `probes`, and its
            `accuracy` and `eer` in percent. The EER is None if the group lacks genuine or impostor claims.
        """
        values, group = self._groups
        right = result.true == result.predicted
        rows = []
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
        """Return the header and the rows of a table of kNN's figures, per probed group and protocol."""
        results = [result for result in self.results if result.classifier == "knn"]
        header = [*self.by, "Probes", *(f"{name}, {one.protocol}" for one in results for name in ("Accuracy", "EER"))]
        per_protocol = [{tuple(row["group"].values()): row for row in self.groups(result)} for result in results]
        rows = []
        for values, row in per_protocol[-1].items():
            figures = [groups.get(values, {}).get(key) for groups in per_protocol for key in ("accuracy", "eer")]
            rows.append([*values, row["probes"], *figures])
        return header, rows

    def result(self, protocol: str, classifier: str = "knn") -> Result:
        """Look up one result.

        Args:
            protocol: "subject-disjoint" or "closed-set".
            classifier: "knn", "svm", "logistic", "lda" or "glr".

        Returns:
            The result, with its `metrics`, `intervals` and `scores`.

        Raises:
            KeyError: If a name is unknown, or if there were too few people for the protocol.
        """
        return {(result.protocol, result.classifier): result for result in self.results}[protocol, classifier]

    def rows(self) -> list[dict[str, Any]]:
        """Return one dictionary per protocol and classifier, as `gaitvideo evaluate --json` prints them."""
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
