"""The record that `train` leaves for a report."""

from pathlib import Path

from eval import fit_threshold
from eval.matching.claims import prototype_cosines
from eval.support.files import file_digest
from eval.support.origin import as_option
from stepup.data.protocol import REFERENCES_PER_PERSON
from stepup.data.strides import Strides
from stepup.models.description import describe_recipe
from stepup.models.embed import embed_strides
from stepup.training.all_pairs import measure_all_pairs, paired_rows
from stepup.training.loop import Progress, Training
from stepup.training.record import RecordSummary, make_record, save_record


def record_training(training: Training, done: Progress, root: Path, everyone: Strides, folder: Path) -> None:
    """Every process must call this. It measures the last weights, since the validation people chose the best ones."""
    recipe, hardware, claim_set = training.recipe, training.hardware, training.validator.claim_set
    batch_size = max(1, recipe.batch_size // hardware.world)
    embeddings = embed_strides(
        training.learner.model, recipe.view, claim_set.strides, hardware, batch_size, saved=False
    )
    if not hardware.is_main_process:
        return
    cosines, rows = prototype_cosines(embeddings, embeddings, claim_set.claims), paired_rows(claim_set)
    all_pairs = measure_all_pairs(embeddings[rows], claim_set.strides[rows])
    about = RecordSummary(
        command="train",
        origins=[training.origin],
        recipes={recipe.name: describe_recipe(recipe)},
        seed=training.seed,
        settings={"validation people": as_option(training.validation_people), "steps": done.step},
        members=[{"name": recipe.name, "recipe": recipe.name, "steps": done.step, "history": done.history}],
        all_pairs={recipe.name: all_pairs} if all_pairs else {},
        gallery_people=len(claim_set.strides.people),
        references=REFERENCES_PER_PERSON,
        threshold=fit_threshold(claim_set.labels, cosines),
        checkpoint=file_digest(folder / "last.pt"),
    )
    save_record(make_record(about, root, everyone, [claim_set], {recipe.name: cosines}, embeddings), folder)
