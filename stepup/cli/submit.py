"""The commands that apply a trained model: `make-submissions`, `infer` and `embed`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import stepup
from eval.support.console import print_table
from stepup.cli.options import Compare, DatasetRoot, Device, Float32, Json, OutputDir, Workers, parse_sample_size
from stepup.cli.output import is_main_process, print_enrolled_fmr, print_result

if TYPE_CHECKING:
    from stepup.experiment.make import Candidate

BatchSize = Annotated[
    int,
    Option(
        "--batch-size", "--cohort-batch-size", min=1, help="Strides embedded at once. It does not change the scores."
    ),
]
OwnRecipe = Annotated[str | None, Option(help="The recipe's .py file, if it has a model or a view of your own.")]
SampleSize = Annotated[str | None, Option(hidden=True)]
ValPeople = Annotated[
    str | None, Option(help="Training people whom the model never saw, such as 141-150. A checkpoint knows its own.")
]


def _print_zips(candidates: "list[Candidate]") -> None:
    rows = [(made.path, made.val_eer, f"{made.threshold:.4f}") for made in candidates]
    print_table(["Submission", "Validation EER %", "Threshold"], rows)
    for made in candidates:
        if made.name == "best":
            print(f"\nUpload {made.path}: {made.scoring}, adapted to the enrolled people.")
            print_enrolled_fmr(made.enrolled_fmr)


def make_submissions(
    dataset_root: DatasetRoot,
    output_dir: OutputDir,
    checkpoint: Annotated[Path | None, Option(help="best.pt or last.pt, ours or the 2026 winner's.")] = None,
    embeddings: Annotated[Path | None, Option(help="In place of a checkpoint: an .npz file from any model.")] = None,
    val_people: ValPeople = None,
    top_k: Annotated[list[int] | None, Option(help="Cohort neighbours for S-norm. Default: 100 200 400.")] = None,
    cohort_size: Annotated[int, Option(help="Training strides in the cohort, or 0 for all.")] = 0,
    seed: Annotated[int, Option(min=0, help="Seed for drawing the cohort.")] = 0,
    threshold: Annotated[float | None, Option(help="Use this threshold instead, except in best.zip.")] = None,
    batch_size: BatchSize = 128,
    num_workers: Workers = None,
    device: Device = "auto",
    float32: Float32 = False,
    recipe: OwnRecipe = None,
    sample_size: SampleSize = None,
    compare: Compare = True,
    as_json: Json = False,
) -> None:
    """Write best.zip, and one zip each for scoring by prototype, nearest reference and S-norm.

    Example: stepup make-submissions --dataset-root data --checkpoint runs/compact/best.pt --output-dir zips
    """
    from stepup.experiment.make import TOP_K

    candidates = stepup.make_submissions(
        dataset_root,
        checkpoint,
        output_dir,
        embeddings=embeddings,
        val_people=val_people,
        top_k=top_k or TOP_K,
        cohort_size=cohort_size or None,
        seed=seed,
        threshold=threshold,
        batch_size=batch_size,
        num_workers=num_workers,
        device=device,
        float32=float32,
        recipe=recipe,
        sample_size=parse_sample_size(sample_size),
        compare=compare,
    )
    if is_main_process():
        (print_result if as_json else _print_zips)(candidates)


def infer(
    dataset_root: DatasetRoot,
    checkpoint: Annotated[Path, Option(help="best.pt or last.pt, ours or the 2026 winner's.")],
    output: Annotated[Path, Option(help="The zip to write.")],
    scoring: Annotated[str, Option(help="prototype or nearest.")] = "prototype",
    threshold: Annotated[float | None, Option(help="Default: fitted on the validation people.")] = None,
    val_people: ValPeople = None,
    batch_size: BatchSize = 128,
    num_workers: Workers = None,
    device: Device = "auto",
    float32: Float32 = False,
    recipe: OwnRecipe = None,
    sample_size: SampleSize = None,
    seed: Annotated[int, Option(hidden=True)] = 0,  # The winner's script takes one. Nothing here is random.
    compare: Compare = True,
    as_json: Json = False,
) -> None:
    """Write one zip by plain cosines, as the 2026 winner's 'infer' does.

    Example: stepup infer --dataset-root data --checkpoint best.pt --scoring nearest --threshold 0.7 --output z.zip
    """
    made = stepup.infer(
        dataset_root,
        checkpoint,
        output,
        scoring=scoring,
        threshold=threshold,
        val_people=val_people,
        batch_size=batch_size,
        num_workers=num_workers,
        device=device,
        float32=float32,
        recipe=recipe,
        sample_size=parse_sample_size(sample_size),
        compare=compare,
    )
    if made and as_json:
        print_result(made)
    elif made:
        _print_zips([made])


def embed(
    dataset_root: DatasetRoot,
    checkpoint: Annotated[Path, Option(help="best.pt, last.pt or system.pt.")],
    output: Annotated[Path, Option(help="The .npz file to write.")],
    recipe: Annotated[
        list[str] | None, Option(help="A .py file with a model or a view of your own. Repeatable.")
    ] = None,
    batch_size: BatchSize = 128,
    num_workers: Workers = None,
    device: Device = "auto",
    float32: Float32 = False,
    as_json: Json = False,
) -> None:
    """Export a model's embeddings of the training strides, references and probes, with their labels.

    Example: stepup embed --dataset-root data --checkpoint runs/compact/best.pt --output embeddings.npz
    """
    arrays = stepup.embed(
        dataset_root,
        checkpoint,
        output,
        recipe=recipe,
        batch_size=batch_size,
        num_workers=num_workers,
        device=device,
        float32=float32,
    )
    shapes = {name: arrays[name].shape for name in ("training", "references", "probes")}
    if is_main_process() and as_json:
        print_result({"output": output, **shapes})
    elif is_main_process():
        print_table([str(output), "Strides", "Features"], [[name, *shape] for name, shape in shapes.items()])
