"""Where one model's embeddings come from: a checkpoint, or a file that anyone may have made."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval.support.console import note, warn
from eval.support.errors import InputError, abbreviate
from eval.support.files import PathLike, file_digest
from stepup.data.dataset import Dataset
from stepup.data.protocol import split_people
from stepup.data.strides import Strides
from stepup.experiment.embeddings_file import read_embeddings
from stepup.experiment.system import Network
from stepup.hardware import Hardware
from stepup.models.checkpoint import Checkpoint, weights_key
from stepup.models.embed import embed_strides
from stepup.models.prepared import prepare
from stepup.models.winner import ORIGIN as WINNER


@dataclass(frozen=True, eq=False)
class EmbeddingSource:
    # What back ends are fitted on, and what they are validated on.
    training: Strides
    held_out: Strides
    # Whether the model is known never to have trained on the held-out people.
    is_unseen: bool
    # The unit embeddings of some of those strides, or of the data set's references or probes.
    embed: Callable[[Strides], np.ndarray]
    parts: int
    provenance: dict[str, Any]
    network: Network | None = None


def _refuse_seen(people: list[int], seen: list[int], path: PathLike) -> None:
    if leaked := sorted(set(people) & set(seen)):
        raise InputError(f"was trained on people {abbreviate(leaked)}", "Name --val-people whom it never saw", path)


def _guess_validation(people: list[int]) -> list[int]:
    guessed = split_people(people)[1]
    warn(
        f"Nobody is known to be new to this model, so people {abbreviate(guessed)} stand in. No validation EER is "
        "given, and thresholds accept at least 1% of impostors. Name people whom it never saw with --val-people."
    )
    return guessed


def from_checkpoint(
    saved: Checkpoint,
    path: PathLike,
    dataset: Dataset,
    hardware: Hardware,
    val_people: list[int] | None,
    batch_size: int,
    workers: int | None,
    validate: bool = True,
) -> EmbeddingSource:
    """Embed with a checkpoint, after checking that it has seen no enrolled person. Only `validate` holds people out."""
    everyone, network = dataset.with_feet(saved.recipe.feet).training, Network(saved.recipe, saved.model())
    enrolled = dataset.references.people if dataset.references else []
    if seen := sorted(set(enrolled) & {*saved.training_people, *saved.validation_people}):
        cause = f"was trained or validated on people {abbreviate(seen)}, who are enrolled in {dataset.root}"
        raise InputError(cause, "Train on this data set's own training folder", path)
    trained, held_out, is_unseen = saved.training_people, saved.validation_people, True
    if not validate:
        held_out = []
    elif val_people:
        # The winner's files do not say whom they trained on, so there the user knows best.
        _refuse_seen(val_people, [] if saved.origin == WINNER else trained, path)
        trained, held_out = split_people(everyone.people, val_people)
    elif saved.origin == WINNER and len(everyone.of_people(held_out).people) < 2:
        (trained, held_out), is_unseen = split_people(everyone.people, _guess_validation(everyone.people)), False

    def embed(strides: Strides) -> np.ndarray:
        if hardware.is_main_process:
            note(f"Embedding {len(strides):,} strides")
        prepare([strides], [saved.recipe.view], workers)
        return embed_strides(network.model, saved.recipe.view, strides, hardware, batch_size)

    parts = saved.recipe.sample_output(network.model).shape[1]
    provenance: dict[str, Any] = {"recipe": saved.recipe.name, "weights": weights_key(saved.weights)}
    provenance["trained_by"] = saved.origin.get("command_line")
    return EmbeddingSource(
        everyone.of_people(trained), everyone.of_people(held_out), is_unseen, embed, parts, provenance, network
    )


def from_file(path: Path, dataset: Dataset, val_people: list[int] | None) -> EmbeddingSource:
    found, (references, probes) = read_embeddings(path, dataset), dataset.competition()
    table = found.table
    if enrolled := sorted(set(references.people) & {*table.people, *found.seen_people}):
        cause = f"has training people {abbreviate(enrolled)}, who are enrolled in {dataset.root}"
        raise InputError(cause, "Train only on this data set's own training folder", path)
    named = val_people or found.validation_people
    _refuse_seen(named, found.seen_people, path)
    trained, held_out = split_people(table.people, named or _guess_validation(table.people))

    def embed(strides: Strides) -> np.ndarray:
        if strides is references or strides is probes:
            return found.references if strides is references else found.probes
        return found.training[strides.feet[:, 0]]

    provenance = {"embeddings": file_digest(path)[:24]}
    return EmbeddingSource(
        table.of_people(trained), table.of_people(held_out), bool(named), embed, found.parts, provenance
    )
