"""`tune`: search a recipe's settings with Optuna, and measure the gain on people whom the search never saw."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from eval import eer, paired_difference
from eval.report import page_kind
from eval.support.console import format_interval, note
from eval.support.errors import InputError
from eval.support.files import PathLike, require_writable
from stepup.data.check import load_checked
from stepup.data.dataset import feet_of_edition
from stepup.data.fingerprints import strides_key
from stepup.data.layout import MARKER
from stepup.experiment.choice import soft_error
from stepup.experiment.rehearsal import GallerySize, Rehearsal
from stepup.experiment.rounds import CLOSING_SECONDS, USUAL_PASSES
from stepup.experiment.tuning.outputs import PAGE_KIND, TUNED_RECIPE, base_of, write_page, write_recipe
from stepup.experiment.tuning.space import search_space, with_settings
from stepup.experiment.tuning.trial import TrialSetup
from stepup.hardware import find_hardware
from stepup.models.catalogue import RecipeLike, find_recipe
from stepup.models.description import describe_recipe
from stepup.models.own_code import same_setting
from stepup.models.prepared import prepare
from stepup.models.recipe import Recipe
from stepup.training.batches import steps_per_epoch
from stepup.training.stepper import Stepper
from stepup.training.train import DEFAULT_SEED

# Release 0.2 scored trials with another back end. Its study stays in the storage, and its best trial is tried again.
STUDY, EARLIER_STUDY, STUDY_VERSION = "stepup-gait-2", "stepup-gait", 1
# This share of the people guides the search, as many are set aside, and the others are trained on.
HELD_OUT_SHARE, FEWEST_PEOPLE = 0.2, 8
# Unless their steps are given, trials are sized so that about this many whole ones fit into the minutes.
WHOLE_TRIALS, FEWEST_STEPS = 16, 20
# A trial is scored after each third of its steps, and stops there if it is behind most earlier ones.
STAGES, RANDOM_TRIALS = 3, 5
# The final comparison takes two trainings on more people, of which one may have a larger model.
FINAL_TRIALS = 3


@dataclass(frozen=True)
class TuneResult:
    """What `tune` wrote and found. Error rates are in percent, on the people who were set aside.

    Attributes:
        recipe: The file `best.toml`.
        report: The HTML page.
        trials: How many trials the study holds.
        settings: The best value of each setting that was searched.
        set_aside: The IDs of the people whom the search never saw.
        start_eer: The EER of the starting recipe.
        tuned_eer: The EER of the best recipe.
        difference_interval: The 95% interval of the tuned EER minus the starting one.
    """

    recipe: Path
    report: Path
    trials: int
    settings: dict[str, Any]
    set_aside: list[int]
    start_eer: float
    tuned_eer: float
    difference_interval: tuple[float, float]

    def __str__(self) -> str:
        low, high = self.difference_interval
        verdict = "a clear gain" if high < 0 else "a clear loss" if low > 0 else "no clear difference"
        return (
            f"On {len(self.set_aside)} people whom the search never saw, the EER went from {self.start_eer:.2f}% to "
            f"{self.tuned_eer:.2f}%: {verdict} (95% interval {format_interval((low, high), signed=True)})."
        )


def _open_study(folder: Path, storage: str | None, inputs: dict[str, Any]) -> optuna.Study:
    journal = str(folder / "study.journal")
    folder.mkdir(parents=True, exist_ok=True)
    if not storage and Path(journal).exists() and not Path(journal).read_bytes().startswith(b'{"op_code"'):
        raise InputError("is not the journal of a search", "Choose another --output-dir", journal)
    try:
        place = storage or JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal)))
        pruner = optuna.pruners.MedianPruner(n_startup_trials=RANDOM_TRIALS)
        study = optuna.create_study(storage=place, study_name=STUDY, pruner=pruner, load_if_exists=True)
        has_earlier = "inputs" not in study.user_attrs and EARLIER_STUDY in optuna.get_all_study_names(place)
        earlier = optuna.load_study(study_name=EARLIER_STUDY, storage=place) if has_earlier else None
    except Exception as error:  # Each database driver has errors of its own.
        remedy = "Give a --storage URL that Optuna can open, or choose another --output-dir"
        raise InputError(f"the study cannot be opened ({type(error).__name__})", remedy) from error
    saved = (earlier or study).user_attrs.get("inputs", inputs)
    if changed := [name for name in inputs if not same_setting(saved.get(name), inputs[name])]:
        raise InputError(f"holds a search with other {' and '.join(changed)}", "Choose another --output-dir", folder)
    study.set_user_attr("inputs", inputs)
    if earlier and earlier.get_trials(states=[TrialState.COMPLETE]):
        study.set_user_attr("earlier best", earlier.best_params)
    return study


def _steps_that_fit(recipe: Recipe, search: TrialSetup, seconds: float) -> int:
    stepper = Stepper(recipe, search.training, search.hardware, search.seed)
    times: list[float] = []
    while len(times) < 2 or (len(times) < FEWEST_STEPS and sum(times) < seconds / 2):
        started = time.monotonic()
        stepper(len(times), recipe.lr).item()
        times.append(time.monotonic() - started)
    most = (recipe.epochs or USUAL_PASSES) * steps_per_epoch(len(search.training), recipe.batch_size)
    return int(min(most, max(FEWEST_STEPS, seconds / np.median(times[1:]))))


def _steps_of(candidate: Recipe, start: Recipe, steps: int) -> int:
    """Every candidate sees as many strides as the start does in `steps`."""
    return max(STAGES, steps * start.batch_size // candidate.batch_size)


def _try_one(study: optuna.Study, start: Recipe, search: TrialSetup, steps: int, deadline: float) -> None:
    trial = study.ask()
    # Seeded by its number, so that processes which share a study try different settings.
    study.sampler = optuna.samplers.TPESampler(
        n_startup_trials=RANDOM_TRIALS, seed=search.seed + trial.number, constant_liar=True
    )
    state, error = TrialState.FAIL, None
    try:
        for name, values in search_space(start)[0].items():
            if isinstance(values, optuna.distributions.CategoricalDistribution):
                trial.suggest_categorical(name, values.choices)
            else:
                trial.suggest_float(name, **{key: getattr(values, key) for key in ("low", "high", "log")})
        candidate = with_settings(start, trial.params)
        stages = search.stages(candidate, _steps_of(candidate, start, steps), STAGES, deadline)
        for stage, scores in enumerate(stages, 1):
            if scores is None:
                break
            trial.report(found := 100 * soft_error(search.rehearsal.labels, scores), stage)
            if stage == STAGES:
                state, error = TrialState.COMPLETE, found
            elif deadline < math.inf and trial.should_prune():
                state = TrialState.PRUNED
                break
    except InputError as fault:
        if deadline == math.inf:
            raise
        note(f"Trial {trial.number + 1} cannot run: {fault}")
    finally:
        study.tell(trial, error, state)
    note(f"Trial {trial.number + 1}: " + ("stopped early" if error is None else f"smoothed EER {error:.2f}%"))


def _search(study: optuna.Study, start: Recipe, search: TrialSetup, steps: int, deadline: float, most: float) -> None:
    def finished() -> list[optuna.trial.FrozenTrial]:
        return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])

    if (own := search_space(start)[1]) not in [trial.params for trial in finished()]:
        # The starting recipe goes first, and to its end, so that the best is never worse than it.
        study.enqueue_trial(own)
        _try_one(study, start, search, steps, math.inf)
    if not finished():
        raise InputError(f"the recipe '{start.name}' gives NaN", "Lower its lr, and choose another --output-dir")
    if earlier_best := study.user_attrs.get("earlier best"):
        study.enqueue_trial(earlier_best, skip_if_exists=True)
    while sum(trial.state != TrialState.WAITING for trial in study.get_trials(deepcopy=False)) < most:
        usual = float(np.median([trial.duration.total_seconds() for trial in finished() if trial.duration]))
        if time.monotonic() + usual > (latest := deadline - FINAL_TRIALS * usual):
            return
        _try_one(study, start, search, steps, latest)


def tune(
    dataset_root: PathLike,
    output_dir: PathLike,
    recipe: RecipeLike = "compact",
    minutes: float = 30.0,
    *,
    steps: int | None = None,
    trials: int | None = None,
    storage: str | None = None,
    seed: int = DEFAULT_SEED,
    edition: int | None = None,
    device: str = "auto",
    num_workers: int | None = None,
) -> TuneResult:
    """Search for better settings of a recipe, and write `best.toml` and `report.html`.

    The same call continues the search for the same time again.

    Args:
        dataset_root: A data set with at least eight training people.
        output_dir: The folder for the study and its results.
        recipe: The recipe to start from: a name, a `.toml` or `.py` file, or a `Recipe`.
        minutes: The time for this call.
        steps: Training steps per trial, at the recipe's own batch size. By default about 16 trials fit in the minutes.
        trials: Stop when the study holds this many.
        storage: An Optuna storage URL that several machines share. By default, a file in `output_dir`.
        seed: It splits the people and seeds the trials.
        edition: 2025 for single footsteps, or 2026 for strides. By default that of the references, or else 2026.
        device: "auto", "cpu", "cuda", "cuda:1" and so on.
        num_workers: How many workers prepare the data. By default, one per core.

    Returns:
        The best settings, and their gain on people whom the search never saw.

    Raises:
        InputError: If the recipe has nothing to train, there are too few people, or the study had other inputs.
    """
    deadline, folder = time.monotonic() + 60 * minutes - CLOSING_SECONDS, Path(output_dir)
    if not 0 < minutes < math.inf or min(steps or 1, trials or 1) < 1:
        raise InputError("--minutes, --steps or --trials is out of range", "Give a number above zero")
    best_path, page_path = folder / "best.toml", folder / "report.html"
    require_writable(best_path, TUNED_RECIPE)
    require_writable(page_path, page_kind(PAGE_KIND))
    dataset = load_checked(dataset_root).with_feet(feet_of_edition(edition))
    everyone, size = dataset.training, GallerySize.of(dataset.references)
    start = find_recipe(recipe).replace(feet=everyone.feet_per_sample)
    base = base_of(start, recipe, folder)
    if not start.trains:
        raise InputError(f"the recipe '{start.name}' has nothing to train", "Choose another --recipe")
    if len(everyone.people) < FEWEST_PEOPLE:
        raise InputError(f"has {len(everyone.people)} training people", f"A search needs {FEWEST_PEOPLE}", dataset.root)
    order = np.random.default_rng(seed).permutation(everyone.people)
    count = round(HELD_OUT_SHARE * len(order))
    set_aside, guiding, trained = (everyone.of_people(people) for people in np.split(order, [count, 2 * count]))
    search = TrialSetup(trained, Rehearsal(guiding, size), find_hardware(device).alone, seed)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    inputs = {
        "format version": STUDY_VERSION,
        "data": strides_key(everyone),
        "recipe": describe_recipe(start),
        "seed": seed,
    }
    study = _open_study(folder, storage, inputs | {"gallery": vars(size)})
    prepare([everyone], [start.view], num_workers)
    if "steps" not in study.user_attrs:
        found = steps or _steps_that_fit(start, search, (deadline - time.monotonic()) / (WHOLE_TRIALS + FINAL_TRIALS))
        study.set_user_attr("steps", study.user_attrs.get("steps", found))
    if steps not in (None, saved := study.user_attrs["steps"]):
        raise InputError(f"holds a search with trials of {saved} steps", "Leave out --steps", folder)
    note(f"Searching with trials of {saved:,} steps. {count} people guide the search, and {count} are set aside")
    _search(study, start, search, saved, deadline, trials or math.inf)

    best = with_settings(start, study.best_params).replace(name=f"{start.name}-tuned")
    remark = f"Found by 'stepup tune' in {len(study.trials)} trials of {saved} steps."
    write_recipe(best_path, best, base, remark)
    final = replace(search, training=everyone.of_people(order[count:]), rehearsal=Rehearsal(set_aside, size))
    before, after = (next(final.stages(one, _steps_of(one, start, saved), 1)) for one in (start, best))
    if before is None or after is None:
        raise InputError("the final training gave NaN", "Lower the lr in it, or continue the search", best_path)
    claims = final.rehearsal.claim_set
    gap = paired_difference(claims.labels, (after, 0), (before, 0), claims.people, claims.claimed)["eer"]
    errors = eer(claims.labels, before), eer(claims.labels, after), (gap.low, gap.high)
    result = TuneResult(best_path, page_path, len(study.trials), study.best_params, set_aside.people, *errors)
    simulated = (
        "These people are simulated. No figure here is a StepUP result." if (dataset.root / MARKER).exists() else None
    )
    write_page(page_path, study, search_space(start)[1], [str(result), remark], simulated)
    return result
