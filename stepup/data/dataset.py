"""Loading a data set: its tables of strides are built from the metadata, without reading any array."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from eval.support.console import warn
from eval.support.errors import InputError, abbreviate
from eval.support.files import PathLike
from stepup.data.layout import FEET, PROBE, REFERENCE, TRIAL_ARCHIVE, TestPart, Trial
from stepup.data.metadata import Footsteps, read_test_part, read_trial
from stepup.data.search import Contents, find_trials
from stepup.data.strides import Source, Strides, pair_footsteps

# References and probes are split into sources of this size, so that several threads can prepare one archive.
STRIDES_PER_SOURCE = 64


@dataclass(frozen=True)
class Dataset:
    """The samples of a data set, without their arrays.

    Attributes:
        root: Its folder.
        trials: The metadata of each training trial.
        training: The training samples.
        references: The references in the order of `Index`, or None if the data set has none.
        probes: The probes in the order of `Index`, or None. Their `person` is the claimed person.
        person_folders: The ID that belongs to each person's folder.
        passed_over: A sentence about each file or folder that looks like data but is not used.
    """

    root: Path
    trials: dict[Trial, Footsteps]
    training: Strides
    references: Strides | None
    probes: Strides | None
    person_folders: dict[Path, int] = field(default_factory=dict)
    passed_over: tuple[str, ...] = ()

    def competition(self) -> tuple[Strides, Strides]:
        """Return the references and the probes. Raises InputError if there are none, as in the public release."""
        if self.references is None or self.probes is None:
            cause = f"has no '{REFERENCE.folder}' and '{PROBE.folder}' to score"
            raise InputError(cause, "Use the competition download, or make one with 'stepup holdout'", self.root)
        return self.references, self.probes

    def with_feet(self, feet: int | None, keep_competition: bool = True) -> "Dataset":
        """Return the data set with single footsteps or with strides as its training samples.

        Args:
            feet: 1 for single footsteps, 2 for strides, or None for no change.
            keep_competition: If the references are of the other kind, True raises an InputError. False drops the
                references and the probes.
        """
        if feet in (None, self.training.feet_per_sample):
            return self
        if self.references and keep_competition:
            holds, needed = ("single footsteps", "strides") if feet == 2 else ("strides", "single footsteps")
            cause = f"has {holds} as references and probes, but {needed} are needed"
            raise InputError(cause, "Use a model or an --edition that was made for this data set", self.root)
        return replace(self, training=_training_strides(self.trials, feet or 2), references=None, probes=None)


def _training_strides(trials: dict[Trial, Footsteps], feet_per_sample: int) -> Strides:
    sources, feet, independent, owners, right = [], [], [], [], []
    start = 0
    for trial, steps in trials.items():
        if steps.ids is None or steps.passes is None or steps.right is None or steps.excluded is None:
            continue
        # The rows of each sample, and whether it shares none with an earlier one.
        samples: list[tuple[tuple[int, ...], bool]]
        if feet_per_sample == 2:
            pairs = pair_footsteps(steps.ids, steps.passes, steps.right, steps.excluded)
            samples = [(pair[:2], pair[2]) for pair in pairs]
        else:
            samples = [((row,), True) for row in np.argsort(steps.ids).tolist() if not steps.excluded[row]]
        if not samples:
            continue
        rows = sorted({row for own, _ in samples for row in own}, key=steps.ids.__getitem__)
        place = {row: start + offset for offset, row in enumerate(rows)}
        ids, sides = tuple(steps.ids[row] for row in rows), tuple(steps.right[row] for row in rows)
        sources.append(Source(trial.folder / TRIAL_ARCHIVE, ids, sides, tuple(steps.ids)))
        feet += [place[row] for own, _ in samples for row in own]
        independent += [alone for _, alone in samples]
        right += [steps.right[own[0]] for own, _ in samples]
        owners += [trial] * len(samples)
        start += len(rows)
    return Strides(
        tuple(sources),
        np.array(feet, np.int64).reshape(-1, feet_per_sample),
        np.array([trial.person for trial in owners], np.int64),
        np.array([trial.footwear for trial in owners], str),
        np.array([trial.speed for trial in owners], str),
        np.array(independent, bool),
        np.array(right, np.int64),
    )


def _test_strides(root: Path, part: TestPart, faults: list[InputError]) -> Strides | None:
    if (found := read_test_part(root, part, faults)) is None:
        return None
    people, right = found
    path = root / part.folder / part.archive
    count = len(people)
    feet_per_sample = 1 if right else 2
    blocks = (slice(start, start + STRIDES_PER_SOURCE) for start in range(0, count, STRIDES_PER_SOURCE))
    sources = tuple(Source(path, tuple(range(count)[rows]), tuple(right[rows]) if right else None) for rows in blocks)
    unknown = np.full(count, "")
    return Strides(
        sources,
        feet=np.arange(feet_per_sample * count).reshape(-1, feet_per_sample),
        person=np.array(people),
        footwear=unknown,
        speed=unknown,
        independent=np.ones(count, bool),
        side=np.array(right or [False] * count, np.int64),
    )


def feet_of_edition(edition: int | None) -> int | None:
    if edition not in (None, *FEET):
        raise InputError(f"there is no edition {edition}", "Give 2025 for single footsteps, or 2026 for strides")
    return FEET[edition] if edition else None


def _without_strides(contents: Contents, training: Strides) -> list[str]:
    walking = set(training.people)
    return [
        f"{folder}: has no strides, so this person is left out."
        for folder, person in contents.people.items()
        if person not in walking
    ]


def survey(dataset_root: PathLike, faults: list[InputError]) -> Dataset:
    """Read as much of the metadata as possible, and add each problem to `faults`."""
    root = Path(dataset_root)
    contents = find_trials(root)
    faults += contents.faults
    trials = {trial: read_trial(trial, faults) for trial in contents.trials}
    folders: dict[tuple[int, str, str], Path] = {}
    for trial in trials:
        if (first := folders.setdefault((trial.person, trial.footwear, trial.speed), trial.folder)) != trial.folder:
            faults.append(InputError(f"is the same trial as {first}", "Keep only one of them", trial.folder))
    references = probes = None
    if (root / REFERENCE.folder).is_dir() or (root / PROBE.folder).is_dir():
        references, probes = _test_strides(root, REFERENCE, faults), _test_strides(root, PROBE, faults)
    if references is not None:
        if leaked := set(references.people) & {trial.person for trial in trials}:
            cause = f"enrols {abbreviate(sorted(leaked))}, who also appear in training"
            remedy = "Take their folders out of the training set"
            faults.append(InputError(cause, remedy, root / REFERENCE.folder / REFERENCE.table))
        if probes is not None and (strangers := set(probes.people) - set(references.people)):
            cause = f"has claims on {abbreviate(sorted(strangers))}, who are not enrolled"
            faults.append(InputError(cause, "Correct ClaimID, or add references", root / PROBE.folder / PROBE.table))
    if references and probes and references.feet_per_sample != probes.feet_per_sample:
        cause = "has a Side column in only one of the tables of references and probes"
        faults.append(InputError(cause, "The 2025 edition has it in both, and the 2026 edition in neither", root))
    training = _training_strides(trials, references.feet_per_sample if references else 2)
    passed_over = contents.passed_over + ([] if faults else _without_strides(contents, training))
    return Dataset(root, trials, training, references, probes, contents.people, tuple(passed_over))


def raise_first(faults: list[InputError]) -> None:
    if faults:
        more = f". 'stepup check' lists {len(faults) - 1} more" if len(faults) > 1 else ""
        raise InputError(faults[0].cause, faults[0].remedy + more, faults[0].path)


def accept(dataset: Dataset, faults: list[InputError]) -> Dataset:
    """Raise the first fault, or else warn about what is not used and return the data set."""
    raise_first(faults)
    for sentence in dataset.passed_over:
        warn(sentence)
    return dataset


def load_dataset(dataset_root: PathLike) -> Dataset:
    """Read the metadata of a data set. The arrays are read and checked later, when they are needed.

    Args:
        dataset_root: The competition download, the public release, or a data set in one of their layouts.

    Returns:
        The tables of its training samples, references and probes.

    Raises:
        InputError: The first fault of the folders or the metadata. `check_dataset` lists all faults.
    """
    faults: list[InputError] = []
    return accept(survey(dataset_root, faults), faults)


def load_claims(dataset_root: PathLike) -> list[int]:
    """The claimed person of each probe, without reading the rest of the data set."""
    faults: list[InputError] = []
    claims = read_test_part(Path(dataset_root), PROBE, faults)
    if claims is None:
        raise faults[0]
    return claims[0]
