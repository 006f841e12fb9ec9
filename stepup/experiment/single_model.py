"""Making a system of one model, as `run` would of a single member on a single fold."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from eval import threshold_at_fmr
from eval.matching.backend import Backend
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.origin import record_origin
from stepup.data.dataset import load_dataset
from stepup.data.fingerprints import dataset_key
from stepup.experiment.choice import Fold, choose
from stepup.experiment.embedded import fit_backend
from stepup.experiment.rehearsal import GallerySize, Rehearsal
from stepup.experiment.scorer import Scorer, fitted_alone
from stepup.experiment.sources import EmbeddingSource, from_checkpoint
from stepup.experiment.system import System
from stepup.hardware import find_hardware
from stepup.models.catalogue import RecipeLike
from stepup.models.checkpoint import load_checkpoint
from stepup.models.embed import BATCH_SIZE

# People whom a model has trained on would set too high a threshold. It is then lowered to give at least this FMR.
LENIENT_FMR_PERCENT = 1


def cautious_threshold(source: EmbeddingSource, threshold: float, labels: np.ndarray, scores: np.ndarray) -> float:
    """The threshold, lowered if the model may have trained on the people who gave these scores."""
    return threshold if source.is_unseen else min(threshold, threshold_at_fmr(labels, scores, LENIENT_FMR_PERCENT))


def lacks_people(model: PathLike, dataset_root: PathLike, can_name_others: bool = True) -> InputError:
    cause = f"lacks the people that {model} was trained and validated on"
    others = ", or name others with --val-people" if can_name_others else ""
    return InputError(cause, f"Use the data set that trained it{others}", dataset_root)


def fit_scorer(
    source: EmbeddingSource, backend: Backend, rehearsal: Rehearsal, held_out: np.ndarray
) -> tuple[Scorer, Fold]:
    """Choose the way of scoring and the threshold, from the embeddings `held_out` of the rehearsal's strides."""
    name = source.provenance.get("recipe", "embeddings")
    fold = Fold(rehearsal, {name: {0: rehearsal.scores(backend, backend.transform(held_out))}})
    choice = choose([fold])
    lowered = cautious_threshold(source, 0.0, rehearsal.labels, choice.margins_on(fold))
    return Scorer([name], [backend], replace(choice, threshold=choice.threshold + lowered)), fold


def fit_system(
    dataset_root: PathLike, checkpoint: PathLike, *, recipe: RecipeLike | None = None, device: str = "auto"
) -> System:
    """Make a system of a checkpoint from `train`. The data set needs no references or probes.

    Args:
        dataset_root: The data set that trained it. Its training people fit the whitening and form the cohort, and its
            validation people set the threshold.
        checkpoint: A `best.pt` or `last.pt`.
        recipe: Needed only for a model or a view of your own.
        device: "auto", "cpu", "cuda", "cuda:1" and so on.

    Returns:
        A `System`, which `save` writes to a file.

    Raises:
        InputError: If the file is no checkpoint, or the data set lacks its people.
    """
    saved, dataset, hardware = load_checkpoint(checkpoint, recipe), load_dataset(dataset_root), find_hardware(device)
    source = from_checkpoint(saved, checkpoint, dataset, hardware, None, BATCH_SIZE, None)
    if len(source.training) < 2 or len(source.held_out.people) < 2:
        raise lacks_people(checkpoint, dataset_root, can_name_others=False)
    rehearsal = Rehearsal(source.held_out, GallerySize())
    backend = fit_backend(source.training, source.embed, source.parts)
    held_out = source.embed(rehearsal.claim_set.strides)
    scorer, _ = fit_scorer(source, backend, rehearsal, held_out)
    scorer = fitted_alone(scorer, [(scorer, [backend.transform(held_out)], rehearsal.claim_set)])
    options = {"dataset_root": dataset.root.resolve(), "system": Path(checkpoint)}
    assert source.network
    return System([source.network], scorer, hardware, record_origin("enrol", options, dataset_key(dataset)))
