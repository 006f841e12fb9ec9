"""The contents of a submission, whatever file it is stored in."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval.arrays import Flags, Floats, Indices, as_labels, as_numbers, as_vector, require_finite, require_same_length
from eval.support.errors import InputError
from eval.support.files import short_digest
from eval.support.names import value_key


@dataclass(eq=False)
class Validation:
    """Labelled claims by people whom the model never saw, scored on the scale of the submission.

    Attributes:
        labels: True for a genuine claim, of shape (claims,). Every other array has that shape too.
        scores: The score of each claim.
        people: The ID of the person who made each claim.
        claimed: The ID that each claim names.
        fingerprint: Any text that names the whole list of claims.
        keys: One 64-bit integer per claim, which is the same wherever that claim is scored. With keys, `fuse` can
            fit its weights on the claims that two different lists share.

    Raises:
        InputError: The lengths differ, a score is not finite, or the keys are not integers.
    """

    labels: Flags
    scores: Floats
    people: NDArray[Any]
    claimed: NDArray[Any]
    fingerprint: str
    keys: NDArray[np.int64] | None = None

    def __post_init__(self) -> None:
        self.labels = as_labels(self.labels)
        self.scores = require_finite(as_numbers(self.scores, "validation scores"), "validation scores")
        self.people, self.claimed = as_vector(self.people, "people"), as_vector(self.claimed, "claimed people")
        require_same_length(labels=self.labels, scores=self.scores, people=self.people, claimed=self.claimed)
        if self.keys is not None:
            keys = as_vector(self.keys, "keys")
            require_same_length(labels=self.labels, keys=keys)
            if keys.dtype.kind not in "iu":
                raise InputError("the keys are not all integers", "Give one 64-bit integer per claim")
            self.keys = keys.astype(np.int64)

    @property
    def genuine_people(self) -> int:
        """How many people made genuine claims."""
        return len(np.unique(self.people[self.labels]))


@dataclass(eq=False)
class Submission:
    """One score per claim, and a threshold.

    Attributes:
        scores: The scores in probe order, of shape (claims,). Higher means more alike.
        threshold: A claim is accepted when its score is at or above this. It is NaN for a file that has none.
        provenance: How the scores were made, as anything that JSON can hold.
        claims: The `claims_fingerprint` of the claim list. It is computed from `claimed` if that is given.
        validation: Scores of labelled claims, for `fuse`.
        path: The file that it was read from.
        upload_faults: What the leaderboard would refuse in that file.
        notes: Anything else that the user should know.
        claimed: The claimed ID of each probe, of shape (claims,). It gives `score` intervals over people.
        keys: The (enrol, test) keys of each score, if they were read from a trial list. A zip does not store them.
        has_labels: Whether the file that it was read from holds the labels too.

    Raises:
        InputError: A score is not finite, or `claimed` has another length than `scores`.
    """

    scores: Floats
    threshold: float
    provenance: dict[str, Any] = field(default_factory=dict)
    claims: str | None = None
    validation: Validation | None = None
    path: str | None = None
    upload_faults: list[InputError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    claimed: NDArray[Any] | None = None
    keys: Sequence[tuple[str, str]] | None = None
    has_labels: bool = False

    def __post_init__(self) -> None:
        self.scores = require_finite(as_numbers(self.scores, "scores"), "scores")
        self.threshold = float(self.threshold)
        if self.claimed is not None:
            self.claimed = as_vector(self.claimed, "claimed people")
            require_same_length(scores=self.scores, claimed=self.claimed)
            self.claims = self.claims or claims_fingerprint(self.claimed.tolist())

    @property
    def has_threshold(self) -> bool:
        """Whether the submission has a threshold. A plain file of scores has none."""
        return not math.isnan(self.threshold)

    @property
    def accepted_percent(self) -> float | None:
        """The percentage of claims that the threshold accepts, or None without a threshold."""
        return float(100 * np.mean(self.scores >= self.threshold)) if self.has_threshold else None


def claims_fingerprint(claim_ids: Iterable[object]) -> str:
    """Compute a short name for a list of claims, to check that two files are for the same claims.

    Args:
        claim_ids: The claimed ID of each probe, in probe order. `7`, `"007"` and `"7.0"` are the same ID.

    Returns:
        24 hexadecimal digits.
    """
    numbers: dict[object, int] = {}
    rows = [numbers.setdefault(claim_id, len(numbers)) for claim_id in claim_ids]
    return numbered_claims_fingerprint(list(numbers), np.array(rows, np.intp))


def numbered_claims_fingerprint(ids: Iterable[object], id_numbers: Indices) -> str:
    """Compute `claims_fingerprint` from the distinct IDs, and the index of each claim's ID among them."""
    # Zips store this digest, so the hashed text must stay a JSON list inside a list, such as [["7", "8"]].
    # NumPy builds that text much faster than `json.dumps`. It pads short entries with zero bytes, which are removed.
    entries = np.array([f"{json.dumps(value_key(str(claim_id)))}, " for claim_id in ids], np.bytes_)
    listed = entries[id_numbers].tobytes().replace(b"\0", b"").removesuffix(b", ")
    return short_digest(b"[[" + listed + b"]]")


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
    """List a fault for scores outside [0, 1], and one for a threshold outside it."""
    faults = []
    if scores is not None and not 0 <= scores.min() <= scores.max() <= 1:
        cause = f"has scores from {scores.min():.9g} to {scores.max():.9g}, outside [0, 1]"
        faults.append(InputError(cause, "Rescale the scores and the threshold together", path))
    if threshold < 0 or threshold > 1:
        faults.append(
            InputError(f"has the threshold {threshold:.9g}, outside [0, 1]", "Put it on the scores' scale", path)
        )
    return faults
