"""Telling the files that our commands use and make from a user's documents."""

import os
import re
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from consensus.journal.schema import APPLICATION_ID
from consensus.output import is_output
from consensus.sources.parsers import IMAGE_SUFFIXES

# Examples: "journal.db-wal", "out.csv.partial"
_COMPANION = re.compile(r"(?<=.)(-wal|-shm|-journal|-claims|\.partial)$")
_NEVER_WRITTEN = (".pdf", ".docx", ".eml", *IMAGE_SUFFIXES)
_SMALLEST_PAGE = 512


def is_our_own(path: Path, ours: Collection[Path]) -> bool:
    """`ours` are the files that this command names. Those of other runs are known by their records and journals."""
    main = path.with_name(_COMPANION.sub("", path.name))
    if path in ours or main in ours or _is_journal(main) or is_output(path):
        return True
    # An output that was copied or left unfinished has no record, but its journal has its name.
    return main.suffix.lower() not in _NEVER_WRITTEN and _is_journal(Path(f"{main}.db"))


def _is_journal(path: Path) -> bool:
    """SQLite opens the file, since closing a descriptor of our own would drop any lock that this process has on it."""
    try:
        if not os.path.isfile(path) or path.stat().st_size % _SMALLEST_PAGE:
            return False
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)) as db:
            (application,) = db.execute("PRAGMA application_id").fetchone()
    except (OSError, sqlite3.Error):
        return False
    # A new journal's mark may still be in its log alone.
    return bool(application == APPLICATION_ID) or os.path.exists(f"{path}-claims")
