"""Writing a journal afresh while it is in use.

Deleted text lingers in free pages, in the slack of full ones and in the log. `VACUUM` clears those, but keeps every
writer waiting until it is done. So each table is copied a few rows at a time, and its old pages are zeroed as they
are freed. A kill leaves at most one spare table, which nothing reads and the next run clears.
"""

import sqlite3
import time
from functools import partial

from consensus.errors import JournalError
from consensus.journal import connections, log, schema
from consensus.journal.steps import PAUSE_SECONDS, in_steps
from consensus.journal.store import Journal

ROWS_AT_ONCE = 16
PAGES_AT_ONCE = 16
SMALL_BYTES = 2_000_000  # A `VACUUM` that keeps no more than this is as short as a step.

# Writers only add rows to these, or delete them. A change to a row that is already copied would be lost.
TABLES = (*schema.TABLES_BY_ID, "parts", "baselines", "notes", "fresh_runs")


def rewrite(journal: Journal) -> None:
    """Afterwards, nothing that was deleted is in any of the journal's files."""
    clear_spare(journal)
    if not _vacuum_if_small(journal):
        _zero_free_pages(journal)
        for table in TABLES:
            if journal.read(partial(schema.has_table, name=table)):
                _renew(journal, table)
        in_steps(journal, _give_back_pages)
    if not _empty_the_log(journal):
        raise JournalError("Another program keeps reading the journal, so old text is still on disk. Run this again.")


def clear_spare(journal: Journal) -> None:
    if not journal.read(partial(schema.has_table, name="spare_copy")):
        return
    with journal.transaction(synced=False) as db:
        db.execute("DROP TRIGGER IF EXISTS spare_follows")
    in_steps(journal, _drain_spare)


def _drain_spare(db: sqlite3.Connection) -> bool:
    first_rows = "SELECT rowid FROM spare_copy ORDER BY rowid LIMIT ?"
    if db.execute(f"DELETE FROM spare_copy WHERE rowid IN ({first_rows})", (ROWS_AT_ONCE,)).rowcount:
        return True
    db.execute("DROP TABLE spare_copy")
    return False


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


def _vacuum_if_small(journal: Journal) -> bool:
    def is_small(db: sqlite3.Connection) -> bool:
        pages_in_use = _pragma(db, "page_count") - _pragma(db, "freelist_count")
        return pages_in_use * _pragma(db, "page_size") <= SMALL_BYTES

    if not journal.read(is_small):
        return False
    in_steps(journal, _give_back_pages)  # To cut much off a file at once is slow too.
    with journal.writing() as db:
        db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        db.execute("VACUUM")
    return True


def _zero_free_pages(journal: Journal) -> None:
    """Other programs, and older releases, free pages without zeroing them. So use them all, and free them again."""

    def fill(db: sqlite3.Connection) -> bool:
        db.execute("CREATE TABLE IF NOT EXISTS spare_copy (zeros BLOB)")
        db.execute("INSERT INTO spare_copy VALUES (zeroblob(?))", (_pragma(db, "page_size"),))
        return _pragma(db, "freelist_count") > 0

    in_steps(journal, _give_back_pages)
    in_steps(journal, fill)
    clear_spare(journal)


def _give_back_pages(db: sqlite3.Connection) -> bool:
    """A journal that an older release made cannot shrink this way. Its free pages go to new decisions."""
    free = _pragma(db, "freelist_count")
    for _ in range(PAGES_AT_ONCE):
        db.execute("PRAGMA incremental_vacuum(1)").fetchall()
    return 0 < _pragma(db, "freelist_count") < free


def _renew(journal: Journal, table: str) -> None:
    """Copy `table` to fresh pages, and free its old ones."""
    with journal.transaction(synced=False) as db:
        (definition,) = db.execute("SELECT sql FROM sqlite_master WHERE name = ?", (table,)).fetchone()
        _create_table, _, body = definition.partition("(")
        db.execute(f"CREATE TABLE spare_copy ({body}")
        db.execute(f"""CREATE TRIGGER spare_follows AFTER DELETE ON {table}
        BEGIN DELETE FROM spare_copy WHERE rowid = OLD.rowid; END""")
        columns = ", ".join(f'"{name}"' for name in schema.columns_of(db, table))
    # Rows keep their numbers, by which readers find their place.
    copy = f"""INSERT OR REPLACE INTO spare_copy (rowid, {columns}) SELECT rowid, {columns} FROM {table}
    WHERE rowid > (SELECT coalesce(max(rowid), 0) FROM spare_copy) ORDER BY rowid LIMIT {ROWS_AT_ONCE}"""

    def advance(db: sqlite3.Connection) -> bool:
        if db.execute(copy).rowcount == ROWS_AT_ONCE:
            return True
        _swap(db, table)
        return False

    in_steps(journal, advance)
    clear_spare(journal)


def _swap(db: sqlite3.Connection, table: str) -> None:
    """The copy takes over the table's name, indexes and triggers. The old table is then the spare."""
    db.execute("DROP TRIGGER spare_follows")
    query = "SELECT type, name, sql FROM sqlite_master WHERE tbl_name = ? AND type != 'table' AND sql IS NOT NULL"
    attached = db.execute(query, (table,)).fetchall()
    for kind, name, _ in attached:
        db.execute(f'DROP {kind} "{name}"')
    db.execute("PRAGMA legacy_alter_table = ON")  # Otherwise whatever names the table would follow it to its new name.
    db.execute(f"ALTER TABLE {table} RENAME TO replaced")
    db.execute(f"ALTER TABLE spare_copy RENAME TO {table}")
    db.execute("ALTER TABLE replaced RENAME TO spare_copy")
    for _, _, statement in attached:
        db.execute(statement)
    if schema.has_table(db, "sqlite_sequence"):  # The number of an edit that was erased is not used again.
        db.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        db.execute("UPDATE sqlite_sequence SET name = ? WHERE name = 'spare_copy'", (table,))


def _empty_the_log(journal: Journal) -> bool:
    """Readers are waited for between turns, so that no writer waits for them too."""
    give_up = time.monotonic() + connections.BUSY_SECONDS
    while time.monotonic() < give_up:
        with journal.writing() as db, connections.impatient(db):
            is_blocked, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if not is_blocked:
            log.sync(journal.path)
            return True
        time.sleep(PAUSE_SECONDS)
    return False
