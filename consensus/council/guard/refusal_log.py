"""Where recent refusals are kept: in memory, or in a file that several processes share."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from consensus.errors import JournalError
from consensus.forks import fork_safe_lock
from consensus.journal import claims

MAX_REFUSALS = 100_000  # To push one out, a client must have this many turns refused before it would end anyway.
MAX_BYTES = 32 * 2**20  # Beyond this, the log asks for short entries.

_SCHEMA = """
CREATE TABLE IF NOT EXISTS refusals (turn TEXT NOT NULL, until REAL NOT NULL, tools TEXT, id TEXT, verdict TEXT);
CREATE INDEX IF NOT EXISTS by_turn ON refusals (turn);
CREATE INDEX IF NOT EXISTS by_end ON refusals (until);
"""
_USED_BYTES = """SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""

_lock = fork_safe_lock()  # Held for every use of SQLite, so that a fork finds no thread inside it.


class LoggedRefusal(NamedTuple):
    tools: list[str]  # Those that the refused proposal calls.
    id: str
    verdict: str | None  # As JSON text, unless a journal holds it.


class RefusalLog:
    """With no `path`, it belongs to this process. The file is made when the first turn is refused."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._memory: sqlite3.Connection | None = None
        self._claimed: set[str] = set()

    def try_claim(self, turn: str) -> bool:
        """One caller at a time holds a turn."""
        if self._path is not None:
            with self._explaining():
                return claims.try_claim(self._path, turn)
        with _lock:
            is_free = turn not in self._claimed
            self._claimed.add(turn)
            return is_free

    def release(self, turn: str) -> None:
        if self._path is not None:
            claims.release(self._path, turn)
        self._claimed.discard(turn)

    def find(self, turn: str, now: float) -> list[LoggedRefusal]:
        if self._is_empty():
            return []
        with self._opened() as db:
            query = "SELECT tools, id, verdict FROM refusals WHERE turn = ? AND until > ? ORDER BY rowid"
            return [LoggedRefusal(json.loads(tools), *rest) for tools, *rest in db.execute(query, (turn, now))]

    def has_room_for(self, size: int, now: float) -> bool:
        with self._opened() as db:
            db.execute("DELETE FROM refusals WHERE until <= ?", (now,))
            used: int = db.execute(_USED_BYTES).fetchone()[0]
            return used + size <= MAX_BYTES

    def add(self, turn: str, refusal: LoggedRefusal, now: float, seconds: float) -> None:
        row = (turn, now + seconds, json.dumps(refusal.tools), refusal.id, refusal.verdict)
        with self._opened() as db:
            db.execute("DELETE FROM refusals WHERE until <= ?", (now,))
            db.execute("INSERT INTO refusals VALUES (?, ?, ?, ?, ?)", row)
            db.execute("DELETE FROM refusals WHERE rowid <= last_insert_rowid() - ?", (MAX_REFUSALS,))

    def _is_empty(self) -> bool:
        if self._path is None:
            return self._memory is None
        return not self._path.exists()

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """One transaction. A file is closed after each, since a connection to it cannot cross a fork."""
        if self._path is None:
            with _lock:
                self._memory = self._memory or _connected(":memory:")
                with self._memory:
                    yield self._memory
            return
        with self._explaining(), _lock:
            if not self._path.exists():  # Closing it otherwise would drop another thread's locks.
                self._path.touch(0o600)
            with closing(_connected(self._path)) as db, db:
                yield db

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise JournalError(
                f"Recent refusals cannot be kept in {self._path}: {error}. "
                "Check that its folder may be written to and has space. If the file is damaged, delete it."
            ) from None


def _connected(path: str | os.PathLike[str]) -> sqlite3.Connection:
    db = sqlite3.connect(path, check_same_thread=False)
    try:
        db.executescript(_SCHEMA)
    except sqlite3.Error:
        db.close()
        raise
    return db
