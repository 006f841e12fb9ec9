"""`run`: from a data set to the best submission that the minutes, the steps or a plan allow."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eval.report import page_kind
from eval.support.console import note
from eval.support.errors import InputError
from eval.support.files import PathLike, require_writable
from eval.support.origin import record_origin
from stepup.data.check import load_checked
from stepup.data.dataset import Dataset, feet_of_edition
from stepup.data.fingerprints import dataset_key
from stepup.data.resemblance import require_resemblance
from stepup.experiment.earlier import kept_estimates
from stepup.experiment.ensemble import Ensemble
from stepup.experiment.estimate import Figures
from stepup.experiment.member import limited_threads
from stepup.experiment.opening import ELSEWHERE, by_name, open_plan, planned_feet, recipes_of
from stepup.experiment.plan import PLAN_FILE, Plan
from stepup.experiment.recording import record_run
from stepup.experiment.report.build import write_page
from stepup.experiment.report.document import REPORT_KIND
from stepup.experiment.results import OTHER_PROBES_SUBMISSION, REPORT, SUBMISSION, SYSTEM, write_results
from stepup.experiment.rounds import train_members
from stepup.experiment.workers import Workers, default_workers, others_serving, serve_main_process, threads_per_member
from stepup.hardware import Hardware, find_hardware
from stepup.models.catalogue import RecipeLike, as_recipes, recipe_option
from stepup.models.checkpoint import tensor_file
from stepup.models.description import describe_recipe
from stepup.models.prepared import prepare
from stepup.models.recipe import Recipe
from stepup.training.record import RECORD, RECORD_FILE
from stepup.training.train import exclusive_folder
from submissions.provenance import submission_kind

RECIPES = ("force", "kinetics", "timing", "compact-small", "temporal")
# A training step of `reference` takes 9 GB.
REFERENCE_GPU_BYTES = 15e9


@dataclass(frozen=True)
class RunResult:
    """What `run` wrote and found.

    Attributes:
        submission: The zip. None for a data set without references and probes.
        report: The HTML page.
        system: The fitted system, for `load_system`.
        members: How many members the plan has.
        estimates: For each recipe and for "fusion", the figures to expect on new people. They are measured on training
            people whom neither the models nor the choices were fitted on.
        seconds: How long this call took.
        plan: The plan, which repeats the run exactly.
        enrolled_fmr: The percentage of claims among the enrolled people's references that are accepted.
        ended: With minutes, why training ended: "time", "no gain", "too large" or "nothing to train".
    """

    submission: Path | None
    report: Path
    system: Path
    members: int
    estimates: dict[str, Figures]
    seconds: float
    plan: Path
    enrolled_fmr: float | None = None
    ended: str | None = None


def _default_recipes(hardware: Hardware, steps: int | None) -> list[str]:
    # A run by steps tries no larger sizes by itself, so it gets the first of them here.
    recipes = [*RECIPES, "compact"] if steps else list(RECIPES)
    return [*recipes, "reference"] if hardware.gpu_bytes >= REFERENCE_GPU_BYTES else recipes


def _require_valid_options(
    minutes: float | None, steps: int | None, plan: PathLike | None, at_once: int | None
) -> None:
    if sum(option is not None for option in (minutes, steps, plan)) > 1:
        raise InputError("--minutes, --steps and --plan each set the length of the run", "Give only one of them")
    for name, value in (("minutes", minutes), ("steps", steps), ("members-at-once", at_once)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name} is {value}", "Give a number above zero")


def _require_own_outputs(folder: Path) -> None:
    outputs = {name: submission_kind("run") for name in (SUBMISSION, OTHER_PROBES_SUBMISSION)}
    outputs |= {SYSTEM: tensor_file("system"), REPORT: page_kind(REPORT_KIND), RECORD_FILE: RECORD}
    if not (folder / PLAN_FILE).exists() and any((folder / name).exists() for name in (*outputs, "members")):
        raise InputError("holds results that this run would replace", ELSEWHERE, folder)
    for name, kind in outputs.items():
        require_writable(folder / name, kind)


def _adds_members(planned: Plan, recipes: dict[str, Recipe], minutes: float | None, steps: int | None) -> bool:
    if recipes.keys() != planned.recipes.keys() or (minutes or 0) > (planned.timing.minutes or 0):
        return True
    trains = any(recipe.trains for recipe in recipes.values())
    return trains and steps is not None and all(member.steps != steps for member in planned.members)


def _kept_result(zip_path: Path | None, folder: Path, planned: Plan, estimates: dict[str, Figures]) -> RunResult:
    plan_path = folder / PLAN_FILE
    note(f"This finished run of an earlier release keeps its scores. For the present back end, add --plan {plan_path}")
    return RunResult(zip_path, folder / REPORT, folder / SYSTEM, len(planned.members), estimates, 0.0, plan_path)


def _record_start(planned: Plan, dataset: Dataset, recipes: dict[str, Recipe], **options: Any) -> dict[str, Any]:
    """Put the recipes and this start's command in the plan. Returns the record of that command."""
    origin = record_origin("run", {"dataset_root": dataset.root.resolve(), **options}, dataset_key(dataset))
    planned.recipes = {name: describe_recipe(recipe) for name, recipe in recipes.items()} | planned.recipes
    if origin not in planned.origins:
        planned.origins.append(origin)
    return origin


def _finish(dataset: Dataset, ensemble: Ensemble, hardware: Hardware, use_other_probes: bool) -> RunResult:
    note("Choosing back ends, weights and the threshold")
    folder, planned = ensemble.folder, ensemble.plan
    with limited_threads(planned.threads):
        outcome = write_results(ensemble, hardware, use_other_probes)
        record_run(dataset, ensemble, outcome, hardware)
    write_page(folder)
    submission = folder / (OTHER_PROBES_SUBMISSION if use_other_probes else SUBMISSION)
    return RunResult(
        submission=submission if ensemble.competition else None,
        report=folder / REPORT,
        system=folder / SYSTEM,
        members=len(planned.members),
        estimates=outcome.estimates,
        seconds=0.0,
        plan=folder / PLAN_FILE,
        enrolled_fmr=outcome.scorer.enrolled_fmr,
        ended=planned.timing.ended,
    )


def run(
    dataset_root: PathLike,
    output_dir: PathLike,
    minutes: float | None = None,
    *,
    steps: int | None = None,
    plan: PathLike | None = None,
    folds: int | None = None,
    edition: int | None = None,
    recipes: Sequence[RecipeLike] | None = None,
    use_other_probes: bool = False,
    seed: int | None = None,
    device: str = "auto",
    num_workers: int | None = None,
    members_at_once: int | None = None,
    compare: bool = True,
    started: float | None = None,
) -> RunResult:
    """Train and fuse several members, and write `submission.zip`, `report.html`, `system.pt` and `plan.json`.

    Give at most one of `minutes` (30 by default), `steps` for each member, and the `plan` of an earlier run. The same
    call resumes a run that was stopped. More minutes, other steps or another recipe extend a finished one.

    Args:
        dataset_root: The data set. Without references and probes, everything but the zip is written.
        output_dir: The run's folder.
        minutes: The time for everything, preparation included.
        steps: The training steps of each member. The result is then the same every time.
        plan: The `plan.json` of a run to repeat.
        folds: Hold out every training person once, in this many folds. By default four folds hold 15 people at most.
        edition: 2025 for single footsteps, 2026 for strides. By default as the references are, or else 2026.
        recipes: Names, files or `Recipe` objects. A new run uses only these, and an existing one adds them. By default
            a run starts with five small recipes, on a GPU also `reference`, and adds larger ones as the minutes allow.
        use_other_probes: Also write a zip whose scores depend on the other probes, and return that one.
        seed: It draws the folds and seeds the members. 1337 by default.
        device: "auto", "cpu", "cuda", "cuda:1" and so on.
        num_workers: How many workers prepare the data. By default, one per core.
        members_at_once: How many members train side by side. By default, one per core or group of cores.
        compare: Refuse references and probes that seem mirrored, upside down or faulty beside the training data.
        started: The `time.monotonic()` from which the minutes count. By default, now.

    Returns:
        The paths of the outputs, and the error rates to expect on new people.

    Raises:
        InputError: The data set, a recipe or the plan is wrong, or `output_dir` holds other results.
    """
    started, folder, hardware = started or time.monotonic(), Path(output_dir), find_hardware(device)
    plan_path, asked = folder / PLAN_FILE, as_recipes(recipes)
    _require_valid_options(minutes, steps, plan, members_at_once)
    if not hardware.is_main_process:
        serve_main_process(hardware)
        return RunResult(None, folder / REPORT, folder / SYSTEM, 0, {}, time.monotonic() - started, plan_path)

    with others_serving(hardware), ExitStack() as held:
        dataset = load_checked(dataset_root).with_feet(feet_of_edition(edition) or planned_feet(plan or plan_path))
        training, given = dataset.training, by_name(asked, dataset.training.feet_per_sample)
        competition = dataset.competition() if dataset.references or use_other_probes else ()
        if compare:
            require_resemblance(dataset)
        held.enter_context(exclusive_folder(folder))
        _require_own_outputs(folder)

        threads = threads_per_member(hardware)
        planned = open_plan(training, plan_path, plan, given, seed=seed, folds=folds, threads=threads)
        if not (planned.members or given):
            given = by_name(_default_recipes(hardware, steps), training.feet_per_sample)
            planned.timing.tries_sizes = True
        chosen = recipes_of(planned, given, Path(plan or plan_path))
        lacks_zip = use_other_probes and not (folder / OTHER_PROBES_SUBMISSION).exists()
        is_extended = plan or lacks_zip or _adds_members(planned, chosen, minutes, steps)
        if not is_extended and (kept := kept_estimates(dataset, folder, planned, list(chosen.values()), device)):
            zip_path = folder / (OTHER_PROBES_SUBMISSION if use_other_probes else SUBMISSION) if competition else None
            return replace(_kept_result(zip_path, folder, planned, kept), seconds=time.monotonic() - started)

        length = {"minutes": minutes, "steps": steps, "plan": plan and Path(plan)}
        names = list(map(recipe_option, asked)) or None
        origin = _record_start(
            planned, dataset, chosen, **length, folds=folds, edition=edition, recipe=names, seed=planned.seed
        )
        workers = Workers(hardware, members_at_once or default_workers(hardware, planned.threads))
        people = f"{len(training.people)} training people in {len(planned.folds)} folds"
        note(f"Running {', '.join(chosen)} on {people}, {workers.count} at once on {hardware}")
        prepare([training, *competition], [recipe.view for recipe in chosen.values()], num_workers)
        ensemble = Ensemble(dataset, folder, planned, chosen, origin, started, num_workers)
        with closing(workers), limited_threads(planned.threads):
            train_members(ensemble, workers, list(given), minutes, steps)
        ensemble.save_plan()
        result = _finish(dataset, ensemble, hardware, use_other_probes)
    return replace(result, seconds=time.monotonic() - started)
