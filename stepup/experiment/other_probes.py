"""Scoring that learns from the other probes. A competition's rules may forbid it, so it is never the default."""

from collections.abc import Callable

import numpy as np

from eval.matching.claims import Claims

# A probe joins the references when it passes the threshold by this many spreads of the scores.
CONFIDENT_MARGIN = 0.5
# With this many rejected claims, an enrolment's own mean counts as much as the mean of all enrolments.
PRIOR_CLAIMS = 20

# Margins over the threshold, for claims whose references and probes are rows of one array.
Scorer = Callable[[Claims], np.ndarray]


def _refined(score: Scorer, claims: Claims, margins: np.ndarray) -> np.ndarray:
    """Score the even probes with the confidently accepted odd ones added to the references, and the other way round."""
    half = claims.probe % 2
    enrolments = [
        np.concatenate([rows, claims.probe[chosen[(margins[chosen] > CONFIDENT_MARGIN) & (half[chosen] != scored)]]])
        for rows, chosen in zip(claims.enrolments, claims.by_enrolment, strict=True)
        for scored in (0, 1)
    ]
    absent = None if claims.absent is None else np.where(claims.absent < 0, -1, 2 * claims.absent)
    return score(Claims(enrolments, claims.probe, 2 * claims.target + half, absent))


def margins_from_batch(score: Scorer, claims: Claims) -> np.ndarray:
    """Refine the references, then shift each enrolment's scores so that its likely impostors have the common mean.

    The result needs a threshold of its own.
    """
    first = score(claims)
    margins, rejected = _refined(score, claims, first), first < 0
    if not rejected.any():
        return margins
    level = margins[rejected].mean()
    targets, count = claims.target[rejected], len(claims.enrolments)
    offsets = np.bincount(targets, margins[rejected] - level, count) / (
        np.bincount(targets, None, count) + PRIOR_CLAIMS
    )
    return margins - offsets[claims.target]
