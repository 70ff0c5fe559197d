"""Files that go with a question: text joins it, and images and PDFs become message parts."""

import base64
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from consensus.adapters.files.own_files import is_our_own
from consensus.adapters.files.text import read_text
from consensus.agent import Question
from consensus.machine.digest import quote
from consensus.paths import user_path

MAX_DOCUMENT_BYTES = 30_000_000
MAX_DOCUMENTS = 1_000_000

_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
_NOT_TEXT = (".doc", ".docx", ".odt", ".xls", ".xlsx", ".pptx", ".zip", ".tif", ".tiff", ".heic", ".bmp")
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__")
_KINDS = "Save it as text, PDF, PNG, JPEG, GIF or WebP."


def with_documents(question: Question, paths: Sequence[str | Path], encoding: str = "utf-8-sig") -> Question:
    """Text files alone leave a question as text, which any agent can take."""
    if not paths:
        return question
    parts = [part_of(path, encoding) for path in paths]
    if not isinstance(question, str):
        return [*question, {"role": "user", "content": parts}]
    if question.strip():
        parts.insert(0, {"type": "text", "text": question})
    if all(part["type"] == "text" for part in parts):
        return "\n\n".join(part["text"] for part in parts)
    return [{"role": "user", "content": parts}]


def is_attached(name: str) -> bool:
    """Whether such a file is sent as it is, and not as text."""
    return Path(name).suffix.lower() in (*_IMAGES, ".pdf")


def part_of(name: str | Path, encoding: str = "utf-8-sig") -> dict[str, Any]:
    path = user_path(name)
    suffix = path.suffix.lower()
    if suffix in _IMAGES:
        return {"type": "image_url", "image_url": {"url": _data_url(name, f"image/{_IMAGES[suffix]}")}}
    if suffix == ".pdf":
        return {"type": "file", "file": {"filename": path.name, "file_data": _data_url(name, "application/pdf")}}
    if suffix in _NOT_TEXT:
        raise ValueError(f"{name} is not a kind of file that seats can be sent. {_KINDS}")
    text = read_text(name, encoding).strip()
    if not text:
        raise ValueError(f"{name} is empty. Check that it is the right file.")
    return {"type": "text", "text": f"The document {quote(path.name)}:\n{text}"}


def _data_url(name: str | Path, media_type: str) -> str:
    try:
        with user_path(name).open("rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{name} cannot be read: {error.strerror}. Check the path.") from None
    if not content:
        raise ValueError(f"{name} is empty. Check that it is the right file.")
    if len(content) > MAX_DOCUMENT_BYTES:
        raise ValueError(f"{name} is over {MAX_DOCUMENT_BYTES:,} bytes. Split it, or make it smaller.")
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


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
