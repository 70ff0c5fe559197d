"""Who may use a journal: at first its owner alone. The files beside it follow whatever the owner then allows."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


def create_private(path: Path) -> None:
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))


def share_alike(journal: Path, beside: str) -> None:
    """Give the file `beside` the journal's owner, group and mode, as far as this user may."""
    if sys.platform == "win32":
        return
    with suppress(OSError):
        wanted = journal.stat()
        found = os.lstat(beside)
        if not stat.S_ISREG(found.st_mode) or found.st_nlink > 1:
            return  # A link would pass the change on to some other file.
        if found.st_mode != wanted.st_mode:
            os.chmod(beside, wanted.st_mode & 0o666)
        if (found.st_uid, found.st_gid) != (wanted.st_uid, wanted.st_gid):
            owner = wanted.st_uid if os.geteuid() == 0 else -1  # Only root may give a file away.
            os.chown(beside, owner, wanted.st_gid, follow_symlinks=False)
