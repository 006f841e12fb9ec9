"""The reasons for which a contact is excluded, and the tests that find them."""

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
# A plate that is triggered by the step may miss more of the landing. The step still counts as complete if the first
# frame covers at most this share of the foot's length, which is the heel.
HEEL_SHARE = 0.3
# If the last frame holds more than this share of the highest load, the foot had not yet lifted.
LIFTING_LOAD_SHARE = 0.15
# An export that is cropped around a print may leave this margin, for a toe that is too faint for us to find.
CROPPED_MARGIN_MM = 30.0
# A very slow walk has stances of up to 1.5 s.
STANDING_SECONDS = 2.0
# The smallest standard deviations that are assumed for log length, area, duration and load. Without them, a few very
# similar steps would make ordinary ones look like outliers. A print without its toes is a fifth shorter.
MIN_SPREADS = np.array([0.06, 0.15, 0.12, 0.2])
# The largest ones that are assumed, so that a few uneven steps cannot hide a real outlier.
MAX_SPREADS = 1.5 * MIN_SPREADS
# For normal data, the standard deviation is this many times the median absolute deviation.
MAD_TO_STANDARD_DEVIATION = 1.4826
# A step is an outlier if it is this many standard deviations from the median.
OUTLIER_SCORE = 4.0
FEWEST_TO_COMPARE = 4


def _cut_by_start(contact: Contact, alone: bool) -> bool:
    if contact.start > 0 or contact.load[0] <= LANDING_LOAD_SHARE * contact.peak_load:
        return False
    return not (alone and contact.loaded_length(0) <= HEEL_SHARE * contact.length)


def _cut_by_edge(contact: Contact, alone: bool) -> bool:
    _, rows, columns = contact.readings.shape
    top, bottom, left, right = contact.box
    margins = top, rows - 1 - bottom, left, columns - 1 - right
    # Some plates export only the box around the print, which then meets all four edges without being cut.
    is_cropped = alone and np.max(margins * np.repeat(contact.mat.cell_mm, 2)) <= CROPPED_MARGIN_MM
    return min(margins) == 0 and not is_cropped


def own_reason(contact: Contact, alone: bool) -> Reason | None:
    """Why a contact is excluded, judged without other contacts, or None. `alone` means that it is the only one."""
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
    spreads = MAD_TO_STANDARD_DEVIATION * np.median(distances, axis=0)
    return (distances / spreads.clip(MIN_SPREADS, MAX_SPREADS)).max(1)
