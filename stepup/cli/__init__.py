"""The `stepup` command. Commands parse, call and print; each imports its work late, so that start-up stays short."""

import typer

from eval.support.console import run_command
from stepup.cli import check, data, fuse, recordings, run, score, train
from stepup.cli.spaced import SpacedNumbers

app = typer.Typer(
    help="Verify people from the pressure of their footsteps.\n\nExample: stepup demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    run.demo,
    check.check,
    run.run,
    train.train,
    train.make_submissions,
    fuse.fuse,
    score.score,
    data.holdout,
    data.simulate,
    data.cache,
):
    app.command(cls=SpacedNumbers)(command)
app.command("import")(recordings.import_recordings)
app.command()(recordings.simulate_recordings)


def main() -> None:
    run_command(app)
