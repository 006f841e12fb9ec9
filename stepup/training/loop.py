"""The training loop that every recipe shares."""

import math
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

import eval as evaluation
from eval.support.console import note, progress
from eval.support.errors import InputError
from eval.support.files import write_text
from eval.support.kinds import Kind, marked
from stepup.data.protocol import validation_trials
from stepup.data.strides import Strides
from stepup.experiment.backends import prototype_cosines
from stepup.hardware import Hardware, memory_advice, to_device
from stepup.models.checkpoint import Checkpoint
from stepup.models.embed import embed_rows
from stepup.models.prepared import Prepared, content_key, prepare
from stepup.models.recipe import Recipe
from stepup.training.augment import augment
from stepup.training.batches import Loader, Sampler
from stepup.training.learner import Learner

SAVE_EVERY_SECONDS = 60
WARM_UP_SHARE = 0.1
LOG = Kind("training log", (".log",), marked(rb"\A(epoch +\d+  step +\d+  loss [^\n]*\n)+\Z"))


@dataclass
class Progress:
    """Everything beside the learner that a resumed run needs."""

    step: int = 0
    seconds: float = 0.0
    loss_sum: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Any] | None = None


def _row_text(row: dict[str, float]) -> str:
    return (
        "epoch {epoch:>3}  step {step:>6}  loss {loss:8.4f}  validation EER {val_eer:6.2f}%  {seconds:6.0f} s".format(
            **row
        )
    )


class Training:
    """One model's training. With `steps_per_epoch`, an epoch is that long whatever the size of the data."""

    def __init__(
        self,
        recipe: Recipe,
        training: Strides,
        validation: Strides,
        hardware: Hardware,
        seed: int,
        workers: int | None = None,
        steps_per_epoch: int | None = None,
    ) -> None:
        evaluation.require_disjoint(training.people, validation.people, "people")
        self.recipe, self.hardware, self.seed = recipe, hardware, seed
        self.people, self.validation_people = training.people, validation.people
        self.learner = Learner(recipe, seed, hardware)
        self.trials = validation_trials(validation)
        prepare([training, self.trials.strides], [recipe.view], workers)
        self.validation = Prepared(self.trials.strides, recipe.view)
        self.loader = Loader(Prepared(training, recipe.view), hardware)
        self.sampler = Sampler(training, recipe, seed)
        self.owners = training.person
        self.steps_per_epoch = steps_per_epoch or self.sampler.steps_per_epoch
        self.steps = recipe.epochs * self.steps_per_epoch
        self.data, self.progress = content_key(training), Progress()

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
        rows = self.sampler.rows(step)
        mine, device = self.hardware.share(len(rows)), self.hardware.device
        seed = int(np.random.SeedSequence([self.seed, step]).generate_state(1)[0])
        with memory_advice(self.recipe.batch_size), torch.random.fork_rng([device] if device.type == "cuda" else []):
            # A user's model may draw random numbers too, and must draw the same ones when resumed.
            (torch.cuda if device.type == "cuda" else torch.default_generator).manual_seed(seed)
            people = to_device(self.owners[rows], device)
            strides = augment(self.loader(rows[mine]), self.recipe.augment, seed, people, mine)
            return self.learner.step(strides, people, self.learning_rate(step))

    def validate(self) -> float:
        rows = np.arange(len(self.trials.strides))
        embeddings = embed_rows(self.learner.model, self.validation, rows, self.hardware)
        if not np.isfinite(embeddings).all():
            raise self._diverged()
        return evaluation.eer(self.trials.labels, prototype_cosines(embeddings, embeddings, self.trials.claims))

    def _diverged(self) -> InputError:
        cause = f"the loss or the weights turned NaN by step {self.progress.step}; saved checkpoints are untouched"
        return InputError(cause, f"Train again with a rate under {self.recipe.lr:g} (--lr, or the recipe's lr)")

    def _weights(self) -> dict[str, Tensor]:
        return {name: tensor.cpu().clone() for name, tensor in self.learner.model.state_dict().items()}

    def _measured(self) -> Progress:
        """The progress with a row for the weights as they are now."""
        now = self.progress
        epoch = math.ceil(now.step / self.steps_per_epoch)
        loss = now.loss_sum / (now.step - (epoch - 1) * self.steps_per_epoch)
        row = {"epoch": epoch, "step": now.step, "loss": loss, "val_eer": self.validate(), "seconds": now.seconds}
        best = now.best
        # A tie goes to the later weights, which have trained longer.
        if best is None or row["val_eer"] <= best["val_eer"]:
            best = {"val_eer": row["val_eer"], "step": now.step, "weights": self._weights()}
        return replace(now, loss_sum=0.0, history=[*now.history, row], best=best)

    def _save(self, folder: Path, shown: Progress) -> None:
        """`last.pt` goes first and holds the best weights too, so resuming mends `best.pt` after a kill."""
        weights = self._weights()
        if not math.isfinite(self.progress.loss_sum) or not all(tensor.isfinite().all() for tensor in weights.values()):
            raise self._diverged()
        if not self.hardware.leads:
            return
        resume = {"learner": self.learner.state(), "progress": vars(self.progress), "data": self.data}
        last = Checkpoint(
            self.recipe, weights, self.people, self.validation_people, self.seed, shown.step, shown.history
        )
        replace(last, resume=resume).save(folder / "last.pt")
        if shown.best:
            replace(last, weights=shown.best["weights"], step=shown.best["step"]).save(folder / "best.pt")
            write_text(folder / "train.log", "".join(f"{_row_text(row)}\n" for row in shown.history), LOG)

    def run(self, folder: Path, max_steps: int | None = None, quiet: bool = False) -> Progress:
        """Train to the end, or to `max_steps`, saving each epoch and each minute."""
        stop = min(self.steps, max_steps or self.steps)
        shown, losses = self.progress, []
        steps = self.hardware.gather(torch.tensor([shown.step], device=self.hardware.device), self.hardware.world)
        if (steps != shown.step).any():
            raise InputError(
                "is not at the same step on every machine", "Copy the first machine's last.pt to all", folder
            )
        if shown.step >= stop:
            shown = self._measured() if shown.step % self.steps_per_epoch else shown
            self._save(folder, shown)
        started, saved = time.monotonic() - self.progress.seconds, time.monotonic()
        with progress(f"Training {self.recipe.name}", stop, self.progress.step) as advance:
            for step in range(self.progress.step, stop):
                # Losses stay on the device until a save, so that a GPU is not waited for.
                losses.append(self.step(step))
                advance(self.hardware.leads)
                epoch_ends = (step + 1) % self.steps_per_epoch == 0
                if not (epoch_ends or step + 1 == stop or time.monotonic() - saved > SAVE_EVERY_SECONDS):
                    continue
                self.progress.step, self.progress.seconds = step + 1, time.monotonic() - started
                self.progress.loss_sum += torch.stack(losses).double().sum().item()
                shown = self._measured() if epoch_ends or step + 1 == stop else self.progress
                if shown is not self.progress and self.hardware.leads and not quiet:
                    note(_row_text(shown.history[-1]))
                # A stop within an epoch is measured for the user, but leaves no mark on a run that goes on.
                if epoch_ends:
                    self.progress = shown
                self._save(folder, shown)
                losses, saved = [], time.monotonic()
        return shown
