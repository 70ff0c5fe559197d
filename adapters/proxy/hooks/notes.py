"""What the hooks keep between requests: in memory, or in a private file that workers and the next start share."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from consensus.journal.side_file import SideFile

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


class HookNotes:
    def __init__(self, path: Path | None) -> None:
        self._file = SideFile(path, _SCHEMA, "The hooks' notes")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """No other process writes meanwhile. What has expired is erased first."""
        with self._file.transaction() as db:
            db.execute("BEGIN IMMEDIATE")
            for table in _EXPIRING:
                db.execute(f"DELETE FROM {table} WHERE until <= ?", (time.time(),))
            yield db


def keep_latest(db: sqlite3.Connection, table: str, most: int) -> None:
    db.execute(
        f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} ORDER BY until DESC LIMIT -1 OFFSET ?)", (most,)
    )
