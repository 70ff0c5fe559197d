"""How the library's errors and notices reach the person who runs a command."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from consensus.cli.interrupts import INTERRUPTED, was_pressed
from consensus.cli.terminal import BAD_USAGE, warn
from consensus.errors import JournalError
from consensus.output import NOTICES, cause_and_cure


@contextmanager
def explaining_errors() -> Iterator[None]:
    """The library's errors already name their cause and cure, so a traceback would only bury them."""
    try:
        yield
    except (BrokenPipeError, typer.Exit):
        raise
    except Exception as error:
        if was_pressed():
            raise typer.Exit(INTERRUPTED) from None
        if not isinstance(error, ValueError | JournalError | ImportError | OSError):
            raise
        warn(f"Error: {_in_words(error)}")
        raise typer.Exit(BAD_USAGE) from None


@contextmanager
def showing_notices() -> Iterator[None]:
    NOTICES.addFilter(_show_instead)
    try:
        yield
    finally:
        NOTICES.removeFilter(_show_instead)


def _in_words(error: Exception) -> str:
    if not isinstance(error, OSError) or error.errno is None:
        return str(error)
    if error.filename is None:
        return f"The command cannot go on: {cause_and_cure(error)}"
    return f"{error.filename} cannot be used: {cause_and_cure(error)}"


def _show_instead(notice: logging.LogRecord) -> bool:
    warn(notice.getMessage())
    return False
