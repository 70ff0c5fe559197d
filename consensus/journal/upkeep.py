"""What changes a journal's stored rows. Both run only on request, beside any processes that use the file."""

import json
import sqlite3
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from consensus.agent import text_of
from consensus.errors import JournalError
from consensus.journal import claims, parts, schema
from consensus.journal.rewrite import clear_spare, rewrite
from consensus.journal.steps import in_steps
from consensus.journal.store import Journal

ROWS_PER_READ = 200

_UPKEEP = "\0upkeep"  # Claimed like an id.
# A decision was last active when it ended, or else at its latest event, or else when it began.
_LAST_ACTIVE_BEFORE = """SELECT 1 FROM decisions d LEFT JOIN outcomes o USING (id, generation)
WHERE id = ? GROUP BY id
HAVING max(max(d.at, coalesce(o.at, (SELECT max(at) FROM events e WHERE e.id = d.id), 0))) < ?"""
_SETUPS_AFTER = "SELECT rowid, id, setup FROM decisions WHERE rowid > ? ORDER BY rowid LIMIT ?"


class Erased(NamedTuple):
    """How many ids were erased, and how many of their texts stay because kept decisions, such as `users`, have them."""

    ids: int
    shared_texts: int
    users: list[str]
    running: list[str]  # Ids that were left alone, since they are being decided.


def forget(journal: Journal, ids: Collection[str] = (), *, before: float | None = None) -> Erased:
    """Erase `ids`, and every id last active `before` that time. Run again, it finishes whatever a kill left undone."""
    with _upkeep_of(journal):
        named = [id for id in ids if journal.read(partial(_is_stored, id=id))]
        with journal.transaction() as db:
            for statement in schema.FORGETTING:
                db.execute(statement)
        erasure = _Erasure(journal)
        erasure.erase(named)
        if before is not None:
            erasure.erase(journal.read(partial(_begun_before, before)), before)
        erased = erasure.finish()
        rewrite(journal)
    return erased


@contextmanager
def _upkeep_of(journal: Journal) -> Iterator[None]:
    if not claims.try_claim(journal.path, _UPKEEP):
        raise JournalError("Another forget or migrate is at work on the journal. Run this again when it has ended.")
    try:
        clear_spare(journal)
        yield
    finally:
        claims.release(journal.path, _UPKEEP)


def _begun_before(before: float, db: sqlite3.Connection) -> list[str]:
    return [id for (id,) in db.execute("SELECT id FROM decisions WHERE at < ? ORDER BY rowid", (before,))]


def _is_stored(db: sqlite3.Connection, id: str) -> bool:
    if db.execute("SELECT 1 FROM decisions WHERE id = ?", (id,)).fetchone():
        return True
    if not schema.is_forgotten(db, id):
        raise JournalError(
            f"The journal has no decision {id!r}, so nothing was erased. `consensus show` lists the ids."
        )
    return False


class _Erasure:
    """Each id goes in one transaction. The parts that no kept decision uses go afterwards."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._erased = 0
        self._running: list[str] = []
        self._claimed: list[str] = []  # Held until the commit, or a caller could resume what is being erased.
        self._texts: set[bytes] = set()  # Of erased decisions, until a kept one is found to have them.
        self._parts_read: set[int] = set()
        # Of the kept decisions, as far as the row `_last_kept`:
        self._users: list[str] = []
        self._parts_in_use: set[int] = set()
        self._last_kept = 0

    def erase(self, ids: list[str], before: float | None = None) -> None:
        waiting = deque(dict.fromkeys(ids))

        def advance(db: sqlite3.Connection) -> bool:
            self._erase_if_idle(db, waiting.popleft(), before)
            return bool(waiting)

        if waiting:
            in_steps(self._journal, advance, after_each=self._release)

    def _release(self) -> None:
        while self._claimed:
            claims.release(self._journal.path, self._claimed.pop())

    def _erase_if_idle(self, db: sqlite3.Connection, id: str, before: float | None) -> None:
        if before is not None and not db.execute(_LAST_ACTIVE_BEFORE, (id, before)).fetchone():
            return
        if not claims.try_claim(self._journal.path, id):  # Even a finished id may be about to be tried again.
            self._running.append(id)
            return
        self._claimed.append(id)
        for (setup,) in db.execute("SELECT setup FROM decisions WHERE id = ?", (id,)).fetchall():
            self._texts.update(_texts(db, json.loads(setup), self._parts_read))
        for table in schema.TABLES_BY_ID:
            if schema.has_table(db, table):
                db.execute(f"DELETE FROM {table} WHERE id = ?", (id,))
        db.execute("INSERT OR IGNORE INTO forgotten VALUES (?)", (schema.hash_of(id),))
        self._erased += 1

    def finish(self) -> Erased:
        erased_texts = len(self._texts)
        # All of them, since a run that was killed may have left some that only its erased decisions used.
        numbers = self._journal.read(_part_numbers)
        has_more = True
        while has_more and (numbers or self._texts):
            has_more = self._journal.read(self._note_kept)
        self._delete_parts([number for number in numbers if number not in self._parts_in_use])
        shared_texts = erased_texts - len(self._texts)
        return Erased(self._erased, shared_texts, self._users, self._running)

    def _delete_parts(self, unused: list[int]) -> None:
        def advance(db: sqlite3.Connection) -> bool:
            if self._note_kept(db):  # A decision that has begun meanwhile may use one again.
                return True
            number = unused.pop()
            if number not in self._parts_in_use:
                db.execute("DELETE FROM parts WHERE number = ?", (number,))
            return bool(unused)

        if unused:
            in_steps(self._journal, advance)

    def _note_kept(self, db: sqlite3.Connection) -> bool:
        """Look at the next few kept decisions. False if they were the last."""
        rows = db.execute(_SETUPS_AFTER, (self._last_kept, ROWS_PER_READ)).fetchall()
        for number, id, setup in rows:
            self._last_kept = number
            kept_texts = _texts(db, json.loads(setup), self._parts_in_use)
            if shared := self._texts.intersection(kept_texts):
                self._texts -= shared
                self._users.append(id)
        return len(rows) == ROWS_PER_READ


def _part_numbers(db: sqlite3.Connection) -> list[int]:
    return [number for (number,) in db.execute("SELECT number FROM parts")]


def _texts(db: sqlite3.Connection, setup: dict[str, Any], seen: set[int]) -> set[bytes]:
    """A hash of the question, or of each message not yet `seen`. All the parts that it uses are added to `seen`."""
    asked = setup["question"]
    source = parts.value_of(db, setup, "source")
    if parts.is_packed(setup):
        unseen = set(parts.message_numbers(setup)) - seen
        asked = [parts.read(db, number) for number in unseen]
        seen.update(parts.numbers_in(setup))
    if source is not None:  # The question itself is that of every other document.
        return {schema.hash_of(document["sha256"]) for document in source["documents"]}
    if isinstance(asked, str):
        return {schema.hash_of(asked)}
    return {schema.hash_of(text_of(message) or json.dumps(message)) for message in asked}


def migrate(journal: Journal) -> int:
    """Store each conversation in parts, and return how many rows changed. It opens, whole, after every commit."""
    changed = 0
    last_row = 0

    def advance(db: sqlite3.Connection) -> bool:
        nonlocal changed, last_row
        row = db.execute(_SETUPS_AFTER, (last_row, 1)).fetchone()
        if row is None:
            return False
        last_row, _, text = row
        setup = json.loads(text)
        if parts.is_conversation(setup):
            packed = json.dumps(parts.packed(db, setup))
            db.execute("UPDATE decisions SET setup = ? WHERE rowid = ?", (packed, last_row))
            changed += 1
        return True

    with _upkeep_of(journal):
        in_steps(journal, advance)
        rewrite(journal)
    return changed
