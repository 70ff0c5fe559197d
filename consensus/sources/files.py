"""From what an app gives as `source=` to a `Source`."""

import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Self

from consensus.answers.canonical import storable
from consensus.paths import real_path, user_path
from consensus.sources.parser_process import ParserProcess
from consensus.sources.parsers import KINDS, MAX_CHARS, Unparsable
from consensus.sources.source import PDF, Document, Source, SourcePage, text_hash
from consensus.text_files import read_text

MAX_FILE_BYTES = 100_000_000
# Providers take no larger PDF, so seats get only the text of one.
MAX_ORIGINAL_BYTES = 20_000_000
MAX_ORIGINAL_PAGES = 100

OneSource = str | os.PathLike[str]
GivenSource = OneSource | Sequence[OneSource] | Source

_NOT_READ = (".doc", ".msg", ".odt", ".xls", ".xlsx", ".pptx", ".zip", ".heic")
_CURE = "Save it as text, PDF, .docx, .eml, HTML or an image."
_LONGEST_NAME = 1000


@dataclass(frozen=True)
class DocumentFile:
    """A file's content, and so its identity, before the slower work of parsing it."""

    name: str
    encoding: str
    sha256: str
    content: bytes | str = field(repr=False)

    @classmethod
    def open(cls, path: str | os.PathLike[str], encoding: str = "utf-8-sig") -> Self:
        name = os.fspath(path)
        suffix = Path(name).suffix.lower()
        if suffix in _NOT_READ:
            raise ValueError(f"{name} is not a kind of file that can be read. {_CURE}")
        content = _bytes_of(name) if suffix in KINDS else read_text(name, encoding)
        if not content or content.isspace():
            raise ValueError(f"{name} is empty. Check that it is the right file.")
        if isinstance(content, bytes):
            return cls(name, encoding, sha256(content).hexdigest(), content)
        if "\0" in content:
            raise ValueError(f"{name} is not {encoding.removesuffix('-sig').upper()} text. {_CURE}")
        return cls(name, encoding, text_hash(content), content)

    def parsed(self, parser: ParserProcess) -> Document:
        if isinstance(self.content, str):
            return Document.of_text(self.content)
        try:
            found = parser.parse(KINDS[Path(self.name).suffix.lower()], self.content, self.encoding)
        except Unparsable as error:
            raise ValueError(f"{self.name} {error}") from None
        pages = tuple(SourcePage(storable(text), scan) for text, scan in found.pages)
        original = base64.b64encode(self.content).decode() if self._may_go_beside(found.media_type, pages) else ""
        return Document(self.sha256, found.media_type, pages, original)

    def _may_go_beside(self, media_type: str, pages: Sequence[SourcePage]) -> bool:
        is_small = len(self.content) <= MAX_ORIGINAL_BYTES and len(pages) <= MAX_ORIGINAL_PAGES
        return media_type == PDF and is_small and not any(page.scan for page in pages)


def _bytes_of(name: str) -> bytes:
    try:
        with user_path(name).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{name} cannot be read: {error.strerror}. Check the path.") from None
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"{name} is too large: it is over {MAX_FILE_BYTES:,} bytes. Split it, or make it smaller.")
    return content


def names_a_file(given: object) -> bool:
    """If so, reading it may take seconds."""
    return any(isinstance(one, os.PathLike) for one in _as_list(given))


def read_source(given: GivenSource) -> Source:
    """Read a document once, to give it as `source=`. An outcome's `evidence` counts the characters of its `text`."""
    if isinstance(given, Source):
        return given
    with ParserProcess() as parser:
        documents = tuple(_document(one, parser) for one in _as_list(given))
    if not documents:
        raise ValueError("source is an empty list. Give a document's text or its Path, or leave it out.")
    paths = (str(real_path(one)) if isinstance(one, os.PathLike) else "" for one in _as_list(given))
    return Source(documents, paths=tuple(paths))


def _as_list(given: object) -> Sequence[object]:
    return given if isinstance(given, list | tuple) else [given]


def _document(given: object, parser: ParserProcess) -> Document:
    if isinstance(given, os.PathLike):
        return DocumentFile.open(given).parsed(parser)
    if not isinstance(given, str):
        raise ValueError(f"source is {type(given).__name__}. Give a document's text, or its file as a pathlib.Path.")
    if not given.strip():
        raise ValueError("source is empty. Give the document's text, or leave it out.")
    if len(given) > MAX_CHARS:
        raise ValueError(f"source is too large: it is over {MAX_CHARS:,} characters. Split it.")
    if _is_a_files_name(given):
        raise ValueError(f"source={given!r} would be the document's whole text. For the file, give Path({given!r}).")
    return Document.of_text(given)


def _is_a_files_name(text: str) -> bool:
    if len(text) > _LONGEST_NAME or not text.lower().endswith((*KINDS, *_NOT_READ, ".txt", ".md")):
        return False
    return len(text.split()) == 1 or os.path.isfile(text)
