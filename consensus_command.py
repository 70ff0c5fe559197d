"""Starts the `consensus` command. It is outside the package, whose import is long enough to be hit by Ctrl-C."""

import os
import signal

INTERRUPTED = 130


def main() -> None:
    usual = signal.getsignal(signal.SIGINT)
    # A background job is started with Ctrl-C ignored, and must go on ignoring it.
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, _leave)
    from consensus.cli.main import main as run

    try:
        signal.signal(signal.SIGINT, usual)
        run()
    except KeyboardInterrupt:
        _leave()


def _leave(*_: object) -> None:
    os._exit(INTERRUPTED)
