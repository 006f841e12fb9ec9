"""Identification: naming the walker among the enrolled people, with or without strangers."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eval import Rate, cmc, confusion_matrix, open_set_rate, plots
from stepup.data.holdout import DISTRACTOR_SHARE
from stepup.experiment.report import figures
from stepup.experiment.report.document import Document, with_interval
from stepup.experiment.report.enrolling import score_galleries
from stepup.experiment.report.held_out import HeldOut

RATE = "Identified %"
NAMED_RANKS = (1, 5)
# Only the first two enrolments of a person are used: one in each pair of their own shoes.
ENROLMENTS = 2


@dataclass(frozen=True, eq=False)
class Searches:
    """Probes that were scored against galleries.

    `true` holds the person of each probe. `scores` has the shape (probes, enrolled), and is minus infinity for people
    outside the probe's gallery.
    """

    true: np.ndarray
    scores: np.ndarray
    enrolled: np.ndarray

    @property
    def gallery_sizes(self) -> np.ndarray:
        return np.isfinite(self.scores).sum(axis=1)


def search(held: HeldOut, strangers: Collection[int] = ()) -> Searches:
    """Enrol everyone but the `strangers` as the competition does, and search the galleries for every probe."""
    record, turns = held.record, defaultdict(list)
    for rows in record.claims.enrolments:
        turns[record.person[rows[0]], record.side[rows[0]]].append(rows)
    sides = range(held.sides)
    people = [person for person in np.unique(record.person).tolist() if all((person, side) in turns for side in sides)]
    enrolled = np.setdiff1d(people, list(strangers)).astype(int)
    true, tables = [], []
    for turn in range(ENROLMENTS):
        enrolments = {person: [turns[person, side][turn] for side in sides] for person in enrolled.tolist()}
        for gallery in score_galleries(held, enrolments, held.is_probe & np.isin(record.person, people)):
            table = np.full((len(gallery.probes), len(enrolled)), -np.inf)
            table[:, np.searchsorted(enrolled, gallery.enrolled)] = gallery.scores
            tables.append(table)
            true.append(record.person[gallery.probes])
    return Searches(np.concatenate(true), np.concatenate(tables), enrolled)


def draw_strangers(held: HeldOut) -> set[int]:
    """The same share of each gallery as `holdout` leaves unenrolled, and at least one person."""
    strangers: set[int] = set()
    for people in held.galleries:
        count = max(1, int(len(people) * DISTRACTOR_SHARE))
        strangers.update(people[:count].tolist())
    return strangers


def _row(measure: str, rate: Rate, searches: Searches) -> dict[str, object]:
    sizes = "-".join(map(str, sorted({searches.gallery_sizes.min(), searches.gallery_sizes.max()})))
    cells = with_interval(RATE, rate.value, (rate.low, rate.high))
    return {"Measure": measure, **cells, "People per gallery": sizes, "Probes": len(searches.true)}


def add_identification(document: Document, held: HeldOut, false_alarm: float) -> None:
    closed, with_strangers = search(held), search(held, draw_strangers(held))
    # At the last rank, everyone is found whatever the scores are.
    ranks = cmc(closed.true, closed.scores, closed.enrolled, np.arange(1, closed.gallery_sizes.max()))
    rows = [_row(f"Rank-{rank}", ranks[rank], closed) for rank in NAMED_RANKS if rank in ranks]
    is_stranger = ~np.isin(with_strangers.true, with_strangers.enrolled)
    if is_stranger.any() and not is_stranger.all():
        rate = open_set_rate(with_strangers.true, with_strangers.scores, with_strangers.enrolled, false_alarm)
        rows.append(_row(f"Open set, {false_alarm:g}% false alarms", rate, with_strangers))
    document.heading("Identification")
    caption = (
        "Each probe is compared with the people of its gallery. In the open set, "
        f"{len(np.unique(with_strangers.true[is_stranger]))} people are not enrolled, and a probe counts only if it is "
        "named correctly and passes the threshold that gives those false alarms."
    )
    document.table("identification", caption, pd.DataFrame(rows))
    if max(NAMED_RANKS) not in ranks:
        document.paragraph(f"The galleries are too small for rank {max(NAMED_RANKS)} to say anything.")
    curve = pd.DataFrame(
        {"Rank": rank} | with_interval(RATE, rate.value, (rate.low, rate.high)) for rank, rate in ranks.items()
    )
    document.table("cmc", "The cumulative match characteristic (CMC): the true person is within this rank.", curve)
    document.picture("cmc", "The CMC curve. The band is the interval.", figures.curve(curve, "Rank", RATE, top=100))
    # List the people gallery by gallery, since only those of one gallery can be mistaken for one another.
    names = np.concatenate([np.sort(people) for people in held.galleries])
    counts = confusion_matrix(closed.true, closed.enrolled[closed.scores.argmax(axis=1)], names)
    caption = "The true person against the person named at rank 1. Only the people of one gallery are compared."
    document.picture("confusion", caption, plots.confusion(counts, names.tolist()))
