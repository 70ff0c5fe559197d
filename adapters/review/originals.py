"""The journal holds an image or a PDF only as a hash. This finds the file again, in a folder that the user names."""

import base64
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from consensus.adapters.files.documents import documents_in, is_attached, part_of
from consensus.driver.question import part_for_the_record


class Originals:
    def __init__(self, folder: Path | None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._unread: list[Path] | None = None
        self._by_hash: dict[str, Path] = {}

    def find(self, sha256: str) -> tuple[str, bytes] | None:
        """Its media type and content. Files are hashed only until it is found."""
        with self._lock:
            if self._unread is None and (folder := self._folder):
                self._unread = [folder / name for name in reversed(documents_in(folder, ())) if is_attached(name)]
            while sha256 not in self._by_hash and self._unread:
                with suppress(ValueError):
                    path = self._unread.pop()
                    self._by_hash[part_for_the_record(part_of(path))["sha256"]] = path
        if sha256 not in self._by_hash:
            return None
        part: dict[str, Any] = part_of(self._by_hash[sha256])
        url = part["image_url"]["url"] if "image_url" in part else part["file"]["file_data"]
        media_type, _, content = url.removeprefix("data:").partition(";base64,")
        return media_type, base64.b64decode(content)
