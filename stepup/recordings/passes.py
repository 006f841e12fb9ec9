"""Finding passes. A pass is a series of contacts that follow one another in one direction."""

import math
from collections.abc import Sequence

import numpy as np

from stepup.recordings.contact import Contact

# A pass may have a pause this long, which allows for one step that missed the mat.
LONGEST_PAUSE_SECONDS = 1.0
# The length of a step, from a shuffle to a run.
STEP_MM_RANGE = (80.0, 1500.0)
# A foot may be turned out by 35 degrees, and a short step goes partly sideways. Larger angles are a turn.
FOOT_TO_STEP_COSINE = math.cos(math.radians(60))
FOOT_TO_FOOT_COSINE = math.cos(math.radians(80))
# The other foot lands before this one lifts, or in running just after. The same foot needs longer to swing.
OTHER_FOOT_SECONDS = 0.25


def pause(earlier: Contact, later: Contact) -> float:
    """Seconds from the lifting of one contact to the landing of the next. It is negative while both are down."""
    return (later.start - earlier.end) / earlier.mat.hz


def follows_at_once(earlier: Contact, later: Contact) -> bool:
    return pause(earlier, later) <= OTHER_FOOT_SECONDS


def _continues(walked: list[Contact], contact: Contact) -> bool:
    """Whether a contact is the next step of the pass `walked`."""
    last = walked[-1]
    move = contact.centre - last.centre
    distance = float(np.hypot(*move))
    if pause(last, contact) > LONGEST_PAUSE_SECONDS or not STEP_MM_RANGE[0] <= distance <= STEP_MM_RANGE[1]:
        return False
    if len(walked) > 1 and move @ (last.centre - walked[-2].centre) <= 0:
        return False
    pointing = [foot.forward for foot in (last, contact) if foot.rolls_clearly]
    if len(pointing) == 2 and pointing[0] @ pointing[1] < FOOT_TO_FOOT_COSINE:
        return False
    return all(forward @ move / distance >= FOOT_TO_STEP_COSINE for forward in pointing)


def find_passes(contacts: Sequence[Contact]) -> list[list[Contact]]:
    """Split contacts, which are in order of landing, at each pause and each turn."""
    passes: list[list[Contact]] = []
    for contact in contacts:
        if passes and _continues(passes[-1], contact):
            passes[-1].append(contact)
        else:
            passes.append([contact])
    return passes


def travel(walked: Sequence[Contact], place: int) -> np.ndarray:
    """The direction of walking at one contact of a pass."""
    if len(walked) == 1:
        return walked[0].forward
    move = walked[min(place + 1, len(walked) - 1)].centre - walked[max(place - 1, 0)].centre
    return move / np.hypot(*move)


def toe_direction(walked: Sequence[Contact], place: int) -> np.ndarray:
    """The foot's own axis, pointing the way that the person walks."""
    axis = walked[place].axis
    return axis if axis @ travel(walked, place) >= 0 else -axis
