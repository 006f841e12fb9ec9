"""Read, check, write, score and fuse competition zips."""

import _eval_guard  # noqa: F401
from submissions.fusion import fuse
from submissions.leaderboard import score
from submissions.model import Submission, Validation, claims_fingerprint
from submissions.reading import check_submission, read_submission
from submissions.review import Review, review_submission
from submissions.truth import Truth, read_truth
from submissions.weights import Fusion, fit_fusion
from submissions.writing import write_submission

__all__ = [
    "Fusion",
    "Review",
    "Submission",
    "Truth",
    "Validation",
    "check_submission",
    "claims_fingerprint",
    "fit_fusion",
    "fuse",
    "read_submission",
    "read_truth",
    "review_submission",
    "score",
    "write_submission",
]
