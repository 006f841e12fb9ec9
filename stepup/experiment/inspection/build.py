"""`inspect`: reading the chosen samples, and laying out their page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval.report import Page, page_kind
from eval.support.errors import InputError
from eval.support.files import PathLike, require_writable
from eval.support.names import natural_order
from eval.support.tables import column_key
from stepup.data.folders import RESTORE
from stepup.data.footstep import HIGHEST
from stepup.data.layout import FOOTWEAR, MARKER, PROBE, REFERENCE, SIDES, TestPart, Trial
from stepup.data.lookup import FoundFootstep, PartReader, TrialReader, choose_trials, trials_of
from stepup.data.metadata import parse_side
from stepup.data.rows import participant_rows, participants_file
from stepup.experiment.inspection import pictures
from stepup.experiment.inspection.measures import summary

PAGE_KIND = "footstep page"
# More prints than this in one row would be too small to read.
MOST_PRINTS = 10

Sample = Sequence[FoundFootstep]


@dataclass(frozen=True)
class Inspection:
    """What `inspect` wrote.

    Attributes:
        page: The web page.
        title: Its title.
        feet: The measurements and the metadata of each foot that is shown in detail.
    """

    page: Path
    title: str
    feet: list[dict[str, Any]]


def _side(foot: FoundFootstep) -> str:
    cells = [cell for name, cell in foot.row.items() if column_key(name) == "side"]
    return SIDES[parse_side(str(cells[-1]))]


def _finite(sample: Sample, path: Path) -> Sample:
    if not all(np.abs(foot.pressure).max().item() < HIGHEST for foot in sample):
        raise InputError("has NaN or infinite values in a recording to show", RESTORE, path)
    return sample


def _peaks(sample: Sample, feet: int) -> np.ndarray:
    """The peak pressures, of shape (feet, length, width). A foot that the sample lacks is blank."""
    peaks = [foot.pressure.max(axis=0) for foot in sample]
    return np.stack(peaks + [np.zeros_like(peaks[0])] * (feet - len(peaks)))


def _add_sample(page: Page, sample: Sample) -> None:
    feet = {_side(foot): foot.pressure for foot in sample}
    for side, pressure in feet.items():
        if pressure.max() == pressure.min():
            page.warning(f"The {side.lower()} foot is blank. A claim with a blank foot scores 0.")
    page.figure(
        pictures.peak_and_path(feet),
        "Peak pressure. The line is the path of the centre of pressure, with a dot every 10% of the stance.",
    )
    page.figure(pictures.forces(feet), "Force over time. Every footstep is stretched to the same 101 frames.")
    page.figure(pictures.roll(feet), "The roll from heel to toe, at some percentages of the stance.")
    page.heading("What each view keeps")
    page.paragraph(
        "A view is the array that a model gets: time x length x width. Every view mirrors a right foot. 'minmax' "
        "scales a footstep from 0 to 1, and keeps its place in the frame. 'relative' removes the sensor's noise, "
        "centres the foot, and takes the square root of the pressure divided by its mean. Both discard the force. "
        "'log' is log(1 + kPa), which keeps it."
    )
    side = next(iter(feet))
    page.figure(pictures.views(side, feet[side]), f"Three frames of the {side.lower()} foot, as each recipe sees it.")


def _add_side_by_side(page: Page, heading: str, samples: Mapping[str, Sample]) -> None:
    shown = dict(list(samples.items())[:MOST_PRINTS])
    feet = max(map(len, shown.values()))
    page.heading(heading)
    picture = pictures.side_by_side([_peaks(sample, feet) for sample in shown.values()], list(shown))
    page.figure(picture, "Peak pressure, on one colour scale.")


def _add_tables(page: Page, feet: Sequence[Mapping[str, Any]], sides: Sequence[str]) -> None:
    page.heading("Measures and metadata")
    page.table(["", *sides], [[name, *(foot.get(name) for foot in feet)] for name in feet[0]])


def _of_part(page: Page, root: Path, part: TestPart, index: int) -> Sample:
    """Show one probe or reference, and beside it the references of the person it claims or enrols."""
    reader = PartReader.open(root, part)
    sample, person = _finite(reader.read(index), root / part.folder / part.archive), reader.people[index]
    page.paragraph(f"It {'claims to be' if part is PROBE else 'enrols'} person {person}.")
    _add_sample(page, sample)
    references = reader if part is REFERENCE else PartReader.open(root, REFERENCE)
    others = {f"Probe {index}": sample} if part is PROBE else {}
    for row in np.flatnonzero(np.array(references.people) == person).tolist():
        # A single footstep is compared only with references of its own side.
        is_compared = not (reader.right and references.right) or references.right[row] == reader.right[index]
        if is_compared and len(others) < MOST_PRINTS:
            others[f"Reference {row}"] = _finite(references.read(row), root / REFERENCE.folder / REFERENCE.archive)
    _add_side_by_side(page, f"Beside the references of person {person}", others)
    return sample


def _usual_order(trial: Trial) -> tuple[int, object]:
    known = FOOTWEAR.index(trial.footwear) if trial.footwear in FOOTWEAR else len(FOOTWEAR)
    return known, natural_order(f"{trial.footwear} {trial.speed}")


def _one_stride_per_footwear(trials: Sequence[Trial]) -> dict[str, Sample]:
    found: dict[str, tuple[str, Sample]] = {}
    for trial in sorted(trials, key=_usual_order):
        if trial.footwear not in found and (sample := _finite(TrialReader(trial).first_stride(), trial.folder)):
            found[trial.footwear] = f"{trial.footwear}, {trial.speed}", sample
    if not found:
        raise InputError("has no footstep that is not excluded", "Choose another person or trial", trials[0].folder)
    return dict(found.values())


def _of_person(page: Page, root: Path, person: int, footwear: str | None, speed: str | None) -> Sample:
    trials = trials_of(root, person)
    samples = _one_stride_per_footwear(choose_trials(trials, None, speed))
    detailed = _one_stride_per_footwear(choose_trials(trials, footwear, speed)) if footwear else samples
    name, sample = next(iter(detailed.items()))
    page.paragraph(f"This person has {len(trials)} trials. The first stride of the trial {name} is shown in detail.")
    _add_sample(page, sample)
    _add_side_by_side(page, "Footwear side by side", samples)
    curves = {f"{name}, {_side(one[0]).lower()}": one[0].pressure for name, one in samples.items()}
    page.figure(pictures.forces(curves, width=10, height=2.8), "Force over time in each footwear.")
    try:
        path = participants_file(root)
        if path and (row := participant_rows(path, [person]).get(person)):
            page.heading("Participant")
            page.table(["Column", "Value"], [[column, cell or None] for column, cell in row.items()])
    except InputError as fault:  # The pictures do not depend on this table.
        page.warning(f"{Path(fault.path or '').name}: {fault.cause}. {fault.remedy}.")
    return sample


def _first_reference(root: Path, person: int) -> int | None:
    people = PartReader.open(root, REFERENCE).people if (root / REFERENCE.folder).is_dir() else []
    return people.index(person) if person in people else None


def inspect(
    dataset_root: PathLike,
    output: PathLike,
    *,
    probe: int | None = None,
    reference: int | None = None,
    person: int | None = None,
    footwear: str | None = None,
    speed: str | None = None,
) -> Inspection:
    """Write one self-contained web page of pictures. Name exactly one of `probe`, `reference` and `person`.

    Args:
        dataset_root: The competition download, the public release, or a data set in one of their layouts.
        output: The page to write, such as "probe.html".
        probe: The `Index` of a probe. It is also shown beside the references of the person whom it claims.
        reference: The `Index` of a reference.
        person: The ID of a training person, whose footwear is shown side by side, or of an enrolled person.
        footwear: With a training `person`, the footwear to show in detail. By default, the first.
        speed: With a training `person`, the speed to show. By default, the first.

    Returns:
        The page's path and title, and the measurements of the feet on it.

    Raises:
        InputError: If there is no such sample, its files have a fault, or `output` would replace another file.
    """
    root = Path(dataset_root)
    named = {
        name: number
        for name, number in (("Probe", probe), ("Reference", reference), ("Person", person))
        if number is not None
    }
    if len(named) != 1:
        raise InputError(f"{len(named)} things to show were named", "Give one of --probe, --reference and --person")
    require_writable(output, page_kind(PAGE_KIND))
    ((kind, number),) = named.items()
    page = Page(f"{kind} {number} of {root.resolve().name}", PAGE_KIND)
    if (root / MARKER).exists():
        page.warning("These people are simulated.")
    if person is not None:
        reference = _first_reference(root, person)
    if probe is None and reference is None:
        sample = _of_person(page, root, number, footwear, speed)
    elif footwear or speed:
        raise InputError("references and probes have no known footwear or speed", "Leave out --footwear and --speed")
    elif reference is None:
        sample = _of_part(page, root, PROBE, number)
    else:
        sample = _of_part(page, root, REFERENCE, reference)
    feet = [summary(foot.pressure) | foot.row for foot in sample]
    _add_tables(page, feet, [_side(foot) for foot in sample])
    page.save(output)
    return Inspection(Path(output), page.title, feet)
