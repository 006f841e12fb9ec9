"""Writing a zip for the leaderboard: whole or not at all, the same bytes each time, with every digit kept."""

import zipfile
from pathlib import Path

from eval.support.errors import InputError
from eval.support.files import PathLike, atomic_write, require_writable
from submissions.archive import SCORES, THRESHOLD
from submissions.model import Submission, range_faults
from submissions.provenance import made_by, save_provenance, submission_kind


def write_submission(path: PathLike, submission: Submission) -> None:
    """Write a submission as a zip, and any validation scores into the folder `validation` beside it.

    Args:
        path: The zip to write. Only an earlier zip from the same command is replaced.
        submission: Scores in [0, 1], with a threshold in that range.

    Raises:
        InputError: The leaderboard would refuse the scores or the threshold, or `path` holds another file.
    """
    if not submission.has_threshold:
        raise InputError("would have no threshold", "Give the submission one", path)
    for fault in range_faults(submission.scores, submission.threshold, str(path)):
        raise fault
    kind = submission_kind(made_by(submission.provenance))
    require_writable(path, kind)
    comment = save_provenance(Path(path), submission)
    with atomic_write(path, kind) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.comment = comment
        for name, values in ((SCORES, submission.scores.tolist()), (THRESHOLD, [submission.threshold])):
            member = zipfile.ZipInfo(name)  # Dated 1980, whenever it is written.
            member.create_system, member.external_attr = 3, 0o100644 << 16
            archive.writestr(member, "\n".join(map(repr, values)) + "\n", zipfile.ZIP_DEFLATED, compresslevel=1)
