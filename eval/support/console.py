"""What both commands share at the terminal. Results go to standard output, all else to standard error."""

import atexit
import gc
import io
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from eval.support.errors import InputError

LOG_EVERY_SECONDS = 20
INTERRUPTED = 130  # The exit status that shells give to Ctrl-C.


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(f"Warning: {message}")


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def format_cell(cell: object) -> str:
    """A float with two decimals, None as a dash, and anything else as it prints."""
    if cell is None:
        return "-"
    return f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def format_interval(ends: Sequence[float] | None, signed: bool = False, decimals: int = 2) -> str:
    """An interval as "1.20 to 3.40", or with `signed` as "-1.20 to +3.40". None gives empty text."""
    style = f"{'+' if signed else ''}.{decimals}f"
    return "" if ends is None else f"{ends[0]:{style}} to {ends[1]:{style}}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned plain text, never cut to the terminal's width: the first column to the left, the rest to the right."""
    cells = [list(header)]
    for row in rows:
        # A cell that is a (figure, remark) pair takes two lines.
        cells.append([format_cell(cell[0] if isinstance(cell, tuple) else cell) for cell in row])
        if any(isinstance(cell, tuple) for cell in row):
            cells.append([format_cell(cell[1]) if isinstance(cell, tuple) else "" for cell in row])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        print("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


@contextmanager
def progress(description: str, total: float, done: float = 0) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. A terminal gets a bar with the time left; a log gets a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(escape(description), total=total, completed=int(done))
            yield lambda amount: bar.advance(task, amount)
        return

    started = logged = time.monotonic()
    gained = 0.0

    def advance(amount: float) -> None:
        nonlocal gained, logged
        gained += amount
        if gained and (now := time.monotonic()) - logged > LOG_EVERY_SECONDS:
            logged = now
            left = (now - started) * (total - done - gained) / gained
            note(f"{description}: {(done + gained) / total:.0%}, about {left:.0f} s left")

    yield advance


def run_command(command: Callable[[], object]) -> None:
    """Run a command line; the one place where bad input becomes a message and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the terminal cannot spell is no failure.
    # As it exits, Python searches every loaded library for garbage, which can take a tenth of a short command's time.
    atexit.register(gc.freeze)
    try:
        command()
    except (InputError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
