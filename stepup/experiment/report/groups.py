"""Error rates for groups of claims, all at the same threshold."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain, count

import numpy as np
import pandas as pd

from eval import breakdown
from eval.groups import group_rows
from stepup.experiment.report.claims import ClaimColumns
from stepup.experiment.report.document import METRICS, Document, with_interval
from submissions.summary import BLANK

USUAL_GROUPS = (["Shoe"], ["Speed"])
KEYS = ("eer", "fmr", "fnmr")
# This keeps file names well within the limits of file systems.
LONGEST_STEM = 80
EXPLANATIONS = {"Shoe": "A genuine probe in the enrolled footwear is 'same'. Both groups use the same impostor claims."}


def _stem(names: Sequence[str], taken: Sequence[str]) -> str:
    """A file name, without suffix, that is not yet taken and that LaTeX and every operating system accept."""
    plain = unicodedata.normalize("NFKD", " ".join(names)).encode("ascii", "ignore").decode().lower()
    stem = "_".join(["by", *re.findall("[a-z0-9]+", plain)])[:LONGEST_STEM]
    numbered = (f"{stem}_{number}" for number in count(2))
    return next(name for name in chain([stem], numbered) if name not in taken)


def group_table(columns: ClaimColumns, names: Sequence[str], bands: int) -> pd.DataFrame:
    held, groups = columns.held, columns.groups(names, bands)
    found = breakdown(held.labels, held.scores, held.record.about.threshold, groups, held.people, held.claimed)
    members, rows = group_rows(held.labels, groups), []
    for values, figures in found.items():
        row: dict[str, float] = {}
        for key in KEYS:
            # An interval over one person's claims would look like one over people, and be far too narrow.
            ends = figures["intervals"][key] if figures["resampled"] == "people" else None
            row |= with_interval(METRICS[key], figures[key], ends)
        own = members[values]
        row["People"] = len(np.unique(held.people[own][held.labels[own]]))
        row |= {"Genuine": figures["genuine"], "Impostor": figures["impostor"]}
        named = [f"{name} (group)" if name in row else name for name in names]
        rows.append(dict(zip(named, (value or BLANK for value in values), strict=True)) | row)
    return pd.DataFrame(rows)


def add_groups(document: Document, columns: ClaimColumns, by: Sequence[list[str]], bands: int) -> None:
    document.heading("By group")
    document.paragraph(
        "FMR and FNMR are at the common threshold. A claim has the trial of its probe, and the participant columns of "
        "the claimed person. People counts those with genuine claims. One person alone gives no interval."
    )
    if not columns.held.is_run:
        document.warning(
            "A training has no other folds, so its threshold was fitted on these same people. Use FMR and FNMR to "
            "compare groups, and 'stepup run' to learn what they would be on new people."
        )
    for names in dict.fromkeys(map(tuple, (*USUAL_GROUPS, *by))):
        explanations = [EXPLANATIONS[name] for name in names if name in EXPLANATIONS]
        caption = " ".join([f"By {' and '.join(names)}.", *explanations])
        document.table(_stem(names, list(document.tables)), caption, group_table(columns, names, bands))
