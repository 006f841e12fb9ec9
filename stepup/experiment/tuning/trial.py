"""Training one candidate, and scoring it on other people with the back end that `run` would use."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from stepup.data.strides import Strides
from stepup.experiment.embedded import fit_backend
from stepup.experiment.rehearsal import Rehearsal, scorings_of
from stepup.hardware import Hardware
from stepup.models.embed import embed_strides
from stepup.models.recipe import Recipe
from stepup.training.loop import Training


@dataclass(frozen=True)
class TrialSetup:
    """What all trials share: the people to train on, the people to test on, the hardware and the seed."""

    training: Strides
    rehearsal: Rehearsal
    hardware: Hardware
    seed: int

    def stages(self, recipe: Recipe, steps: int, stages: int, deadline: float = np.inf) -> Iterator[np.ndarray | None]:
        """The scores of the rehearsal's claims after each equal part of the steps, or None if the model gives NaN.

        It ends early if the `deadline` passes.
        """
        held_out = self.rehearsal.claim_set.strides
        training = Training(recipe, self.training, held_out, self.hardware, self.seed, steps=steps)
        model = training.learner.model
        embed = partial(embed_strides, model, recipe.view, hardware=self.hardware, saved=False)
        for part in np.array_split(np.arange(steps), stages):
            for step in part.tolist():
                training.step(step)
                if time.monotonic() > deadline:
                    return
            if not np.isfinite(embeddings := embed(held_out)).all():
                yield None
                return
            backend = fit_backend(self.training, embed, recipe.sample_output(model).shape[1])
            usual = scorings_of(backend)[0]
            scores = self.rehearsal.scores(backend, backend.transform(embeddings), [usual])
            yield scores[usual][: len(self.rehearsal.labels)]
