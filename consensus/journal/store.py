"""Reading and adding a journal's rows."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import anyio
from anyio import to_thread
from anyio.lowlevel import RunVar

from consensus.errors import JournalError
from consensus.journal import connections, failures, log, parts, schema, turns
from consensus.journal.codec import decode, decode_event
from consensus.journal.commits import Commits, Row, Write
from consensus.journal.notes import read_notes
from consensus.journal.reading import read_only
from consensus.machine.budget import Limits
from consensus.machine.events import Event
from consensus.machine.verdict import Verdict
from consensus.paths import real_path
from consensus.stored_setup import CouncilNotes, StoredSetup
from consensus.threads import is_any_computing

T = TypeVar("T")

_SELECT = """SELECT d.rowid, d.id, d.generation, d.at, d.seed, d.setup, d.limits, o.at, o.verdict
FROM decisions d LEFT JOIN outcomes o USING (id, generation)"""

_flushing: RunVar[set["Journal"]] = RunVar("journals that a thread is flushing")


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
    setup: StoredSetup
    limits: Limits
    finished: float | None
    verdict: Verdict | None
    notes: CouncilNotes = field(default_factory=CouncilNotes)

    @property
    def format(self) -> int:
        """Of the release that began it."""
        if "format" in self.setup:
            return int(self.setup["format"])
        return 2 if "exact_records" in self.setup else 1

    @property
    def is_older(self) -> bool:
        """Whether it was made under other rules than today's."""
        return self.format < schema.FORMAT_VERSION


class Journal:
    """A handle that any thread or forked child may use. With `create=False`, it only reads an existing file."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self.path = real_path(path)
        self._name = os.fspath(path)
        self._create = create
        self._writer = connections.Writer(self.path, partial(schema.prepare, self._name, self.path))
        self._syncs = log.Syncs(self.path)
        self._commits = Commits(self._name, self._syncs)
        self._last_seen: object = None  # The state of the file at the latest `sync`.
        if not create and not self.path.is_file():
            raise JournalError(f"There is no journal at {self._name}. Give the path that was passed as the journal.")
        self.read(partial(schema.is_blank, self._name))

    def latest(self, id: str) -> Stored | None:
        """The decision that answers to `id`."""
        query = f"{_SELECT} WHERE d.id = ? ORDER BY d.generation DESC LIMIT 1"
        found = list(self._page(query, id).values())
        return found[0] if found else None

    def generations(self, id: str) -> list[Stored]:
        """Every try under `id`, oldest first."""
        query = f"{_SELECT} WHERE d.id = ? ORDER BY d.generation"
        page = self.read(partial(_read_page, query, id))
        return list(page.values())

    def is_forgotten(self, id: str) -> bool:
        return self.read(lambda db: schema.is_forgotten(db, id))

    def decisions(self) -> Iterator[Stored]:
        """Every decision, superseded ones too, oldest first, a page at a time."""
        after = 0
        while page := self._page(f"{_SELECT} WHERE d.rowid > ? ORDER BY d.rowid LIMIT 500", after):
            yield from page.values()
            after = max(page)

    def _page(self, query: str, value: object) -> dict[int, Stored]:
        page = self.read(partial(_read_page, query, value))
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
        write = Write(rows)
        give_up = time.monotonic() + min(seconds, connections.BUSY_SECONDS)
        try:
            if not is_large:
                self._commits.waiting[write] = None
                await anyio.lowlevel.checkpoint()
            while not write.done and time.monotonic() < give_up:
                await connections.until_free()
                if is_large or is_any_computing():  # Either way, a commit would hold up the loop.
                    await self._flush_on_a_thread(write)
                else:
                    self._flush(write)
                if not write.done:
                    await anyio.sleep(turns.POLL_SECONDS)
        finally:
            self._end(write)
        if write.error is not None:
            with self._explaining():
                raise write.error
        if any(table == "outcomes" for table, _ in rows):
            with self._explaining():
                await self._syncs.cover(write.change)

    async def _flush_on_a_thread(self, write: Write) -> None:
        """One at a time for each loop, since the first takes the others along."""
        flushing = _flushing.get(set())
        _flushing.set(flushing)
        if write.done or self in flushing:
            return
        flushing.add(self)
        try:
            # With a limiter of its own, since the app may have used up the shared one.
            await to_thread.run_sync(self._flush, write, limiter=anyio.CapacityLimiter(1))
        finally:
            flushing.remove(self)

    def _flush(self, write: Write) -> None:
        """Try once to commit `write`."""
        if write.done:
            return
        with self._writing_if_free() as db:
            if write.done:  # Another thread took it along meanwhile.
                return
            if db is None:
                write.error = failures.locked()
            else:
                self._commits.commit(db, write)

    def _end(self, write: Write) -> None:
        """A last try, even when cancelled: its replies are paid for, and nothing may be written without the claim."""
        self._commits.waiting.pop(write, None)
        if write.done:
            return
        with connections.lock:
            try:
                self._flush(write)
            finally:
                write.done = True

    async def sync(self) -> None:
        """Wait until all that has been read is on the disk. Its writer may be syncing it still, or have been killed."""
        await connections.until_free()
        with self._explaining():
            self._note_others_commits()
            await self._syncs.cover(self._syncs.changes)

    def _note_others_commits(self) -> None:
        with connections.lock:
            db = self._writer.db
            (version,) = db.execute("PRAGMA data_version").fetchone()
            seen = (db, version)  # Each connection counts versions for itself.
            if seen != self._last_seen:
                self._last_seen = seen
                self._syncs.changes += 1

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
            if self._create:
                return read(self._writer.db)
            return read_only(self.path, read)

    def _explaining(self) -> AbstractContextManager[None]:
        return failures.explaining(self._name, self.path)


def _read_page(query: str, value: object, db: sqlite3.Connection) -> dict[int, Stored]:
    """Decisions by row number."""
    page = {}
    known_parts: dict[int, Any] = {}
    notes_under = cache(partial(read_notes, db))
    with db:
        db.execute("BEGIN")  # A row and its parts must come from one state of the file.
        for number, id, generation, started, seed, text, limits, finished, verdict in db.execute(query, (value,)):
            setup = parts.unpacked(db, json.loads(text), known_parts)
            page[number] = Stored(
                id=id,
                generation=generation,
                started=started,
                seed=seed,
                setup=setup,
                limits=decode(Limits, limits),
                finished=finished,
                verdict=decode(Verdict, verdict) if verdict else None,
                notes=notes_under(setup.get("notes")),
            )
    return page
