"""Ctrl-C ends a command with 130, wherever it lands.

Python drops a `KeyboardInterrupt` that is raised in a finalizer. Compiled code turns it into another error, or aborts
on it while it is imported. To leave at once is safe, since every command survives a kill.
"""

import atexit
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

INTERRUPTED = 130

_SHOW_CURSOR = "\x1b[?25h"

_was_pressed = False


def watch_for_ctrl_c() -> None:
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return  # A background job ignores it.
    signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _on_dropped_error


def stop_watching_for_ctrl_c() -> None:
    if signal.getsignal(signal.SIGINT) is _interrupt:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = sys.__unraisablehook__


def leave_without_teardown() -> NoReturn:
    """Python's teardown can crash a thread that is still in compiled code, such as one that loads a seat."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    atexit._run_exitfuncs()  # noqa: SLF001
    with suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(INTERRUPTED)


def was_pressed() -> bool:
    return _was_pressed


@contextmanager
def leaving_at_once() -> Iterator[None]:
    """For the import of a large library."""
    if signal.getsignal(signal.SIGINT) is not _interrupt:
        yield
        return
    signal.signal(signal.SIGINT, _leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(*_: object) -> NoReturn:
    global _was_pressed
    _was_pressed = True
    # It may have come between the making of a coroutine and its start.
    warnings.filterwarnings("ignore", "coroutine .* was never awaited", RuntimeWarning)
    raise KeyboardInterrupt


def _on_dropped_error(dropped: "sys.UnraisableHookArgs") -> None:
    if dropped.exc_type is KeyboardInterrupt:
        _leave()
    if not _was_pressed:  # Afterwards, an object that was half made may fail in its finalizer.
        sys.__unraisablehook__(dropped)


def _leave(*_: object) -> NoReturn:
    if os.isatty(2):
        os.write(2, f"{_SHOW_CURSOR}\n".encode())  # A progress bar hides it.
    os._exit(INTERRUPTED)
