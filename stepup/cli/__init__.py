"""The `stepup` command. Commands parse, call and print; each imports its work late, so that start-up stays short."""

from collections.abc import Callable
from typing import Annotated

import typer

import stepup
from eval.support.console import run_command
from stepup.cli import check, data, fuse, gallery, recordings, report, run, score, submit, train, tune
from stepup.cli.spaced import SpacedNumbers

GROUPS: dict[str, list[Callable[..., None]]] = {
    "The competition, step by step": [check.check, train.train, submit.make_submissions, fuse.fuse, score.score],
    "Whole experiments": [run.run, tune.tune, run.demo],
    "Writing a paper": [report.report, report.inspect],
    "Using a trained model": [submit.infer, submit.embed],
    "Your own pressure mat": [recordings.import_recordings, recordings.simulate_recordings],
    "Naming people on your mat": [gallery.enrol, gallery.identify, gallery.list_people, gallery.remove],
    "Data sets": [data.holdout, data.simulate, data.cache],
}
# `import` cannot be a function's name, and `list` would hide Python's.
NAMES = {"import_recordings": "import", "list_people": "list"}

app = typer.Typer(
    help="Verify people from the pressure of their footsteps.\n\nExample: stepup demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group, commands in GROUPS.items():
    for command in commands:
        app.command(NAMES.get(command.__name__), cls=SpacedNumbers, rich_help_panel=group)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"stepup-gait {stepup.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    run_command(app)
