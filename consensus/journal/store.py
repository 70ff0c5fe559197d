"""Reading and adding a journal's rows."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

import anyio

from consensus.errors import JournalError
from consensus.journal import connections, parts, schema
from consensus.journal.codec import decode, decode_event
from consensus.journal.schema import error_code
from consensus.machine.budget import Limits
from consensus.machine.events import Event
from consensus.machine.verdict import Verdict
from consensus.paths import real_path

T = TypeVar("T")

_INSERTS = {
    "decisions": "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?)",
    "events": "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)",
    "outcomes": "INSERT INTO outcomes VALUES (?, ?, ?, ?)",
    "prompts": """INSERT INTO prompts SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7
    WHERE EXISTS (SELECT 1 FROM decisions WHERE id = ?1)""",  # It may have been erased meanwhile.
    "table of baselines": schema.BASELINES,
    "baselines": "INSERT OR IGNORE INTO baselines VALUES (?, ?)",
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

Row = tuple[str, tuple[Any, ...]]  # A table, and the values to add to it. A conversation's setup is still a dict.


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

    @property
    def format(self) -> int:
        """Of the release that began it."""
        return int(self.setup.get("format", 2 if "exact_records" in self.setup else 1))

    @property
    def is_older(self) -> bool:
        """Whether it was made under other rules than today's."""
        return self.format < schema.FORMAT_VERSION


@dataclass(eq=False, slots=True)
class _Write:
    rows: list[Row]
    process: int = field(default_factory=os.getpid)  # A child must not store what its parent was about to.
    done: bool = False
    error: sqlite3.Error | None = None


class Journal:
    """A handle that any thread or forked child may use. With `create=False`, it only reads an existing file."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self.path, self._name, self._create = real_path(path), os.fspath(path), create
        self._waiting: dict[_Write, None] = {}
        self._writer = connections.Writer(self.path, partial(schema.prepare, self._name))
        if not create and not self.path.is_file():
            raise JournalError(f"There is no journal at {self._name}. Give the path that was passed as the journal.")
        if self.read(partial(schema.is_blank, self._name)):
            raise JournalError(f"{self._name} is not a journal. Name another file.")

    def latest(self, id: str, *, finished: bool = False) -> Stored | None:
        """The decision that answers to `id`, or the last of its generations that has `finished`."""
        ended = "AND o.at IS NOT NULL" if finished else ""
        query = f"{_SELECT} WHERE d.id = ? {ended} ORDER BY d.generation DESC LIMIT 1"
        return next(iter(self.read(partial(_page, query, id)).values()), None)

    def is_forgotten(self, id: str) -> bool:
        return self.read(lambda db: schema.is_forgotten(db, id))

    def decisions(self) -> Iterator[Stored]:
        """Every decision, superseded ones too, oldest first, a page at a time."""
        after = 0
        while page := self.read(partial(_page, f"{_SELECT} WHERE d.rowid > ? ORDER BY d.rowid LIMIT 500", after)):
            yield from page.values()
            after = max(page)

    def events(self, decision: Stored) -> list[StoredEvent]:
        def read(db: sqlite3.Connection) -> list[StoredEvent]:
            query = "SELECT kind, data, at, raw FROM events WHERE id = ? AND generation = ? ORDER BY position"
            rows = db.execute(query, (decision.id, decision.generation))
            return [StoredEvent(decode_event(kind, data), at, raw) for kind, data, at, raw in rows]

        return self.read(read)

    async def write(self, rows: list[Row], seconds: float, *, is_large: bool = False) -> None:
        """Store `rows` atomically, within `seconds`. Small writes made in one turn of the loop share a commit."""
        write, give_up = _Write(rows), time.monotonic() + min(seconds, connections.BUSY_SECONDS)
        try:
            if not is_large:
                await connections.until_free()
                with connections.lock:
                    self._waiting[write] = None
                await anyio.lowlevel.checkpoint()
            while not write.done and time.monotonic() < give_up:
                await connections.until_free()
                if not (await anyio.to_thread.run_sync(self._flush, write) if is_large else self._flush(write)):
                    await anyio.sleep(0.005)
        finally:
            # Even when cancelled: these replies are paid for, and nothing may be written once the claim is gone.
            try:
                self._flush(write)
            finally:
                write.done = True
        if write.error is not None:
            raise self._explained(write.error)

    def _flush(self, write: _Write) -> bool:
        """Try once to commit `write` and all that are waiting. Returns whether it has ended, well or badly."""
        if write.done:
            return True
        with self.writing() as db:
            ours = [
                other for other in {**self._waiting, write: None} if not other.done and other.process == os.getpid()
            ]
            _commit(self._name, db, ours)
            self._waiting = {other: None for other in ours if not other.done and other in self._waiting}
            if write.done and write.error is None:
                self._writer.note_commit()
            return write.done

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._explaining(), connections.lock:
            yield self._writer.db

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.writing() as db, db:
            schema.begin(self._name, db)
            yield db

    def read(self, read: Callable[[sqlite3.Connection], T]) -> T:
        with self._explaining(), connections.lock:
            return read(self._writer.db) if self._create else connections.read_only(self.path, read)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explained(error) from None
        except (ValueError, KeyError):
            raise JournalError(f"The journal {self._name} holds a row that cannot be read. Restore a copy.") from None

    def _explained(self, error: sqlite3.Error) -> JournalError:
        return JournalError(f"The journal {self._name} cannot be used: {_CURES.get(error_code(error), error)}.")


def _commit(name: str, db: sqlite3.Connection, writes: list[_Write]) -> None:
    error = None
    db.execute("PRAGMA busy_timeout = 0")  # Waiting here would block the event loop.
    try:
        with db:
            schema.begin(name, db)
            for write in writes:
                for table, values in write.rows:
                    db.execute(_INSERTS[table], _with_setup_text(db, values) if table == "decisions" else values)
    except sqlite3.Error as caught:
        error = caught
    finally:
        db.execute(f"PRAGMA busy_timeout = {connections.BUSY_SECONDS * 1000:.0f}")
    if error is not None and error_code(error) == sqlite3.SQLITE_CONSTRAINT and len(writes) > 1:
        for write in writes:  # One decision's conflict must not fail the others.
            _commit(name, db, [write])
        return
    for write in writes:
        write.done, write.error = error is None or error_code(error) != sqlite3.SQLITE_BUSY, error


def _with_setup_text(db: sqlite3.Connection, values: tuple[Any, ...]) -> tuple[Any, ...]:
    *naming, setup, limits = values
    if isinstance(setup, dict):
        setup = json.dumps(parts.packed(db, setup))
    return (*naming, setup, limits)


def _page(query: str, value: object, db: sqlite3.Connection) -> dict[int, Stored]:
    """Decisions by row number."""
    page, known = {}, dict[int, Any]()
    with db:
        db.execute("BEGIN")  # A row and its parts must come from one state of the file.
        for number, id, generation, started, seed, text, limits, finished, verdict in db.execute(query, (value,)):
            setup, verdict = parts.unpacked(db, json.loads(text), known), verdict and decode(Verdict, verdict)
            page[number] = Stored(id, generation, started, seed, setup, decode(Limits, limits), finished, verdict)
    return page
