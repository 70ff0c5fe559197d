"""Finding values in one source. Any thread may ask, and the first to need an index builds it."""

import re
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from consensus.sources.lookup.days import days_in, days_meant
from consensus.sources.lookup.numbers import number_key, numbers_in
from consensus.sources.lookup.places import NOWHERE, Places, Span, ValueIndex
from consensus.sources.lookup.words import WordIndex, words_in

T = TypeVar("T")

AROUND_CHARS = 60
MAX_QUOTED_CHARS = 200
_LINE_ENDS = "\n\f"
_SIGNS = re.compile(r"[^\w\s]+|_+")  # Examples: "€", "+/-"


def _number_index(text: str) -> ValueIndex:
    return ValueIndex(numbers_in(text))


def _day_index(text: str) -> ValueIndex:
    return ValueIndex(days_in(text))


def _sign_index(text: str) -> ValueIndex:
    """For a text with no letter or digit, such as a currency's sign: the first place of each sign, and of each run."""
    first: dict[str, Span] = {}
    for run in _SIGNS.finditer(text):
        if run[0] not in first:
            first[run[0]] = Span(*run.span())
            for start, sign in enumerate(run[0], run.start()):
                first.setdefault(sign, Span(start, start + 1))
    return ValueIndex((span, signs) for signs, span in first.items())


class Finder:
    def __init__(self, text: str) -> None:
        self._text = text
        self._indexes: dict[object, Any] = {}
        self._lock = threading.Lock()  # cached_property's would be shared by all sources, in Python 3.11.

    def _index(self, build: Callable[[str], T]) -> T:
        with self._lock:
            if build not in self._indexes:
                self._indexes[build] = build(self._text)
            index: T = self._indexes[build]
        return index

    def text(self, value: str) -> Places:
        """A text that is only a date is also found in any other spelling of that day."""
        words = words_in(value)
        if not words:
            return self._index(_sign_index).places(value.strip())
        return self._index(WordIndex).places(words) or self._day(value)

    def _day(self, value: str) -> Places:
        for day in days_meant(value):
            if places := self._index(_day_index).places(day.isoformat()):
                return places
        return NOWHERE

    def number(self, value: object) -> Places:
        return self._index(_number_index).places(number_key(value))

    def line_around(self, span: Span, most: int) -> Span:
        """It goes on for at most `most` characters on each side."""
        text = self._text
        first, last = max(0, span.start - most), min(len(text), span.end + most)
        before = [text.rfind(mark, first, span.start) + 1 for mark in _LINE_ENDS]
        after = [text.find(mark, span.end, last) for mark in _LINE_ENDS]
        return Span(max(first, *before), min([last, *(end for end in after if end >= 0)]))

    def quotation(self, span: Span) -> str:
        """The value in its line, for a person to read."""
        start, end = self.line_around(span, AROUND_CHARS)
        end = min(end, start + MAX_QUOTED_CHARS)
        line = " ".join(self._text[start:end].split())
        opening = "…" if start and self._text[start - 1] not in _LINE_ENDS else ""
        closing = "…" if self._text[end : end + 1] not in _LINE_ENDS else ""
        return opening + line + closing
