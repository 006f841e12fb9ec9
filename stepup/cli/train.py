"""`stepup train` and `stepup make-submissions`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import stepup
from eval.support.console import print_table
from eval.support.errors import InputError
from stepup.cli.options import DatasetRoot, Device, Float32, Json, OutputDir, Threshold, Workers
from stepup.cli.output import leads, print_result


def _sample_size(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(side) for side in text.split(",")]
    except ValueError:
        raise InputError(f"'{text}' is not a sample size", "Write time,length,width, like 64,64,32") from None


def train(
    dataset_root: DatasetRoot,
    output_dir: OutputDir,
    recipe: Annotated[str | None, Option(help="reference (default), compact, temporal, or your own .py file.")] = None,
    loss: Annotated[str | None, Option(help="circle (default), triplet or supcon.")] = None,
    epochs: Annotated[int | None, Option(help="Default: 10.")] = None,
    batch_size: Annotated[int | None, Option(help="Strides a step, over all processes. Reference: 128.")] = None,
    lr: Annotated[float | None, Option(help="Learning rate. Reference: 1e-4.")] = None,
    lr_gamma: Annotated[float | None, Option(help="The rate's factor each epoch. Reference: 0.95.")] = None,
    sample_size: Annotated[str | None, Option(help="time,length,width. Reference: 64,64,32.")] = None,
    num_workers: Workers = None,
    seed: Annotated[int | None, Option(min=0, help="Default: 1337.")] = None,
    device: Device = "auto",
    float32: Float32 = False,
    val_people: Annotated[str | None, Option(help="Such as 141-150. Default: the last fifteenth, at least 4.")] = None,
    max_steps: Annotated[int | None, Option(min=1, help="Stop at this step; --resume goes on from there.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from last.pt, with its settings.")] = False,
    as_json: Json = False,
) -> None:
    """Train one recipe, and write best.pt and last.pt.

    Example: stepup train --dataset-root data --output-dir runs/compact --recipe compact
    """
    result = stepup.train(
        dataset_root,
        output_dir,
        recipe,
        loss=loss,
        epochs=epochs,
        batch_size=batch_size,
        lr=lr,
        lr_gamma=lr_gamma,
        sample_size=_sample_size(sample_size),
        num_workers=num_workers,
        seed=seed,
        device=device,
        float32=float32,
        val_people=val_people,
        max_steps=max_steps,
        resume=resume,
    )
    if not leads():
        return
    if as_json:
        print_result(result)
    else:
        print(f"{result.best}: validation EER {result.val_eer:.2f}% on {len(result.validation_people)} people")


def make_submissions(
    dataset_root: DatasetRoot,
    checkpoint: Annotated[Path, Option(help="best.pt or last.pt.")],
    output_dir: OutputDir,
    top_k: Annotated[list[int] | None, Option(help="Cohort neighbours for S-norm. Default: 100 200 400.")] = None,
    cohort_size: Annotated[int | None, Option(help="Training strides in the cohort. Default: all.")] = None,
    threshold: Threshold = None,
    batch_size: Annotated[int, Option(help="Strides embedded at once. It does not change the scores.")] = 128,
    num_workers: Workers = None,
    device: Device = "auto",
    float32: Float32 = False,
    recipe: Annotated[str | None, Option(help="Your own recipe's .py file, if it trained the checkpoint.")] = None,
    as_json: Json = False,
) -> None:
    """Score the claims by prototype, nearest reference and S-norm, one zip each.

    Example: stepup make-submissions --dataset-root data --checkpoint runs/compact/best.pt --output-dir zips
    """
    from stepup.experiment.make import TOP_K

    candidates = stepup.make_submissions(
        dataset_root,
        checkpoint,
        output_dir,
        top_k=top_k or TOP_K,
        cohort_size=cohort_size,
        threshold=threshold,
        batch_size=batch_size,
        num_workers=num_workers,
        device=device,
        float32=float32,
        recipe=recipe,
    )
    if not leads():
        return
    if as_json:
        print_result(candidates)
    else:
        rows = [(made.path, made.val_eer, f"{made.threshold:.4f}") for made in candidates]
        print_table(["Submission", "Validation EER %", "Threshold"], rows)
