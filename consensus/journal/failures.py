"""What went wrong with a journal's file, and its cure, in the user's terms."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from consensus.errors import JournalError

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


def error_code(error: sqlite3.Error) -> int:
    """SQLite's primary code, which is the low byte of its extended one."""
    return _extended_code(error) & 0xFF


def _extended_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0)


def is_busy(error: sqlite3.Error) -> bool:
    return error_code(error) == sqlite3.SQLITE_BUSY


def locked() -> sqlite3.Error:
    """What SQLite raises when it is kept waiting."""
    error = sqlite3.OperationalError("database is locked")
    error.sqlite_errorcode = sqlite3.SQLITE_BUSY
    return error


@contextmanager
def explaining(name: str, path: Path) -> Iterator[None]:
    """Turn each failure into a `JournalError`. `name` is the path as the user gave it."""
    try:
        yield
    except sqlite3.Error as error:
        raise JournalError(f"The journal {name} cannot be used: {_of_sqlite(error, path)}.") from None
    except OSError as error:
        raise JournalError(f"The journal {name} cannot be used: {_of_system(error)}.") from None
    except (ValueError, KeyError):
        raise JournalError(f"The journal {name} holds a row that cannot be read. Restore a copy.") from None


def _of_sqlite(error: sqlite3.Error, path: Path) -> str:
    if path.is_file() and not os.access(path, os.R_OK):
        return "this user may not read it. Its owner can share it with chgrp and chmod 660"
    if _extended_code(error) == sqlite3.SQLITE_READONLY_ROLLBACK:
        return "a write to it was cut short. Copy it and its -journal file to a folder that may be written to"
    return _CURES.get(error_code(error), str(error))


def _of_system(error: OSError) -> str:
    if isinstance(error, PermissionError):
        return f"this user may not use {error.filename}. Allow that, or name another file"
    if error.errno in _SYSTEM_ERRORS:
        return _CURES[_SYSTEM_ERRORS[error.errno]]
    return str(error)
