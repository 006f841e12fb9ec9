"""The `gaitvideo` command."""

from eval.support.console import run_command
from gaitvideo.cli.commands import app


def main() -> None:
    run_command(app)
