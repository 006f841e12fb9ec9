"""`stepup run` and `stepup demo`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import stepup
from eval.support.console import format_interval, print_table
from stepup.cli.options import Compare, DatasetRoot, Device, Edition, Json, OutputDir, Workers
from stepup.cli.output import is_main_process, print_enrolled_fmr, print_result

if TYPE_CHECKING:
    from stepup.experiment.run import RunResult


def _show(result: "RunResult") -> None:
    rows = [
        (name, found.metrics["eer"], format_interval(found.intervals["eer"]), found.metrics["bac"])
        for name, found in result.estimates.items()
    ]
    print_table(["Held-out training people", "EER %", "95% interval", "Balanced accuracy %"], rows)
    print()
    print_enrolled_fmr(result.enrolled_fmr)
    written = [str(path) for path in (result.submission, result.report, result.system) if path]
    print(f"Wrote {', '.join(written)} and {result.plan} in {result.seconds:.0f} s")


def run(
    dataset_root: DatasetRoot,
    output_dir: OutputDir,
    minutes: Annotated[float | None, Option(help="The most time to take, preparation included. Default: 30.")] = None,
    steps: Annotated[int | None, Option(help="Train each member this many steps, whatever time that takes.")] = None,
    plan: Annotated[Path | None, Option(help="Repeat the run that wrote this plan.json.")] = None,
    folds: Annotated[int | None, Option(help="Test everyone once, in this many folds. Default: 4 of up to 15.")] = None,
    recipe: Annotated[
        list[str] | None,
        Option(help="A name, or a .toml or .py file. Repeat it for more. Default: small ones, then larger ones."),
    ] = None,
    use_other_probes: Annotated[
        bool,
        Option("--use-other-probes", help="Also write a zip whose scores depend on the other probes."),
    ] = False,
    seed: Annotated[int | None, Option(min=0, help="Seed of every random choice. Default: 1337.")] = None,
    device: Device = "auto",
    num_workers: Workers = None,
    members_at_once: Annotated[int | None, Option(help="Members to train side by side. Default: one per core.")] = None,
    compare: Compare = True,
    edition: Edition = None,
    as_json: Json = False,
) -> None:
    """Train several members, fuse them, and write submission.zip and report.html.

    Run the same command again to resume. More minutes, or another recipe, extend a finished run.

    Example: stepup run --dataset-root data --output-dir best --minutes 10
    """
    started = time.monotonic()  # Loading torch can take long on a busy machine, and counts too.
    result = stepup.run(
        dataset_root,
        output_dir,
        minutes,
        steps=steps,
        plan=plan,
        folds=folds,
        edition=edition,
        recipes=recipe,
        use_other_probes=use_other_probes,
        seed=seed,
        device=device,
        num_workers=num_workers,
        members_at_once=members_at_once,
        compare=compare,
        started=started,
    )
    if not is_main_process():
        return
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
