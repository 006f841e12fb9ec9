"""`check`: finding every fault of a data set, and counting what it holds."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval.support.errors import InputError, abbreviate
from eval.support.files import PathLike
from stepup.data.archive import Archive
from stepup.data.dataset import Dataset, accept, survey
from stepup.data.folders import RESTORE
from stepup.data.layout import FOOTSTEP_SHAPE, PROBE, REFERENCE, TRIAL_ARCHIVE, sample_shape
from stepup.data.metadata import collecting
from stepup.data.parallel import in_threads
from stepup.data.resemblance import compare_with_training


@dataclass(frozen=True)
class DatasetCheck:
    """What `check_dataset` found.

    Attributes:
        people: The number of training people.
        trials: The number of their trials.
        footsteps: The number of their footsteps, including the excluded ones.
        excluded: The number of footsteps that the metadata excludes.
        strides: The number of training strides, or of single footsteps in the 2025 edition.
        strides_by_condition: That number for each footwear, and within it for each speed.
        enrolled: The number of people who have references.
        references: The number of references.
        claims: The number of probes. Each makes one claim.
        faults: Everything that must be corrected. It is empty if the data set is good.
        notes: Remarks that do not stop any command, such as a missing trial.
    """

    people: int
    trials: int
    footsteps: int
    excluded: int
    strides: int
    strides_by_condition: dict[str, dict[str, int]]
    enrolled: int
    references: int
    claims: int
    faults: list[InputError]
    notes: list[str]

    def as_dict(self) -> dict[str, Any]:
        """Return the same values as `stepup check --json` prints."""
        return {"ok": not self.faults, **vars(self), "faults": [fault.as_dict() for fault in self.faults]}


def _value_faults(archive: Archive, keys: list[int]) -> list[InputError]:
    bad: dict[str, list[int]] = {"NaN or infinite": [], "negative": []}
    for key, recording in archive.read(keys):
        if not np.isfinite(recording).all():
            bad["NaN or infinite"].append(key)
        if (recording < 0).any():
            bad["negative"].append(key)
    return [
        InputError(f"has {kind} values in recording {abbreviate(found)}", f"{RESTORE}, or correct them", archive.path)
        for kind, found in bad.items()
        if found
    ]


def _archive_faults(path: Path, shape: tuple[int, ...], ids: list[int] | None, deep: bool) -> list[InputError]:
    faults: list[InputError] = []
    with collecting(faults):
        archive = Archive(path, shape)
        keys = archive.keys()
        remedy = f"{RESTORE}, with its metadata"
        if ids is not None and archive.stacked:
            archive.match_rows(ids)
        elif ids is not None:
            rows = dict.fromkeys(map(str, ids))
            if absent := [row for row in rows if row not in archive.members]:
                faults.append(InputError(f"has no array for the metadata's row {abbreviate(absent)}", remedy, path))
            if extra := [key for key in keys if key not in rows]:
                faults.append(InputError(f"has no metadata row for array {abbreviate(extra)}", remedy, path))
        if wrong := archive.header_faults():
            more = f" ({len(wrong) - 1} more arrays are wrong too)" if len(wrong) > 1 else ""
            faults.append(InputError(wrong[0].cause + more, wrong[0].remedy, path))
        elif deep:
            faults += _value_faults(archive, [int(key) for key in keys if key.isdecimal()])
    return faults


def _notes(dataset: Dataset) -> list[str]:
    notes = []
    if not (dataset.root / REFERENCE.folder).is_dir() and not (dataset.root / PROBE.folder).is_dir():
        notes.append("There is no reference or probe folder: good for training. 'stepup holdout' makes a competition.")
    if dataset.training.feet_per_sample == 1:
        notes.append("This is the 2025 edition, so single footsteps are counted in place of strides.")
    found = {(trial.person, trial.footwear, trial.speed) for trial in dataset.trials}
    conditions = sorted({trial[1:] for trial in found})
    for folder, person in dataset.person_folders.items():
        if absent := ["/".join(condition) for condition in conditions if (person, *condition) not in found]:
            notes.append(
                f"{folder}: missing trial {abbreviate(absent, 16)}, which others have. Copy it, or go on without."
            )
    return [*notes, *dataset.passed_over]


def _find_faults(dataset_root: PathLike, deep: bool) -> tuple[Dataset, list[InputError]]:
    faults: list[InputError] = []
    dataset = survey(dataset_root, faults)
    jobs: list[tuple[Path, tuple[int, ...], list[int] | None]]
    jobs = [(trial.folder / TRIAL_ARCHIVE, FOOTSTEP_SHAPE, steps.ids) for trial, steps in dataset.trials.items()]
    for part, strides in ((REFERENCE, dataset.references), (PROBE, dataset.probes)):
        if (dataset.root / part.folder).is_dir():
            ids = list(range(len(strides))) if strides else None
            shape = sample_shape(dataset.training.feet_per_sample)
            jobs.append((dataset.root / part.folder / part.archive, shape, ids))
    # Reading headers holds the interpreter lock, so more threads would only wait for one another.
    for found in in_threads("Checking", lambda job: _archive_faults(*job, deep), jobs, None if deep else 1):
        faults += found
    if not len(dataset.training) and not faults:
        faults.append(InputError("has no strides", "Check the Side, PassID and Exclude columns", dataset.root))
    # A folder that cannot be read gives the same fault for each of its files.
    return dataset, list({str(fault): fault for fault in faults}.values())


def load_checked(dataset_root: PathLike) -> Dataset:
    """Load a data set as `load_dataset` does, and also check the header of every array."""
    return accept(*_find_faults(dataset_root, deep=False))


def check_dataset(dataset_root: PathLike, deep: bool = False, compare: bool = True) -> DatasetCheck:
    """Find every fault of a data set, and count what it holds.

    Args:
        dataset_root: The competition download, the public release, or a data set in one of their layouts.
        deep: Also read every array, to check its checksum and its values. Otherwise only the metadata and the headers
            of the arrays are read.
        compare: In a deep check, also compare the references and probes with the training data. This finds mistakes
            such as swapped sides.

    Returns:
        The counts, the faults and the notes. Faults are returned, not raised.

    Raises:
        InputError: If the folder is not a data set at all.
    """
    dataset, faults = _find_faults(dataset_root, deep)
    differences: list[str] = []
    if deep and compare and not faults:
        faults, differences = compare_with_training(dataset)
    training = dataset.training
    counts = Counter(zip(training.footwear.tolist(), training.speed.tolist(), strict=True))
    speeds = sorted({speed for _, speed in counts})
    return DatasetCheck(
        people=len({trial.person for trial in dataset.trials}),
        trials=len(dataset.trials),
        footsteps=sum(len(steps.ids or ()) for steps in dataset.trials.values()),
        excluded=sum(sum(steps.excluded or ()) for steps in dataset.trials.values()),
        strides=len(training),
        strides_by_condition={shoe: {speed: counts[shoe, speed] for speed in speeds} for shoe, _ in counts},
        enrolled=len(dataset.references.people) if dataset.references else 0,
        references=len(dataset.references or ()),
        claims=len(dataset.probes or ()),
        faults=faults,
        notes=_notes(dataset) + differences,
    )
