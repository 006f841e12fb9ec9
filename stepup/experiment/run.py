"""`run`: from a data set to the best submission that the minutes, the steps or a plan allow."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eval.report import page_kind
from eval.support.console import note
from eval.support.errors import InputError
from eval.support.files import PathLike, require_writable
from eval.support.origin import record_origin
from stepup.data.check import load_checked
from stepup.data.dataset import Dataset, feet_of_edition
from stepup.data.fingerprints import dataset_key, strides_key
from stepup.data.protocol import competition_claims
from stepup.data.resemblance import require_resemblance
from stepup.experiment.ensemble import Ensemble
from stepup.experiment.estimate import FUSION, Figures, figures
from stepup.experiment.member import limited_threads
from stepup.experiment.opening import ELSEWHERE, by_name, load_plan, planned_feet, recipes_of
from stepup.experiment.plan import Plan, Timing, deal_folds, read_plan_file
from stepup.experiment.recording import record_run
from stepup.experiment.report.build import write_page
from stepup.experiment.report.document import REPORT_KIND
from stepup.experiment.results import OTHER_PROBES_SUBMISSION, SUBMISSION, write_results
from stepup.experiment.rounds import train_members
from stepup.experiment.system import load_system
from stepup.experiment.workers import Workers, default_workers, others_serving, serve_main_process, threads_per_member
from stepup.hardware import Hardware, find_hardware
from stepup.models.catalogue import RecipeLike, as_recipes, recipe_option
from stepup.models.checkpoint import tensor_file
from stepup.models.description import describe_recipe
from stepup.models.prepared import prepare
from stepup.models.recipe import Recipe
from stepup.training.record import RECORD, RECORD_FILE
from stepup.training.train import DEFAULT_SEED, sole_writer
from submissions import read_submission
from submissions.provenance import submission_kind

RECIPES = ("profile", "compact", "temporal")
REFERENCE_GPU_BYTES = 15e9


@dataclass(frozen=True)
class RunResult:
    # None for a data set without references and probes.
    submission: Path | None
    report: Path
    system: Path
    members: int
    # For each recipe and the fusion, on training people whom neither the models nor the choices were fitted on.
    estimates: dict[str, Figures]
    seconds: float
    plan: Path
    # The percentage of claims among the enrolled people's references that are accepted. It needs no truth.
    enrolled_fmr: float | None = None
    # With minutes, why training ended: "time", "no gain" or "nothing to train".
    ended: str | None = None


def _require_sound(minutes: float | None, steps: int | None, plan: PathLike | None, at_once: int | None) -> None:
    if sum(option is not None for option in (minutes, steps, plan)) > 1:
        raise InputError("--minutes, --steps and --plan each set the length of the run", "Give only one of them")
    for name, value in (("minutes", minutes), ("steps", steps), ("members-at-once", at_once)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name} is {value}", "Give a number above zero")


def _require_own_outputs(folder: Path) -> None:
    outputs = {name: submission_kind("run") for name in (SUBMISSION, OTHER_PROBES_SUBMISSION)}
    outputs |= {"system.pt": tensor_file("system"), "report.html": page_kind(REPORT_KIND), RECORD_FILE: RECORD}
    if not (folder / "plan.json").exists() and any((folder / name).exists() for name in (*outputs, "members")):
        raise InputError("holds results that this run would replace", ELSEWHERE, folder)
    for name, kind in outputs.items():
        require_writable(folder / name, kind)


def _open_plan(
    dataset: Dataset,
    own: Path,
    named: PathLike | None,
    given: dict[str, Recipe],
    hardware: Hardware,
    **asked: int | None,
) -> Plan:
    """The plan in the run's `own` file, or the one that the user `named`, or a new one without members."""
    data, seed, folds = strides_key(dataset.training), asked["seed"], asked["folds"]
    found = [load_plan(Path(path), dataset.training, data, given) for path in (named, own.exists() and own) if path]
    if not found:
        seed = DEFAULT_SEED if seed is None else seed
        return Plan(data, seed, deal_folds(dataset.training.people, seed, folds), threads_per_member(hardware))
    plan, saved = found[0], found[-1]
    changed = ["seed"] * (seed not in (None, plan.seed))
    changed += ["folds"] * bool(
        folds and (len(plan.folds), sum(map(len, plan.folds))) != (folds, len(dataset.training.people))
    )
    if changed:
        raise InputError(
            f"is a plan with other {' and '.join(changed)}", f"Leave that out. Or: {ELSEWHERE}", named or own
        )
    # Recipes may have been added to the named plan when it was first run in this folder.
    added = [member for member in saved.members if member.recipe not in plan.recipes and member.recipe in given]
    if (plan.folds, plan.threads) != (saved.folds, saved.threads) or not set(saved.members) <= {*plan.members, *added}:
        raise InputError(f"holds a run with another plan than {named}", ELSEWHERE, own.parent)
    if named:
        recipes_of(saved, recipes_of(plan, given, Path(named)), own)
        plan.timing = Timing(seconds_used=saved.timing.seconds_used if own.exists() else 0.0)
    return plan


def _stored_version_1(dataset: Dataset, folder: Path, recipes: dict[str, Recipe], device: str) -> Figures | None:
    """The estimate of a finished run of format version 1, if its zip is still what its system gives for this data."""
    if not (dataset.references and all((folder / name).exists() for name in (SUBMISSION, "system.pt", "report.html"))):
        return None
    if read_plan_file(folder / "plan.json")["format_version"] != 1:
        return None
    stored, system = read_submission(folder / SUBMISSION), load_system(folder, device, list(recipes.values()))
    sides, system = dataset.competition(), replace(system, hardware=system.hardware.alone)
    scores = system.scorer.scores(
        system.transformed(sides[0]), system.transformed(sides[1]), competition_claims(*sides)
    )
    is_current = scores.shape == stored.scores.shape and np.allclose(scores, stored.scores, atol=1e-3)
    return figures(stored.validation) if is_current and stored.validation else None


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
        folds: Hold out every training person once, in this many folds. By default four folds hold 15 people at most.
        edition: 2025 for single footsteps, 2026 for strides. By default as the references are, or else 2026.
        recipes: Names, files or `Recipe` objects. By default profile, compact and temporal, and on a GPU reference too.
        use_other_probes: Also write a zip whose scores depend on the other probes, and return that one.
        seed: 1337 by default.
        members_at_once: By default one per core or group of cores. It does not change the members of a given plan.
        compare: Refuse references and probes that seem mirrored, upside down or faulty beside the training data.
        started: The `time.monotonic()` from which the minutes count. By default, now.

    Raises:
        InputError: The data set, a recipe or the plan is wrong, or `output_dir` holds other results.
    """
    started, folder, hardware = started or time.monotonic(), Path(output_dir), find_hardware(device)
    plan_path, report, system = folder / "plan.json", folder / "report.html", folder / "system.pt"
    _require_sound(minutes, steps, plan, members_at_once)
    asked = as_recipes(recipes)
    if not hardware.is_main_process:
        serve_main_process(hardware)
        return RunResult(None, report, system, 0, {}, time.monotonic() - started, plan_path)

    with others_serving(hardware), ExitStack() as held:
        dataset = load_checked(dataset_root).with_feet(feet_of_edition(edition) or planned_feet(plan or plan_path))
        feet = dataset.training.feet_per_sample
        given = by_name(asked, feet)
        competition = dataset.competition() if dataset.references or use_other_probes else ()
        if compare:
            require_resemblance(dataset)
        held.enter_context(sole_writer(folder))
        _require_own_outputs(folder)
        planned = _open_plan(dataset, plan_path, plan, given, hardware, seed=seed, folds=folds)
        if not (planned.members or given):
            given = by_name((*RECIPES, "reference") if hardware.gpu_bytes >= REFERENCE_GPU_BYTES else RECIPES, feet)
        chosen = recipes_of(planned, given, Path(plan or plan_path))
        has_more = chosen.keys() != planned.recipes.keys() or (minutes or 0) > (planned.timing.minutes or 0)
        is_extended = has_more or steps or plan or use_other_probes
        if not is_extended and (stored := _stored_version_1(dataset, folder, chosen, device)):
            note(f"This finished run keeps its scores. To adapt them to the enrolled people, add --plan {plan_path}")
            kept = len(planned.members), {FUSION: stored}, time.monotonic() - started, plan_path
            return RunResult(folder / SUBMISSION, report, system, *kept)

        options = {
            "dataset_root": dataset.root.resolve(),
            "minutes": minutes,
            "steps": steps,
            "plan": plan and Path(plan),
            "folds": folds,
            "edition": edition,
            "recipe": list(map(recipe_option, asked)) or None,
            "seed": planned.seed,
        }
        origin = record_origin("run", options, dataset_key(dataset))
        planned.recipes = {name: describe_recipe(recipe) for name, recipe in chosen.items()} | planned.recipes
        planned.origins += [origin] * (origin not in planned.origins)
        workers = Workers(hardware, members_at_once or default_workers(hardware, planned.threads))
        people = f"{len(dataset.training.people)} training people in {len(planned.folds)} folds"
        note(f"Running {', '.join(chosen)} on {people}, {workers.count} at once on {hardware}")
        prepare([dataset.training, *competition], [recipe.view for recipe in chosen.values()], num_workers)
        ensemble = Ensemble(dataset, folder, planned, chosen, origin, started)
        with closing(workers), limited_threads(planned.threads):
            train_members(ensemble, workers, list(given), minutes, steps)
        ensemble.save_plan()

        note("Choosing back ends, weights and the threshold")
        with limited_threads(planned.threads):
            outcome = write_results(ensemble, hardware, use_other_probes)
            record_run(dataset, ensemble, outcome, hardware)
        write_page(folder)
    submission = folder / (OTHER_PROBES_SUBMISSION if use_other_probes else SUBMISSION) if competition else None
    found = len(planned.members), outcome.estimates, time.monotonic() - started, plan_path
    return RunResult(submission, report, system, *found, outcome.scorer.enrolled_fmr, planned.timing.ended)
