"""The SQLite file. Rows are only ever added."""

import json
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import anyio

from consensus.errors import JournalError
from consensus.journal.codec import EVENT_KINDS, decode
from consensus.machine.budget import Limits
from consensus.machine.events import Event
from consensus.machine.verdict import Verdict

FORMAT_VERSION = 1
APPLICATION_ID = 0x41434A4C  # "ACJL"
BUSY_SECONDS = 10.0

# A decision is (id, generation): `retry_undecided` adds the next generation, which then answers to the id.
_SCHEMA = (
    """CREATE TABLE decisions (id TEXT NOT NULL, generation INTEGER NOT NULL, at REAL NOT NULL, seed INTEGER NOT NULL,
    setup TEXT NOT NULL, limits TEXT NOT NULL, PRIMARY KEY (id, generation))""",
    """CREATE TABLE events (id TEXT NOT NULL, generation INTEGER NOT NULL, position INTEGER NOT NULL, at REAL NOT NULL,
    kind TEXT NOT NULL, data TEXT NOT NULL, raw TEXT, PRIMARY KEY (id, generation, position))""",
    """CREATE TABLE outcomes (id TEXT NOT NULL, generation INTEGER NOT NULL, at REAL NOT NULL, verdict TEXT NOT NULL,
    PRIMARY KEY (id, generation))""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_INSERTS = {
    "decisions": "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?)",
    "events": "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)",
    "outcomes": "INSERT INTO outcomes VALUES (?, ?, ?, ?)",
}
_SELECT = """SELECT d.rowid, d.id, d.generation, d.at, d.seed, d.setup, d.limits, o.at, o.verdict
FROM decisions d LEFT JOIN outcomes o USING (id, generation)"""
_CURES = {
    sqlite3.SQLITE_FULL: "the disk is full. Free some space and run again; what was stored is safe",
    sqlite3.SQLITE_BUSY: "another program keeps it locked. Close that program and run again",
    sqlite3.SQLITE_NOTADB: "it is not a journal. Name another file",
    sqlite3.SQLITE_CORRUPT: "it is damaged or truncated. Restore a copy, or salvage it with sqlite3's .recover",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check that its folder exists and may be written to",
    sqlite3.SQLITE_READONLY: "it is read-only. Allow writing to it and its folder, or name another file",
    sqlite3.SQLITE_IOERR: "the disk refused a read or write. Check its space and health, then run again",
    sqlite3.SQLITE_CONSTRAINT: "another caller is writing the same decision. Run again to get its outcome",
}

Row = tuple[str, tuple[Any, ...]]  # A table, and the values to add to it.


class StoredEvent(NamedTuple):
    event: Event
    at: float
    raw: str | None


@dataclass(frozen=True, slots=True)
class Stored:
    """One decision as the file holds it. An interrupted one has no `verdict`."""

    id: str
    generation: int
    started: float
    seed: int
    setup: dict[str, Any]
    limits: Limits
    finished: float | None
    verdict: Verdict | None


@dataclass(eq=False, slots=True)
class _Write:
    rows: list[Row]
    done: bool = False
    error: sqlite3.Error | None = None


class Journal:
    """A handle that any thread may use. With `create=False`, it only reads an existing file."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self.path, self._name, self._create = Path(path).expanduser().resolve(), os.fspath(path), create
        self._lock = threading.RLock()
        self._waiting: dict[_Write, None] = {}
        self._connections: dict[int, sqlite3.Connection] = {}  # By process: one must not cross a fork.
        if not create and not self.path.is_file():
            raise JournalError(f"There is no journal at {self._name}. Give the path that was passed as the journal.")
        with self._using():
            pass

    def latest(self, id: str) -> Stored | None:
        """The decision that answers to `id`."""
        with self._using() as db:
            row = db.execute(f"{_SELECT} WHERE d.id = ? ORDER BY d.generation DESC LIMIT 1", (id,)).fetchone()
            return None if row is None else _stored(row)

    def decisions(self) -> Iterator[Stored]:
        """Every decision, superseded ones too, oldest first, a page at a time."""
        after = 0
        while True:
            with self._using() as db:
                rows = db.execute(f"{_SELECT} WHERE d.rowid > ? ORDER BY d.rowid LIMIT 500", (after,)).fetchall()
                page = [_stored(row) for row in rows]
            if not rows:
                return
            yield from page
            after = rows[-1][0]

    def events(self, decision: Stored) -> list[StoredEvent]:
        query = "SELECT kind, data, at, raw FROM events WHERE id = ? AND generation = ? ORDER BY position"
        with self._using() as db:
            rows = db.execute(query, (decision.id, decision.generation))
            return [StoredEvent(decode(EVENT_KINDS[kind], data), at, raw) for kind, data, at, raw in rows]

    async def write(self, rows: list[Row]) -> None:
        """Store `rows` atomically. Writes made in one turn of the loop share a commit."""
        write, give_up = _Write(rows), time.monotonic() + BUSY_SECONDS
        with self._lock:
            self._waiting[write] = None
        try:
            await anyio.lowlevel.checkpoint()
            while not self._flush(write) and time.monotonic() < give_up:
                await anyio.sleep(0.005)
        finally:
            # Even when cancelled: these replies are paid for, and nothing may be written once the claim is gone.
            with self._lock:
                self._flush(write)
                self._waiting.pop(write, None)
        if write.error is not None:
            raise self._explained(write.error)

    def _flush(self, write: _Write) -> bool:
        """Try once to commit every waiting write. Returns whether `write` has ended, well or badly."""
        with self._using() as db:
            if not write.done:
                _commit(db, list(self._waiting))
                self._waiting = {other: None for other in self._waiting if not other.done}
            return write.done

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                yield self._connections.get(os.getpid()) or self._connect()
        except sqlite3.Error as error:
            raise self._explained(error) from None
        except (ValueError, KeyError):
            raise JournalError(f"The journal {self._name} holds a row that cannot be read. Restore a copy.") from None

    def _explained(self, error: sqlite3.Error) -> JournalError:
        return JournalError(f"The journal {self._name} cannot be used: {_CURES.get(_code(error), error)}.")

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, _close, db, os.getpid())
        if self._is_blank(db):
            _enter_wal_mode(db)
            with db:
                db.execute("BEGIN IMMEDIATE")
                for statement in _SCHEMA if self._is_blank(db) else ():
                    db.execute(statement)
        db.execute("PRAGMA synchronous = NORMAL")
        self._connections[os.getpid()] = db
        return db

    def _is_blank(self, db: sqlite3.Connection) -> bool:
        """Whether the file is yet to be set up. Raises unless it is that, or a journal that can be read."""
        owner, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if self._create and not (owner or tables):
            return True
        if owner != APPLICATION_ID:
            raise JournalError(f"{self._name} is not a journal. Name another file.")
        if version > FORMAT_VERSION:
            raise JournalError(
                f"The journal {self._name} has format {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade agent-consensus to open it."
            )
        return False


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _close(db: sqlite3.Connection, opener: int) -> None:
    if os.getpid() == opener:
        db.close()


def _enter_wal_mode(db: sqlite3.Connection) -> None:
    """SQLite does not wait for this lock by itself, and processes that start together race for it."""
    give_up = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)


def _commit(db: sqlite3.Connection, writes: list[_Write]) -> None:
    error = None
    db.execute("PRAGMA busy_timeout = 0")  # Waiting here would block the event loop.
    try:
        with db:
            db.execute("BEGIN IMMEDIATE")
            for write in writes:
                for table, values in write.rows:
                    db.execute(_INSERTS[table], values)
    except sqlite3.Error as caught:
        error = caught
    finally:
        db.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000:.0f}")
    if error is not None and _code(error) == sqlite3.SQLITE_CONSTRAINT and len(writes) > 1:
        for write in writes:  # One decision's conflict must not fail the others.
            _commit(db, [write])
        return
    for write in writes:
        write.done, write.error = error is None or _code(error) != sqlite3.SQLITE_BUSY, error


def _stored(row: tuple[Any, ...]) -> Stored:
    _, id, generation, started, seed, setup, limits, finished, verdict = row
    verdict = None if verdict is None else decode(Verdict, verdict)
    return Stored(id, generation, started, seed, json.loads(setup), decode(Limits, limits), finished, verdict)
