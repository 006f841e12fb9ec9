"""`stepup check`: list the faults of a data set or of a submission zip."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from eval.support.console import note, print_json, print_table
from eval.support.errors import InputError
from stepup.cli.options import Compare, Json
from stepup.cli.score import claimed_ids


def _check_submission(path: Path, dataset_root: Path | None, as_json: bool) -> list[InputError]:
    from submissions import review_submission

    review = review_submission(path, claimed_ids(dataset_root))
    if as_json:
        faults = [fault.as_dict() for fault in review.faults]
        print_json({"ok": not faults, "file": str(path), **vars(review), "faults": faults})
        return review.faults
    if review.accepted is not None:
        print(f"The threshold accepts {review.accepted:.1f}% of the {review.claims:,} claims.")
    for sentence in review.notes:
        print(sentence)
    if not review.faults:
        print(f"{path} is ready to upload." + ("" if dataset_root else " Add --dataset-root to check its count too."))
    return review.faults


def _check_dataset(dataset_root: Path, deep: bool, compare: bool, as_json: bool) -> list[InputError]:
    from stepup.data.check import check_dataset

    found = check_dataset(dataset_root, deep, compare)
    if as_json:
        print_json(found.as_dict())
        return found.faults
    print(f"Training: {found.people:,} people, {found.trials:,} trials, {found.strides:,} strides")
    print(f"Footsteps: {found.footsteps:,}, of which {found.excluded:,} are excluded")
    if table := found.strides_by_condition:
        speeds = next(iter(table.values())).keys()
        print_table(["Strides", *speeds], [[shoe, *counts.values()] for shoe, counts in table.items()])
    print(f"References: {found.references:,} of {found.enrolled:,} people. Claims: {found.claims:,}")
    for line in found.notes + ([] if found.faults else ["No faults."]):
        print(line)
    return found.faults


def check(
    submission: Annotated[Path | None, Argument(help="A zip to check before upload.")] = None,
    dataset_root: Annotated[Path | None, Option(help="The data set to check, or the one that the zip is for.")] = None,
    deep: Annotated[
        bool, Option("--deep", help="Also read every array, to find bad checksums, NaN and negative values.")
    ] = False,
    compare: Compare = True,
    as_json: Json = False,
) -> None:
    """List every fault of a data set, or of a submission zip.

    Example: stepup check --dataset-root data

    Example: stepup check submission.zip --dataset-root data
    """
    if submission is not None and not submission.is_dir():
        if deep:
            raise InputError("--deep is for a data set", "Leave it out: a zip is always read whole")
        faults = _check_submission(submission, dataset_root, as_json)
    elif root := submission or dataset_root:
        faults = _check_dataset(root, deep, compare, as_json)
    else:
        raise InputError("there is nothing to check", "Give --dataset-root, a submission zip, or both")
    for fault in faults:
        note(f"Fault: {fault}")
    if faults:
        raise Exit(1)
