"""What changes a journal's stored rows. Both run only on request, beside any processes that use the file."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

from consensus.agent import text_of
from consensus.errors import JournalError
from consensus.journal import claims, parts, schema
from consensus.journal.store import Journal

ROWS_PER_COMMIT = 20  # Other writers get their turn between commits.

_TABLES_BY_ID = ("decisions", "events", "outcomes", "labels", "late_ballots", "prompts")
_LAST_ACTIVE_BEFORE = """SELECT id, count(*) > count(o.at) FROM decisions d LEFT JOIN outcomes o USING (id, generation)
GROUP BY id HAVING max(max(d.at, coalesce(o.at, (SELECT max(at) FROM events e WHERE e.id = d.id), 0))) < ?"""


class Erased(NamedTuple):
    """How many ids were erased, and how many of their texts stay because kept decisions, such as `users`, have them."""

    ids: int
    shared_texts: int
    users: list[str]
    running: list[str]  # Ids that were left alone, since they are being decided.


def forget(journal: Journal, ids: Collection[str] = (), *, before: float | None = None) -> Erased:
    """Erase `ids`, and every id last active `before` that time. Run again, it finishes whatever a kill left undone."""
    with journal.writing() as db, ExitStack() as held:
        with journal.transaction():
            for statement in schema.FORGETTING:
                db.execute(statement)
            may_run = dict(db.execute(_LAST_ACTIVE_BEFORE, (before,))) if before is not None else {}
            may_run |= {id: True for id in ids if _is_stored(db, id)}
            running = []
            for id in (id for id in may_run if may_run[id]):
                if claims.try_claim(journal.path, id):
                    held.callback(claims.release, journal.path, id)
                else:
                    running.append(id)
            chosen = may_run.keys() - running
            shared_texts, users = _erase(db, chosen)
        _rewrite(db)
    return Erased(len(chosen), shared_texts, users, running)


def _is_stored(db: sqlite3.Connection, id: str) -> bool:
    if db.execute("SELECT 1 FROM decisions WHERE id = ?", (id,)).fetchone():
        return True
    if not schema.is_forgotten(db, id):
        raise JournalError(
            f"The journal has no decision {id!r}, so nothing was erased. `consensus show` lists the ids."
        )
    return False


def _erase(db: sqlite3.Connection, ids: Collection[str]) -> tuple[int, list[str]]:
    texts, seen = set[bytes](), set[int]()
    tables = [table for table in _TABLES_BY_ID if schema.has_table(db, table)]
    for id in ids:
        for (setup,) in db.execute("SELECT setup FROM decisions WHERE id = ?", (id,)).fetchall():
            texts.update(_texts(db, json.loads(setup), seen))
        for table in tables:
            db.execute(f"DELETE FROM {table} WHERE id = ?", (id,))
        db.execute("INSERT OR IGNORE INTO forgotten VALUES (?)", (schema.hash_of(id),))
    erased, users, in_use = len(texts), list[str](), set[int]()
    for id, setup in db.execute("SELECT id, setup FROM decisions") if ids else ():
        if shared := texts.intersection(_texts(db, json.loads(setup), in_use)):
            texts -= shared
            users.append(id)
    if unused := seen - in_use:
        db.executemany("DELETE FROM parts WHERE number = ?", ((number,) for number in unused))
    return erased - len(texts), users


def _texts(db: sqlite3.Connection, setup: dict[str, Any], seen: set[int]) -> Iterator[bytes]:
    """A hash of the question, or of each message not yet `seen`. All the parts that it uses are added to `seen`."""
    asked = setup["question"]
    if parts.is_packed(setup):
        asked = [parts.read(db, number) for number in set(parts.numbers_in(setup, only_messages=True)) - seen]
        seen.update(parts.numbers_in(setup))
    texts = [asked] if isinstance(asked, str) else (text_of(message) or json.dumps(message) for message in asked)
    return map(schema.hash_of, texts)


def _rewrite(db: sqlite3.Connection) -> None:
    """Deleted text lingers in free pages, in the slack of full ones and in the log, until all are written afresh."""
    db.execute("VACUUM")
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise JournalError("Another program keeps reading the journal, so old text is still on disk. Run this again.")


def migrate(journal: Journal) -> int:
    """Store each conversation in parts, and return how many rows changed. It opens, whole, after every commit."""
    changed = after = 0
    with journal.writing() as db:
        while True:
            with journal.transaction():
                query = "SELECT rowid, setup FROM decisions WHERE rowid > ? ORDER BY rowid LIMIT ?"
                rows = db.execute(query, (after, ROWS_PER_COMMIT)).fetchall()
                for after, text in rows:
                    if parts.is_conversation(setup := json.loads(text)):
                        packed = json.dumps(parts.packed(db, setup))
                        changed += db.execute(
                            "UPDATE decisions SET setup = ? WHERE rowid = ?", (packed, after)
                        ).rowcount
            if not rows:
                _rewrite(db)
                return changed
