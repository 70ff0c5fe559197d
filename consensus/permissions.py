"""Who may read a file that we write. On Windows, a file takes the rights of its folder."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from consensus.paths import PathName, user_path

PRIVATE = stat.S_IRUSR | stat.S_IWUSR
_GROUP_AND_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def create_private(path: Path) -> None:
    path.touch(PRIVATE, exist_ok=False)


def copy_access(original: Path, path: Path, *, adding: int = 0) -> None:
    """Give `path` the mode and the group of `original`, and its owner too where the system allows."""
    status = original.stat()
    mode = stat.S_IMODE(status.st_mode) | adding
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(path, -1, status.st_gid)
            os.chown(path, status.st_uid, -1)
    _set_mode(path, mode if path.stat().st_gid == status.st_gid else mode & ~_kept_out(status, same_group=False))


def limit_access(path: Path, mode: int, sources: Iterable[PathName]) -> None:
    """Give `path` this mode, less the rights of anyone who cannot read all of `sources`."""
    group = path.stat().st_gid
    for source in sources:
        try:
            status = user_path(source).stat()
        except OSError:  # Nobody is known to be allowed.
            mode &= ~_GROUP_AND_OTHERS
        else:
            mode &= ~_kept_out(status, same_group=status.st_gid == group)
    _set_mode(path, mode)


def _kept_out(source: os.stat_result, *, same_group: bool) -> int:
    """The bits that would let in somebody whom `source` keeps out."""
    to_read = 0o5 if stat.S_ISDIR(source.st_mode) else 0o4
    bits = 0
    if (source.st_mode >> 3) & to_read != to_read:
        bits |= stat.S_IRWXG
    if source.st_mode & to_read != to_read:
        bits |= stat.S_IRWXO
    if bits and not same_group:
        return _GROUP_AND_OTHERS  # One file's group is among the other's others.
    return bits


def _set_mode(path: Path, mode: int) -> None:
    with suppress(PermissionError):  # A FAT disk has no modes, and only its owner may change a file's.
        path.chmod(mode)
