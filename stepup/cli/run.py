"""`stepup run` and `stepup demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import stepup
from eval.support.console import print_table
from stepup.cli.options import DatasetRoot, Device, Json, OutputDir, Seed, Workers
from stepup.cli.output import print_result

if TYPE_CHECKING:
    from stepup.experiment.run import RunResult


def _show(result: "RunResult") -> None:
    rows = [
        (name, found.metrics["eer"], "{:.2f} to {:.2f}".format(*found.intervals["eer"]), found.metrics["bac"])
        for name, found in result.estimates.items()
    ]
    print_table(["Held-out training people", "EER %", "95% interval", "Balanced accuracy %"], rows)
    print(f"\nWrote {result.submission}, {result.report} and {result.system} in {result.seconds:.0f} s")


def run(
    dataset_root: DatasetRoot,
    output_dir: OutputDir,
    minutes: Annotated[float | None, Option(help="The most time to take, preparation included. Default: 30.")] = None,
    recipe: Annotated[
        list[str] | None,
        Option(
            help="A name or your own .py file; repeat it. Default: profile, compact, temporal; on a GPU reference too."
        ),
    ] = None,
    use_other_probes: Annotated[
        bool,
        Option("--use-other-probes", help="Let each score depend on the other probes. The rules may forbid this."),
    ] = False,
    seed: Seed = 1337,
    device: Device = "auto",
    num_workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Train several members, fuse them, and write submission.zip and report.html. Run again, it goes on.

    Example: stepup run --dataset-root data --output-dir best --minutes 10
    """
    result = stepup.run(
        dataset_root,
        output_dir,
        minutes,
        recipes=recipe,
        use_other_probes=use_other_probes,
        seed=seed,
        device=device,
        num_workers=num_workers,
    )
    if as_json:
        print_result(result)
    else:
        _show(result)


def demo(
    output_dir: Annotated[Path | None, Option(help="Where everything goes. Default: a temporary folder.")] = None,
    minutes: Annotated[float, Option(help="Time for the run, after simulating.")] = 1.25,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Simulate people, run, and score the submission. It needs no download.

    Example: stepup demo --output-dir stepup-demo
    """
    result = stepup.demo(output_dir, minutes, device)
    if as_json:
        print_result(result)
        return
    _show(result.run)
    print("\nOn the simulated test people, in percent. This is not a StepUP result.")
    print_table(["", *result.metrics], [["submission.zip", *result.metrics.values()]])
