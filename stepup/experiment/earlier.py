"""Finished runs of earlier releases. They keep their results, since a paper or a gallery may depend on them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from stepup.data.dataset import Dataset
from stepup.data.protocol import competition_claims
from stepup.experiment.estimate import FUSION, Figures, figures
from stepup.experiment.plan import PLAN_FILE, VERSION, Plan, read_plan_file
from stepup.experiment.results import REPORT, SUBMISSION, SYSTEM
from stepup.experiment.system import load_system
from stepup.models.recipe import Recipe
from stepup.training.record import RECORD_FILE, Record, load_record
from submissions import Submission, Validation, read_submission

# Scores differ by less than this between machines.
SAME_SCORE_TOLERANCE = 1e-3


def _gives_its_zip(stored: Submission, dataset: Dataset, folder: Path, recipes: list[Recipe], device: str) -> bool:
    """Whether the run's system still gives these scores, so that the references and probes have not changed."""
    system, parts = load_system(folder, device, recipes), dataset.competition()
    system = replace(system, hardware=system.hardware.alone)
    references, probes = map(system.transformed, parts)
    scores = system.scorer.scores(references, probes, competition_claims(*parts))
    return scores.shape == stored.scores.shape and np.allclose(scores, stored.scores, atol=SAME_SCORE_TOLERANCE)


def _recorded_estimates(record: Record) -> dict[str, Figures]:
    people = record.person[record.claims.probe]
    claimed = record.person[record.claims.first_references[record.claims.target]]
    return {
        name: figures(Validation(people == claimed, scores, people, claimed, fingerprint=""))
        for name, scores in record.scores.items()
    }


def kept_estimates(
    dataset: Dataset, folder: Path, plan: Plan, recipes: list[Recipe], device: str
) -> dict[str, Figures] | None:
    """Return the estimates of an earlier release's finished run on this data. None if `folder` holds no such run."""
    if not all((folder / name).exists() for name in (PLAN_FILE, REPORT, SYSTEM)):
        return None
    if read_plan_file(folder / PLAN_FILE)["format_version"] == VERSION:
        return None
    record = load_record(folder) if (folder / RECORD_FILE).exists() else None
    # A run that was stopped while being extended has more members in its plan than in its results.
    if record and len(record.about.members) != len(plan.members):
        return None
    if dataset.references:
        stored = read_submission(folder / SUBMISSION) if (folder / SUBMISSION).exists() else None
        if not (stored and stored.validation and _gives_its_zip(stored, dataset, folder, recipes, device)):
            return None
        if not record:
            return {FUSION: figures(stored.validation)}
    return _recorded_estimates(record) if record else None
