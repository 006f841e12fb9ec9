"""What a submission is, apart from how it is stored."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from eval.arrays import Flags, Floats, as_labels, as_numbers, as_vector, require_finite, require_same_length
from eval.support.errors import InputError
from eval.support.files import fingerprint
from eval.support.names import value_key


@dataclass(eq=False)
class Validation:
    """Labelled claims by held-out people, scored on the submission's scale. `fingerprint` names the claim list."""

    labels: Flags
    scores: Floats
    people: NDArray[Any]
    claimed: NDArray[Any]
    fingerprint: str

    def __post_init__(self) -> None:
        self.labels = as_labels(self.labels)
        self.scores = require_finite(as_numbers(self.scores, "validation scores"), "validation scores")
        self.people, self.claimed = as_vector(self.people, "people"), as_vector(self.claimed, "claimed people")
        require_same_length(labels=self.labels, scores=self.scores, people=self.people, claimed=self.claimed)


@dataclass(eq=False)
class Submission:
    """One score a claim, in probe order, and a threshold, which is NaN for a file that has none.

    `claims` is the `claims_fingerprint` of the claim list. Reading fills in the rest: the file it came from, what the
    leaderboard would refuse in it, and `notes` on anything else that its user should know.
    """

    scores: Floats
    threshold: float
    provenance: dict[str, Any] = field(default_factory=dict)
    claims: str | None = None
    validation: Validation | None = None
    path: str | None = None
    upload_faults: list[InputError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scores = require_finite(as_numbers(self.scores, "scores"), "scores")
        self.threshold = float(self.threshold)

    @property
    def has_threshold(self) -> bool:
        return not math.isnan(self.threshold)


def claims_fingerprint(claim_ids: Iterable[object]) -> str:
    """Names a claim list: the claimed IDs in probe order, whether they are numbers or text."""
    names = list(map(str, claim_ids))
    spelling = {name: value_key(name) for name in set(names)}
    return fingerprint([spelling[name] for name in names])


def claim_faults(submission: Submission, count: int | None, claims: str | None, other: str) -> list[InputError]:
    """Why these scores cannot be for the claims of `other`, given their count and fingerprint where known."""
    if count is not None and len(submission.scores) != count:
        cause = f"has {len(submission.scores):,} scores, but {other} has {count:,} claims"
    elif claims and submission.claims and claims != submission.claims:
        cause = f"was made for a different claim list than {other}"
    else:
        return []
    return [InputError(cause, "Use one score for each claim of the same probe set, in its order", submission.path)]


def range_faults(scores: Floats | None, threshold: float, path: str | None) -> list[InputError]:
    faults = []
    if scores is not None and not 0 <= scores.min() <= scores.max() <= 1:
        cause = f"has scores from {scores.min():.9g} to {scores.max():.9g}, outside [0, 1]"
        faults.append(InputError(cause, "Rescale the scores and the threshold together", path))
    if threshold < 0 or threshold > 1:
        faults.append(
            InputError(f"has the threshold {threshold:.9g}, outside [0, 1]", "Put it on the scores' scale", path)
        )
    return faults
