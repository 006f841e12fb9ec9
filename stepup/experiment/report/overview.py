"""The main result: every system on the claims of the competition's protocol, and on all pairs of strides."""

import numpy as np
import pandas as pd

from eval import format_interval, paired_difference, plots
from stepup.experiment.estimate import WITH_OTHER_PROBES
from stepup.experiment.report.document import EER, METRICS, Document, Scored, with_interval
from stepup.experiment.report.held_out import HeldOut
from stepup.experiment.results import OTHER_PROBES_SUBMISSION

# A training has no other people to choose its threshold on, so it gets only the figures that need none.
WITHOUT_THRESHOLD = ("eer", "fnmr@fmr1")


def _comparison(held: HeldOut, first: str, second: str) -> str:
    systems = [(held.record.scores[name], held.record.about.threshold) for name in (first, second)]
    gap = paired_difference(held.labels, systems[0], systems[1], held.people, held.claimed)["eer"]
    verdict = "a clear difference" if gap.is_clear else "which is within the noise"
    interval = format_interval((gap.low, gap.high), signed=True)
    return f"EER of {first} minus {second}: {gap.value:+.2f} points ({interval}), {verdict}."


def _systems(held: HeldOut) -> pd.DataFrame:
    keys, threshold = tuple(METRICS) if held.is_run else WITHOUT_THRESHOLD, held.record.about.threshold
    return pd.DataFrame(
        {"System": name} | Scored(held.people, held.claimed, scores).cells(keys, threshold)
        for name, scores in held.record.scores.items()
    )


def _add_fusion(document: Document, held: HeldOut, systems: pd.DataFrame) -> None:
    about, by_name = held.record.about, systems.set_index("System")
    if len(about.recipes) > 1:
        document.paragraph(_comparison(held, held.system, by_name.loc[list(about.recipes), EER].idxmin()))
    if WITH_OTHER_PROBES in held.record.scores:
        document.paragraph(_comparison(held, WITH_OTHER_PROBES, held.system))
        document.warning(
            f"In {OTHER_PROBES_SUBMISSION}, each score depends on the other probes. The rules may forbid that."
        )
    if about.enrolled_fmr is not None:
        document.paragraph(
            f"Among the enrolled people's own references, the FMR is {about.enrolled_fmr:.2f}%. On the held-out "
            f"people it is {by_name.loc[held.system, METRICS['fmr']]:.2f}%."
        )
    shares = [(name, *chosen) for name, chosen in about.shares.items()]
    caption = "The saved system, as all folds together chose it. It averages the members of all folds."
    document.table("fusion", caption, pd.DataFrame(shares, columns=["Recipe", "Share", "Back end"]))


def add_overview(document: Document, held: HeldOut) -> None:
    record, systems = held.record, _systems(held)
    document.heading("What to expect on new people")
    people = f"{len(np.unique(record.person))} of the {record.people_in_data} training people were held out"
    if held.is_run:
        document.paragraph(
            f"{people}, in {len(record.about.folds)} folds, then enrolled and probed as the competition does. "
            "Each fold is scored by models that never saw it, with back ends, weights and a threshold chosen on the "
            "other folds."
        )
    else:
        document.paragraph(
            f"{people}, then enrolled and probed as the competition does. Scores are plain cosines from last.pt, "
            "since best.pt was chosen on these same people."
        )
    caption = f"{held.labels.sum():,} genuine and {(~held.labels).sum():,} impostor claims. "
    caption += "Here and below, the numbers in small print are 95% intervals over people."
    document.table("systems", caption, systems.drop(columns=["People", "Genuine", "Impostor"]))
    if held.is_run:
        _add_fusion(document, held, systems)
    curves = {name: (held.labels, scores) for name, scores in record.scores.items()}
    document.picture("det", "DET curves of held-out people.", plots.det(curves))
    histograms = plots.histograms(held.labels, held.scores, record.about.threshold)
    document.picture("scores", f"Scores of {held.system}, and its threshold.", histograms)
    if all_pairs := record.about.all_pairs:
        rows = [
            {"Recipe": name} | with_interval("All-pairs EER %", rate, ends) for name, (rate, *ends) in all_pairs.items()
        ]
        caption = (
            "The organisers' measure: the plain cosines of all pairs in a sample of separate strides, by one model."
        )
        document.table("all_pairs", caption + " It is the mean over the folds." * held.is_run, pd.DataFrame(rows))
