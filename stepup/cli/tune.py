"""`stepup tune`."""

from typing import Annotated

from typer import Option

import stepup
from eval.support.console import print_table
from stepup.cli.options import DatasetRoot, Device, Edition, Json, OutputDir, Seed, Workers
from stepup.cli.output import print_result


def tune(
    dataset_root: DatasetRoot,
    output_dir: OutputDir,
    recipe: Annotated[str, Option(help="The recipe to start from: a name, or a .toml or .py file.")] = "compact",
    minutes: Annotated[float, Option(help="The time to take. Repeat the command to search further.")] = 30,
    steps: Annotated[int | None, Option(min=1, help="Steps per trial. Default: so that 16 trials fit.")] = None,
    trials: Annotated[int | None, Option(min=1, help="Stop when the study holds this many.")] = None,
    storage: Annotated[str | None, Option(help="An Optuna storage URL that several machines share.")] = None,
    seed: Seed = 1337,
    edition: Edition = None,
    device: Device = "auto",
    num_workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Search a recipe's settings, and write the best as best.toml for 'train' and 'run'.

    Example: stepup tune --dataset-root data --output-dir search --recipe compact --minutes 30
    """
    result = stepup.tune(
        dataset_root,
        output_dir,
        recipe,
        minutes,
        steps=steps,
        trials=trials,
        storage=storage,
        seed=seed,
        edition=edition,
        device=device,
        num_workers=num_workers,
    )
    if as_json:
        print_result(result)
        return
    rows = [(name, f"{value:.4g}" if isinstance(value, float) else value) for name, value in result.settings.items()]
    print_table([f"Best of {result.trials} trials", ""], rows)
    print(f"\n{result}\nWrote {result.recipe} and {result.report}")
