"""Refusing a recording that does not show one person who walks over a mat with the given settings."""

from collections.abc import Sequence

import numpy as np

from eval.support.errors import InputError
from stepup.recordings.contact import Contact
from stepup.recordings.feet import LONGEST_FOOT_MM, SHORTEST_FOOT_MM, is_foot_shaped, is_too_large
from stepup.recordings.mat import Mat
from stepup.recordings.passes import STEP_MM_RANGE, follows_at_once

# A foot at rest has most of its print loaded at some moment. On a moving belt it leaves a much longer smear.
SMEAR_RATIO = 1.8
SAMPLED_FRAMES = 9
# This many steps without a pause, all within one step's length, mean that the person is walking on the spot.
STEPS_IN_PLACE = 6
IN_PLACE_MM = 450.0
# Even a stiletto shoe touches a larger area than this.
SMALLEST_FOOT_MM2 = 2500.0
# The largest ratio of length to width. A cell size that is far too small joins two prints, which then exceed it.
MAX_ELONGATION = 5.0
# In mid-stance a walker's load stays above 0.3 of its peaks. If rows are taken for frames, the arch gives far less.
MIN_MIDSTANCE_LOAD = 0.2
# This is half of a sprinter's stance.
SHORTEST_STANCE_SECONDS = 0.05
# Three feet may seem to be down together for a moment. If it lasts this long, there are two people.
CROWDED_SECONDS = 0.04
OVER_THE_FLOOR = "Record people as they walk over a mat that lies on the floor"


def _is_smeared(contact: Contact) -> bool:
    if contact.length <= LONGEST_FOOT_MM:
        return False
    frames = np.linspace(contact.start, contact.end, SAMPLED_FRAMES).astype(int)
    return contact.length > SMEAR_RATIO * max(map(contact.loaded_length, frames))


def _count_in_place(contacts: Sequence[Contact]) -> int:
    """Count the steps that are made on the spot. A bout is a series of steps without a pause."""
    breaks = [place for place in range(1, len(contacts)) if not follows_at_once(contacts[place - 1], contacts[place])]
    bouts = np.split(np.array([contact.centre for contact in contacts]), breaks)
    return sum(len(bout) for bout in bouts if len(bout) >= STEPS_IN_PLACE and np.ptp(bout, axis=0).max() < IN_PLACE_MM)


def refuse_treadmill(contacts: Sequence[Contact]) -> None:
    smeared = sum(contact.load.sum() for contact in contacts if _is_smeared(contact))
    if smeared > sum(contact.load.sum() for contact in contacts) / 2:
        raise InputError("the feet slide along the sensors, as on a treadmill", OVER_THE_FLOOR)
    if _count_in_place(contacts) > len(contacts) / 2:
        raise InputError("the steps stay in one place, as on a treadmill", OVER_THE_FLOOR)


def _dip(contact: Contact) -> float:
    """The lowest load in the middle half of a stance, as a share of the lower of the peaks before and after it."""
    load = contact.load
    peaks = np.minimum(np.maximum.accumulate(load), np.maximum.accumulate(load[::-1])[::-1])
    return float((load / peaks)[len(load) // 4 : len(load) - len(load) // 4].min())


def refuse_wrong_settings(uncut: Sequence[Contact], mat: Mat) -> None:
    """Refuse a recording whose typical contact cannot be a footstep. `uncut` holds the contacts that are complete."""
    if not uncut:
        return
    measures = [[contact.length, contact.width, contact.area, contact.seconds, _dip(contact)] for contact in uncut]
    # The median is weighted by load, so that many small contacts, such as single toes, do not decide it.
    weights = [contact.load.sum() for contact in uncut]
    length, width, area, seconds, dip = np.quantile(measures, 0.5, axis=0, weights=weights, method="inverted_cdf")
    remedy = (
        f"Check --cell-mm {mat.cell_text}: the distance between rows, then between columns. "
        "Check also that frames are the array's first axis, or use --frames-last"
    )
    too_thin = area < SMALLEST_FOOT_MM2 or length > MAX_ELONGATION * width
    if too_thin or is_too_large(length, width) or not is_foot_shaped(length, width):
        cause = (
            f"a typical print would be {length:.0f} mm long and {width:.0f} mm wide, and cover {area / 100:.0f} cm2. "
            f"A foot is {SHORTEST_FOOT_MM:.0f} to {LONGEST_FOOT_MM:.0f} mm long, and about a third as wide"
        )
        raise InputError(cause, remedy)
    if dip < MIN_MIDSTANCE_LOAD:
        cause = "the load almost vanishes in the middle of a typical step, so it is not one foot"
        raise InputError(cause, remedy)
    if seconds < SHORTEST_STANCE_SECONDS:
        raise InputError(f"a typical step would last only {seconds:.2f} s", f"Check --hz {mat.hz:g}")


def refuse_two_people(contacts: Sequence[Contact], mat: Mat) -> None:
    """One person has at most two feet on the floor, and they are within a step of each other."""
    feet = [contact for contact in contacts if is_foot_shaped(contact.length, contact.width)]
    down: list[Contact] = []
    for foot in feet:
        down = [other for other in down if min(other.end, foot.end) - foot.start >= CROWDED_SECONDS * mat.hz]
        far_apart = any(np.hypot(*(other.centre - foot.centre)) > STEP_MM_RANGE[1] for other in down)
        if len(down) >= 2 or far_apart:
            seen = "two feet are too far apart" if far_apart else "three feet are down"
            cause = f"two people seem to be on the mat at once: {seen} in frame {foot.start}"
            raise InputError(cause, "Record one person at a time, or cut that part out of the recording")
        down.append(foot)
