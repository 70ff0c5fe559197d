"""0.1.0 knew a document's row by its file's name too. A batch notes its content, so that it outlasts the name."""

import sqlite3
from typing import NamedTuple

from consensus.journal import schema
from consensus.journal.store import Journal


class RowAlias(NamedTuple):
    id: str
    content_id: str  # The id that the row would get today.
    older_question: str  # As in `Source`.


def add_alias(journal: Journal, alias: RowAlias) -> None:
    if alias not in aliases_of(journal, alias.content_id):
        with journal.transaction(synced=False) as db:  # The next run would note it again.
            db.execute(schema.ALIASES)
            db.execute("INSERT OR IGNORE INTO aliases SELECT ?1, ?2, ?3 FROM decisions WHERE id = ?1 LIMIT 1", alias)


def aliases_of(journal: Journal, content_id: str) -> list[RowAlias]:
    def read(db: sqlite3.Connection) -> list[RowAlias]:
        if not schema.has_table(db, "aliases"):
            return []
        return list(map(RowAlias._make, db.execute("SELECT * FROM aliases WHERE content_id = ?", (content_id,))))

    return journal.read(read)
