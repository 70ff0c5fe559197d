"""Opening the SQLite file: to write, in a way that survives a fork, or to read, in a way that changes nothing."""

import logging
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import anyio

from consensus.journal.forks import let_set_up_finish

T = TypeVar("T")

BUSY_SECONDS = 10.0

# Held for every use of SQLite, so that a fork finds no thread inside it.
lock = threading.RLock()
_writers: weakref.WeakSet["Writer"] = weakref.WeakSet()
_last_to_commit: dict[Path, int] = {}
_warned: set[Path] = set()


async def until_free() -> None:
    """Wait, without holding up the event loop, while another thread makes a large commit."""
    while not lock.acquire(blocking=False):
        await anyio.sleep(0.001)
    lock.release()


class Writer:
    """A connection that is closed before each fork, and opened again when it is next needed. Use it under `lock`.

    SQLite keeps its locks per process. A child that inherited a connection would believe in locks that it does not
    hold, even on a connection of its own, and would write to a log that its parent has deleted.
    """

    def __init__(self, path: Path, prepare: Callable[[sqlite3.Connection], None]) -> None:
        self._path, self._prepare = path, prepare
        self._db: sqlite3.Connection | None = None
        self._close: Callable[[], object] = lambda: None
        self._version: int | None = None
        with lock:
            _writers.add(self)

    @property
    def db(self) -> sqlite3.Connection:
        if self._db is None:
            db = sqlite3.connect(self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            self._close = weakref.finalize(self, db.close)
            try:
                self._prepare(db)
            except BaseException:
                self._close()
                raise
            self._db, self._version = db, None
        return self._db

    def close(self) -> None:
        self._close()
        self._db = None

    def note_commit(self) -> None:
        """Warn once if another process writes too, which is when SQLite's WAL-reset bug can strike."""
        if self._path in _warned or not has_wal_bug(sqlite3.sqlite_version_info):
            return
        before, self._version = self._version, self.db.execute("PRAGMA data_version").fetchone()[0]
        if before not in (None, self._version) and _last_to_commit.get(self._path) == id(self):
            _warned.add(self._path)
            logging.getLogger("consensus").warning(
                "Several processes write to the journal %s, and SQLite %s has a rare fault that can then corrupt it "
                "(sqlite.org/wal.html#walresetbug). Use SQLite 3.51.3 or later, or a journal for each process.",
                self._path,
                sqlite3.sqlite_version,
            )
        _last_to_commit[self._path] = id(self)


def has_wal_bug(version: tuple[int, int, int]) -> bool:
    return version < {(3, 44): (3, 44, 6), (3, 50): (3, 50, 7)}.get(version[:2], (3, 51, 3))


def read_only(path: Path, read: Callable[[sqlite3.Connection], T]) -> T:
    """Even SQLite's read-only mode creates files beside a journal at rest, so each state has its own way in."""
    while True:
        before = _state(path)
        has_log, has_index, _ = before
        # With a log but no index, it was copied or its writer was killed, and the index is rebuilt in memory.
        unlocked = f"vfs={'win32' if os.name == 'nt' else 'unix'}-none"
        way = "immutable=1" if not has_log else "readonly_shm=1" if has_index else unlocked
        try:
            with lock, closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&{way}", timeout=BUSY_SECONDS, uri=True)) as db:
                if way == unlocked:
                    db.execute("PRAGMA locking_mode = EXCLUSIVE")
                found = read(db)
            if (has_log and has_index) or _state(path) == before:
                return found
        except Exception:
            if _state(path) == before:  # Otherwise a writer came or went meanwhile.
                raise


def _state(path: Path) -> tuple[bool, bool, int]:
    return os.path.exists(f"{path}-wal"), os.path.exists(f"{path}-shm"), path.stat().st_mtime_ns


def _before_fork() -> None:
    lock.acquire()
    for writer in list(_writers):
        writer.close()
    let_set_up_finish()  # Last, since every wait lets other threads begin more.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=lock.release, after_in_child=lock.release)
