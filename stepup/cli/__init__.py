"""The `stepup` command. Commands parse, call and print; each imports its work late, so that start-up stays short."""

import typer

from eval.console import run_command

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def main() -> None:
    run_command(app)
