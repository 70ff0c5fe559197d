"""The file's format. A file in an older one is read as it is, and upgraded by the first write."""

import sqlite3
from hashlib import sha256
from pathlib import Path

from consensus.errors import JournalError
from consensus.journal import connections, parts
from consensus.journal.failures import is_busy
from consensus.journal.turns import tries, turn_if_free

FORMAT_VERSION = 3
APPLICATION_ID = 0x41434A4C  # "ACJL"

# A decision is (id, generation): `retry_undecided` adds the next generation, which then answers to the id.
_TABLES = (
    """CREATE TABLE decisions (id TEXT NOT NULL, generation INTEGER NOT NULL, at REAL NOT NULL, seed INTEGER NOT NULL,
    setup TEXT NOT NULL, limits TEXT NOT NULL, PRIMARY KEY (id, generation))""",
    """CREATE TABLE events (id TEXT NOT NULL, generation INTEGER NOT NULL, position INTEGER NOT NULL, at REAL NOT NULL,
    kind TEXT NOT NULL, data TEXT NOT NULL, raw TEXT, PRIMARY KEY (id, generation, position))""",
    """CREATE TABLE outcomes (id TEXT NOT NULL, generation INTEGER NOT NULL, at REAL NOT NULL, verdict TEXT NOT NULL,
    PRIMARY KEY (id, generation))""",
)
_COLUMNS = {
    "decisions": "id generation at seed setup limits",
    "events": "id generation position at kind data raw",
    "outcomes": "id generation at verdict",
}
# These make a file of format 1 or 2 one of today's. Its rows stay as they are, and each setup says which format it has.
_UPGRADE = (
    parts.SCHEMA,
    "DROP TABLE IF EXISTS format",
    # An older release checks the version only when it opens the file, and may have done so already.
    """CREATE TRIGGER IF NOT EXISTS no_older_decisions BEFORE INSERT ON decisions
    WHEN NEW.setup NOT LIKE '{"format":%'
    BEGIN SELECT RAISE(ABORT, 'a newer release has written to this journal'); END""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
# These are added when they are first written to. A file of 0.1.0 may also have `labels`, which `edits.py` reads.
EDITS = """CREATE TABLE IF NOT EXISTS edits (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL,
version INTEGER NOT NULL, generation INTEGER NOT NULL, chosen TEXT NOT NULL, person TEXT NOT NULL, at REAL NOT NULL,
origin TEXT NOT NULL, doubts INTEGER NOT NULL, label TEXT, checked TEXT, layer TEXT, UNIQUE (id, version))"""
EXHIBITS = "CREATE TABLE IF NOT EXISTS exhibits (id TEXT PRIMARY KEY, data TEXT NOT NULL)"
ALIASES = """CREATE TABLE IF NOT EXISTS aliases (id TEXT NOT NULL, content_id TEXT NOT NULL,
older_question TEXT NOT NULL, PRIMARY KEY (content_id, id))"""
LATE_BALLOTS = (
    """CREATE TABLE IF NOT EXISTS late_ballots (id TEXT NOT NULL, seat TEXT NOT NULL, kind TEXT NOT NULL,
    data TEXT NOT NULL, PRIMARY KEY (id, seat))""",
)
SETTLEMENTS = """CREATE TABLE IF NOT EXISTS settlements (id TEXT PRIMARY KEY, allow INTEGER NOT NULL,
person TEXT NOT NULL, at REAL NOT NULL)"""
BASELINES = "CREATE TABLE IF NOT EXISTS baselines (council TEXT PRIMARY KEY, data TEXT NOT NULL)"
NOTES = "CREATE TABLE IF NOT EXISTS notes (hash TEXT PRIMARY KEY, data TEXT NOT NULL)"
FRESH_RUNS = "CREATE TABLE IF NOT EXISTS fresh_runs (output BLOB PRIMARY KEY, before REAL NOT NULL)"
# Only in an experiment's journal. `messages` is what one call sent, as JSON text.
PROMPTS = """CREATE TABLE IF NOT EXISTS prompts (id TEXT NOT NULL, generation INTEGER NOT NULL, seat TEXT NOT NULL,
round INTEGER NOT NULL, attempt INTEGER NOT NULL, phase TEXT NOT NULL, messages TEXT NOT NULL,
PRIMARY KEY (id, generation, seat, round, attempt, phase))"""
TABLES_BY_ID = (
    "decisions",
    "events",
    "outcomes",
    "labels",
    "edits",
    "exhibits",
    "aliases",
    "late_ballots",
    "prompts",
    "settlements",
)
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


def columns_of(db: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def hash_of(id: str) -> bytes:
    return sha256(id.encode(errors="replace")).digest()


def is_forgotten(db: sqlite3.Connection, id: str) -> bool:
    if not has_table(db, "forgotten"):
        return False
    return db.execute("SELECT 1 FROM forgotten WHERE hash = ?", (hash_of(id),)).fetchone() is not None


def begin(name: str, db: sqlite3.Connection) -> None:
    """Open a transaction that writes today's format."""
    db.execute("BEGIN IMMEDIATE")
    (version,) = db.execute("PRAGMA user_version").fetchone()
    _check_version(name, version)
    if version < FORMAT_VERSION:
        for statement in _UPGRADE:
            db.execute(statement)


def create(db: sqlite3.Connection) -> None:
    for statement in (*_TABLES, *_UPGRADE):
        db.execute(statement)


def prepare(name: str, path: Path, db: sqlite3.Connection) -> None:
    """Make a blank file a journal, and put one that was restored from a backup in WAL mode again."""
    for _ in tries(connections.BUSY_SECONDS):
        if not is_blank(name, db) and _is_in_wal_mode(db):
            return
        with turn_if_free(path) as is_ours:
            if is_ours and _set_up(name, db):
                return


def _is_in_wal_mode(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA journal_mode").fetchone() == ("wal",))


def _set_up(name: str, db: sqlite3.Connection) -> bool:
    """False if another program is in the way. SQLite does not wait for this lock by itself."""
    try:
        if not _is_in_wal_mode(db):
            # Only the header changes. With no rollback file, a kill leaves nothing that a reader must undo.
            db.execute("PRAGMA journal_mode = MEMORY")
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")  # So that `forget` can shrink a new file while it is in use.
            db.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        if is_busy(error):
            return False
        raise
    if not _is_in_wal_mode(db):
        raise JournalError(f"The journal {name} cannot keep a write-ahead log. Put it on a local disk.")
    with db:
        db.execute("BEGIN IMMEDIATE")
        if is_blank(name, db):
            create(db)
    return True


def is_blank(name: str, db: sqlite3.Connection) -> bool:
    """Whether the file is yet to be set up. Raises unless it is that, or a journal that can be read."""
    owner, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (owner or tables):
        return True
    # sqlite3's `.dump` leaves out the marks in the header. The first write puts them back.
    is_restored = owner == 0 and _has_our_tables(db)
    if owner != APPLICATION_ID and not is_restored:
        raise JournalError(f"{name} is not a journal. Name another file.")
    _check_version(name, version)
    return False


def _has_our_tables(db: sqlite3.Connection) -> bool:
    return all(columns_of(db, table) == names.split() for table, names in _COLUMNS.items())


def _check_version(name: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise JournalError(f"The journal {name} is in a newer release's format {version}. Upgrade agent-consensus.")
