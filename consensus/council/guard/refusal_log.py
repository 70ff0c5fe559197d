"""Where recent refusals are kept: in memory, or in a file that several processes share."""

import json
from pathlib import Path
from typing import NamedTuple

from consensus.forks import fork_safe_lock
from consensus.journal import claims
from consensus.journal.side_file import SideFile

MAX_REFUSALS = 100_000  # To push one out, a client must have this many turns refused before it would end anyway.
MAX_BYTES = 32 * 2**20  # Beyond this, the log asks for short entries.

_SCHEMA = """
CREATE TABLE IF NOT EXISTS refusals (turn TEXT NOT NULL, until REAL NOT NULL, tools TEXT, id TEXT, verdict TEXT);
CREATE INDEX IF NOT EXISTS by_turn ON refusals (turn);
CREATE INDEX IF NOT EXISTS by_end ON refusals (until);
"""
_USED_BYTES = """SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""

_lock = fork_safe_lock()


class LoggedRefusal(NamedTuple):
    tools: list[str]  # Those that the refused proposal calls.
    id: str
    verdict: str | None  # As JSON text, unless a journal holds it.


class RefusalLog:
    """With no `path`, it belongs to this process. The file is made when the first turn is refused."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._file = SideFile(path, _SCHEMA, "Recent refusals")
        self._claimed: set[str] = set()

    def try_claim(self, turn: str) -> bool:
        """One caller at a time holds a turn."""
        if self._path is not None:
            with self._file.explaining():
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
        if self._file.is_unused:
            return []
        with self._file.transaction() as db:
            query = "SELECT tools, id, verdict FROM refusals WHERE turn = ? AND until > ? ORDER BY rowid"
            return [LoggedRefusal(json.loads(tools), *rest) for tools, *rest in db.execute(query, (turn, now))]

    def has_room_for(self, size: int, now: float) -> bool:
        with self._file.transaction() as db:
            db.execute("DELETE FROM refusals WHERE until <= ?", (now,))
            used: int = db.execute(_USED_BYTES).fetchone()[0]
            return used + size <= MAX_BYTES

    def add(self, turn: str, refusal: LoggedRefusal, now: float, seconds: float) -> None:
        row = (turn, now + seconds, json.dumps(refusal.tools), refusal.id, refusal.verdict)
        with self._file.transaction() as db:
            db.execute("DELETE FROM refusals WHERE until <= ?", (now,))
            db.execute("INSERT INTO refusals VALUES (?, ?, ?, ?, ?)", row)
            db.execute("DELETE FROM refusals WHERE rowid <= last_insert_rowid() - ?", (MAX_REFUSALS,))
