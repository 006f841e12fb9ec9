"""`stepup train`."""

from typing import Annotated

from typer import Option

import stepup
from stepup.cli.options import DatasetRoot, Device, Edition, Float32, Json, OutputDir, Workers, parse_sample_size
from stepup.cli.output import is_main_process, print_result


def train(
    dataset_root: DatasetRoot,
    output_dir: OutputDir,
    recipe: Annotated[
        str | None, Option(help="A built-in recipe such as reference (default) or compact, or a .toml or .py file.")
    ] = None,
    loss: Annotated[
        str | None, Option(help="circle (default), triplet, supcon, or a class such as ArcFaceLoss.")
    ] = None,
    epochs: Annotated[int | None, Option(help="Passes over the data. Default: 10.")] = None,
    batch_size: Annotated[int | None, Option(help="Strides per step. Default: the recipe's.")] = None,
    lr: Annotated[float | None, Option(help="Learning rate. Default: the recipe's.")] = None,
    lr_gamma: Annotated[float | None, Option(help="The rate is multiplied by this after each epoch.")] = None,
    sample_size: Annotated[str | None, Option(help="The size of the view as time,length,width.")] = None,
    num_workers: Workers = None,
    seed: Annotated[int | None, Option(min=0, help="Seed of every random choice. Default: 1337.")] = None,
    device: Device = "auto",
    float32: Float32 = False,
    val_people: Annotated[
        str | None, Option(help="The people to hold out, such as 141-150. Default: the last fifteenth, at least 4.")
    ] = None,
    max_steps: Annotated[int | None, Option(min=1, help="Stop at this step; --resume continues from there.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue from last.pt. You may give more epochs.")] = False,
    edition: Edition = None,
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
        sample_size=parse_sample_size(sample_size),
        num_workers=num_workers,
        seed=seed,
        device=device,
        float32=float32,
        val_people=val_people,
        max_steps=max_steps,
        resume=resume,
        edition=edition,
    )
    if not is_main_process():
        return
    if as_json:
        print_result(result)
    else:
        pairs = "" if result.all_pairs_eer is None else f" (all pairs: {result.all_pairs_eer:.2f}%)"
        print(f"{result.best}: validation EER {result.val_eer:.2f}%{pairs} on {len(result.validation_people)} people")
