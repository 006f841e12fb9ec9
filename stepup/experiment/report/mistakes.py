"""The pairs of people who are most often mistaken for each other, and pictures of the worst claims."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from eval import plots
from stepup.experiment.prints import draw_prints
from stepup.experiment.report.claims import ClaimColumns
from stepup.experiment.report.document import Document
from stepup.experiment.report.held_out import HeldOut
from stepup.training.record import PICTURED_REFERENCES

LISTED_PAIRS = 10
WORST_COLUMNS = ("TrueID", "ClaimID", "Footwear", "Speed", "EnrolledFootwear", "EnrolledSpeed")


def mistaken_pairs(held: HeldOut) -> pd.DataFrame:
    """The pairs of people whose impostor claims are most often accepted."""
    accepted = held.scores >= held.record.about.threshold
    claims = pd.DataFrame({"TrueID": held.people, "ClaimID": held.claimed, "accepted": accepted})[~held.labels]
    pairs = claims.groupby(["TrueID", "ClaimID"])["accepted"].agg(Accepted="sum", Claims="size").reset_index()
    pairs["Share of all false matches %"] = 100 * pairs["Accepted"] / max(1, pairs["Accepted"].sum())
    return pairs[pairs["Accepted"] > 0].nlargest(LISTED_PAIRS, "Accepted").reset_index(drop=True)


def _picture(held: HeldOut, chosen: np.ndarray) -> Figure:
    record, claims = held.record, held.record.claims
    figure, panels = plots.new_figure(10, 1.9 * len(chosen), rows=len(chosen))
    for axes, claim in zip(np.atleast_1d(panels), chosen, strict=True):
        rows = [claims.probe[claim], *claims.enrolments[claims.target[claim]][:PICTURED_REFERENCES]]
        titles = [
            f"{'Reference' if place else 'Probe'}\n{record.person[row]}, {record.footwear[row]}, {record.speed[row]}"
            for place, row in enumerate(rows)
        ]
        draw_prints(axes, [record.peaks[row] for row in rows], titles, room_for=1 + PICTURED_REFERENCES)
        axes.set_ylabel(f"Score {held.scores[claim]:.3f}")
    return figure


def add_mistakes(document: Document, columns: ClaimColumns) -> None:
    held, worst = columns.held, columns.held.record.worst
    document.heading("Mistakes")
    if len(pairs := mistaken_pairs(held)):
        document.table("mistaken_pairs", "The pairs of people with the most accepted impostor claims.", pairs)
    else:
        document.paragraph("No impostor claim is accepted.")
    frame = pd.DataFrame({"Claim": np.where(held.labels[worst], "genuine", "impostor")})
    frame = frame.assign(**{name: np.asarray(columns.usual[name][worst]) for name in WORST_COLUMNS})
    frame["Score"] = held.scores[worst]
    frame["Decision"] = np.where(held.scores[worst] >= held.record.about.threshold, "accepted", "rejected")
    document.table("worst_claims", "The worst claims of each class, with at most one per claimed person.", frame)
    for name, which, rows in (("genuine", "lowest", held.labels[worst]), ("impostor", "highest", ~held.labels[worst])):
        caption = f"The {which} {name} claims: the peak pressure of each probe, beside the references it was scored on."
        document.picture(f"worst_{name}", caption, _picture(held, worst[rows]))
