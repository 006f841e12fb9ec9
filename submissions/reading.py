"""Reading and checking a submission. Whatever is unambiguous is read; whatever the leaderboard refuses is listed."""

import codecs
import math
from collections.abc import Sequence
from pathlib import Path

from eval.arrays import Floats, as_numbers
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.tables import decode, parse_number
from submissions.archive import SCORES, THRESHOLD, unpack
from submissions.columns import claim_table, plain_numbers
from submissions.model import Submission, claim_faults, range_faults
from submissions.provenance import with_provenance


def read_submission(path: PathLike) -> Submission:
    """Read a zip, a folder with the two files, or a plain score file. See `upload_faults` before uploading it."""
    submission, faults, unreadable = _inspect(Path(path))
    if submission is None or unreadable:
        raise unreadable[0]
    submission.upload_faults = faults
    return submission


def check_submission(path: PathLike, expected_count: int | None = None, claims: str | None = None) -> list[InputError]:
    """Every fault that would fail the upload. `claims` is the `claims_fingerprint` of the probe set."""
    submission, faults, unreadable = _inspect(Path(path))
    mismatches = claim_faults(submission, expected_count, claims, "the probe set") if submission else []
    return [*faults, *(fault for fault in unreadable if fault not in faults), *mismatches]


def _inspect(path: Path) -> tuple[Submission | None, list[InputError], list[InputError]]:
    """The submission if its scores can be read, the faults that we read past, and those that we cannot."""
    try:
        contents = unpack(path)
    except InputError as error:
        return None, [], [error]
    faults = contents.faults
    unreadable = [] if SCORES in contents.files else [fault for fault in faults if SCORES in fault.cause]
    scores, threshold = None, math.nan
    for name, data in contents.files.items():
        place = f"{path} ({name})" if contents.is_zip or name == THRESHOLD else str(path)
        try:
            if name == SCORES:
                scores = _numbers(data, "score", place, faults)
            else:
                threshold = _threshold(data, place, faults)
        except InputError as error:
            unreadable.append(error)
    faults += range_faults(scores, threshold, str(path))
    if scores is None:
        return None, faults, unreadable
    return with_provenance(Submission(scores, threshold, path=str(path)), path, contents.comment), faults, unreadable


def _numbers(data: bytes, column: str, place: str, faults: list[InputError]) -> Floats:
    if data.startswith(codecs.BOM_UTF8):
        faults.append(InputError("starts with a byte-order mark (BOM)", "Save it as UTF-8 without one", place))
    text = decode(data, place)
    if (values := plain_numbers(text)) is not None:
        return values
    table = claim_table(text, column, parse_number, place)
    lines = text.splitlines()
    has_heading = any(line.strip() for line in lines[: min(table.lines) - 1])
    has_commas = any("," in cell for cell in table.text(column))
    if has_heading:
        faults.append(InputError("starts with a header", "Remove it, leaving one number a line", place))
    if has_commas:
        faults.append(InputError("has decimal commas", "Write decimal points", place))
    if any(lines[line - 1].strip() != cell for line, cell in zip(table.lines, table.text(column), strict=True)):
        faults.append(InputError("has quotes, separators or other columns", "Write one bare number a line", place))
    if not has_heading and not text.isascii():
        faults.append(InputError("has typographic minus signs, digits or spaces", "Write plain ASCII numbers", place))
    return as_numbers(table.numbers(column), "scores")


def _threshold(data: bytes, place: str, faults: list[InputError]) -> float:
    values = _numbers(data, "threshold", place, faults)
    if len(values) > 1:
        raise InputError(f"holds {len(values):,} numbers", "Write one threshold", place)
    if not all(line.strip() for line in data.splitlines()):
        faults.append(InputError("has a blank line", "Write one number on one line", place))
    return float(values[0])


def upload_warnings(submission: Submission) -> list[str]:
    """What we read past, in a sentence, or nothing if the leaderboard would take the file."""
    causes = [
        f"{'it' if fault.path == submission.path else fault.path} {fault.cause}" for fault in submission.upload_faults
    ]
    return [f"the leaderboard would refuse this file: {'; '.join(causes)}"] if causes else []


def load_submissions(given: Sequence[Submission | PathLike]) -> list[Submission]:
    if isinstance(given, str) or not len(given):
        raise InputError("no list of submissions was given", "Give a list of one or more")
    return [one if isinstance(one, Submission) else read_submission(one) for one in given]


def short_names(submissions: Sequence[Submission]) -> list[str]:
    """A different name for each: its file's, with as many of its folders as it takes."""
    paths = [Path(one.path or f"submission {place}").absolute() for place, one in enumerate(submissions, 1)]
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    names = [Path(*path.parts[-depth:]).as_posix() for path in paths]
    return [f"{name} ({place + 1})" if name in names[:place] else name for place, name in enumerate(names)]
