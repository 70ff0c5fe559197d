"""Long work on a journal, in transactions so short that other writers hardly wait."""

import sqlite3
import time
from collections.abc import Callable

from consensus.journal import connections, log
from consensus.journal.store import Journal

STEP_SECONDS = 0.02
PAUSE_SECONDS = 0.003  # Several times as long as a waiting writer takes to ask again.


def in_steps(
    journal: Journal, advance: Callable[[sqlite3.Connection], bool], *, after_each: Callable[[], None] = lambda: None
) -> None:
    """Call `advance`, which does a little work, until it returns False. Any call may be the last before a commit."""
    while True:
        try:
            if not _step(journal, advance):
                return
        finally:
            after_each()
        time.sleep(PAUSE_SECONDS)
        # Nobody waits for this sync, as they would for the checkpoint's own.
        if log.sync(journal.path) > connections.LOG_BYTES:
            with journal.writing() as db:
                log.checkpoint(db)
            time.sleep(PAUSE_SECONDS)


def _step(journal: Journal, advance: Callable[[sqlite3.Connection], bool]) -> bool:
    """One transaction. Returns whether work is left."""
    with journal.transaction(synced=False) as db:
        end = time.monotonic() + STEP_SECONDS
        while advance(db):
            if time.monotonic() >= end:
                return True
    return False
