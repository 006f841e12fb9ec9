"""Fit a fusion on labelled claims. A fusion is a weighted sum of standardised scores.

Weights that are fitted on few people are unreliable, so the fit is more cautious when there are fewer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Flags, Floats, as_labels, require_finite, require_same_length
from eval.support.errors import InputError
from eval.verification import eer

# The ridge penalty of the regression for one validation person. It is divided by the number of people.
RIDGE_PENALTY = 0.1
# Systems that look at the same probe tend to fail together. Assuming so keeps a weak one from spoiling a strong one.
# Assuming much more would drop inputs that are in truth independent, as a face and a finger are.
ASSUMED_CORRELATION = 0.25
# The weights from regression and from `fit_separately` are averaged. With this many people, they count equally.
SEPARATE_WEIGHTS_PEOPLE = 4
# Scores with no spread inside a class would be divided by zero. This is the least spread, as a share of the class gap.
SMALLEST_SPREAD = 0.01
# The regression stops at a gradient this small, so that the weights hardly depend on the path that it took.
GRADIENT_TOLERANCE = 1e-9
# Two EERs that are closer than this differ only by rounding.
EER_ROUNDING = 1e-9


@dataclass(frozen=True)
class Fusion:
    """A fitted fusion. Each field has one plain float per input, so `dataclasses.asdict` can store it.

    Attributes:
        means: What is subtracted from each input's score.
        spreads: What the difference is then divided by.
        shares: The weight of each input. Their absolute values sum to 1.
    """

    means: tuple[float, ...]
    spreads: tuple[float, ...]
    shares: tuple[float, ...]

    @property
    def slopes(self) -> Floats:
        """How much the fused score rises when the score of each input rises by 1."""
        return np.divide(self.shares, self.spreads)

    def apply(self, columns: ArrayLike) -> Floats:
        """Fuse scores. The result for a claim does not depend on any other claim.

        Args:
            columns: Scores of shape (claims, inputs), or (inputs,) for one claim.

        Returns:
            One real number per claim. Higher means more alike.

        Raises:
            InputError: There is not one score per input.
        """
        scores = np.asarray(columns, np.float64)
        if scores.shape[-1:] != (len(self.shares),):
            raise InputError(f"the scores have shape {scores.shape}", f"Give {len(self.shares)} scores per claim")
        standard = (scores - self.means) / self.spreads
        # Summed in order, not by a matrix product, so that equal claims stay tied and every machine agrees.
        return np.asarray(sum(share * standard[..., place] for place, share in enumerate(self.shares)))


def fit_fusion(columns: ArrayLike, labels: ArrayLike, people: int, signed: bool = False) -> Fusion:
    """Fit a fusion on claims that every input has scored.

    Each input first gets a weight by how well it separates the two classes. If ridge logistic regression finds weights
    with a lower EER, the two sets of weights are averaged. The more people there are, the more the regression counts.

    Args:
        columns: Scores of shape (claims, inputs), each input on any scale.
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        people: How many people made the genuine claims. With fewer, the regression counts for less.
        signed: Allow negative weights, and take exactly those of the regression.

    Returns:
        The fusion. A fused score of 0 is midway between the means of the two classes.

    Raises:
        InputError: The shapes do not fit, or a score is not finite.
    """
    scores, genuine = np.asarray(columns, np.float64), as_labels(labels)
    if scores.ndim != 2 or not scores.shape[1]:
        raise InputError(f"the scores have shape {scores.shape}", "Give one row per claim and one column per input")
    require_same_length(labels=genuine, scores=scores)
    require_finite(scores, "scores")
    separate = fit_separately([(genuine, column) for column in scores.T])
    if scores.shape[1] == 1 or genuine.all() or not genuine.any():
        return separate
    weights = _regression_weights((scores - separate.means) / separate.spreads, genuine, people, signed)
    if not weights.any():
        return separate
    joint = replace(separate, shares=as_shares(weights))
    if signed:
        return joint
    if eer(genuine, joint.apply(scores)) > eer(genuine, separate.apply(scores)) - EER_ROUNDING:
        return separate
    blend = people * np.array(joint.shares) + SEPARATE_WEIGHTS_PEOPLE * np.array(separate.shares)
    return replace(separate, shares=as_shares(blend))


def fit_separately(validated: Sequence[tuple[Flags, Floats]]) -> Fusion:
    """Fit a fusion when each input has labelled claims of its own.

    These are the best weights for normal scores with `ASSUMED_CORRELATION`. With no correlation, they would add the
    log-likelihood ratios of the inputs. No weight is negative.

    Args:
        validated: The (labels, scores) of each input. Their lengths may differ between inputs.
    """
    from scipy.optimize import nnls

    means, spreads, separations = zip(*(_class_statistics(*one) for one in validated), strict=True)
    correlations = ASSUMED_CORRELATION + (1 - ASSUMED_CORRELATION) * np.eye(len(validated))
    # Solve `correlations @ weights = separations` as nearly as is possible with no negative weight.
    root = np.linalg.cholesky(correlations)
    weights = nnls(root.T, np.linalg.solve(root, separations))[0]
    return Fusion(means, spreads, as_shares(weights if weights.any() else np.ones(len(weights))))


def as_shares(weights: Floats) -> tuple[float, ...]:
    """Scale weights so that their absolute values sum to 1."""
    return tuple((weights / np.abs(weights).sum()).tolist())


def spread_or_one(scores: Floats) -> float:
    """Return the standard deviation, or 1 if all scores are equal, so that it is safe to divide by."""
    return float(scores.std()) if np.ptp(scores) else 1.0


def _class_statistics(labels: Flags, scores: Floats) -> tuple[float, float, float]:
    """The midpoint of the class means, the spread inside a class, and how far apart the classes are in such spreads."""
    if labels.all() or not labels.any() or not np.ptp(scores):
        return float(scores.mean()), spread_or_one(scores), 0.0
    genuine, impostor = scores[labels], scores[~labels]
    gap = float(genuine.mean() - impostor.mean())
    spread = max(float(np.sqrt((genuine.var() + impostor.var()) / 2)), SMALLEST_SPREAD * abs(gap))
    # A long tail of very high genuine scores widens the spread, but causes no errors. The EER is then a better guide.
    half_an_error = 0.5 / len(genuine)
    rate = float(np.clip(eer(labels, scores) / 100, half_an_error, 1 - half_an_error))
    separation_from_eer = -2 * NormalDist().inv_cdf(rate)
    midpoint = float(impostor.mean()) + gap / 2
    return midpoint, spread, max(gap / spread, separation_from_eer)


def _regression_weights(z_scores: Floats, labels: Flags, people: int, signed: bool) -> Floats:
    """Fit a ridge logistic regression in which both classes count equally. Unless `signed`, no weight is negative.

    SciPy minimises the loss. scikit-learn's `LogisticRegression` cannot keep weights from being negative, and its
    import would more than double the time of `stepup fuse`. `benchmarks/scoring.py` times both imports.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit

    inputs = z_scores.shape[1]
    with_intercept = np.column_stack([z_scores, np.ones(len(labels))])
    # With the sign of impostor claims turned, a positive margin is a correct decision for every claim.
    rows = np.where(labels[:, None], with_intercept, -with_intercept)
    claim_weights = 0.5 / np.where(labels, labels.sum(), (~labels).sum())
    penalties = np.append(np.full(inputs, RIDGE_PENALTY / max(people, 1)), 0)  # The intercept has no penalty.

    def loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        margins = rows @ coefficients
        loss = penalties @ coefficients**2 / 2 - claim_weights @ log_expit(margins)
        gradient = penalties * coefficients - (claim_weights * expit(-margins)) @ rows
        return loss, gradient

    bounds = [(None if signed else 0, None)] * inputs + [(None, None)]
    options = {"ftol": 0, "gtol": GRADIENT_TOLERANCE}
    fit = minimize(loss_and_gradient, np.zeros(inputs + 1), method="L-BFGS-B", jac=True, bounds=bounds, options=options)
    return fit.x[:inputs]
