"""A source that has been read. Temporal stores it, so its fields are a file format."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from itertools import accumulate
from typing import Self

from consensus.answers.canonical import storable
from consensus.stored_setup import StoredSource

PAGE_BREAK = "\f"
TEXT = "text/plain"
PDF = "application/pdf"


@dataclass(frozen=True, slots=True)
class SourcePage:
    text: str
    scan: str = field(default="", repr=False)  # A data URL, where the text does not tell what the page holds.


@dataclass(frozen=True, slots=True)
class Document:
    """It is known by its `sha256`, so neither a new name nor another version of a parser makes it a new one."""

    sha256: str
    media_type: str
    pages: tuple[SourcePage, ...] = field(repr=False)
    original: str = field(default="", repr=False)  # A PDF in base64, for seats that take it beside its text.

    @classmethod
    def of_text(cls, text: str) -> Self:
        text = storable(text)
        return cls(text_hash(text), TEXT, tuple(map(SourcePage, text.split(PAGE_BREAK))))


def text_hash(text: str) -> str:
    return sha256(storable(text).strip().encode()).hexdigest()


@dataclass(frozen=True)
class Source:
    documents: tuple[Document, ...]
    older_question: str = ""  # The hash of the prompt that 0.1.0 made of the question and these files.
    paths: tuple[str, ...] = field(default=(), compare=False)  # Where each document is, or "" if it is no file.

    @cached_property
    def pages(self) -> list[SourcePage]:
        return [page for document in self.documents for page in document.pages]

    @cached_property
    def text(self) -> str:
        """That of every page, with a form feed between two. Evidence counts its characters."""
        return PAGE_BREAK.join(page.text for page in self.pages)

    @cached_property
    def has_scans(self) -> bool:
        return any(page.scan for page in self.pages)

    @property
    def hashes(self) -> list[str]:
        return [document.sha256 for document in self.documents]

    def page_at(self, offset: int) -> int:
        return bisect_right(self._page_ends, offset) + 1

    @cached_property
    def _page_ends(self) -> list[int]:
        return list(accumulate(len(page.text) + len(PAGE_BREAK) for page in self.pages))

    def without_originals(self) -> Self:
        return replace(self, documents=tuple(replace(document, original="") for document in self.documents))

    def for_the_record(self) -> StoredSource:
        record: StoredSource = {
            "documents": [
                {"sha256": one.sha256, "type": one.media_type, "pages": len(one.pages)} for one in self.documents
            ],
            "text": self.text,
            "has_scans": self.has_scans,
        }
        if self.older_question:
            record["older_question"] = self.older_question
        return record
