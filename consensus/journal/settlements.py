"""People's answers to the calls that a guard left to them."""

import sqlite3
import time
from functools import partial
from typing import NamedTuple, Self

from consensus.answers.canonical import storable
from consensus.errors import Forgotten
from consensus.journal import schema
from consensus.journal.store import Journal

MAX_NAME_CHARS = 1000


class Settlement(NamedTuple):
    """Whether the call may run, who said so, and when, in Unix time."""

    allow: bool
    by: str
    at: float

    @classmethod
    def checked(cls, allow: object, by: object) -> Self:
        if not isinstance(allow, bool):  # The text "no" is true.
            raise ValueError(f"allow is True or False; got {allow!r:.80}.")
        return cls(allow, checked_name(by), time.time())


def checked_name(by: object) -> str:
    if not isinstance(by, str) or not by.strip() or len(by) > MAX_NAME_CHARS:
        raise ValueError(f"by is the name of whoever answered, in 1 to {MAX_NAME_CHARS:,} characters.")
    return storable(by.strip())


def settlement_of(journal: Journal, id: str) -> Settlement | None:
    return journal.read(partial(_read, id))


def add_settlement(journal: Journal, id: str, settlement: Settlement) -> Settlement:
    """Returns the one that stands, which is the first. It is on the disk by then."""
    insert = """INSERT OR IGNORE INTO settlements SELECT ?1, ?2, ?3, ?4
    WHERE EXISTS (SELECT 1 FROM decisions WHERE id = ?1)"""
    with journal.transaction() as db:
        db.execute(schema.SETTLEMENTS)
        db.execute(insert, (id, *settlement))
        standing = _read(id, db)
    if standing is None:
        raise Forgotten(id)
    return standing


def _read(id: str, db: sqlite3.Connection) -> Settlement | None:
    if not schema.has_table(db, "settlements"):
        return None
    row = db.execute("SELECT allow, person, at FROM settlements WHERE id = ?", (id,)).fetchone()
    if row is None:
        return None
    allow, person, at = row
    return Settlement(bool(allow), person, at)
