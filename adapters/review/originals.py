"""The journal holds an image or a PDF only as a hash. This finds the file again, in a folder that the user names."""

import mimetypes
import threading
from contextlib import suppress
from pathlib import Path

from consensus.adapters.files.documents import documents_in
from consensus.adapters.files.older_rows import older_part
from consensus.driver.question import part_for_the_record
from consensus.sources.files import DocumentFile
from consensus.sources.parsers import IMAGE_SUFFIXES

_SHOWN = (".pdf", *IMAGE_SUFFIXES)


class Originals:
    def __init__(self, folder: Path | None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._unread: list[Path] | None = None
        self._by_hash: dict[str, Path] = {}

    def find(self, sha256: str) -> tuple[str, bytes] | None:
        """Its media type and content. Files are hashed only until it is found."""
        with self._lock:
            if self._unread is None and (folder := self._folder):
                names = reversed(documents_in(folder, ()))
                self._unread = [folder / name for name in names if name.lower().endswith(_SHOWN)]
            while sha256 not in self._by_hash and self._unread:
                self._note(self._unread.pop())
        if sha256 not in self._by_hash:
            return None
        path = self._by_hash[sha256]
        content = DocumentFile.open(path).content
        assert isinstance(content, bytes)
        return mimetypes.guess_type(path)[0] or f"image/{path.suffix[1:].lower()}", content

    def _note(self, path: Path) -> None:
        with suppress(ValueError):
            file = DocumentFile.open(path)
            self._by_hash[file.sha256] = path
            if older := part_for_the_record(older_part(file)).get("sha256"):
                self._by_hash[older] = path
