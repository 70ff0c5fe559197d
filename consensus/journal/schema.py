"""The file's format.

Format 2 is format 1 with more tables, so a release that knows only format 1 can share the file. `user_version` is the
oldest format that a program must know to use it.
"""

import sqlite3
import time
from hashlib import sha256

from consensus.errors import JournalError
from consensus.journal import connections, parts

FORMAT_VERSION, OLDEST_READER = 2, 1
APPLICATION_ID = 0x41434A4C  # "ACJL"

# A decision is (id, generation): `retry_undecided` adds the next generation, which then answers to the id.
_FORMAT_1 = (
    """CREATE TABLE decisions (id TEXT NOT NULL, generation INTEGER NOT NULL, at REAL NOT NULL, seed INTEGER NOT NULL,
    setup TEXT NOT NULL, limits TEXT NOT NULL, PRIMARY KEY (id, generation))""",
    """CREATE TABLE events (id TEXT NOT NULL, generation INTEGER NOT NULL, position INTEGER NOT NULL, at REAL NOT NULL,
    kind TEXT NOT NULL, data TEXT NOT NULL, raw TEXT, PRIMARY KEY (id, generation, position))""",
    """CREATE TABLE outcomes (id TEXT NOT NULL, generation INTEGER NOT NULL, at REAL NOT NULL, verdict TEXT NOT NULL,
    PRIMARY KEY (id, generation))""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {OLDEST_READER}",
)
FORMAT_2 = (parts.SCHEMA, f"CREATE TABLE IF NOT EXISTS format AS SELECT {FORMAT_VERSION} AS version")
# These three are added when they are first written to. An id's latest row with no path is its label.
LABELS = (
    """CREATE TABLE IF NOT EXISTS labels (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL,
    chosen TEXT NOT NULL, value TEXT NOT NULL, generation INTEGER, path TEXT, at REAL NOT NULL)""",
    "CREATE INDEX IF NOT EXISTS labels_by_id ON labels (id)",
)
LATE_BALLOTS = (
    """CREATE TABLE IF NOT EXISTS late_ballots (id TEXT NOT NULL, seat TEXT NOT NULL, kind TEXT NOT NULL,
    data TEXT NOT NULL, PRIMARY KEY (id, seat))""",
)
BASELINES = "CREATE TABLE IF NOT EXISTS baselines (council TEXT PRIMARY KEY, data TEXT NOT NULL)"
# Only in an experiment's journal. `messages` is what one call sent, as JSON text.
PROMPTS = """CREATE TABLE IF NOT EXISTS prompts (id TEXT NOT NULL, generation INTEGER NOT NULL, seat TEXT NOT NULL,
round INTEGER NOT NULL, attempt INTEGER NOT NULL, phase TEXT NOT NULL, messages TEXT NOT NULL,
PRIMARY KEY (id, generation, seat, round, attempt, phase))"""
# Added by the first `forget`. The triggers drop what a decision that was still running goes on to write.
FORGETTING = (
    "CREATE TABLE IF NOT EXISTS forgotten (hash BLOB PRIMARY KEY) WITHOUT ROWID",
    *(
        f"""CREATE TRIGGER IF NOT EXISTS no_orphan_{table} BEFORE INSERT ON {table}
        WHEN NOT EXISTS (SELECT 1 FROM decisions WHERE id = NEW.id) BEGIN SELECT RAISE(IGNORE); END"""
        for table in ("events", "outcomes")
    ),
)


def has_table(db: sqlite3.Connection, name: str) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone() is not None


def hash_of(id: str) -> bytes:
    return sha256(id.encode(errors="replace")).digest()


def is_forgotten(db: sqlite3.Connection, id: str) -> bool:
    query = "SELECT 1 FROM forgotten WHERE hash = ?"
    return has_table(db, "forgotten") and db.execute(query, (hash_of(id),)).fetchone() is not None


def prepare(name: str, db: sqlite3.Connection) -> None:
    """Make a connection ready to write, and a blank file a journal."""
    if is_blank(name, db):
        _enter_wal_mode(db)
        with db:
            db.execute("BEGIN IMMEDIATE")
            for statement in (*_FORMAT_1, *FORMAT_2) if is_blank(name, db) else ():
                db.execute(statement)
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("PRAGMA wal_autocheckpoint = 500")  # Half the default, so that the log stays near 2 MB.


def is_blank(name: str, db: sqlite3.Connection) -> bool:
    """Whether the file is yet to be set up. Raises unless it is that, or a journal that can be read."""
    owner, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (owner or tables):
        return True
    if owner != APPLICATION_ID:
        raise JournalError(f"{name} is not a journal. Name another file.")
    if version > OLDEST_READER:
        raise JournalError(f"The journal {name} is in a newer release's format {version}. Upgrade agent-consensus.")
    return False


def error_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _enter_wal_mode(db: sqlite3.Connection) -> None:
    """SQLite does not wait for this lock by itself, and processes that start together race for it."""
    give_up = time.monotonic() + connections.BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
