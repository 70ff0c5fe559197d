"""The one writer of files. A kill leaves the old file or the new one, and what a person put there is never lost.

Beside each file NAME lies the hidden record `.NAME.written`, which holds the hash of what was last written there, and
is locked while a command works on the file. The draft is `.NAME.partial`.
"""

import errno
import hashlib
import itertools
import logging
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from consensus.paths import PathName, real_path, user_path
from consensus.permissions import PRIVATE, copy_access, create_private, limit_access

if sys.platform == "win32":
    import msvcrt

    _NO_LINK = 0

    def _lock(file: BinaryIO) -> None:
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
else:
    import fcntl

    _NO_LINK = os.O_NOFOLLOW

    def _lock(file: BinaryIO) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


NOTICES = logging.getLogger("consensus.output")

_RECORD, _DRAFT, _SPARE = "written", "partial", "spare"
_HIDDEN = re.compile(rf"\..+\.({_RECORD}|{_DRAFT}|{_SPARE})", re.DOTALL)
_KEPT = re.compile(r"\.kept\d*(?=(\.[^.]*)?$)")
_OPEN_STREAM = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+")

_NO_ROOM = {
    errno.ENOSPC: "the disk is full. Free some space, or write to another disk, and run again.",
    errno.EDQUOT: "your quota on the disk is used up. Free some space, or write to another disk, and run again.",
    errno.EFBIG: "the file is larger than the disk or `ulimit -f` allows. Raise the limit, or write to another disk.",
}
_DENIED = "permission is denied. Check who may use the file and its folder, and close it in Excel or any other program."
_CAUSES = {
    **_NO_ROOM,
    errno.EACCES: _DENIED,
    errno.EPERM: _DENIED,
    errno.EROFS: "the disk is read-only. Write to another disk.",
    errno.ENOENT: "the file or its folder does not exist. Check the name.",
    errno.ENOTDIR: "a part of its path is not a folder. Check the name.",
    errno.EISDIR: "it is a folder. Name a file.",
    errno.ENAMETOOLONG: "the name is too long. Choose a shorter one.",
}


@contextmanager
def replacing(path: PathName, made_from: Iterable[PathName] = ()) -> Iterator[Path]:
    """Yield an empty, private draft, which takes the place of `path` if the block ends well.

    A new file is no more readable than any of `made_from`, which is read at the end. A device or a pipe has no
    place to take, and is yielded itself.
    """
    named = user_path(path)
    with _explained(named):
        is_stream = _is_stream(named)
    if is_stream:
        with explaining_a_full_disk(named):
            yield named
        return
    target = real_path(named)
    draft = _beside(target, _DRAFT)
    with _claimed(named, target) as record:
        with explaining_a_full_disk(named):
            yield draft
        with _explained(named):
            _put_in_place(draft, target, record, made_from)


def write_file(path: PathName, content: bytes, made_from: Iterable[PathName] = ()) -> None:
    with replacing(path, made_from) as draft:
        draft.write_bytes(content)


def is_output(path: PathName) -> bool:
    """Whether this is a file that was written here, even if edited since, or a kept copy, a draft or a record."""
    file = real_path(path)
    if _HIDDEN.fullmatch(file.name):
        return True
    return _has_record(file) or _has_record(original_of(file))


def original_of(path: PathName) -> Path:
    """The file that `path` is a kept copy of, or else itself."""
    file = real_path(path)
    return file.parent / _KEPT.sub("", file.name)


def cause_and_cure(error: OSError) -> str:
    """The end of a sentence about a file."""
    return _CAUSES.get(error.errno or 0) or f"{error.strerror or error}. Mend that, and run again."


@contextmanager
def explaining_a_full_disk(path: Path) -> Iterator[None]:
    """For a block that does more than write `path`. Its other errors may be about anything, and so pass."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise ValueError(f"{path} cannot be written: {cause_and_cure(error)}") from None


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(f"{path} cannot be written: {cause_and_cure(error)}") from None


def _is_stream(path: Path) -> bool:
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "")
    if _OPEN_STREAM.fullmatch(os.path.abspath(path)):
        return True  # Even if the shell has pointed it at a file.
    return path.exists() and not path.is_file()


def _beside(target: Path, kind: str) -> Path:
    return target.parent / f".{target.name}.{kind}"


def _has_record(target: Path) -> bool:
    try:
        return _beside(target, _RECORD).stat().st_size > 0
    except OSError:
        return False


@contextmanager
def _claimed(named: Path, target: Path) -> Iterator[BinaryIO]:
    """Yield the locked record, with a new draft beside it."""
    if not target.parent.is_dir():
        raise ValueError(f"{named} cannot be written: its folder does not exist. Create it, or name another.")
    _refuse_a_live_journal(target)
    with _explained(named):
        if target.exists() and not os.access(target, os.R_OK):  # It is read at the end, in case a person edited it.
            raise PermissionError(errno.EACCES, "")
        record = _locked_record(target)
    with record:
        try:
            with _explained(named):
                _clear_drafts(target)
                create_private(_beside(target, _DRAFT))
            yield record
        finally:
            with suppress(OSError):  # The next run clears what is left.
                _clear_drafts(target)
                if not _has_record(target):
                    _beside(target, _RECORD).unlink()


def _refuse_a_live_journal(target: Path) -> None:
    if os.path.exists(f"{target}-wal"):
        raise ValueError(f"{target} is a journal or another database that is in use. Name another file to write.")


def _locked_record(target: Path) -> BinaryIO:
    def open_or_create(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_CREAT | _NO_LINK, PRIVATE)

    path = _beside(target, _RECORD)
    record = open(path, "r+b", buffering=0, opener=open_or_create)  # noqa: SIM115
    with suppress(BlockingIOError, PermissionError, FileNotFoundError):
        _lock(record)
        if os.path.samestat(os.fstat(record.fileno()), path.stat()):  # Its last holder may have removed it.
            return record
    record.close()
    raise ValueError(f"{target} is being written by another command. Wait for that to end, or name another file.")


def _clear_drafts(target: Path) -> None:
    for kind in (_DRAFT, _SPARE):
        _beside(target, kind).unlink(missing_ok=True)


def _put_in_place(draft: Path, target: Path, record: BinaryIO, made_from: Iterable[PathName]) -> None:
    _refuse_a_live_journal(target)
    _sync(draft)
    new = ours = _hash_of(draft)
    if target.exists():
        present = _hash_of(target)
        if present in (new, *record.read(1024).split()):
            ours = present
        elif target.stat().st_size > 0:
            _keep_a_copy(target, present)
        copy_access(target, draft)
    else:
        limit_access(draft, _usual_mode(target), made_from)
    copy_access(draft, _beside(target, _RECORD), adding=PRIVATE)
    # Until the rename is on disk, either file may be the one that the next run finds.
    _note(record, new, ours)
    os.fsync(record.fileno())
    draft.replace(target)
    _sync_folder(target.parent)
    _note(record, new, new)


def _note(record: BinaryIO, one: bytes, other: bytes) -> None:
    """One short write of a fixed length, which a kill cannot split."""
    record.seek(0)
    record.write(b"%s\n%s\n" % (one, other))


def _keep_a_copy(target: Path, content_hash: bytes) -> None:
    for number in itertools.count(1):
        kept = target.with_name(f"{target.stem}.kept{number if number > 1 else ''}{target.suffix}")
        if not os.path.lexists(kept):
            _copy(target, kept)
            break
        if kept.is_file() and not kept.is_symlink() and _hash_of(kept) == content_hash:
            break
    NOTICES.warning("%s is not what consensus last wrote there, so a copy of it is kept as %s.", target, kept)


def _copy(target: Path, kept: Path) -> None:
    spare = _beside(target, _SPARE)
    create_private(spare)
    shutil.copyfile(target, spare)
    _sync(spare)
    copy_access(target, spare)
    spare.replace(kept)
    _sync_folder(target.parent)


def _usual_mode(target: Path) -> int:
    """What any new file gets in this folder. Asking for the umask would change it, under the app's other threads."""
    spare = _beside(target, _SPARE)
    spare.touch(exist_ok=False)
    mode = stat.S_IMODE(spare.stat().st_mode)
    spare.unlink()
    return mode


def _hash_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def _sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network disks cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
