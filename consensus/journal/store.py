"""Reading and adding a journal's rows."""

import errno
import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

import anyio

from consensus.errors import JournalError
from consensus.journal import connections, log, parts, schema, turns
from consensus.journal.codec import decode, decode_event
from consensus.journal.reading import read_only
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
_SYSTEM_ERRORS = {
    errno.ENOSPC: sqlite3.SQLITE_FULL,
    errno.EDQUOT: sqlite3.SQLITE_FULL,
    errno.ENOENT: sqlite3.SQLITE_CANTOPEN,
    errno.ENOTDIR: sqlite3.SQLITE_CANTOPEN,
    errno.EROFS: sqlite3.SQLITE_READONLY,
    errno.EIO: sqlite3.SQLITE_IOERR,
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
    change: int = 0  # The number of its commit, for `Syncs`.


class Journal:
    """A handle that any thread or forked child may use. With `create=False`, it only reads an existing file."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self.path, self._name, self._create = real_path(path), os.fspath(path), create
        self._waiting: dict[_Write, None] = {}
        self._writer = connections.Writer(self.path, partial(schema.prepare, self._name, self.path))
        self._syncs = log.Syncs(self.path)
        self._last_seen: object = None
        if not create and not self.path.is_file():
            raise JournalError(f"There is no journal at {self._name}. Give the path that was passed as the journal.")
        self.read(partial(schema.is_blank, self._name))

    def latest(self, id: str) -> Stored | None:
        """The decision that answers to `id`."""
        query = f"{_SELECT} WHERE d.id = ? ORDER BY d.generation DESC LIMIT 1"
        return next(iter(self._page(query, id).values()), None)

    def generations(self, id: str) -> list[Stored]:
        """Every try under `id`, oldest first."""
        return list(self.read(partial(_page, f"{_SELECT} WHERE d.id = ? ORDER BY d.generation", id)).values())

    def is_forgotten(self, id: str) -> bool:
        return self.read(lambda db: schema.is_forgotten(db, id))

    def decisions(self) -> Iterator[Stored]:
        """Every decision, superseded ones too, oldest first, a page at a time."""
        after = 0
        while page := self._page(f"{_SELECT} WHERE d.rowid > ? ORDER BY d.rowid LIMIT 500", after):
            yield from page.values()
            after = max(page)

    def _page(self, query: str, value: object) -> dict[int, Stored]:
        page = self.read(partial(_page, query, value))
        if not self._create:  # Its writer may not have synced it yet. A caller that decides awaits `sync`.
            with suppress(OSError):  # A read-only disk may refuse.
                log.sync(self.path)
        return page

    def events(self, decision: Stored) -> list[StoredEvent]:
        def read(db: sqlite3.Connection) -> list[StoredEvent]:
            query = "SELECT kind, data, at, raw FROM events WHERE id = ? AND generation = ? ORDER BY position"
            rows = db.execute(query, (decision.id, decision.generation))
            return [StoredEvent(decode_event(kind, data), at, raw) for kind, data, at, raw in rows]

        return self.read(read)

    async def write(self, rows: list[Row], seconds: float, *, is_large: bool = False) -> None:
        """Store `rows` atomically, within `seconds`. Small writes made in one turn of the loop share a commit.

        An outcome is on the disk when this returns.
        """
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
                    await anyio.sleep(turns.POLL_SECONDS)
        finally:
            # Even when cancelled: these replies are paid for, and nothing may be written once the claim is gone.
            try:
                self._flush(write)
            finally:
                write.done = True
        if write.error is not None:
            raise self._explained(write.error)
        if any(table == "outcomes" for table, _ in rows):
            with self._explaining():
                await self._syncs.cover(write.change)

    async def sync(self) -> None:
        """Wait until all that has been read is on the disk. Its writer may be syncing it still, or have been killed."""
        await connections.until_free()
        with self._explaining():
            with connections.lock:
                seen = self._writer.db, self._writer.db.execute("PRAGMA data_version").fetchone()
                if seen != self._last_seen:
                    self._last_seen = seen
                    self._syncs.changes += 1
            await self._syncs.cover(self._syncs.changes)

    def _flush(self, write: _Write) -> bool:
        """Try once to commit `write` and all that are waiting. Returns whether it has ended, well or badly."""
        if write.done:
            return True
        with self._writing_if_free() as db:
            if write.done:  # Another thread took it along meanwhile.
                return True
            if db is None:
                write.error = turns.locked()
                return False
            ours = [
                other for other in {**self._waiting, write: None} if not other.done and other.process == os.getpid()
            ]
            with connections.impatient(db):  # Waiting here would block the event loop.
                self._commit(db, ours)
            self._waiting = {other: None for other in ours if not other.done and other in self._waiting}
            return write.done

    def _commit(self, db: sqlite3.Connection, writes: list[_Write]) -> None:
        error = None
        try:
            with db:
                schema.begin(self._name, db)
                for write in writes:
                    for table, values in write.rows:
                        db.execute(_INSERTS[table], _with_setup_text(db, values) if table == "decisions" else values)
        except sqlite3.Error as caught:
            error = caught
        if error is not None and error_code(error) == sqlite3.SQLITE_CONSTRAINT and len(writes) > 1:
            for write in writes:  # One decision's conflict must not fail the others.
                self._commit(db, [write])
            return
        self._syncs.changes += 1
        for write in writes:
            write.change, write.error = self._syncs.changes, error
            write.done = error is None or error_code(error) != sqlite3.SQLITE_BUSY  # Last, since its owner may look.

    @contextmanager
    def _writing_if_free(self) -> Iterator[sqlite3.Connection | None]:
        with self._explaining(), connections.lock:
            db = self._writer.db  # First, since opening it may take a turn too.
            with turns.turn_if_free(self.path) as is_ours:
                yield db if is_ours else None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Wait for a turn to write. Every other writer waits until it ends."""
        with self._explaining():
            for _ in turns.tries(connections.BUSY_SECONDS):
                with self._writing_if_free() as db:
                    if db is not None:
                        yield db
                        return

    @contextmanager
    def transaction(self, *, synced: bool = True) -> Iterator[sqlite3.Connection]:
        """If `synced`, it is on the disk before anyone can read it."""
        with self.writing() as db:
            db.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            try:
                with db:
                    schema.begin(self._name, db)
                    yield db
            finally:
                db.execute("PRAGMA synchronous = NORMAL")

    def read(self, read: Callable[[sqlite3.Connection], T]) -> T:
        with self._explaining(), connections.lock:
            return read(self._writer.db) if self._create else read_only(self.path, read)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error) from None
        except (ValueError, KeyError):
            raise JournalError(f"The journal {self._name} holds a row that cannot be read. Restore a copy.") from None

    def _explained(self, error: sqlite3.Error | OSError) -> JournalError:
        return JournalError(f"The journal {self._name} cannot be used: {self._cause_and_cure(error)}.")

    def _cause_and_cure(self, error: sqlite3.Error | OSError) -> object:
        if isinstance(error, PermissionError):
            return f"this user may not use {error.filename}. Allow that, or name another file"
        if isinstance(error, OSError):
            return _CURES.get(_SYSTEM_ERRORS.get(error.errno or 0, 0), error)
        if self.path.is_file() and not os.access(self.path, os.R_OK):
            return "this user may not read it. Its owner can share it with chgrp and chmod 660"
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_READONLY_ROLLBACK:
            return "a write to it was cut short. Copy it and its -journal file to a folder that may be written to"
        return _CURES.get(error_code(error), error)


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
