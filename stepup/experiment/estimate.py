"""How well a system should do on new people. Each fold is scored with models and choices that never saw it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eval import intervals, leaderboard_metrics
from eval.support.files import fingerprint
from stepup.data.protocol import ClaimSet
from stepup.experiment.choice import Choice, Fold, choose, pick_for
from stepup.experiment.scales import THRESHOLD
from submissions import Validation

FUSION = "fusion"
WITH_OTHER_PROBES = "fusion with other probes"


@dataclass(frozen=True)
class Figures:
    """The leaderboard's keys in percent, and their 95% intervals over people."""

    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]


def pooled(claim_sets: Sequence[ClaimSet], column: str) -> np.ndarray:
    return np.concatenate([getattr(one, column) for one in claim_sets])


def unseen_choices(folds: Sequence[Fold], tested: Fold) -> dict[str, Choice]:
    """For each recipe alone and for their fusion, the choice that the other folds make."""
    others = [fold for fold in folds if fold is not tested]
    picks = {name: pick_for(others, name) for name in tested.scores}
    return {name: choose(others, {name: pick}) for name, pick in picks.items()} | {FUSION: choose(others, picks)}


def as_validation(claim_sets: Sequence[ClaimSet], scores: np.ndarray) -> Validation:
    labels, people, claimed, keys = (pooled(claim_sets, column) for column in ("labels", "people", "claimed", "keys"))
    return Validation(labels, scores, people, claimed, fingerprint([one.fingerprint for one in claim_sets]), keys)


def figures(validation: Validation, chosen: np.ndarray | slice = slice(None)) -> Figures:
    labels, scores = validation.labels[chosen], validation.scores[chosen]
    spread = intervals(labels, scores, THRESHOLD, validation.people[chosen], validation.claimed[chosen])
    return Figures(dict(leaderboard_metrics(labels, scores, THRESHOLD)), spread)
