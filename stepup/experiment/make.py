"""`make_submissions`: one zip for each way of scoring a checkpoint's embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eval import eer, fit_threshold
from eval.support.console import note, warn
from eval.support.errors import InputError
from eval.support.files import PathLike
from stepup.data.dataset import load_dataset
from stepup.data.metadata import some
from stepup.data.protocol import competition_claims, validation_trials
from stepup.data.strides import Strides
from stepup.experiment.backends import candidate_scores
from stepup.hardware import find_hardware
from stepup.models import RecipeLike
from stepup.models.checkpoint import load_checkpoint, weights_key
from stepup.models.embed import BATCH_SIZE, embed_blocks
from stepup.models.prepared import prepare
from submissions import Submission, Validation, claims_fingerprint, write_submission

TOP_K = (100, 200, 400)


@dataclass(frozen=True)
class Candidate:
    name: str
    path: Path
    val_eer: float | None
    threshold: float


def make_submissions(
    dataset_root: PathLike,
    checkpoint: PathLike,
    output_dir: PathLike,
    *,
    top_k: Sequence[int] = TOP_K,
    cohort_size: int | None = None,
    threshold: float | None = None,
    batch_size: int = BATCH_SIZE,
    num_workers: int | None = None,
    device: str = "auto",
    float32: bool = False,
    recipe: RecipeLike | None = None,
) -> list[Candidate]:
    """Write the zips, each with a threshold fitted on the validation people. Returns them best first."""
    top_k = sorted(set(top_k))
    if not top_k or top_k[0] < 2 or batch_size < 1 or (cohort_size is not None and cohort_size < 2):
        raise InputError("a size is out of range", "Use a --top-k and --cohort-size from 2, and a --batch-size from 1")
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"the threshold {threshold} is outside [0, 1]", "Give one on the scores' scale, or none")
    saved, dataset = load_checkpoint(checkpoint, recipe), load_dataset(dataset_root)
    references, probes = dataset.competition()
    if seen := sorted(set(references.people) & {*saved.training_people, *saved.validation_people}):
        cause = f"was trained or validated on people {some(seen)}, who are enrolled in {dataset_root}"
        raise InputError(cause, "Train on this data set's own training folder", checkpoint)
    cohort = dataset.training.of_people(saved.training_people).sample(cohort_size)
    held_out = dataset.training.of_people(saved.validation_people)
    if len(cohort) < 2 or (len(held_out.people) < 2 and threshold is None):
        cause = f"lacks the people that {checkpoint} was trained and validated on"
        raise InputError(cause, "Use the data set that trained it", dataset_root)
    trials = validation_trials(held_out) if len(held_out.people) >= 2 else None
    hardware, model = find_hardware(device, float32), saved.model()
    if top_k[-1] > len(cohort):
        warn(f"The cohort has {len(cohort)} strides, so any higher --top-k uses them all.")
    prepare([cohort, references, probes, *([trials.strides] if trials else [])], [saved.recipe.view], num_workers)

    def embedded(name: str, strides: Strides) -> np.ndarray:
        if hardware.leads:
            note(f"{name}: {len(strides):,} strides")
        return np.concatenate(list(embed_blocks(model, saved.recipe.view, strides, hardware, batch_size)))

    of_cohort, of_references = embedded("Cohort", cohort), embedded("References", references)
    of_probes = embedded("Probes", probes)
    of_trials = embedded("Validation", trials.strides) if trials else of_probes[:0]
    if not hardware.leads:
        return []
    claims = competition_claims(references, probes)
    scored = candidate_scores(of_references, of_probes, claims, of_cohort, top_k, hardware.device)
    validated = (
        candidate_scores(of_trials, of_trials, trials.claims, of_cohort, top_k, hardware.device) if trials else {}
    )

    candidates = []
    provenance = {"recipe": saved.recipe.name, "weights": weights_key(saved.weights), "cohort": len(cohort)}
    for name, scores in scored.items():
        validation, val_eer, chosen = None, None, threshold
        if trials:
            validation = Validation(trials.labels, validated[name], trials.people, trials.claimed, trials.fingerprint)
            val_eer = eer(trials.labels, validated[name])
        if chosen is None:
            assert validation is not None
            chosen = fit_threshold(validation.labels, validation.scores)
        candidate = Candidate(name, Path(output_dir) / f"{name}.zip", val_eer, chosen)
        made = Submission(scores, chosen, provenance | {"scoring": name}, claims_fingerprint(probes.person), validation)
        write_submission(candidate.path, made)
        candidates.append(candidate)
    return sorted(candidates, key=lambda candidate: candidate.val_eer or 0)
