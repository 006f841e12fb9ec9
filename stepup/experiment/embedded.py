"""One model's embeddings, together with the back end that was fitted for them. Every zip is made from these."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eval.matching.backend import Backend, Scoring, is_blank
from eval.support.errors import InputError
from stepup.data.strides import Strides
from stepup.experiment.rehearsal import Rehearsal

# A back end is fitted on at most this many strides. Its whitening has 256 axes, so more would change it little.
BACKEND_STRIDES = 6000


def backend_strides(training: Strides) -> Strides:
    """The training strides that a back end is fitted on."""
    return training[training.independent].sample(BACKEND_STRIDES)


def fit_backend(training: Strides, embed: Callable[[Strides], np.ndarray], parts: int) -> Backend:
    strides = backend_strides(training)
    embeddings = embed(strides)
    if np.count_nonzero(~is_blank(embeddings)) < 2:
        raise InputError("the training strides are blank", "Check that the arrays hold footsteps, in kPa")
    return Backend.fit(embeddings, strides.identity, parts, strides.footwear)


@dataclass(frozen=True, eq=False)
class Embedded:
    """The three arrays have been through `backend.transform`. Without a competition, the last two have no rows."""

    backend: Backend
    held_out: np.ndarray
    references: np.ndarray
    probes: np.ndarray
    rehearsed: dict[Scoring, np.ndarray]

    @classmethod
    def rehearse(
        cls, backend: Backend, rehearsal: Rehearsal, held_out: np.ndarray, *competition: np.ndarray
    ) -> "Embedded":
        references, probes = competition or (held_out[:0], held_out[:0])
        return cls(backend, held_out, references, probes, rehearsal.scores(backend, held_out))
