"""Short-lived notes in SQLite: in memory, or in a private file beside a journal, which several processes share."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from consensus.errors import JournalError
from consensus.forks import fork_safe_lock
from consensus.journal.modes import create_private

_lock = fork_safe_lock()  # Held for every use of SQLite, so that a fork finds no thread inside it.


class SideFile:
    """With no `path`, the notes belong to this process. The first transaction makes the file. `what` names them."""

    def __init__(self, path: Path | None, schema: str, what: str) -> None:
        self._path = path
        self._schema = schema
        self._what = what
        self._memory: sqlite3.Connection | None = None

    @property
    def is_unused(self) -> bool:
        if self._path is None:
            return self._memory is None
        return not self._path.exists()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.explaining(), _lock, self._connection() as db, db:
            yield db

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise JournalError(
                f"{self._what} cannot be kept in {self._path or 'memory'}: {error}. "
                "Check that its folder may be written to and has space. If the file is damaged, delete it."
            ) from None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """A file is closed after each use, since a connection to it cannot cross a fork."""
        if self._path is None:
            self._memory = self._memory or self._connect(":memory:")
            yield self._memory
            return
        create_private(self._path)
        with closing(self._connect(self._path)) as db:
            yield db

    def _connect(self, path: str | Path) -> sqlite3.Connection:
        db = sqlite3.connect(path, check_same_thread=False)
        try:
            db.executescript(self._schema)
        except sqlite3.Error:
            db.close()
            raise
        return db
