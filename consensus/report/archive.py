"""More transcripts than a page could show, gzipped inside it and searched in the browser."""

import gzip
import json
from base64 import b64encode
from collections import deque
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from consensus.report.page import Transcript

CHUNK_CHARS = 1_000_000
MAX_ARCHIVE_CHARS = 100_000_000


class _Chunk(NamedTuple):
    packed: str
    transcripts: int


class Archive:
    """Past its size, it forgets the oldest transcripts, and counts them in `dropped`."""

    def __init__(self) -> None:
        self.dropped = 0
        self._chunks: deque[_Chunk] = deque()
        self._open: list[tuple[str, str]] = []  # The titles and texts that are not yet in a chunk.
        self._open_chars = 0

    def add(self, transcript: Transcript, more: str = "") -> None:
        """`more` follows its text, and is never cut."""
        text = f"{transcript.shown()}\n\n{more}" if more else transcript.shown()
        self._open.append((transcript.title, text))
        self._open_chars += len(transcript.title) + len(text)
        if self._open_chars >= CHUNK_CHARS:
            self._close_chunk()

    def _close_chunk(self) -> None:
        self._chunks.append(_Chunk(self._packed(), len(self._open)))
        self._open = []
        self._open_chars = 0
        while sum(len(chunk.packed) for chunk in self._chunks) > MAX_ARCHIVE_CHARS:
            self.dropped += self._chunks.popleft().transcripts

    def _packed(self) -> str:
        return b64encode(gzip.compress(json.dumps(self._open).encode(), 6, mtime=0)).decode()

    def html(self) -> str:
        """Inert, until a `SearchBox` reads it."""
        chunks = [*(chunk.packed for chunk in self._chunks), self._packed()]
        return "".join(f"<template>{packed}</template>\n" for packed in chunks)


@dataclass(frozen=True)
class SearchBox:
    """It lists nothing until it is used."""

    archive: Archive
    hint: str

    def html(self) -> str:
        return (
            '<div class="archive"><form><input name="words" type="search" aria-label="Words to find" '
            'placeholder="Find a decision"> <button>Find</button> <output></output></form>'
            f'<p><small style="white-space:normal">{escape(self.hint)}</small></p>'
            '<div class="found"></div><p><button class="more" hidden>More</button></p>'
            f"<noscript>The search needs JavaScript.</noscript>\n{self.archive.html()}</div>"
        )
