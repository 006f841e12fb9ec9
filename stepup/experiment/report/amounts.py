"""The EER against the number of reference strides, and against the number of probe strides that are combined."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from eval.support.errors import abbreviate
from stepup.experiment.report import figures
from stepup.experiment.report.document import EER, Document, Scored
from stepup.experiment.report.enrolling import as_claims, enrol, in_own_shoes, is_reference, score_galleries
from stepup.experiment.report.held_out import HeldOut

REFERENCES, PROBES = "Reference strides", "Probe strides"
# All rows of a table use the same people. A row is left out if less than this share of them has enough strides.
FEWEST_PEOPLE_SHARE = 0.5


def _feasible_counts(counts: Sequence[int], most_per_person: np.ndarray) -> list[int]:
    fewest_people = max(2, FEWEST_PEOPLE_SHARE * len(most_per_person))
    return [count for count in counts if np.count_nonzero(most_per_person >= count) >= fewest_people]


def by_references(held: HeldOut, counts: Sequence[int]) -> pd.DataFrame:
    """The EER for each number of references.

    Every row has the same people and the same probes, and its references include those of the row before.
    """
    allowed = in_own_shoes(held)
    # One stride must be left to probe with in the enrolled shoes.
    available = pd.crosstab(held.record.person[allowed], held.record.side[allowed]).min(axis=1)
    counts = _feasible_counts(counts, available.to_numpy() - 1)
    if not counts:
        return pd.DataFrame()
    most = enrol(held, allowed, max(counts))
    may_probe = held.is_probe & ~is_reference(held, most)
    found = []
    for count in counts:
        enrolments = {person: [rows[:count] for rows in own] for person, own in most.items()}
        scored, _ = as_claims(held, score_galleries(held, enrolments, may_probe))
        found.append({REFERENCES: count} | scored.cells())
    return pd.DataFrame(found)


def by_probes(held: HeldOut, counts: Sequence[int]) -> pd.DataFrame:
    """Average the scores of several probes of one trial against one enrolment. Every row uses the same trials."""
    record, claims = held.record, held.record.claims
    trial = pd.MultiIndex.from_arrays([record.person, record.footwear, record.speed]).factorize()[0]
    # A group holds the claims of one trial's probes against one enrolment, in random order.
    group = claims.target * (trial.max() + 1) + trial[claims.probe]
    order = np.lexsort((np.argsort(held.shuffled)[claims.probe], group))
    _, starts, sizes = np.unique(group[order], return_index=True, return_counts=True)
    first = order[starts]
    genuine = pd.Series(sizes[held.labels[first]]).groupby(held.people[first][held.labels[first]])
    # Use each person's median trial. With their longest one, a count could be chosen that excludes most trials.
    counts = _feasible_counts(counts, genuine.median().to_numpy())
    if not counts:
        return pd.DataFrame()
    kept = sizes >= max(counts)
    scores = held.scores[order[starts[kept, None] + np.arange(max(counts))]]
    people, claimed = held.people[first[kept]], held.claimed[first[kept]]
    return pd.DataFrame(
        {PROBES: count} | Scored(people, claimed, scores[:, :count].mean(1)).cells() for count in counts
    )


def add_amounts(document: Document, held: HeldOut, references: Sequence[int], probes: Sequence[int]) -> None:
    document.heading("More strides")
    studies = {
        "references": (REFERENCES, references, by_references, "References are in one pair of own shoes, at any speed."),
        "probes": (PROBES, probes, by_probes, "The scores of probes from one trial are averaged."),
    }
    pictures = []
    for name, (column, counts, study, rule) in studies.items():
        frame, title = study(held, counts), f"EER against the number of {column.lower()}."
        if left_out := [count for count in counts if count not in set(frame.get(column, ()))]:
            document.warning(f"Too few held-out people have enough strides for --{name} {abbreviate(left_out)}.")
        if len(frame):
            document.table(f"eer_by_{name}", f"{title} {rule}", frame)
            pictures.append((f"eer_by_{name}", f"{title} The band is the interval.", figures.curve(frame, column, EER)))
    for named in pictures:
        document.picture(*named)
