"""The lock under which a journal is written or checkpointed, by one thread of one process at a time.

SQLite's own locks let a checkpoint run beside a commit, and before 3.51.3 that can corrupt the file
(sqlite.org/wal.html#walresetbug). The checkpoint at close needs no turn: SQLite makes it only under an exclusive
lock on the file, which it gets only when no other connection is open.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from consensus.journal import claims
from consensus.journal.failures import locked

POLL_SECONDS = 0.001

_TURN = "\0turn to write"  # Claimed like an id.


@contextmanager
def turn_if_free(journal: Path) -> Iterator[bool]:
    is_ours = claims.try_claim(journal, _TURN)
    try:
        yield is_ours
    finally:
        if is_ours:
            claims.release(journal, _TURN)


def tries(seconds: float) -> Iterator[None]:
    """For a loop that returns once it has what it waits for. Raises when the time is up."""
    give_up = time.monotonic() + seconds
    yield
    while time.monotonic() < give_up:
        time.sleep(POLL_SECONDS)
        yield
    raise locked()
