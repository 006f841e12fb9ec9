"""The methods paragraph, and the commands and versions that repeat a result."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from eval.matching.backend import Scoring
from eval.matching.rivals import RIVAL_SHARE
from stepup.data.protocol import ENROLMENTS_PER_PERSON
from stepup.experiment.rehearsal import STRANGER_EVERY
from stepup.experiment.report.comparison import recipe_settings
from stepup.experiment.report.document import Document
from stepup.experiment.report.held_out import HeldOut
from stepup.models.own_code import is_own_name


def _span(numbers: Sequence[int]) -> str:
    return " to ".join(f"{number:,}" for number in sorted({min(numbers), max(numbers)}))


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _models(held: HeldOut) -> str:
    described = []
    for name, settings in recipe_settings(held).items():
        steps = [member["steps"] for member in held.record.about.members if member["recipe"] == name]
        if not max(steps):
            described.append(f"'{name}' (fixed features, not trained)")
            continue
        loss = f"our own '{settings['loss'].split(':')[1]}'" if is_own_name(settings["loss"]) else settings["loss"]
        described.append(f"'{name}' ({loss} loss, {_span(steps)} steps with batches of {settings['batch_size']})")
    return f"the recipe{'s' * (len(described) > 1)} {_listed(described)}"


def _further_scoring(held: HeldOut) -> Iterator[str]:
    picks = (pick for fold in held.record.about.folds for pick in fold["choice"]["picks"].values())
    scorings = [Scoring(**pick["scoring"]) for pick in picks]
    if any(scoring.plda for scoring in scorings):
        yield "Embeddings of only a few measured quantities were compared by PLDA instead."
    if any(scoring.rivals for scoring in scorings):
        yield (
            f"Directions that enrolled people shared were shrunk, and {RIVAL_SHARE} times a probe's best score against "
            f"another enrolled person was subtracted. To mimic impostors who are not enrolled, one probe in "
            f"{STRANGER_EVERY} was scored without its own person among those others."
        )


def methods_paragraph(held: HeldOut) -> str:
    """How the first table was made, in words that a paper can start from."""
    record, about = held.record, held.record.about
    people, enrolments = len(np.unique(record.person)), record.claims.enrolments
    enrolled, samples = np.concatenate(enrolments), "strides" if held.sides == 1 else "footsteps"
    shoes, speeds = ("/".join(np.unique(column[enrolled])) for column in (record.footwear, record.speed))
    version = about.origins[-1]["versions"]["stepup-gait"]
    sentences = [
        f"We used stepup-gait {version} on the {'simulated ' * record.is_simulated}"
        f"data set '{record.data_name}', of {record.people_in_data} people."
    ]
    if held.is_run:
        sentences += [
            f"We held out {people} of them in {len(about.folds)} disjoint folds, and for each fold fitted "
            f"{_models(held)} on everyone outside it, with base seed {about.seed}.",
            "Embeddings were whitened within person, centred on the enrolled people, and compared by their cosine to "
            "the mean reference.",
            *_further_scoring(held),
            "For each fold, the other folds chose the strength of the whitening, whether to apply S-norm, "
            f"{'the weights of the fusion, ' * (len(about.recipes) > 1)}and the threshold.",
        ]
    else:
        sentences += [
            f"We held out {people} of them, and trained {_models(held)} on the others, with seed {about.seed}.",
            "The last weights embedded each sample, and a claim's score was the cosine to the mean reference.",
        ]
    sentences += [
        f"Each held-out person was enrolled {ENROLMENTS_PER_PERSON} times, with "
        f"{_span([len(rows) for rows in enrolments])} {samples}{' per side' * (held.sides > 1)} "
        f"(footwear {shoes}, speed {speeds}).",
        f"Probes were single {samples} in any footwear and at any speed, and shared no footstep with their references.",
        f"This gave {held.labels.sum():,} genuine and {(~held.labels).sum():,} impostor claims.",
        "The 95% intervals come from a bootstrap over people, with 1,000 resamples.",
    ]
    return " ".join(sentences)


def add_methods(document: Document, folders: Sequence[HeldOut], command_line: str | None) -> None:
    held = folders[0]
    document.heading("Methods")
    document.paragraph(methods_paragraph(held))
    if any(len(set(held.record.footwear[rows])) > 1 for rows in held.record.claims.enrolments):
        document.warning(
            "Some people have too few strides in one footwear, so they were enrolled in several. That is easier than "
            "the competition, which enrols one pair of shoes."
        )
    document.heading("How to repeat this")
    if held.is_run:
        document.paragraph("On the same machine, 'stepup run --plan plan.json' gives the same scores.")
    if held.record.about.ending:
        document.paragraph(held.record.about.ending)
    for one in folders:
        for origin in one.record.about.origins:
            document.paragraph(f"Command of {one.name}: {origin['command_line']}")
    if command_line:
        document.paragraph(f"Command of this report: {command_line}")
    origin = held.record.about.origins[-1]
    versions = pd.DataFrame(
        [("data fingerprint", origin["data"]), *origin["versions"].items()], columns=["What", "Version"]
    )
    document.table("versions", "The data, and the packages that made the embeddings.", versions)
    settings = pd.DataFrame(recipe_settings(held)).fillna("").reset_index(names="Setting", allow_duplicates=True)
    document.table("recipes", "The settings of each recipe.", settings)
