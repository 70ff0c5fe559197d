"""A batch that has begun to decide its stored rows anew, and has not reached the last. Its output names it."""

import sqlite3

from consensus.journal import schema
from consensus.journal.store import Journal


def begin(journal: Journal, output: str, before: float) -> None:
    """Decisions that began `before` that time are to be made again, even if nothing has changed."""
    with journal.transaction() as db:
        db.execute(schema.FRESH_RUNS)
        db.execute("INSERT OR IGNORE INTO fresh_runs VALUES (?, ?)", (schema.hash_of(output), before))


def unfinished(journal: Journal, output: str) -> float | None:
    """The time that `begin` was given."""

    def read(db: sqlite3.Connection) -> float | None:
        if not schema.has_table(db, "fresh_runs"):
            return None
        row = db.execute("SELECT before FROM fresh_runs WHERE output = ?", (schema.hash_of(output),)).fetchone()
        return None if row is None else float(row[0])

    return journal.read(read)


def end(journal: Journal, output: str) -> None:
    with journal.transaction() as db:
        db.execute("DELETE FROM fresh_runs WHERE output = ?", (schema.hash_of(output),))
