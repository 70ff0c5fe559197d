"""The journal holds an image or a PDF as its hash and its place. This finds the file again, and draws its pages."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from consensus.adapters.files.documents import documents_in
from consensus.adapters.files.older_rows import older_part
from consensus.driver.question import part_for_the_record
from consensus.sources.files import DocumentFile
from consensus.sources.parser_process import ParserProcess
from consensus.sources.parsers import IMAGE_SUFFIXES, KINDS, DrawnPage, Unparsable

PAGES_KEPT = 16

_SHOWN = (".pdf", *IMAGE_SUFFIXES)


class Originals:
    """`folder` is where the documents are, if they have moved. A file is shown only if its hash is the stored one."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._parser = ParserProcess()
        self._unread: list[Path] | None = None
        self._by_hash: dict[str, Path] = {}
        self._drawn = lru_cache(PAGES_KEPT)(self._draw)

    def close(self) -> None:
        self._parser.__exit__()

    def page(self, sha256: str, places: Sequence[str], number: int) -> DrawnPage:
        with self._lock:
            return self._drawn(sha256, tuple(places), number)

    def _draw(self, sha256: str, places: Sequence[str], number: int) -> DrawnPage:
        for path in self._where_to_look(sha256, places):
            file = self._opened(path)
            if file is not None and isinstance(file.content, bytes) and self._by_hash.get(sha256) == path:
                try:
                    return self._parser.draw(KINDS[path.suffix.lower()], file.content, number)
                except Unparsable as error:
                    raise ValueError(f"{path.name} {error}") from None
        raise ValueError("Its file has moved or changed. To see it, run the review with --documents FOLDER.")

    def _where_to_look(self, sha256: str, places: Sequence[str]) -> Iterator[Path]:
        """The folder's files are hashed only until it is found, and those of the same name first."""
        if sha256 in self._by_hash:
            yield self._by_hash.pop(sha256)
        yield from map(Path, places)
        if self._unread is None:
            folder = self._folder
            self._unread = [folder / name for name in reversed(documents_in(folder, ()))] if folder else []
        names = {Path(place).name for place in places}
        yield from [path for path in self._unread if path.name in names]
        while self._unread:
            yield self._unread.pop()

    def _opened(self, path: Path) -> DocumentFile | None:
        with suppress(ValueError, OSError):
            if path.suffix.lower() in _SHOWN and path.is_file():
                file = DocumentFile.open(path)
                self._by_hash[file.sha256] = path
                if older := part_for_the_record(older_part(file)).get("sha256"):  # As 0.1.0 or a message has it.
                    self._by_hash[older] = path
                return file
        return None


def boxes_on(drawn: DrawnPage, text: str, start: int, end: int) -> list[list[float]]:
    """Around the words at that place in the page's stored `text`: one box for each line.

    Spaces are not stored as they are drawn, so the words are found again by counting their earlier places.
    """
    words = "".join(text[start:end].split())
    ahead = len("".join(text[:start].split()))
    times = len([place for place in _places(words, "".join(text.split())) if place < ahead])
    places = list(_places(words, drawn.letters))
    if times >= len(places):
        return []
    lines: list[list[float]] = []
    for left, top, right, bottom in drawn.boxes[places[times] : places[times] + len(words)]:
        last = lines[-1] if lines else None
        is_beside = last and last[1] <= (top + bottom) / 2 <= last[3]
        is_along = last and (left, right) == (last[0], last[2])  # On a page that is turned.
        if last and (is_beside or is_along):
            lines[-1] = [min(last[0], left), min(last[1], top), max(last[2], right), max(last[3], bottom)]
        else:
            lines.append([left, top, right, bottom])
    return lines


def _places(words: str, letters: str) -> Iterator[int]:
    place = letters.find(words) if words else -1
    while place >= 0:
        yield place
        place = letters.find(words, place + 1)
