"""Enrolled footwear by probed footwear, and enrolled speed by probed speed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from eval.support.names import natural_order
from stepup.data.layout import FOOTWEAR, SPEEDS
from stepup.experiment.report import figures
from stepup.experiment.report.document import EER, Document, as_shown
from stepup.experiment.report.enrolling import as_claims, enrol, in_own_shoes, score_galleries
from stepup.experiment.report.held_out import HeldOut

# A grid of more conditions than this could not be read, and its cost grows with their square.
MOST_CONDITIONS = 8
RULES = {
    "footwear": "References and probes are at any speed.",
    "speed": "Each person wears one pair of their own shoes, so the diagonal is within one trial.",
}


def _in_order(values: np.ndarray, usual: Sequence[str]) -> list[str]:
    found = set(values.tolist())
    return [name for name in usual if name in found] + sorted(found - set(usual), key=natural_order)


def _reference_count(held: HeldOut, values: np.ndarray, allowed: np.ndarray) -> int:
    """The competition's number of references, but at most half of a person's usual strides in one condition."""
    strides = pd.DataFrame({"person": held.record.person, "side": held.record.side, "value": values})
    sizes = strides[allowed].value_counts()
    return int(np.clip(sizes.median() // 2, 1, held.record.about.references))


def grid(
    held: HeldOut, title: str, values: np.ndarray, names: Sequence[str], may_enrol: np.ndarray, may_probe: np.ndarray
) -> pd.DataFrame:
    """The EER for each pair of an enrolled and a probed condition in `names`. The arrays have one value per stride."""
    count, rows = _reference_count(held, values, may_enrol), []
    for enrolled in names:
        enrolments = enrol(held, may_enrol & (values == enrolled), count)
        scored, probes = as_claims(held, score_galleries(held, enrolments, may_probe))
        for probed in names:
            cell = {f"Enrolled {title}": enrolled, f"Probed {title}": probed}
            rows.append(cell | scored[values[probes] == probed].cells() | {"References": count})
    return pd.DataFrame(rows)


def _as_square(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    cells = as_shown(frame)[EER].to_numpy().reshape(len(names), -1)
    square = pd.DataFrame(cells, columns=[f"Probed {name}" for name in names], dtype=object)
    square.insert(0, frame.columns[0], list(names))
    return square


def add_grids(document: Document, held: HeldOut) -> None:
    record, pictures = held.record, []
    everything, own_shoes = np.ones(len(record.person), bool), in_own_shoes(held)
    document.heading("Enrolled condition by probed condition")
    for title, values, usual, may_enrol, may_probe in (
        ("footwear", record.footwear, FOOTWEAR, everything, held.is_probe),
        ("speed", record.speed, SPEEDS, own_shoes, own_shoes),
    ):
        names = _in_order(values[may_enrol], usual)
        if not 2 <= len(names) <= MOST_CONDITIONS:
            document.paragraph(
                f"A grid by {title} needs from 2 to {MOST_CONDITIONS} values, and there are {len(names)}."
            )
            continue
        frame = grid(held, title, values, names, may_enrol, may_probe)
        if frame[EER].isna().all():
            document.paragraph(f"There are too few strides for a grid by {title}.")
            continue
        caption = f"EER % by {title}. Reference strides per person: {frame['References'][0]}. {RULES[title]}"
        document.table(f"{title}_grid", caption, frame, _as_square(frame, names))
        picture = figures.heat_map(frame, frame.columns[0], frame.columns[1], EER)
        pictures.append((f"{title}_grid", f"EER by enrolled and probed {title}.", picture))
    for named in pictures:
        document.picture(*named)
