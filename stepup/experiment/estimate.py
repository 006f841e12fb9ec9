"""How well a system should do on new people. Each fold is scored with models and choices that never saw it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eval import intervals, leaderboard_metrics
from eval.support.files import fingerprint
from stepup.experiment.backends import real_to_score
from stepup.experiment.choice import Fold, choices_without
from stepup.experiment.verifier import THRESHOLD
from submissions import Validation

FUSION = "fusion"
WITH_OTHER_PROBES = "fusion with other probes"


@dataclass(frozen=True)
class Figures:
    """The leaderboard's keys in percent, and their 95% intervals over people."""

    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]


def pooled(folds: Sequence[Fold], column: str) -> np.ndarray:
    return np.concatenate([getattr(fold.trials, column) for fold in folds])


def held_out_margins(folds: Sequence[Fold], recipes: Sequence[str]) -> dict[str, np.ndarray]:
    systems = {**{name: [name] for name in recipes}, FUSION: list(recipes)}
    return {
        name: np.concatenate(
            [choice.margin_on(fold) for fold, choice in zip(folds, choices_without(folds, used), strict=True)]
        )
        for name, used in systems.items()
    }


def as_validation(folds: Sequence[Fold], margins: np.ndarray) -> Validation:
    name = fingerprint([fold.trials.fingerprint for fold in folds])
    return Validation(
        pooled(folds, "labels"), real_to_score(margins), pooled(folds, "people"), pooled(folds, "claimed"), name
    )


def figures(validation: Validation, chosen: np.ndarray | slice = slice(None)) -> Figures:
    labels, scores = validation.labels[chosen], validation.scores[chosen]
    spread = intervals(labels, scores, THRESHOLD, validation.people[chosen], validation.claimed[chosen])
    return Figures(dict(leaderboard_metrics(labels, scores, THRESHOLD)), spread)
