"""One driver per id, across threads and processes.

A claim is a lock on one byte of a file beside the journal. The system drops it when its process dies, so a killed
decision can be resumed at once, with no lease to wait out.
"""

import errno
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from consensus.forks import at_fork
from consensus.journal.modes import share_alike
from consensus.machine.seeds import mix

if sys.platform == "win32":
    import msvcrt

    def _set_lock(descriptor: int, offset: int, held: bool) -> None:
        os.lseek(descriptor, offset, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if held else msvcrt.LK_UNLCK, 1)

    def _keep(descriptor: int) -> None:
        """Windows removes no file that is open."""

    def _remove_unless_kept(name: str) -> None:
        os.unlink(name)
else:
    import fcntl

    def _set_lock(descriptor: int, offset: int, held: bool) -> None:
        operation = (fcntl.LOCK_EX | fcntl.LOCK_NB) if held else fcntl.LOCK_UN
        fcntl.lockf(descriptor, operation, 1, offset)

    def _keep(descriptor: int) -> None:
        """A shared lock on the first byte says that the file is in use."""
        fcntl.lockf(descriptor, fcntl.LOCK_SH, 1)

    def _remove_unless_kept(name: str) -> None:
        with open(name, "r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(file.fileno()).st_nlink:  # Otherwise the name is already another file's.
                os.unlink(name)


class _File(NamedTuple):
    descriptor: int
    held: set[str]  # The ids that this process has claimed.


# The system's locks belong to a whole process, and closing any descriptor of a file drops them all. So each file
# is opened once, and this table keeps the process's own callers apart.
_files: dict[Path, _File] = {}
_guard = threading.Lock()


def _start_afresh() -> None:
    """A child holds none of its parent's locks."""
    for file in _files.values():
        os.close(file.descriptor)
    _files.clear()
    _guard.release()


at_fork(before=_guard.acquire, in_parent=_guard.release, in_child=_start_afresh)


def is_held_here(journal: Path, id: str) -> bool:
    with _guard:
        return journal in _files and id in _files[journal].held


def try_claim(journal: Path, id: str) -> bool:
    with _guard:
        if journal not in _files:
            _files[journal] = _File(_open(journal), set())
        file = _files[journal]
        if id in file.held:
            return False
        try:
            _set_lock(file.descriptor, _byte_of(id), held=True)
            file.held.add(id)
            return True
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):  # Another process has it.
                return False
            raise
        finally:
            _close_if_idle(journal)


def release(journal: Path, id: str) -> None:
    with _guard:
        file = _files.get(journal)
        if file is None or id not in file.held:
            return  # It was claimed before a fork.
        file.held.remove(id)
        _set_lock(file.descriptor, _byte_of(id), held=False)
        _close_if_idle(journal)


def tidy(journal: Path) -> None:
    """Remove the file if nobody uses it. One that stayed would keep out whoever is later let into the journal."""
    if not _guard.acquire(blocking=False):  # The garbage collector calls this, perhaps from under the guard.
        return
    try:
        if journal not in _files:
            with suppress(OSError):
                _remove_unless_kept(f"{journal}-claims")
    finally:
        _guard.release()


def _byte_of(id: str) -> int:
    return mix(id) >> 1


def _open(journal: Path) -> int:
    name = f"{journal}-claims"
    mode = journal.stat().st_mode if journal.exists() else 0o666
    while True:
        descriptor = os.open(name, os.O_RDWR | os.O_CREAT, mode & 0o666)
        share_alike(journal, name)
        try:
            _keep(descriptor)
        except BaseException:
            os.close(descriptor)
            raise
        if os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)  # Another process removed it meanwhile.


def _close_if_idle(journal: Path) -> None:
    if not _files[journal].held:
        os.close(_files.pop(journal).descriptor)
