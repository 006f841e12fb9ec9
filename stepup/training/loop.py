"""The training loop that every recipe shares."""

import math
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from eval import require_disjoint
from eval.support.console import note, progress, warn
from eval.support.errors import InputError
from eval.support.files import FileInUseError, require_writable, write_text
from eval.support.kinds import Kind, marked
from stepup.data.fingerprints import strides_key
from stepup.data.strides import Strides
from stepup.hardware import Hardware
from stepup.models.checkpoint import Checkpoint, tensor_file
from stepup.models.description import describe_recipe
from stepup.models.recipe import DEFAULT_EPOCHS, Recipe
from stepup.training.stepper import BATCHES_CHECKED, Stepper, learned_nothing
from stepup.training.validation import Validator

SAVE_EVERY_SECONDS = 60
# Without `lr_gamma`, the learning rate rises during this share of the steps, and then falls.
WARM_UP_SHARE = 0.1
# A member of a run is validated at this many points, which are at least this many steps apart.
CURVE_POINTS, FEWEST_STEPS_PER_POINT = 5, 100
# The first steps set up libraries and memory, so they do not count towards the pace.
SET_UP_STEPS = 4
LOG = Kind("training log", (".log",), marked(rb"\A(epoch +\d+  step +\d+  loss [^\n]*\n)+\Z"))
MEASURES = {"claims": "val_eer", "all_pairs": "all_pairs_eer"}


@dataclass
class Progress:
    """Everything beside the learner that a resumed run needs."""

    step: int = 0
    seconds: float = 0.0
    loss_sum: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Any] | None = None

    @property
    def measured_step(self) -> int:
        return int(self.history[-1]["step"]) if self.history else 0


def _row_text(row: dict[str, float]) -> str:
    pairs = f"  all pairs {row['all_pairs_eer']:6.2f}%" if "all_pairs_eer" in row else ""
    start = "epoch {epoch:>3}  step {step:>6}  loss {loss:8.4f}  validation EER {val_eer:6.2f}%".format(**row)
    return f"{start}{pairs}  {row['seconds']:6.0f} s"


def require_own_outputs(folder: Path) -> None:
    for name in ("last.pt", "best.pt"):
        require_writable(folder / name, tensor_file("checkpoint"))
    require_writable(folder / "train.log", LOG)


class Training:
    """One model's training: for the recipe's epochs or, as a member of a run, for a number of `steps`."""

    def __init__(
        self,
        recipe: Recipe,
        training: Strides,
        validation: Strides,
        hardware: Hardware,
        seed: int,
        origin: dict[str, Any] | None = None,
        steps: int | None = None,
    ) -> None:
        require_disjoint(training.people, validation.people, "people")
        self.recipe, self.hardware, self.seed, self.origin = recipe, hardware, seed, origin or {}
        self.people, self.validation_people = training.people, validation.people
        self.stepper = Stepper(recipe, training, hardware, seed)
        self.learner, self.steps_per_epoch = self.stepper.learner, self.stepper.sampler.steps_per_epoch
        self.validator = Validator(validation, recipe, hardware, all_pairs=steps is None)
        self.measure = MEASURES[recipe.best_by if steps is None else "claims"]
        self.steps = steps or (recipe.epochs or DEFAULT_EPOCHS) * self.steps_per_epoch
        self.steps_per_point = self.steps_per_epoch
        if steps:
            self.steps_per_point = max(FEWEST_STEPS_PER_POINT, math.ceil(steps / CURVE_POINTS))
        self.data, self.progress = strides_key(training), Progress()
        # Steps that this process has timed, and the seconds that they took.
        self.timed_steps, self.timed_seconds = 0, 0.0

    def restore(self, last: Checkpoint) -> None:
        assert last.resume is not None
        self.learner.restore(last.weights, last.resume["learner"])
        self.progress = Progress(**last.resume["progress"])

    def learning_rate(self, step: int) -> float:
        if self.recipe.lr_gamma is not None:
            return self.recipe.lr * self.recipe.lr_gamma ** (step // self.steps_per_epoch)
        done = (step + 0.5) / self.steps
        return self.recipe.lr * min(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))

    def step(self, step: int) -> Tensor:
        return self.stepper(step, self.learning_rate(step))

    def _diverged(self) -> InputError:
        cause = f"the loss or the weights turned NaN by step {self.progress.step}; saved checkpoints are untouched"
        return InputError(cause, f"Train again with a rate under {self.recipe.lr:g} (--lr, or the recipe's lr)")

    def _weights(self) -> dict[str, Tensor]:
        return {name: tensor.cpu().clone() for name, tensor in self.learner.model.state_dict().items()}

    def _measured(self) -> Progress:
        """The progress with a row for the weights as they are now."""
        now = self.progress
        if now.step == now.measured_step:
            return now
        if (errors := self.validator(self.learner.model)) is None:
            raise self._diverged()
        loss, epoch = now.loss_sum / (now.step - now.measured_step), math.ceil(now.step / self.steps_per_epoch)
        row = {"epoch": epoch, "step": now.step, "loss": loss, **errors, "seconds": now.seconds}
        best = now.best
        # A tie goes to the later weights, which have trained longer.
        if best is None or row[self.measure] <= best[self.measure]:
            best = {**errors, "step": now.step, "weights": self._weights()}
        return replace(now, loss_sum=0.0, history=[*now.history, row], best=best)

    def _save(self, folder: Path, shown: Progress, final: bool = False) -> None:
        """`last.pt` goes first and holds the best weights too, so resuming can restore `best.pt`."""
        weights = self._weights()
        if not math.isfinite(self.progress.loss_sum) or not all(tensor.isfinite().all() for tensor in weights.values()):
            raise self._diverged()
        if not self.hardware.is_main_process:
            return
        resume = {
            "learner": self.learner.state(),
            "progress": vars(self.progress),
            "strides": self.data,
            "steps": self.steps,
            "recipe": describe_recipe(self.recipe),
        }
        people = self.people, self.validation_people
        last = Checkpoint(self.recipe, weights, *people, self.seed, shown.step, shown.history, resume, self.origin)
        _save_unless_in_use(last, folder / "last.pt", final)
        if shown.best:
            best = replace(last, weights=shown.best["weights"], step=shown.best["step"], resume=None)
            _save_unless_in_use(best, folder / "best.pt", final)
            try:
                write_text(folder / "train.log", "".join(f"{_row_text(row)}\n" for row in shown.history), LOG)
            except FileInUseError as error:
                warn(str(error))

    def _train_until(self, stop: int, deadline: float, advance: Any) -> None:
        """Take steps up to `stop`, or until it is time to save. Losses stay on the device, so a GPU never waits."""
        first, started, losses = self.progress.step, time.monotonic(), []
        timed_from = first, started
        for step in range(first, stop):
            losses.append(self.step(step))
            advance(self.hardware.is_main_process)
            if len(losses) == SET_UP_STEPS and not self.timed_steps and step + 1 < stop:
                self.hardware.synchronise()
                timed_from = step + 1, time.monotonic()
            elif time.monotonic() > min(deadline, started + SAVE_EVERY_SECONDS):
                break
        self.progress.loss_sum += torch.stack(losses).double().sum().item()
        self.progress.step += len(losses)
        self.progress.seconds += time.monotonic() - started
        self.timed_steps += self.progress.step - timed_from[0]
        self.timed_seconds += time.monotonic() - timed_from[1]
        has_had_loss = self.progress.loss_sum or self.progress.history
        if not has_had_loss and self.progress.step >= min(stop, BATCHES_CHECKED):
            raise learned_nothing(self.recipe)

    def _require_same_step(self, folder: Path) -> None:
        mine = torch.tensor([self.progress.step], device=self.hardware.device)
        if (self.hardware.gather(mine, self.hardware.world) != self.progress.step).any():
            remedy = "Copy the first machine's last.pt to all"
            raise InputError("is not at the same step on every machine", remedy, folder)

    def run(
        self, folder: Path, max_steps: int | None = None, seconds: float = math.inf, quiet: bool = False
    ) -> Progress:
        """Train to the end, to `max_steps` or for `seconds`. It saves each minute, and before each validation."""
        stop, deadline = min(self.steps, max_steps or self.steps), time.monotonic() + seconds
        self._require_same_step(folder)
        with progress(f"Training {self.recipe.name}", stop, self.progress.step) as advance:
            while True:
                step = self.progress.step
                is_point = step % self.steps_per_point == 0 or step == self.steps
                ends = step >= stop or (step > 0 and time.monotonic() > deadline)
                if ends or (is_point and step > self.progress.measured_step):
                    shown = self._measured()
                    if shown is not self.progress and self.hardware.is_main_process and not quiet:
                        note(_row_text(shown.history[-1]))
                    # A stop between two points is measured for the user, but must not change a resumed training.
                    self.progress = shown if is_point else self.progress
                    self._save(folder, shown, final=ends)
                    if ends:
                        return shown
                next_point = step - step % self.steps_per_point + self.steps_per_point
                self._train_until(min(stop, next_point), deadline, advance)
                self._save(folder, self.progress)


def _save_unless_in_use(checkpoint: Checkpoint, path: Path, final: bool) -> None:
    """On Windows, a program that holds the file open keeps it from being replaced. That must not end the training."""
    try:
        checkpoint.save(path)
    except FileInUseError:
        if final:
            checkpoint.save(spare := path.with_stem(f"{path.stem}-step{checkpoint.step}"))
            warn(f"{path} is open in another program, so the new one is {spare}. Rename it when that has ended.")
        else:
            warn(f"{path} is open in another program. It will be saved later.")
