"""Write a zip for the leaderboard. It keeps every digit, and the same submission always gives the same bytes."""

import zipfile
from pathlib import Path

from eval.support.errors import InputError
from eval.support.files import PathLike, atomic_write, require_writable
from submissions.archive import SCORES, THRESHOLD
from submissions.model import Submission, range_faults
from submissions.provenance import made_by, save_provenance, submission_kind

# The zip format's codes for a plain Unix file that everyone may read. They are fixed, so Windows writes the same bytes.
UNIX_SYSTEM = 3
READABLE_FILE = 0o100644 << 16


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
            member = zipfile.ZipInfo(name)  # Its date is always 1980.
            member.create_system, member.external_attr = UNIX_SYSTEM, READABLE_FILE
            archive.writestr(member, "\n".join(map(repr, values)) + "\n", zipfile.ZIP_DEFLATED, compresslevel=1)
