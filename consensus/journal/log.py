"""Getting the write-ahead log onto the disk, and keeping it short, without holding up the event loop.

A commit only hands its rows to the system. One sync of the log then makes every earlier commit safe, whoever made it.
"""

import os
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

import anyio
from anyio import to_thread
from anyio.lowlevel import RunVar

from consensus.journal import connections
from consensus.journal.turns import turn_if_free

if sys.platform == "darwin":
    import fcntl

    def _flush(descriptor: int) -> None:
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # A plain sync leaves the data in the drive's cache.
        except OSError:
            os.fsync(descriptor)  # As SQLite does, since not every file system has the full one.
elif sys.platform == "linux":

    def _flush(descriptor: int) -> None:
        os.fdatasync(descriptor)
else:

    def _flush(descriptor: int) -> None:
        os.fsync(descriptor)


# A sync first lets the loop turn this often, so that decisions that are about to end can share it.
GATHERING_TURNS = 6

_under_way: RunVar[dict["Syncs", anyio.Event]] = RunVar("syncs under way")


def sync(journal: Path) -> int:
    """Returns the log's size. SQLite keeps no lock on this file, so closing it here drops none."""
    try:
        descriptor = os.open(f"{journal}-wal", os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    except FileNotFoundError:
        return 0  # SQLite removes it only once the journal itself is synced.
    try:
        _flush(descriptor)
        return os.fstat(descriptor).st_size
    finally:
        os.close(descriptor)


def checkpoint(db: sqlite3.Connection) -> None:
    """Move the log into the journal. Call it in a turn to write."""
    _, logged, moved = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    if logged == moved:
        # The next commit starts the log afresh, which takes a sync. So make that commit here, changing nothing.
        (owner,) = db.execute("PRAGMA application_id").fetchone()
        db.execute(f"PRAGMA application_id = {owner}")


def _sync_and_shorten(journal: Path) -> None:
    if sync(journal) <= connections.LOG_BYTES:
        return
    # The rows are safe by now, and the next sync tries again.
    with suppress(sqlite3.Error, OSError), connections.aside(journal) as db, turn_if_free(journal) as is_ours:
        if is_ours:
            with connections.impatient(db):
                checkpoint(db)


class Syncs:
    """Lets the decisions on one event loop share a sync. Add to `changes` after each change that one must cover."""

    def __init__(self, journal: Path) -> None:
        self._journal = journal
        self.changes = 0
        self._covered = 0  # The latest change that is known to be on the disk.

    async def cover(self, change: int) -> None:
        """Wait until `change` is on the disk."""
        under_way = _under_way.get({})
        _under_way.set(under_way)
        while self._covered < change:
            if self in under_way:
                await under_way[self].wait()  # It may have begun too early, so look again.
                continue
            under_way[self] = anyio.Event()
            try:
                await self._sync()
            finally:
                under_way.pop(self).set()

    async def _sync(self) -> None:
        for _ in range(GATHERING_TURNS):
            await anyio.lowlevel.checkpoint()
        covering = self.changes
        limiter = anyio.CapacityLimiter(1)  # The app may have used up the shared one.
        await to_thread.run_sync(_sync_and_shorten, self._journal, abandon_on_cancel=True, limiter=limiter)
        self._covered = max(self._covered, covering)
