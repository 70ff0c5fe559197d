"""Reading a journal without changing a file, in whatever state a kill or a copy has left it."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from consensus.journal import connections, schema

T = TypeVar("T")

_LOG_MAGIC = b"\x37\x7f\x06"
_LOG_HEADER_BYTES = 32
_BLANK_BYTES = 4096  # One page, so no table.

# Even SQLite's read-only mode creates files beside a journal, unless it is told which of them to do without.
_WITH_LOG = "mode=ro&readonly_shm=1"
_WITHOUT_LOG = "mode=ro&immutable=1"
_WITHOUT_INDEX = f"mode=ro&vfs={'win32' if os.name == 'nt' else 'unix'}-none"
_ROLLING_BACK = "mode=rw"


class _Files(NamedTuple):
    """The state of a journal and of the files beside it."""

    log_header: bytes  # Empty unless more follows it. SQLite cannot read a log that is only a header.
    has_index: bool
    has_rollback: bool  # Another program is writing outside WAL mode, or was killed at it.
    changed_at: int


def read_only(path: Path, read: Callable[[sqlite3.Connection], T]) -> T:
    """A read that takes no lock counts only if the files were the same before and after it."""
    while True:
        files = _files(path)
        try:
            with connections.lock, closing(_connect(path, files)) as db:
                found = _read_or_empty(db, read)
            was_locked = bool(files.log_header) and files.has_index
            if was_locked or _files(path) == files:
                return found
        except Exception:
            if _files(path) == files:  # Otherwise a writer came or went meanwhile.
                raise


def _files(path: Path) -> _Files:
    log_header = _log_header(path)
    main = path.stat()
    has_rollback = main.st_size > _BLANK_BYTES and os.path.exists(f"{path}-journal")
    return _Files(log_header, os.path.exists(f"{path}-shm"), has_rollback, main.st_mtime_ns)


def _log_header(path: Path) -> bytes:
    try:
        with open(f"{path}-wal", "rb") as log:
            start = log.read(_LOG_HEADER_BYTES + 1)
    except FileNotFoundError:
        return b""
    has_rows = len(start) > _LOG_HEADER_BYTES and start.startswith(_LOG_MAGIC)
    return start[:_LOG_HEADER_BYTES] if has_rows else b""


def _connect(path: Path, files: _Files) -> sqlite3.Connection:
    if not files.log_header:
        return _opened(path, _ROLLING_BACK if files.has_rollback else _WITHOUT_LOG)
    if files.has_index:
        return _opened(path, _WITH_LOG)
    # A writer that is closing removes the index first. Wait for its lock, or its log would vanish under us.
    with suppress(sqlite3.OperationalError), closing(_opened(path, _WITH_LOG)) as db:
        db.execute("PRAGMA schema_version")
    if _files(path) != files:
        raise sqlite3.OperationalError("it changed while it was being read")
    db = _opened(path, _WITHOUT_INDEX)
    db.execute("PRAGMA locking_mode = EXCLUSIVE")  # The index is then built in memory.
    return db


def _opened(path: Path, way: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?{way}", timeout=connections.BUSY_SECONDS, uri=True)


def _read_or_empty(db: sqlite3.Connection, read: Callable[[sqlite3.Connection], T]) -> T:
    """A journal whose maker was killed before it had tables holds no decisions."""
    if db.execute("SELECT 1 FROM sqlite_master").fetchone():
        db.execute("PRAGMA temp_store = MEMORY")
        return read(db)
    with closing(sqlite3.connect(":memory:")) as empty:
        schema.create(empty)
        return read(empty)
