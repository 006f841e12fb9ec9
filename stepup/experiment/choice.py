"""What held-out people choose: each recipe's way of scoring and its members, the fusion and the threshold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eval import fit_threshold
from eval.matching.backend import Scoring
from stepup.experiment.rehearsal import Rehearsal
from submissions.weights import Fusion, fit_fusion

# Another way of scoring replaces the usual one only if its error is under this share of the usual error, and is also
# lower by this gap. A smaller gain is more likely to be chance.
CLEAR_SHARE, CLEAR_GAP = 0.85, 0.001
# `soft_error` counts a score as partly wrong within this many impostor deviations of the threshold.
SOFTNESS = 0.2
# When impostors score higher and genuine claims do not, the best threshold rises by half as much.
RISE_SHARE = 0.5
# The evidence of a gallery counts half when it holds this many people.
HALF_TRUSTED_PEOPLE = 5
# On a normal curve, about 2% of the scores lie more than this many standard deviations above the mean.
LEVEL_DEVIATIONS = 2


@dataclass(frozen=True, eq=False)
class Fold:
    """People whom this fold's members never saw. `scores[recipe][round][scoring]` is an array of the rehearsal."""

    rehearsal: Rehearsal
    scores: dict[str, dict[int, dict[Scoring, np.ndarray]]]


@dataclass(frozen=True)
class Pick:
    """How a recipe takes part: its way of scoring, and the rounds whose members are averaged."""

    scoring: Scoring
    rounds: tuple[int, ...]

    def scores(self, fold: Fold, recipe: str) -> np.ndarray:
        return np.mean([fold.scores[recipe][number][self.scoring] for number in self.rounds], axis=0)


def impostor_level(scores: np.ndarray) -> float:
    """The score at which the FMR is about 2%. A normal curve gives it more steadily than a count of few claims."""
    return float(scores.mean() + LEVEL_DEVIATIONS * scores.std())


@dataclass(frozen=True)
class Choice:
    """How the members' scores become one decision.

    Attributes:
        picks: The recipes that take part, in the order of the fusion's inputs.
        fusion: The weights of their scores.
        threshold: On the scale of the fused scores.
        usual_level: The `impostor_level` among the references of the rehearsed galleries. None if it is not known.
    """

    picks: dict[str, Pick]
    fusion: Fusion
    threshold: float
    usual_level: float | None

    @property
    def shares(self) -> dict[str, float]:
        return dict(zip(self.picks, self.fusion.shares, strict=True))

    def fuse(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.fusion.apply(np.column_stack([scores[name] for name in self.picks]))

    def rise(self, among_enrolled: np.ndarray, people: int) -> float:
        """How far the threshold rises for a gallery whose references match one another by these fused scores."""
        if self.usual_level is None or not len(among_enrolled):
            return 0.0
        excess = max(0.0, impostor_level(among_enrolled) - self.usual_level)
        return RISE_SHARE * people / (people + HALF_TRUSTED_PEOPLE) * excess

    def fused_on(self, fold: Fold) -> np.ndarray:
        return self.fuse({name: pick.scores(fold, name) for name, pick in self.picks.items()})

    def margins_on(self, fold: Fold) -> np.ndarray:
        """For each claim of the fold, the fused score minus its gallery's threshold."""
        fused, rehearsal = self.fused_on(fold), fold.rehearsal
        margins = fused[: len(rehearsal.labels)] - self.threshold
        for gallery, among in zip(rehearsal.galleries, rehearsal.among_places, strict=True):
            margins[gallery.places] -= self.rise(fused[among], len(gallery.claims.enrolments))
        return margins


def soft_error(labels: np.ndarray, scores: np.ndarray) -> float:
    """About the EER, as a fraction. It counts near misses in part, so it ranks systems that make few errors too."""
    genuine, impostor = scores[labels], scores[~labels]
    genuine_spread, impostor_spread = genuine.std() + 1e-9, impostor.std() + 1e-9
    # Two normal curves would give equal error rates at this threshold.
    threshold = np.average([genuine.mean(), impostor.mean()], weights=[impostor_spread, genuine_spread])
    width = 2 * SOFTNESS * impostor_spread
    fnmr, fmr = ((1 + np.tanh(wrong_by / width).mean()) / 2 for wrong_by in (threshold - genuine, impostor - threshold))
    return float(fnmr + fmr) / 2


def pooled_labels(folds: Sequence[Fold]) -> np.ndarray:
    return np.concatenate([fold.rehearsal.labels for fold in folds])


def _column(folds: Sequence[Fold], recipe: str, pick: Pick) -> np.ndarray:
    return np.concatenate([pick.scores(fold, recipe)[: len(fold.rehearsal.labels)] for fold in folds])


def pick_for(folds: Sequence[Fold], recipe: str, before_round: float = math.inf) -> Pick:
    """Choose the rounds to average, starting with the best one, and then the way of scoring."""
    labels, by_round = pooled_labels(folds), folds[0].scores[recipe]

    def error(scoring: Scoring, *rounds: int) -> float:
        return soft_error(labels, _column(folds, recipe, Pick(scoring, rounds)))

    usual, *others = next(iter(by_round.values()))
    ranked = sorted((number for number in by_round if number < before_round), key=lambda number: error(usual, number))
    errors = [error(usual, *ranked[: count + 1]) for count in range(len(ranked))]
    rounds, usual_error = ranked[: np.argmin(errors) + 1], min(errors)
    other_errors = {scoring: error(scoring, *rounds) for scoring in others}
    best_other = min(other_errors, key=other_errors.__getitem__)
    is_clear = other_errors[best_other] < min(CLEAR_SHARE * usual_error, usual_error - CLEAR_GAP)
    return Pick(best_other if is_clear else usual, tuple(rounds))


def recipe_error(folds: Sequence[Fold], recipe: str, before_round: float = math.inf) -> float:
    """The `soft_error` of the recipe alone, at its best pick."""
    return soft_error(pooled_labels(folds), _column(folds, recipe, pick_for(folds, recipe, before_round)))


def choose(folds: Sequence[Fold], picks: Mapping[str, Pick] | None = None) -> Choice:
    """Fit the fusion of the `picks` (by default the best of every recipe), and then its threshold."""
    picks = picks or {name: pick_for(folds, name) for name in folds[0].scores}
    labels = pooled_labels(folds)
    people = sum(len(fold.rehearsal.claim_set.strides.people) for fold in folds)
    fusion = fit_fusion(np.column_stack([_column(folds, *named) for named in picks.items()]), labels, people)
    used = {place: name for place, name in enumerate(picks) if fusion.shares[place]}
    fusion = Fusion(
        *(tuple(values[place] for place in used) for values in (fusion.means, fusion.spreads, fusion.shares))
    )
    choice = Choice({name: picks[name] for name in used.values()}, fusion, 0.0, None)
    among = np.concatenate([choice.fused_on(fold)[len(fold.rehearsal.labels) :] for fold in folds])
    choice = replace(choice, usual_level=impostor_level(among) if len(among) else None)
    return replace(choice, threshold=fit_threshold(labels, np.concatenate([choice.margins_on(fold) for fold in folds])))
