"""Finding the documents that a folder holds, or that a table names."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from consensus.adapters.files.own_files import is_our_own

MAX_DOCUMENTS = 1_000_000

_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__")


def find_document(name: str, starts: Sequence[Path], allowed: Sequence[Path], ours: Collection[Path]) -> Path:
    """A table may come from a stranger, so from whichever folder a name `starts`, it must end in an `allowed` one."""
    spelled = (start / spelling for start in starts for spelling in (name, name.replace("\\", "/")))
    tried = [Path(os.path.realpath(path)) for path in spelled]
    inside = [(path, folder) for path in tried for folder in allowed if path.is_relative_to(folder)]
    if not inside:
        raise ValueError(
            f"{name!r:.200} lies outside {allowed[0]}. Name the folder that holds it with --attach-folder."
        )
    shown = [path for path, folder in inside if not any(map(_is_hidden, path.relative_to(folder).parts))]
    if not shown:
        raise ValueError(f"{name!r:.200} is a hidden file, or in a hidden folder. To send it, copy it to another name.")
    found = next(filter(os.path.isfile, shown), None)
    if found is None:
        raise ValueError(f"there is no file {name!r:.200} in {allowed[0]}. Correct its name, or pass --attach-folder.")
    if is_our_own(found, ours):
        raise ValueError(f"{name!r:.200} is one of consensus's own files. To send it, copy it to another name.")
    return found


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$"))


def documents_in(folder: Path, ours: Collection[Path]) -> list[str]:
    """Every file below `folder`, but for hidden ones and our own."""

    def is_wanted(name: str) -> bool:
        return not _is_hidden(name) and name.lower() not in _CLUTTER

    def refuse(error: OSError) -> None:
        raise ValueError(f"{error.filename} cannot be read: {error.strerror}. Mend that, or move it.")

    found: list[str] = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = filter(is_wanted, folders)
        paths = (Path(parent, name) for name in filter(is_wanted, files))
        found += [path.relative_to(folder).as_posix() for path in paths if not is_our_own(path, ours)]
        if len(found) > MAX_DOCUMENTS:
            raise ValueError(f"{folder} holds over {MAX_DOCUMENTS:,} files. Name a smaller folder.")
    return sorted(found)
