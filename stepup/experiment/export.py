"""`embed`: a model's embeddings of a whole data set, with their labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eval.matching.vectors import unit
from eval.support.files import PathLike, require_writable
from eval.support.kinds import describe
from eval.support.origin import record_origin
from stepup.data.dataset import load_dataset
from stepup.data.fingerprints import dataset_key
from stepup.data.strides import Strides
from stepup.experiment.embeddings_file import EMBEDDINGS, write_embeddings
from stepup.experiment.system import System, load_system
from stepup.hardware import find_hardware
from stepup.models.catalogue import RecipeLike, as_recipes
from stepup.models.checkpoint import DESCRIBED, load_checkpoint
from stepup.models.embed import BATCH_SIZE, embed_strides
from stepup.models.prepared import prepare

# A system's members together have thousands of features, which would take many GB for a large data set.
MOST_SYSTEM_FEATURES = 1024


def _of_system(system: System, strides: Strides) -> np.ndarray:
    """Every member's whitened embedding, weighted as the fusion weighs it, and joined."""
    scorer, blocks = system.scorer, []
    members = zip(system.networks, scorer.recipes, scorer.backends, scorer.member_weights, strict=True)
    for network, name, backend, weight in members:
        transformed = network.transformed(strides, backend, system.hardware)
        vectors = replace(backend, centre=None).vectors(transformed, scorer.choice.picks[name].scoring.shrinkage)
        blocks.append(weight * vectors)
    return np.hstack(blocks)


def _main_axes(system: System, training: Strides) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    sample = _of_system(system, training.sample(4 * MOST_SYSTEM_FEATURES))
    return randomized_svd(sample, min(MOST_SYSTEM_FEATURES, *sample.shape), n_iter=1, random_state=0)[2].T


def _in_main_axes(system: System, axes: np.ndarray, strides: Strides) -> np.ndarray:
    rows = range(0, len(strides), 4 * MOST_SYSTEM_FEATURES)
    return np.vstack([unit(_of_system(system, strides[start : start + rows.step]) @ axes) for start in rows])


def embed(
    dataset_root: PathLike,
    checkpoint: PathLike,
    output: PathLike,
    *,
    recipe: RecipeLike | Sequence[RecipeLike] | None = None,
    batch_size: int = BATCH_SIZE,
    num_workers: int | None = None,
    device: str = "auto",
    float32: bool = False,
) -> dict[str, np.ndarray]:
    """Write a model's embeddings of a whole data set to an `.npz` file.

    Args:
        dataset_root: The data set.
        checkpoint: A `best.pt`, `last.pt` or `system.pt`.
        output: The file to write.
        recipe: The recipes that have a model or a view of your own, if any.
        batch_size: How many strides are embedded at once. It does not change the result.
        num_workers: How many workers prepare the data. By default, one per core.
        device: "auto", "cpu", "cuda", "cuda:1" and so on.
        float32: Turn mixed precision off.

    Returns:
        The file's arrays. `training`, `references` and `probes` have the shape (strides, features), with rows of
        length 1. The others are labels, such as `training_people`.

    Raises:
        InputError: If the data set or the checkpoint is wrong, or `output` is a file of another kind.
    """
    require_writable(output, EMBEDDINGS)
    dataset, hardware, own = load_dataset(dataset_root), find_hardware(device, float32), as_recipes(recipe)
    is_system = Path(checkpoint).is_dir() or describe(Path(checkpoint)) == DESCRIBED["system"]
    saved = load_system(checkpoint, device, own) if is_system else load_checkpoint(checkpoint, own[0] if own else None)
    dataset = dataset.with_feet(saved.feet if isinstance(saved, System) else saved.recipe.feet)
    training = dataset.training
    sides = {"training": training, "references": dataset.references, "probes": dataset.probes}
    present = [strides for strides in sides.values() if strides]
    arrays: dict[str, Any] = {"training_people": training.person}
    arrays |= {f"training_{name}": getattr(training, name) for name in ("footwear", "speed", "independent", "side")}
    if isinstance(saved, System):
        system = replace(saved, hardware=hardware)
        prepare(present, [network.recipe.view for network in system.networks], num_workers)
        of_strides = partial(_in_main_axes, system, _main_axes(system, training))
        # Between them, a run's members have trained on everyone. Version 1 does not say who that was.
        arrays |= {"parts": 1, "seen_people": system.origin.get("people", training.people)}
    else:
        prepare(present, [saved.recipe.view], num_workers)
        model, view = saved.model(), saved.recipe.view
        of_strides = partial(embed_strides, model, view, hardware=hardware, batch_size=batch_size)
        arrays |= {"parts": saved.recipe.sample_output(model).shape[1], "seen_people": saved.training_people}
        arrays["validation_people"] = np.intersect1d(saved.validation_people, training.people)
    arrays["training"] = of_strides(training)
    for name, column in (("references", "reference_people"), ("probes", "probe_claims")):
        strides = sides[name]
        arrays[name] = of_strides(strides) if strides else arrays["training"][:0]
        arrays[column] = strides.person if strides else training.person[:0]
    if hardware.is_main_process:
        options = {"dataset_root": dataset.root.resolve(), "checkpoint": Path(checkpoint), "float32": float32}
        write_embeddings(output, arrays, record_origin("embed", options, dataset_key(dataset)))
    return {name: np.asarray(array) for name, array in arrays.items()}
