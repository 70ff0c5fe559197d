"""Connections that write, and that neither a fork nor the program's exit catches in use."""

import atexit
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import anyio

from consensus.forks import at_fork
from consensus.journal import claims, modes

BUSY_SECONDS = 10.0
LOG_BYTES = 2_000_000

_SETTINGS = (
    "synchronous = NORMAL",  # Only what must outlast a power cut waits for the disk.
    "fullfsync = ON",  # On macOS, a plain sync leaves the data in the drive's cache.
    "secure_delete = ON",  # A page that is freed is zeroed.
    "temp_store = MEMORY",  # No text goes to the system's temporary folder.
    f"journal_size_limit = {LOG_BYTES}",
    "wal_autocheckpoint = 4000",  # A last resort, since it would run on the event loop. See `log.checkpoint`.
)

# One of these is held for every use of SQLite, so that a fork finds no thread inside it.
lock = threading.RLock()
_aside = threading.RLock()  # For the connections of `aside`.
_writers: weakref.WeakSet["Writer"] = weakref.WeakSet()


async def until_free() -> None:
    """Wait, without holding up the event loop, while another thread makes a commit."""
    while not lock.acquire(blocking=False):
        await anyio.sleep(0.001)
    lock.release()


def _connect(path: Path) -> sqlite3.Connection:
    name = f"{path.as_uri()}?mode=rw"
    return sqlite3.connect(name, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)


def _configure(db: sqlite3.Connection) -> None:
    for setting in _SETTINGS:
        db.execute(f"PRAGMA {setting}")


@contextmanager
def aside(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection for slow work on a thread, which keeps no reader waiting."""
    with _aside, closing(_connect(path)) as db:
        _configure(db)
        yield db


@contextmanager
def impatient(db: sqlite3.Connection) -> Iterator[None]:
    """SQLite then reports another program's lock at once."""
    db.execute("PRAGMA busy_timeout = 0")
    try:
        yield
    finally:
        db.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000:.0f}")


class Writer:
    """A connection that is closed before each fork, and opened again when it is next needed. Use it under `lock`.

    SQLite keeps its locks per process. A child that inherited a connection would believe in locks that it does not
    hold, even on a connection of its own, and would write to a log that its parent has deleted.
    """

    def __init__(self, path: Path, prepare: Callable[[sqlite3.Connection], None]) -> None:
        self._path = path
        self._prepare = prepare
        self._db: sqlite3.Connection | None = None
        self._finalizer: weakref.finalize[..., Writer] | None = None
        with lock:
            _writers.add(self)

    @property
    def db(self) -> sqlite3.Connection:
        if self._db is None:
            self._db = self._open()
        return self._db

    def _open(self) -> sqlite3.Connection:
        modes.create_private(self._path)
        self._share_side_files()  # The journal's mode may have been mended since they were left here.
        db = _connect(self._path)
        # The finalizer's own exit handler would close it under a thread that is still using it.
        self._finalizer = weakref.finalize(self, _close, db, self._path)
        self._finalizer.atexit = False
        try:
            _configure(db)
            self._prepare(db)
        except BaseException:
            self.close()
            raise
        self._share_side_files()
        return db

    def _share_side_files(self) -> None:
        for ending in ("-wal", "-shm", "-claims"):
            modes.share_alike(self._path, f"{self._path}{ending}")

    def close(self) -> None:
        self._db = None
        if self._finalizer is None:
            return
        # Calling the finalizer would do nothing once the program has begun to exit.
        if attached := self._finalizer.detach():
            _writer, close, arguments, _keywords = attached
            close(*arguments)


def _close(db: sqlite3.Connection, path: Path) -> None:
    db.close()
    claims.tidy(path)


@atexit.register
def close_all() -> None:
    with lock, _aside:
        for writer in list(_writers):
            writer.close()


def _before_fork() -> None:
    lock.acquire()
    _aside.acquire()
    close_all()


def _after_fork() -> None:
    _aside.release()
    lock.release()


at_fork(before=_before_fork, in_parent=_after_fork, in_child=_after_fork)
