"""Where the `stepup` command starts."""

import signal


def main() -> None:
    # Ctrl-C inside an import ends in a traceback, often of another error. Nothing is written yet, so it can simply
    # end the process.
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from stepup import cli

    signal.signal(signal.SIGINT, handler)
    cli.main()


if __name__ == "__main__":
    main()
