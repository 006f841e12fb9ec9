"""Terminal output for both commands. Results go to standard output, and everything else to standard error."""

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
    """Write a float with two decimals, None as a dash, and anything else as `str` does."""
    if cell is None:
        return "-"
    return f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def format_interval(ends: Sequence[float] | None, signed: bool = False, decimals: int = 2) -> str:
    """Write an interval as text, such as "1.20 to 3.40".

    Args:
        ends: The (low, high) limits, or None.
        signed: Put a plus sign before a positive limit, as in "-1.20 to +3.40".
        decimals: How many digits follow the decimal point.

    Returns:
        The text, which is empty if `ends` is None.
    """
    style = f"{'+' if signed else ''}z.{decimals}f"
    return "" if ends is None else f"{ends[0]:{style}} to {ends[1]:{style}}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table as plain text, with the first column aligned left and the others right. No cell is cut short."""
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
    """Yield a function `advance(amount)`. A terminal shows a bar with the time left, and a log gets a line at times."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(escape(description), total=total, completed=int(done))
            yield lambda amount: bar.advance(task, amount)
        return

    started = logged = time.monotonic()
    advanced = 0.0

    def advance(amount: float) -> None:
        nonlocal advanced, logged
        advanced += amount
        if advanced and (now := time.monotonic()) - logged > LOG_EVERY_SECONDS:
            logged = now
            left = (now - started) * (total - done - advanced) / advanced
            note(f"{description}: {(done + advanced) / total:.0%}, about {left:.0f} s left")

    yield advance


def run_command(command: Callable[[], object]) -> None:
    """Run a command line, and turn bad input into a message and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The terminal may lack some letters of a name.
    # As it exits, Python searches every loaded library for garbage, which can take a tenth of a short command's time.
    atexit.register(gc.freeze)
    try:
        command()
    except (InputError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
