"""Whether a zip is ready to upload: what `stepup check` says about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from eval.support.errors import InputError
from eval.support.files import PathLike
from submissions.model import Submission, claims_fingerprint
from submissions.provenance import made_by, uses_other_probes
from submissions.reading import inspect_submission

# A threshold that accepts, or rejects, a smaller percentage of claims is probably on another scale than the scores.
RAREST_DECISION_PERCENT = 2
# With fewer claims than this, it may be correct to accept or reject them all.
FEWEST_CLAIMS_TO_JUDGE = 50


@dataclass(frozen=True)
class Review:
    """What is known about a zip without the truth.

    Attributes:
        faults: What would fail the upload, or make it useless. The zip is ready if there are none.
        claims: How many scores it has, or None if they cannot be read.
        accepted: The percentage of claims that its threshold accepts, or None if that cannot be known.
        provenance: What the zip records about how it was made.
        notes: Sentences about that record.
    """

    faults: list[InputError]
    claims: int | None
    accepted: float | None
    provenance: dict[str, Any]
    notes: list[str]


def review_submission(path: PathLike, claimed: Sequence[object] | None = None) -> Review:
    """Check a zip as `check_submission` does, and also its threshold and its provenance.

    Args:
        path: The zip.
        claimed: The claimed ID of each probe, to check that the zip is for this probe set.

    Returns:
        What was found. Faults, including a file that cannot be read, are listed in it and not raised.
    """
    expected = () if claimed is None else (len(claimed), claims_fingerprint(claimed))
    submission, faults = inspect_submission(path, *expected)
    if submission is None:
        return Review(faults, None, None, {}, [])
    return Review(
        faults + threshold_faults(submission),
        len(submission.scores),
        submission.accepted_percent,
        submission.provenance,
        _provenance_notes(submission),
    )


def threshold_faults(submission: Submission) -> list[InputError]:
    """The fault, if the threshold accepts or rejects nearly every claim."""
    accepted = submission.accepted_percent
    if accepted is None or len(submission.scores) < FEWEST_CLAIMS_TO_JUDGE:
        return []
    if RAREST_DECISION_PERCENT <= accepted <= 100 - RAREST_DECISION_PERCENT:
        return []
    cause = (
        f"its threshold, {submission.threshold:.4g}, accepts {accepted:.1f}% of the claims, whose scores run from "
        f"{submission.scores.min():.4g} to {submission.scores.max():.4g}"
    )
    return [InputError(cause, "Choose the threshold on the scale of these scores", submission.path)]


def _provenance_notes(submission: Submission) -> list[str]:
    notes = [f"Note: {note}." for note in submission.notes]
    if not submission.provenance:
        return [*notes, "It does not record how it was made."]
    if command := made_by(submission.provenance):
        notes.append(f"It was made by 'stepup {command}'.")
    if uses_other_probes(submission.provenance):
        notes.append("The score of a claim depends on the other probes. Check that the rules allow this.")
    return notes
