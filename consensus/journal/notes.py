"""What a config file needs to know of a council. It is stored once, and each decision's setup has its hash."""

import json
import sqlite3
from typing import NamedTuple, Self, cast

from consensus.fingerprint import json_digest
from consensus.journal import schema
from consensus.journal.commits import Row
from consensus.stored_setup import CouncilNotes


class PackedNotes(NamedTuple):
    hash: str
    text: str

    @classmethod
    def of(cls, notes: CouncilNotes) -> Self:
        return cls(json_digest(notes, 16), json.dumps(notes))

    def rows(self) -> list[Row]:
        return [("table of notes", ()), ("notes", (self.hash, self.text))]


def read_notes(db: sqlite3.Connection, hash: str | None) -> CouncilNotes:
    if hash is None or not schema.has_table(db, "notes"):
        return {}
    row = db.execute("SELECT data FROM notes WHERE hash = ?", (hash,)).fetchone()
    return cast(CouncilNotes, json.loads(row[0])) if row else {}
