"""Telling left from right. Evidence is a number that is positive for a right foot, and near 5 or -5 when clear."""

from collections.abc import Mapping, Sequence

import numpy as np

from stepup.recordings.contact import Contact, to_the_right
from stepup.recordings.passes import follows_at_once, toe_direction, travel

# Parts of a print, from the heel (0) to the toes (1).
HEEL, ARCH, BALL, TOES = (0.0, 0.25), (0.3, 0.65), (0.65, 0.82), (0.85, 1.0)
FRONT_HALF, FOREFOOT = (0.5, 1.0), (0.6, 1.0)
# Parts of a stance.
MIDSTANCE, TOE_OFF = (0.3, 0.6), (0.88, 1.0)
# The weights of the four signs in `print_evidence`, from a logistic regression on CAD WALK's 40 training people.
SIGN_WEIGHTS = (7.0, 7.0, 3.0, 5.0)
# The limits on each kind of evidence. Soles hide the foot's shape, so a print must count for less than a clear path.
MAX_FROM_PATH, MAX_FROM_PRINT, MAX_FROM_CUT_PRINT = 6.0, 3.0, 0.3
# A foot lands about 100 mm beside the line between its neighbours. With one neighbour, that line is less certain.
MM_PER_EVIDENCE, MM_PER_EVIDENCE_IN_A_PAIR = 20.0, 30.0


def print_evidence(contact: Contact, forward: np.ndarray) -> float:
    """The evidence from one print alone, which comes from four signs.

    The arch is loaded on its outer edge. The big toe lies on the inner side. The forefoot slants forward towards the
    inner side. The load moves inward as the foot pushes off.
    """
    along = contact.positions @ forward
    along = (along - along.min()) / max(np.ptp(along), 1)
    across = (contact.positions - contact.centre) @ to_the_right(forward) / contact.width
    values = contact.values()
    peak = values.max(0) / values.max()
    outline = np.sqrt(peak)  # The square root keeps one hard spot from dominating its part of the foot.

    def within(part: tuple[float, float], weights: np.ndarray) -> np.ndarray:
        return weights * ((along >= part[0]) & (along <= part[1]))

    def mean(quantity: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(quantity, weights=weights)) if weights.any() else np.nan

    def front_during(phase: tuple[float, float]) -> float:
        load = values[int(phase[0] * len(values)) : int(phase[1] * len(values))].sum(0)
        return mean(across, within(FRONT_HALF, load))

    heel, ball = mean(across, within(HEEL, outline)), mean(across, within(BALL, outline))

    def beside_midline(part: tuple[float, float], weights: np.ndarray) -> float:
        share = (sum(part) - sum(HEEL)) / (sum(BALL) - sum(HEEL))
        return mean(across, within(part, weights)) - (heel + share * (ball - heel))

    forefoot = within(FOREFOOT, outline)
    ahead, aside = along - mean(along, forefoot), across - mean(across, forefoot)
    spread = np.sqrt(mean(ahead**2, forefoot) * mean(aside**2, forefoot))
    slant = mean(ahead * aside, forefoot) / spread if spread > 0 else np.nan
    push = front_during(MIDSTANCE) - front_during(TOE_OFF)
    signs = beside_midline(ARCH, outline), -beside_midline(TOES, peak), -slant, push
    return float(np.nan_to_num(signs) @ SIGN_WEIGHTS)  # A part that is not loaded gives no evidence.


def _path_evidence(walked: Sequence[Contact], whole: Sequence[bool]) -> np.ndarray:
    """The evidence for each contact of a pass, from how far it lands to the right of the path."""
    evidence = np.zeros(len(walked))
    for place in range(1, len(walked) - 1):
        beside = (walked[place].centre - walked[place - 1].centre) @ to_the_right(travel(walked, place))
        evidence[place] = beside / MM_PER_EVIDENCE
    if len(walked) == 2 and any(contact.rolls_clearly for contact in walked):
        # The two feet are turned out equally, so their mean direction is that of the walk.
        forward = sum(toe_direction(walked, place) for place in (0, 1) if walked[place].rolls_clearly)
        beside = (walked[1].centre - walked[0].centre) @ to_the_right(np.divide(forward, np.linalg.norm(forward)))
        evidence[1] = beside / MM_PER_EVIDENCE_IN_A_PAIR / (1 if all(whole) else 2)
    if len(walked) > 1:  # The first and the last contact are on the other side from their one neighbour.
        evidence[0] = -evidence[1] * follows_at_once(*walked[:2])
    if len(walked) > 2:
        evidence[-1] = -evidence[-2] * follows_at_once(*walked[-2:])
    return evidence.clip(-MAX_FROM_PATH, MAX_FROM_PATH)


def find_sides(walked: Sequence[Contact], whole: Sequence[bool], stated: Mapping[Contact, bool]) -> list[bool]:
    """Whether each contact of a pass is a right foot. A print that is not `whole` counts for little.

    Contacts that follow one another at once must alternate, so their evidence is pooled. A side that the user has
    `stated` overrules it.
    """
    evidence = _path_evidence(walked, whole)
    for place, contact in enumerate(walked):
        most = MAX_FROM_PRINT if whole[place] else MAX_FROM_CUT_PRINT
        evidence[place] += np.clip(print_evidence(contact, toe_direction(walked, place)), -most, most)
        if contact in stated:
            evidence[place] = np.inf if stated[contact] else -np.inf
    breaks = [place for place in range(1, len(walked)) if not follows_at_once(walked[place - 1], walked[place])]
    sides: list[bool] = []
    for run in np.split(evidence, breaks):
        alternating = (-1) ** np.arange(len(run))
        first_is_right = bool(run @ alternating > 0)
        sides += [first_is_right == (sign > 0) for sign in alternating.tolist()]
    return sides
