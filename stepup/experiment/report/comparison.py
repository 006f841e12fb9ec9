"""Several folders side by side: what differs between them, the mean over seeds, and paired differences."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from eval import plots
from eval.bootstrap import Estimate, estimate
from stepup.experiment.report.document import EER, Document, Scored, with_interval
from stepup.experiment.report.held_out import HeldOut
from stepup.experiment.report.overview import WITHOUT_THRESHOLD

DIFFERENCE = "EER difference"
# A setup is a group of folders that differ only in their seeds. Up to this many setups are compared in all pairs.
# If there are more, each is compared with the first.
MOST_SETUPS_IN_PAIRS = 4


def as_text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={as_text(inner)}" for name, inner in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value)) or "none"
    return "none" if value is None else str(value)


def recipe_settings(held: HeldOut) -> dict[str, dict[str, str]]:
    """For each recipe, its settings as text."""
    found = {}
    for name, described in held.record.about.recipes.items():
        view = described["preprocessing"]
        trains = described["recipe"]["epochs"] != 0
        used = {key: value for key, value in described["recipe"].items() if trains or key in ("model", "model_options")}
        settings = used | {"view": view["kind"], "sample_size": view["size"]}
        found[name] = {setting: as_text(value) for setting, value in settings.items() if setting != "name"}
    return found


def settings_of(held: HeldOut) -> dict[str, str]:
    """Every setting that may make one folder's result differ from another's, as text."""
    about, recipes = held.record.about, recipe_settings(held)
    origin = about.origins[-1]
    settings = {"command": about.command, "data": origin["data"], "seed": about.seed, "recipes": list(recipes)}
    settings |= about.settings | {"float32": origin["settings"].get("float32", False)}
    for name, own in recipes.items():
        settings |= own if len(recipes) == 1 else {f"{name}: {setting}": value for setting, value in own.items()}
    return {name: as_text(value) for name, value in (settings | origin["versions"]).items()}


def setups_of(folders: Sequence[HeldOut]) -> list[list[HeldOut]]:
    """Group the folders that differ only in their seeds. A repeated seed starts a new group."""
    groups: dict[tuple[str, int], list[HeldOut]] = {}
    seen: list[dict[str, str]] = []
    for held in folders:
        settings = settings_of(held)
        without_seed = json.dumps(settings | {"seed": ""}, sort_keys=True)
        repeats = seen.count(settings)
        groups.setdefault((without_seed, repeats), []).append(held)
        seen.append(settings)
    return list(groups.values())


def _name(setup: Sequence[HeldOut]) -> str:
    return ", ".join(held.name for held in setup)


def _mean(estimates: Sequence[Estimate]) -> Estimate:
    """The mean EER of several systems, as measured and in each of their common resamples."""
    measured = float(np.mean([one.measured["eer"] for one in estimates]))
    resampled = np.mean([one.resampled["eer"] for one in estimates], axis=0)
    return replace(estimates[0], measured={"eer": measured}, resampled={"eer": resampled})


def paired_row(first: Sequence[HeldOut], second: Sequence[HeldOut]) -> dict[str, Any]:
    """The mean EER of the `first` folders minus that of the `second`, on the claims that all of them have."""
    folders = [*first, *second]
    shared = reduce(np.intersect1d, (held.record.keys for held in folders))
    places = [np.intersect1d(shared, held.record.keys, return_indices=True)[2] for held in folders]
    labels, people, claimed = (column[places[0]] for column in (first[0].labels, first[0].people, first[0].claimed))
    row = {"First": _name(first), "Second": _name(second)}
    genuine_people = len(np.unique(people[labels]))
    counts = {"People": genuine_people, "Claims": len(shared)}
    if genuine_people < 2 or labels.all():
        return row | with_interval(DIFFERENCE, None, None) | {"Verdict": "too few shared claims"} | counts
    systems = [(held.scores[rows], 0.0) for held, rows in zip(folders, places, strict=True)]
    found = estimate(labels, systems, people, claimed)
    gap = _mean(found[: len(first)]).minus(_mean(found[len(first) :]), "eer")
    verdict = f"{'first' if gap.value < 0 else 'second'} is better" if gap.is_clear else "within the noise"
    return row | with_interval(DIFFERENCE, gap.value, (gap.low, gap.high)) | {"Verdict": verdict} | counts


def _seed_row(setup: Sequence[HeldOut], results: pd.DataFrame) -> dict[str, Any]:
    own = results.set_index("Folder").loc[[held.name for held in setup]]
    mean = with_interval(f"Mean {EER}", own[EER].mean(), (own[f"{EER} low"].mean(), own[f"{EER} high"].mean()))
    return {"Folders": _name(setup), "Seeds": len(setup), **mean, "Standard deviation": own[EER].std()}


def _add_differences(document: Document, folders: Sequence[HeldOut]) -> None:
    settings = pd.DataFrame([settings_of(held) for held in folders], [held.name for held in folders]).T
    # Ignore that a folder lacks a setting. The cause is already shown: it has another command, or other recipes.
    differing = settings[settings.nunique(axis=1) > 1]
    if len(differing):
        frame = differing.reset_index(names="Setting", allow_duplicates=True)
        document.table("differences", "The settings in which the folders differ.", frame)
    else:
        document.paragraph("The folders have the same settings.")


def add_comparison(document: Document, folders: Sequence[HeldOut]) -> None:
    document.heading("The folders side by side")
    _add_differences(document, folders)
    results = pd.DataFrame(
        {"Folder": held.name} | Scored(held.people, held.claimed, held.scores).cells(WITHOUT_THRESHOLD)
        for held in folders
    )
    document.table("folders", "Each folder on all of its own held-out claims.", results)
    if len({held.is_run for held in folders}) > 1:
        document.warning(
            "A run is scored by its fitted back ends, and a training by plain cosines. That favours the run."
        )
    setups = setups_of(folders)
    if len(setups) < len(folders):
        caption = "Folders that differ only in their seeds. The interval is the mean of their intervals over people."
        document.table("seeds", caption, pd.DataFrame(_seed_row(setup, results) for setup in setups))
    compared = setups if len(setups) > 1 else [[held] for held in folders]
    pairs = [
        pair for pair in combinations(compared, 2) if len(compared) <= MOST_SETUPS_IN_PAIRS or pair[0] is compared[0]
    ]
    caption = (
        "The first minus the second, in points, on the claims that they share. Several seeds are averaged. "
        "The interval is over people, so it does not say how another seed would do."
    )
    document.table("paired", caption, pd.DataFrame(paired_row(*pair) for pair in pairs))
    curves = {held.name: (held.labels, held.scores) for held in folders}
    document.picture("det_of_folders", "DET curves, each on the folder's own claims.", plots.det(curves))
    document.paragraph(f"The sections below are about the first folder, {folders[0].name}.")
