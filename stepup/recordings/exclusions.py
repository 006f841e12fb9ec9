"""Why a contact is not a footstep that can be used."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from stepup.recordings.contact import Contact
from stepup.recordings.feet import is_foot_shaped, is_too_large


class Reason(StrEnum):
    """Why a footstep is excluded. The values are written to the metadata."""

    START = "cut by the start"
    END = "cut by the end"
    EDGE = "cut by the edge"
    PARTIAL = "part of a foot"
    STANDING = "standing"
    TURNING = "turning"
    OUTLIER = "outlier"


INCOMPLETE = (Reason.START, Reason.END, Reason.EDGE, Reason.PARTIAL)
# Many mats start to record when a foot lands, so the first frame may hold this share of the highest load.
LANDING_LOAD_SHARE = 0.25
# A plate that waits for one step may miss more of a hard landing. It is whole if only the heel is down.
HEEL_SHARE = 0.3
LIFTING_LOAD_SHARE = 0.15
# A box cut around a print may reach a toe further, which was too faint to count as part of it.
CROPPED_MARGIN_MM = 30.0
# A very slow walk has stances of up to 1.5 s.
STANDING_SECONDS = 2.0
# The least spread assumed in log length, area, duration and load, so that a few very even steps do not make outliers
# of ordinary ones. A print without its toes is a fifth shorter.
LEAST_SPREADS = np.array([0.06, 0.15, 0.12, 0.2])
# Nor may a few uneven steps hide a gross one.
MOST_SPREADS = 1.5 * LEAST_SPREADS
OUTLIER_SCORE = 4.0
FEWEST_TO_COMPARE = 4


def _cut_by_start(contact: Contact, alone: bool) -> bool:
    if contact.start > 0 or contact.load[0] <= LANDING_LOAD_SHARE * contact.peak_load:
        return False
    return not (alone and contact.reach(0) <= HEEL_SHARE * contact.length)


def _cut_by_edge(contact: Contact, alone: bool) -> bool:
    _, rows, columns = contact.readings.shape
    top, bottom, left, right = contact.box
    margins = top, rows - 1 - bottom, left, columns - 1 - right
    # Some plates export only the box around the print, which then meets all four edges without being cut.
    is_cropped = alone and np.max(margins * np.repeat(contact.mat.cell_mm, 2)) <= CROPPED_MARGIN_MM
    return min(margins) == 0 and not is_cropped


def own_reason(contact: Contact, alone: bool) -> Reason | None:
    """What is wrong with a contact when it is looked at by itself. `alone` says that its recording has no other."""
    is_last = contact.end == contact.readings.shape[0] - 1
    if contact.seconds > STANDING_SECONDS:
        return Reason.STANDING
    if _cut_by_start(contact, alone):
        return Reason.START
    if _cut_by_edge(contact, alone):
        return Reason.EDGE
    if is_last and contact.load[-1] > LIFTING_LOAD_SHARE * contact.peak_load:
        return Reason.END
    if is_too_large(contact.length, contact.width):
        return Reason.OUTLIER
    return None if is_foot_shaped(contact.length, contact.width) else Reason.PARTIAL


def outlier_scores(contacts: Sequence[Contact]) -> np.ndarray:
    """How far each contact is from the median in its most unusual measure, in robust standard deviations."""
    if len(contacts) < FEWEST_TO_COMPARE:
        return np.zeros(len(contacts))
    measures = np.log([[contact.length, contact.area, contact.seconds, contact.peak_load] for contact in contacts])
    distances = np.abs(measures - np.median(measures, axis=0))
    normal_deviations = 1.4826 * np.median(distances, axis=0)
    return (distances / normal_deviations.clip(LEAST_SPREADS, MOST_SPREADS)).max(1)
