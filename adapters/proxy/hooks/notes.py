"""What the hooks keep between requests: in memory, or in a private file that workers and the next start share."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from consensus.errors import JournalError
from consensus.forks import fork_safe_lock
from consensus.journal.modes import create_private

_SCHEMA = """
PRAGMA secure_delete = ON;
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS sessions (session TEXT PRIMARY KEY, folder TEXT NOT NULL, until REAL NOT NULL);
CREATE TABLE IF NOT EXISTS prompts (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, number INTEGER NOT NULL, text TEXT NOT NULL,
    PRIMARY KEY (session, number)
);
CREATE TABLE IF NOT EXISTS scheduled (prompt TEXT PRIMARY KEY, until REAL NOT NULL);
CREATE TABLE IF NOT EXISTS asks (id TEXT PRIMARY KEY, call TEXT NOT NULL, used_by TEXT, until REAL NOT NULL);
CREATE INDEX IF NOT EXISTS asks_by_call ON asks (call);
CREATE INDEX IF NOT EXISTS asks_by_use ON asks (used_by);
CREATE INDEX IF NOT EXISTS asks_by_end ON asks (until);
CREATE INDEX IF NOT EXISTS sessions_by_end ON sessions (until);
CREATE INDEX IF NOT EXISTS scheduled_by_end ON scheduled (until);
"""
_EXPIRING = ("sessions", "scheduled", "asks")

_lock = fork_safe_lock()  # Held for every use of SQLite, so that a fork finds no thread inside it.


class HookNotes:
    """With no `path`, they belong to this process. The file is made by the first hook."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._memory: sqlite3.Connection | None = None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """No other process writes meanwhile. What has expired is erased first."""
        try:
            with _lock, self._connection() as db, db:
                db.execute("BEGIN IMMEDIATE")
                for table in _EXPIRING:
                    db.execute(f"DELETE FROM {table} WHERE until <= ?", (time.time(),))
                yield db
        except (sqlite3.Error, OSError) as error:
            raise JournalError(
                f"The hooks cannot keep their notes in {self._path or 'memory'}: {error}. "
                "Check that its folder may be written to and has space. If the file is damaged, delete it."
            ) from None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """A file is closed after each use, since a connection to it cannot cross a fork."""
        if self._path is None:
            self._memory = self._memory or _connected(":memory:")
            yield self._memory
            return
        create_private(self._path)
        with closing(_connected(self._path)) as db:
            yield db


def keep_latest(db: sqlite3.Connection, table: str, most: int) -> None:
    db.execute(
        f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} ORDER BY until DESC LIMIT -1 OFFSET ?)", (most,)
    )


def _connected(path: str | os.PathLike[str]) -> sqlite3.Connection:
    db = sqlite3.connect(path, check_same_thread=False)
    try:
        db.executescript(_SCHEMA)
    except sqlite3.Error:
        db.close()
        raise
    return db
