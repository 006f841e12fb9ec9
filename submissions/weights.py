"""Fusion weights from validation claims. Few people say little, so the fit is held back by how few they are."""

import numpy as np

from eval.arrays import Flags, Floats
from eval.splits import subject_folds
from eval.verification import eer
from submissions.model import Validation

RIDGE_PENALTY = 0.1  # For one validation person; it is divided by their number.
FOLDS = 5


def logistic_weights(features: Floats, labels: Flags, penalty: float) -> Floats:
    """Ridge logistic regression with both classes weighing the same. Importing scikit-learn outlasts a whole fusion."""
    design = np.column_stack([features, np.ones(len(labels))])
    share = np.where(labels, 0.5 / labels.sum(), 0.5 / (~labels).sum())
    ridge = np.append(np.full(features.shape[1], penalty), 1e-12)
    fitted = np.zeros(design.shape[1])
    for _ in range(50):
        chance = (1 + np.tanh(design @ fitted / 2)) / 2
        gradient = design.T @ (share * (chance - labels)) + ridge * fitted
        hessian = (design.T * (share * chance * (1 - chance))) @ design + np.diag(ridge)
        fitted -= (step := np.linalg.solve(hessian, gradient))
        if np.abs(step).max() < 1e-8:
            break
    return fitted[:-1]


def fit_weights(features: Floats, labels: Flags, people: int, signed: bool) -> Floats:
    """Weights for the columns of `features`, their sizes summing to 1.

    Unless `signed`, none is negative, and they stay equal if the fitted ones make no fewer errors: validation claims
    that are all told apart anyway hold no evidence about weights.
    """
    equal = np.full(features.shape[1], 1 / features.shape[1])
    if labels.all() or not labels.any():
        return equal
    # One scale for all columns, so that the penalty means the same for ranks as for z-scores.
    spread = np.sqrt((features[labels].var(axis=0) + features[~labels].var(axis=0)).mean() / 2)
    scaled = (features - features.mean(axis=0)) / (spread or 1)
    kept, weights = np.ones(len(equal), bool), np.zeros(len(equal))
    while kept.any():
        weights[kept] = logistic_weights(scaled[:, kept], labels, RIDGE_PENALTY / people)
        if signed or weights.min() >= 0:
            break
        kept[worst := weights.argmin()], weights[worst] = False, 0
    if not weights.any() or not (signed or eer(labels, features @ weights) < eer(labels, features @ equal) - 1e-9):
        return equal
    return weights / np.abs(weights).sum()


def count_people(validation: Validation) -> int:
    return len(np.unique(validation.people[validation.labels]))


def held_out_scores(features: Floats, validation: Validation, signed: bool) -> Floats | None:
    """Each validation claim fused by weights fitted without its walker, or None if there are too few people."""
    if (people := count_people(validation)) < 3:
        return None
    fused = np.empty(len(features))
    for others, tested in subject_folds(validation.people, min(FOLDS, people)):
        fitted = others[~np.isin(validation.claimed[others], validation.people[tested])]
        fused[tested] = features[tested] @ fit_weights(features[fitted], validation.labels[fitted], people, signed)
    return fused
