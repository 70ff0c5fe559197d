"""What a person must see to judge a decision, and its setup holds only as hashes: its files and its candidates.

A file may be renamed and still be the same question, so an id's row is replaced. Whoever shows it checks the hashes.
"""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from consensus.journal import schema
from consensus.journal.commits import Row, insert
from consensus.journal.store import Journal
from consensus.protocols.ranking.readers import hash_of_texts
from consensus.sources.source import Source
from consensus.stored_setup import StoredSetup


class Exhibit(NamedTuple):
    files: Sequence[str] = ()  # The path of each document. It is "" for one that was given as text.
    candidates: Mapping[str, str] = {}  # Their texts, by name.

    @property
    def chars(self) -> int:
        return sum(map(len, self.candidates.values()))

    def rows(self, id: str) -> list[Row]:
        return [("table of exhibits", ()), ("exhibits", (id, json.dumps(self._asdict())))]


def exhibit_for(source: Source | None, options: object) -> Exhibit | None:
    files = list(source.paths) if source is not None and any(source.paths) else []
    candidates = options if isinstance(options, dict) else {}
    return Exhibit(files, candidates) if files or candidates else None


def renew_exhibit(journal: Journal, id: str, exhibit: Exhibit) -> None:
    if exhibit_of(journal, id) != exhibit:
        with journal.transaction(synced=False) as db:  # The next run would note it again.
            insert(db, exhibit.rows(id))


def exhibit_of(journal: Journal, id: str) -> Exhibit:
    def read(db: sqlite3.Connection) -> Exhibit:
        if not schema.has_table(db, "exhibits"):
            return Exhibit()
        row = db.execute("SELECT data FROM exhibits WHERE id = ?", (id,)).fetchone()
        return Exhibit(**json.loads(row[0])) if row else Exhibit()

    return journal.read(read)


def candidates_of(setup: StoredSetup, exhibit: Exhibit) -> Mapping[str, str]:
    """Their texts by name, if those are the very ones that the seats ranked."""
    answer, texts = setup["answer"], exhibit.candidates
    is_same = list(texts) == answer.get("ranking") and hash_of_texts(list(texts.values())) == answer.get("texts")
    return texts if is_same else {}
