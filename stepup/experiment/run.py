"""`run`: from a data set to the best submission that the minutes allow."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eval import fit_threshold
from eval.support.console import note, warn
from eval.support.errors import InputError
from eval.support.files import PathLike
from stepup.data.check import load_checked
from stepup.data.protocol import Claims, competition_claims
from stepup.experiment import plan
from stepup.experiment.backends import real_to_score
from stepup.experiment.choice import Choice, Fold, choices_without, choose
from stepup.experiment.ensemble import Ensemble, Fitted
from stepup.experiment.estimate import FUSION, WITH_OTHER_PROBES, Figures, as_validation, figures, held_out_margins
from stepup.experiment.other_probes import margins_from_batch
from stepup.experiment.report import write_report
from stepup.experiment.verifier import THRESHOLD, System
from stepup.hardware import Hardware, find_hardware
from stepup.models import RecipeLike, find_recipe
from stepup.models.prepared import prepare
from stepup.models.recipe import Recipe
from stepup.training.train import DEFAULT_SEED, sole_writer
from submissions import Submission, claims_fingerprint, write_submission

DEFAULT_MINUTES = 30.0
RECIPES = ("profile", "compact", "temporal")
REFERENCE_GPU_BYTES = 15e9


@dataclass(frozen=True)
class RunResult:
    submission: Path
    report: Path
    system: Path
    members: int
    # For each recipe and the fusion, on training people whom neither the models nor the choices were fitted on.
    estimates: dict[str, Figures]
    seconds: float


def _recipes(asked: Sequence[RecipeLike] | None, hardware: Hardware) -> list[Recipe]:
    default = (*RECIPES, "reference") if hardware.gpu_bytes >= REFERENCE_GPU_BYTES else RECIPES
    recipes = [find_recipe(recipe) for recipe in asked or default]
    names = [FUSION, WITH_OTHER_PROBES, *(recipe.name for recipe in recipes)]
    if len(set(names)) < len(names):
        raise InputError("two recipes have the same name, or one is named as the fusion is", "Give each its own name")
    return recipes


def _say_plan(jobs: Sequence[plan.Job], groups: Sequence[Sequence[int]], hardware: Hardware, seconds: float) -> None:
    note(f"Plan: {len(jobs)} members on {hardware}, in {len(groups)} folds of {len(groups[0])} held-out people")
    for name in dict.fromkeys(job.recipe for job in jobs):
        own = [job for job in jobs if job.recipe == name]
        steps = f"{own[0].steps:,} steps" if own[0].steps else "no training"
        note(f"  {len(own)} x {name}, {steps}: about {sum(job.seconds for job in own):.0f} s")
    if sum(job.seconds for job in jobs) > seconds and all(job.steps <= plan.EPOCHS for job in jobs):
        warn("Even this smallest plan will overrun. For a better score, give more --minutes and another --output-dir.")


def _from_batch(fitted: Sequence[Fitted], choice: Choice, pools: Sequence[np.ndarray], claims: Claims) -> np.ndarray:
    system = System([one.member for one in fitted], choice)
    return margins_from_batch(lambda refined: system.margins(pools, pools, refined), claims)


def _with_other_probes(
    fitted: Sequence[Fitted], folds: Sequence[Fold], choice: Choice, recipes: Sequence[str], claims: Claims
) -> tuple[np.ndarray, np.ndarray]:
    """Margins for the held-out people and for the claims, each over a threshold that other people set."""
    held_out = []
    for index, (fold, unseen) in enumerate(zip(folds, choices_without(folds, recipes), strict=True)):
        own = [one for one in fitted if one.job.fold == index]
        held_out.append(_from_batch(own, unseen, [one.held_out for one in own], fold.trials.claims))
    labels, margins = np.concatenate([fold.trials.labels for fold in folds]), np.concatenate(held_out)
    fold_of = np.repeat(np.arange(len(folds)), [len(part) for part in held_out])
    thresholds = np.array(
        [fit_threshold(labels[fold_of != index], margins[fold_of != index]) for index in range(len(folds))]
    )
    pools = [np.concatenate([one.references, one.probes]) for one in fitted]
    pooled = Claims(claims.enrolments, claims.probe + len(fitted[0].references), claims.target)
    return margins - thresholds[fold_of], _from_batch(fitted, choice, pools, pooled) - fit_threshold(labels, margins)


def run(
    dataset_root: PathLike,
    output_dir: PathLike,
    minutes: float | None = None,
    *,
    recipes: Sequence[RecipeLike] | None = None,
    use_other_probes: bool = False,
    seed: int = DEFAULT_SEED,
    device: str = "auto",
    num_workers: int | None = None,
) -> RunResult:
    """Write `submission.zip`, `report.html` and `system.pt` within `minutes` (30). Run again, it goes on."""
    started, folder, hardware = time.monotonic(), Path(output_dir), find_hardware(device)
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"--minutes is {minutes}", "Give a number above zero")
    if hardware.world > 1:
        raise InputError("run uses one process", "Start it without torchrun, which train and make-submissions take")
    chosen, dataset = _recipes(recipes, hardware), load_checked(dataset_root)
    ensemble, names = Ensemble(dataset, folder, chosen, hardware, seed), [recipe.name for recipe in chosen]
    references, probes = dataset.competition()
    with sole_writer(folder):
        jobs, minutes = ensemble.saved_plan(minutes) or ([], minutes or DEFAULT_MINUTES)
        deadline = started + 60 * minutes - plan.closing_seconds(sum(len(one.claims.probe) for one in ensemble.trials))
        note(f"Running {', '.join(names)} on {len(dataset.training.people)} training people, in {minutes:g} minutes")
        prepare([dataset.training, references, probes], [recipe.view for recipe in chosen], num_workers)
        if not jobs:
            jobs = ensemble.new_plan(deadline)
            ensemble.save_plan(jobs, minutes)
        _say_plan(jobs, ensemble.groups, hardware, deadline - time.monotonic())
        fitted = ensemble.fit_all(jobs, minutes, deadline)

        note("Choosing back ends, weights and the threshold")
        folds = [ensemble.fold(index, fitted) for index in range(len(ensemble.groups))]
        choice, claims = choose(folds, names), competition_claims(references, probes)
        used = [one for one in fitted if one.job.recipe in choice.weights]
        system = System([one.member for one in used], choice, hardware)
        held_out = held_out_margins(folds, names)
        if use_other_probes:
            held_out[WITH_OTHER_PROBES], margins = _with_other_probes(fitted, folds, choice, names, claims)
        else:
            margins = system.margins([one.references for one in used], [one.probes for one in used], claims)
        validation = as_validation(folds, held_out[WITH_OTHER_PROBES if use_other_probes else FUSION])
        provenance = {"command": "run", "shares": choice.shares, "seed": seed, "use_other_probes": use_other_probes}
        made = Submission(real_to_score(margins), THRESHOLD, provenance, claims_fingerprint(probes.person), validation)
        paths = folder / "submission.zip", folder / "report.html", folder / "system.pt"
        write_submission(paths[0], made)
        system.save(paths[2])
        estimates = {name: figures(as_validation(folds, margin)) for name, margin in held_out.items()}
        write_report(paths[1], dataset, fitted, folds, choice, held_out, estimates)
    return RunResult(*paths, len(fitted), estimates, time.monotonic() - started)
