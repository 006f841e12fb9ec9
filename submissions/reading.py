"""Read and check a submission. Any file with a clear meaning is read, and what the leaderboard refuses is listed."""

import codecs
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from eval.arrays import Floats, as_numbers
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.tables import HEADER_SEARCH_CHARACTERS, Table, decode, parse_number
from submissions.archive import SCORES, THRESHOLD, unpack
from submissions.columns import ClaimTable, claim_table, plain_numbers
from submissions.keyed import ClaimKeys, rows_for
from submissions.model import Submission, claim_faults, range_faults
from submissions.provenance import with_provenance


def read_submission(path: PathLike) -> Submission:
    """Read a submission. What the leaderboard would refuse in it is listed in its `upload_faults`.

    Args:
        path: A zip, a folder with the two files, a list of scores, a list of `enrol test score`, or a table with a
            `score` column.

    Returns:
        The submission. Its threshold is NaN if the file has none.

    Raises:
        InputError: The scores or the threshold cannot be read without guessing.
    """
    submission, faults, unreadable = _inspect(Path(path))
    if submission is None or unreadable:
        raise unreadable[0]
    submission.upload_faults = faults
    return submission


def check_submission(path: PathLike, expected_count: int | None = None, claims: str | None = None) -> list[InputError]:
    """List every fault that would fail the upload of a zip. The faults are returned, not raised.

    Args:
        path: The zip.
        expected_count: How many probes there are. Without it, the count is not checked.
        claims: The `claims_fingerprint` of the probe set. It is compared with the one that the zip records, if any.

    Returns:
        One error per fault, with its cause and remedy. The list is empty if the leaderboard would accept the zip.
    """
    return inspect_submission(path, expected_count, claims)[1]


def inspect_submission(
    path: PathLike, expected_count: int | None = None, claims: str | None = None
) -> tuple[Submission | None, list[InputError]]:
    """The submission, if its scores can be read, and the faults that `check_submission` lists."""
    submission, faults, unreadable = _inspect(Path(path))
    mismatches = claim_faults(submission, expected_count, claims, "the probe set") if submission else []
    return submission, [*faults, *(fault for fault in unreadable if fault not in faults), *mismatches]


def _inspect(path: Path) -> tuple[Submission | None, list[InputError], list[InputError]]:
    """Return the submission if its scores can be read, the faults that allow reading, and those that prevent it."""
    try:
        contents = unpack(path)
    except InputError as error:
        return None, [], [error]
    faults = contents.faults
    unreadable = [] if SCORES in contents.files else [fault for fault in faults if SCORES in fault.cause]
    submission, threshold = None, math.nan
    for name, data in contents.files.items():
        file_name = f"{path} ({name})" if contents.is_zip or name == THRESHOLD else str(path)
        try:
            if name == SCORES:
                submission = _scores(data, file_name, faults)
            else:
                threshold = _threshold(data, file_name, faults)
        except InputError as error:
            unreadable.append(error)
    faults += range_faults(submission.scores if submission else None, threshold, str(path))
    if submission:
        submission = with_provenance(replace(submission, threshold=threshold, path=str(path)), path, contents.comment)
    return submission, faults, unreadable


def _scores(data: bytes, file_name: str, faults: list[InputError]) -> Submission:
    """The scores, with the keys or the claimed IDs that a table gives them."""
    scores, source = _numbers(data, "score", file_name, faults)
    if source is None:
        return Submission(scores, math.nan)
    has_labels = source.table.has("label")
    has_ids = source.table.has("ClaimID") and all(source.table.distinct("ClaimID")[0])
    claimed = source.column("ClaimID") if has_ids else None
    return Submission(scores, math.nan, claimed=claimed, keys=source.keys(), has_labels=has_labels)


def _numbers(data: bytes, column: str, file_name: str, faults: list[InputError]) -> tuple[Floats, ClaimTable | None]:
    """The numbers, and the table that held them if they were not a plain list."""
    if data.startswith(codecs.BOM_UTF8):
        faults.append(InputError("starts with a byte-order mark (BOM)", "Save it as UTF-8 without one", file_name))
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        faults.append(InputError("is UTF-16 text", "Save it as UTF-8 without a byte-order mark", file_name))
    text = decode(data, file_name)
    if (values := plain_numbers(text)) is not None:
        return values, None
    source = claim_table(text, column, parse_number, file_name)
    faults += _layout_faults(text, source.table, column, file_name)
    return as_numbers(source.array(column, parse_number, "a finite number"), "scores"), source


def _layout_faults(text: str, table: Table, column: str, file_name: str) -> list[InputError]:
    """How the text differs from one bare number per line."""
    has_heading = any(line.strip() for line in text[:HEADER_SEARCH_CHARACTERS].splitlines()[: table.lines[0] - 1])
    if len(table.names) > 1:
        has_commas, has_extra_text = False, True
    else:
        lines, cells = text.splitlines(), table.text(column)
        has_commas = any("," in cell for cell in cells)
        has_extra_text = any(lines[line - 1].strip() != cell for line, cell in zip(table.lines, cells, strict=True))
    found = (
        (has_heading, "starts with a header", "Remove it, leaving one number per line"),
        (has_commas, "has decimal commas", "Write decimal points"),
        (has_extra_text, "has quotes, separators or other columns", "Write one bare number per line"),
        (not (has_heading or text.isascii()), "has typographic minus signs, digits or spaces", "Write ASCII numbers"),
    )
    return [InputError(cause, remedy, file_name) for applies, cause, remedy in found if applies]


def _threshold(data: bytes, file_name: str, faults: list[InputError]) -> float:
    values, _ = _numbers(data, "threshold", file_name, faults)
    if len(values) > 1:
        raise InputError(f"holds {len(values):,} numbers", "Write one threshold", file_name)
    if not all(line.strip() for line in decode(data, file_name).splitlines()):
        faults.append(InputError("has a blank line", "Write one number on one line", file_name))
    return float(values[0])


def upload_warnings(submission: Submission) -> list[str]:
    """Say in one sentence why the leaderboard would refuse the file. The list is empty if it would not."""
    if submission.keys or submission.has_labels:  # Such files were never meant for the leaderboard.
        return []
    causes = [
        f"{'it' if fault.path == submission.path else fault.path} {fault.cause}" for fault in submission.upload_faults
    ]
    return [f"the leaderboard would refuse this file: {'; '.join(causes)}"] if causes else []


def in_order_of(submission: Submission, keys: ClaimKeys | None, other: str) -> Submission:
    """Put the scores of a trial list in the order of the `keys` of the file `other`. Other scores stay as they are."""
    if submission.keys is None:
        return submission
    if keys is None:
        cause = f"names its claims by keys, but {other} does not, so their order cannot be matched"
        raise InputError(cause, "Give trial lists for both, or plain lists in the same order", submission.path)
    rows = rows_for(keys, submission.keys, submission.path, other)
    unused = len(submission.scores) - len(rows)
    notes = [f"{unused:,} of its scores are for claims that {other} does not list, and were left out"] if unused else []
    claimed = None if submission.claimed is None else submission.claimed[rows]
    scores = submission.scores[rows]
    return replace(submission, scores=scores, claimed=claimed, claims=None, keys=keys, notes=submission.notes + notes)


def load_submissions(given: Sequence[Submission | PathLike]) -> list[Submission]:
    """Read those of `given` that are paths."""
    if isinstance(given, str) or not len(given):
        raise InputError("no list of submissions was given", "Give a list of one or more")
    return [one if isinstance(one, Submission) else read_submission(one) for one in given]


def short_names(submissions: Sequence[Submission]) -> list[str]:
    """Give each submission a distinct name: its file name, with as many of its folders as are needed."""
    paths = [Path(one.path or f"submission {number}").absolute() for number, one in enumerate(submissions, 1)]
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    names = [Path(*path.parts[-depth:]).as_posix() for path in paths]
    return [f"{name} ({index + 1})" if name in names[:index] else name for index, name in enumerate(names)]
