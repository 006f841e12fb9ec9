"""From one recording to its footsteps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from eval.support.errors import InputError
from eval.support.files import PathLike
from stepup.recordings.contact import Contact
from stepup.recordings.exclusions import OUTLIER_SCORE, Reason, outlier_scores, own_reason
from stepup.recordings.feet import find_contacts
from stepup.recordings.frames import Recording, open_frames
from stepup.recordings.mat import Mat
from stepup.recordings.normalise import normalise
from stepup.recordings.passes import find_passes, follows_at_once, toe_direction
from stepup.recordings.readings import collect_readings
from stepup.recordings.refusals import refuse_treadmill, refuse_two_people, refuse_wrong_settings
from stepup.recordings.sides import find_sides

# Part of a foot that carries less than this share of a step's load, such as a scuff or a stick, is not one of the
# alternating steps.
STEP_LOAD_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Step:
    """One contact of a foot.

    Attributes:
        contact: Where and when it was on the mat: `start` and `end` (frames), `box` (first and last row, then first
            and last column), `length` and `width` (mm), and `seconds`.
        right: True for a right foot.
        pass_id: Its pass within the recording, from 0.
        excluded: Why it should not be used, or None.
        forward: Where the toes point on the floor: a unit vector, down the rows and to the right.
        kpa_per_unit: What one unit of the recording's values is in kPa.
        outlier_score: Its distance from the recording's usual step, in robust standard deviations.
    """

    contact: Contact
    right: bool
    pass_id: int
    excluded: Reason | None
    forward: np.ndarray
    kpa_per_unit: float
    outlier_score: float = 0.0

    @property
    def side(self) -> str:
        """The side as the metadata has it: "Left" or "Right"."""
        return "Right" if self.right else "Left"

    def footstep(self) -> np.ndarray:
        """The footstep as in a data set: (101, 75, 40) float32, in kPa, on 5 mm cells, with the toes at row 0."""
        return normalise(self.contact, self.forward, self.kpa_per_unit)


@dataclass(frozen=True, eq=False)
class Walk:
    """What a recording holds.

    Attributes:
        recording: Where it came from.
        mat: The settings used. Its `unit` is filled in if the recording has a whole step. Read further recordings of
            the same mat with these settings, so that all are on one scale.
        steps: Every contact, pass by pass, and within a pass in order of landing.
        newtons: The highest force under a typical whole foot, or None if there is no whole foot.
    """

    recording: Recording
    mat: Mat
    steps: tuple[Step, ...]
    newtons: float | None

    @property
    def kept(self) -> list[Step]:
        """The steps that are not excluded."""
        return [step for step in self.steps if not step.excluded]


def mark_outliers(steps: Sequence[Step]) -> list[Step]:
    """Return the same steps, and exclude those that differ much from the other kept ones."""
    kept = [step for step in steps if not step.excluded]
    scores = dict(zip(kept, outlier_scores([step.contact for step in kept]).tolist(), strict=True))
    return [
        replace(step, outlier_score=scores[step], excluded=Reason.OUTLIER if scores[step] > OUTLIER_SCORE else None)
        if step in scores
        else step
        for step in steps
    ]


def _passes(reasons: dict[Contact, Reason | None], typical_load: float) -> list[list[Contact]]:
    """Group contacts into passes, and add turns to `reasons`. A contact outside the walk gets a pass of its own."""
    aside = [
        contact
        for contact, reason in reasons.items()
        if reason is Reason.STANDING
        or (reason is Reason.PARTIAL and contact.peak_load < STEP_LOAD_SHARE * typical_load)
    ]
    walking = [contact for contact in reasons if contact not in aside]
    passes = find_passes(walking)
    in_a_bout = {contact for pair in pairwise(walking) if follows_at_once(*pair) for contact in pair}
    for first, *others in passes:
        if not others and not reasons[first]:
            if first in in_a_bout:
                reasons[first] = Reason.TURNING
            elif not first.rolls_clearly:
                reasons[first] = Reason.STANDING
    return sorted(passes + [[contact] for contact in aside], key=lambda walked: walked[0].start)


def _as_walk(contacts: list[Contact], recording: Recording, mat: Mat) -> Walk:
    if not contacts:
        raise InputError("holds no footsteps: nothing as large as a foot presses on the mat", "Record it again")
    reasons = {contact: own_reason(contact, alone=len(contacts) == 1) for contact in contacts}
    refuse_treadmill(contacts)
    uncut = [contact for contact in contacts if reasons[contact] in (None, Reason.PARTIAL, Reason.OUTLIER)]
    refuse_wrong_settings(uncut, mat)
    refuse_two_people(contacts, mat)

    whole = [contact for contact in contacts if not reasons[contact]]
    typical_load = float(np.median([contact.peak_load for contact in whole or contacts]))
    unit = mat.unit or (mat.likely_unit(typical_load) if whole else "kPa")
    stated = {whole[0]: recording.right} if whole and recording.right is not None else {}
    steps = []
    for number, walked in enumerate(_passes(reasons, typical_load)):
        sides = find_sides(walked, [contact in whole for contact in walked], stated)
        for place, (contact, right) in enumerate(zip(walked, sides, strict=True)):
            forward = toe_direction(walked, place)
            steps.append(Step(contact, right, number, reasons[contact], forward, mat.kpa_per(unit)))
    if not whole:
        return Walk(recording, mat, tuple(steps), None)
    return Walk(recording, replace(mat, unit=unit), tuple(mark_outliers(steps)), mat.newtons(typical_load, unit))


def read_walk(recording: Recording | PathLike, mat: Mat) -> Walk:
    """Find the footsteps of one raw recording, with their sides, their passes and any reason to exclude them.

    Args:
        recording: A file (`.npy`, `.npz` or `.mat` with an array of shape (frames, rows, columns), or a text
            export), or a `Recording` from `find_recordings`.
        mat: The mat's cell size, frame rate and unit.

    Returns:
        A `Walk`. Each of its `steps` gives its array of shape (101, 75, 40) through `footstep()`.

    Raises:
        InputError: If the file cannot be read or is over a limit; if it holds no footstep, two people at once or a
            walk on a treadmill; or if no foot could have made its prints at this cell size.
    """
    if not isinstance(recording, Recording):
        recording = Recording(Path(recording))
    try:
        with open_frames(recording, mat) as frames:
            readings = collect_readings(frames, mat)
        return _as_walk(find_contacts(readings, mat), recording, mat)
    except InputError as fault:
        raise InputError(fault.cause, fault.remedy, str(recording)) from fault
