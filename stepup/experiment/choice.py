"""Choosing each recipe's back end, the fusion weights and the threshold, from folds of held-out people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from eval import fit_threshold, min_cllr
from stepup.data.protocol import Trials
from stepup.experiment.member import BACKENDS, Backend
from submissions.weights import fit_weights


@dataclass(frozen=True, eq=False)
class Fold:
    """Trials of people whom this fold's members never saw, scored by each recipe and back end."""

    trials: Trials
    scores: dict[str, dict[Backend, np.ndarray]]


@dataclass(frozen=True)
class Choice:
    backends: dict[str, Backend]
    # Each recipe's share in the fusion, and the factor that gives its scores that share.
    shares: dict[str, float]
    weights: dict[str, float]
    threshold: float

    def margin(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """The fused score less the threshold, from each recipe's scores by its back end."""
        return np.sum([weight * scores[name] for name, weight in self.weights.items()], axis=0) - self.threshold

    def margin_on(self, fold: Fold) -> np.ndarray:
        return self.margin({name: fold.scores[name][backend] for name, backend in self.backends.items()})


def choose(folds: Sequence[Fold], recipes: Sequence[str]) -> Choice:
    labels = np.concatenate([fold.trials.labels for fold in folds])
    backends, columns = {}, []
    for name in recipes:
        pooled = {backend: np.concatenate([fold.scores[name][backend] for fold in folds]) for backend in BACKENDS}
        # Cllr weighs the whole curve, so it is steadier than the EER, which hangs on a few claims.
        costs = {backend: min_cllr(labels, scores) for backend, scores in pooled.items()}
        backends[name] = min(costs, key=costs.__getitem__)
        columns.append(pooled[backends[name]])
    features = np.column_stack(columns)
    spreads = np.sqrt((features[labels].var(0) + features[~labels].var(0)) / 2) + 1e-9
    shares = fit_weights(
        features / spreads, labels, sum(len(fold.trials.strides.people) for fold in folds), signed=False
    )
    used = [
        (name, share, share / spread) for name, share, spread in zip(recipes, shares, spreads, strict=True) if share
    ]
    return Choice(
        {name: backends[name] for name, _, _ in used},
        {name: float(share) for name, share, _ in used},
        {name: float(weight) for name, _, weight in used},
        fit_threshold(labels, features @ (shares / spreads)),
    )


def choices_without(folds: Sequence[Fold], recipes: Sequence[str]) -> list[Choice]:
    """For each fold, the choice made on the others, so that measuring it on that fold is fair."""
    return [choose([other for other in folds if other is not fold], recipes) for fold in folds]
