"""The `gaitvideo` command. Slow modules are imported only after `main` has set up the handling of Ctrl-C."""

import os
import signal
from typing import Any

INTERRUPTED = 130  # The usual exit status after Ctrl-C.


def main() -> None:
    # A KeyboardInterrupt during an import can turn into another error. Nothing needs cleaning up yet, so exit at once.
    usual = signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    from eval.support.console import run_command
    from gaitvideo.cli.commands import app

    signal.signal(signal.SIGINT, usual)
    try:
        run_command(app)
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None


def __getattr__(name: str) -> Any:
    if name != "app":
        raise AttributeError(f"module 'gaitvideo.cli' has no attribute {name!r}")
    from gaitvideo.cli.commands import app

    return app
