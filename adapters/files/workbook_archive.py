"""The XML parts of a workbook, as streams.

openpyxl's own reader hides whether a formula has a saved value, drops `_x005F_` from text, streams no merged cells,
and builds every empty row and cell.
"""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from consensus.adapters.files.unpacking import TooLarge, Unpacking

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_ELEMENT_BYTES = 10_000_000
TAGS_FOR_ANY_FILE = 1_000_000
TAGS_FOR_A_PACKED_BYTE = 4

_CHUNK_BYTES = 1 << 16
_MERGE_TAG = b"mergeCell"

Element = tuple[str, dict[str, str], str]  # Its name with no prefix, its attributes, and its text.


class Link(NamedTuple):
    kind: str
    part: str


class WorkbookArchive:
    def __init__(self, path: Path) -> None:
        self.size = path.stat().st_size
        _check_size(self.size)
        # Its parts refer to each other, so all must be of one version, though the file is saved again meanwhile.
        self._zip = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
        unpacked = sum(entry.file_size for entry in self._zip.infolist())
        _check_size(unpacked)
        Unpacking(self.size).spend(unpacked)
        self._names = {name.replace("\\", "/").lower(): name for name in self._zip.namelist()}
        self._tags_left = TAGS_FOR_ANY_FILE + TAGS_FOR_A_PACKED_BYTE * self.size
        self._has_merges: dict[str, bool] = {}

    def links(self, part: str) -> dict[str, Link]:
        """By id, the parts that this one refers to. The archive itself is the part ""."""
        folder, name = posixpath.split(part)
        found = {}
        for tag, attributes, _ in self.elements(posixpath.join(folder, "_rels", f"{name}.rels")):
            if tag == "Relationship":
                target = posixpath.normpath(posixpath.join(folder, attributes["Target"])).lstrip("/").lower()
                if target in self._names:
                    found[attributes["Id"]] = Link(posixpath.basename(attributes["Type"]), target)
        return found

    def may_have_merges(self, part: str) -> bool:
        self._survey(part)
        return self._has_merges[part]

    def elements(self, part: str) -> Iterator[Element]:
        """Each element as it ends, and so children before their parent."""
        self._survey(part)
        ended: list[Element] = []
        begun: list[dict[str, str]] = []
        text: list[str] = []

        def begin(_: str, attributes: dict[str, str]) -> None:
            begun.append(attributes)
            text.clear()

        def end(name: str) -> None:
            ended.append((name.rpartition(":")[2], begun.pop(), "".join(text)))
            text.clear()

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = begin, end, text.append
        parser.StartDoctypeDeclHandler = _refuse_entities
        since_an_end = 0
        for chunk in self._chunks(part):
            parser.Parse(chunk)
            since_an_end = 0 if ended else since_an_end + len(chunk)
            if since_an_end > MAX_ELEMENT_BYTES:
                raise TooLarge(f"has a cell of over {MAX_ELEMENT_BYTES:,} bytes")
            yield from ended
            ended.clear()
        parser.Parse(b"", True)
        yield from ended

    def _survey(self, part: str) -> None:
        """Searching the bytes takes a small share of the time that parsing them would."""
        if part in self._has_merges:
            return
        has_merges, tail = False, b""
        for chunk in self._chunks(part):
            self._tags_left -= chunk.count(b"<")
            if self._tags_left < 0:
                raise TooLarge("has millions of cells that are empty or all alike")
            has_merges = has_merges or _MERGE_TAG in tail + chunk
            tail = chunk[-len(_MERGE_TAG) :]
        self._has_merges[part] = has_merges

    def _chunks(self, part: str) -> Iterator[bytes]:
        with self._zip.open(self._names.get(part, part)) as file:
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")


def _check_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise TooLarge(f"unpacks to over {MAX_UNPACKED_BYTES:,} bytes")


def _refuse_entities(*_: object) -> NoReturn:
    raise ValueError("its XML has a DOCTYPE")
