"""Adding rows. The writes that are waiting when a turn comes share one commit."""

import json
import os
import sqlite3
from dataclasses import dataclass, field
from typing import Any

from consensus.journal import connections, parts, schema
from consensus.journal.failures import error_code, is_busy
from consensus.journal.log import Syncs

_INSERTS = {
    "decisions": "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?)",
    "events": "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)",
    "outcomes": "INSERT INTO outcomes VALUES (?, ?, ?, ?)",
    "prompts": """INSERT INTO prompts SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7
    WHERE EXISTS (SELECT 1 FROM decisions WHERE id = ?1)""",  # It may have been erased meanwhile.
    "table of exhibits": schema.EXHIBITS,
    "exhibits": "INSERT OR REPLACE INTO exhibits SELECT ?1, ?2 WHERE EXISTS (SELECT 1 FROM decisions WHERE id = ?1)",
    "table of notes": schema.NOTES,
    "notes": "INSERT OR IGNORE INTO notes VALUES (?, ?)",
    "table of baselines": schema.BASELINES,
    "baselines": "INSERT OR IGNORE INTO baselines VALUES (?, ?)",
}

Row = tuple[str, tuple[Any, ...]]  # A key of `_INSERTS`, and its values. A conversation's setup is still a dict.


@dataclass(eq=False, slots=True)
class Write:
    """Rows that are stored together or not at all."""

    rows: list[Row]
    process: int = field(default_factory=os.getpid)  # A child must not store what its parent was about to.
    done: bool = False  # Stored, failed for good, or given up.
    error: sqlite3.Error | None = None  # Of its latest try.
    change: int = 0  # The number of its commit, for `Syncs`.


class Commits:
    """Any thread may add to `waiting` or take from it, with no lock."""

    def __init__(self, name: str, syncs: Syncs) -> None:
        self._name = name
        self._syncs = syncs
        self.waiting: dict[Write, None] = {}  # A set, in order of arrival.

    def commit(self, db: sqlite3.Connection, write: Write) -> None:
        """Try once to store `write` and all that are waiting. Call it in a turn to write."""
        process = os.getpid()
        candidates = self.waiting | {write: None}
        writes = [other for other in candidates if not other.done and other.process == process]
        with connections.impatient(db):  # Waiting here would block the event loop.
            self._commit_together(db, writes)

    def _commit_together(self, db: sqlite3.Connection, writes: list[Write]) -> None:
        try:
            with db:
                schema.begin(self._name, db)
                for write in writes:
                    insert(db, write.rows)
        except sqlite3.Error as error:
            if error_code(error) == sqlite3.SQLITE_CONSTRAINT and len(writes) > 1:
                for write in writes:  # One decision's conflict must not fail the others.
                    self._commit_together(db, [write])
            else:
                self._note_result(writes, error)
        else:
            self._note_result(writes, None)

    def _note_result(self, writes: list[Write], error: sqlite3.Error | None) -> None:
        self._syncs.changes += 1
        may_try_again = error is not None and is_busy(error)
        for write in writes:
            write.change = self._syncs.changes
            write.error = error
            write.done = not may_try_again  # Last, since its owner may be looking from another thread.


def insert(db: sqlite3.Connection, rows: list[Row]) -> None:
    for table, values in rows:
        if table == "decisions":
            values = _with_setup_text(db, values)
        db.execute(_INSERTS[table], values)


def _with_setup_text(db: sqlite3.Connection, values: tuple[Any, ...]) -> tuple[Any, ...]:
    *naming, setup, limits = values
    if isinstance(setup, dict):
        setup = json.dumps(parts.packed(db, setup))
    return (*naming, setup, limits)
