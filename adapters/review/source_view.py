"""The left of a record: what the seats were shown."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from consensus.adapters.records.cell_types import is_amount
from consensus.adapters.records.findings import parts_of
from consensus.adapters.records.slot import Slot
from consensus.adapters.records.wording import name_in_words, value_in_words
from consensus.answers.forms.form import is_blank
from consensus.answers.scan import container_in
from consensus.explain import cut_short, printable, printable_in_place, printable_lines, visible
from consensus.journal.exhibits import Exhibit, candidates_of
from consensus.sources.lookup.finder import Finder
from consensus.sources.lookup.places import Span
from consensus.sources.source import PAGE_BREAK, PDF
from consensus.stored_setup import StoredSetup

MAX_SHOWN_CHARS = 500_000

_ROLES = {"user": "The user", "system": "The app's instructions", "assistant": "The agent", "tool": "A tool's result"}


class ShownText(NamedTuple):
    heading: str
    text: str


class ShownPage(NamedTuple):
    start: int  # In the text that evidence counts.
    text: str


@dataclass
class ShownDocument:
    """It has a `sha256` if its pages are drawn. With no `pages`, only its file tells how many there are."""

    name: str
    sha256: str = ""
    pages: list[ShownPage] = field(default_factory=list)


class SourceView:
    def __init__(self, setup: StoredSetup, exhibit: Exhibit) -> None:
        self._setup = setup
        self.files = exhibit.files
        self.candidates = {name: _cut(text) for name, text in candidates_of(setup, exhibit).items()}
        self.lacks_candidates = bool(
            setup["answer"].get("ranking") and setup["answer"]["texts"] and not self.candidates
        )
        question = setup["question"]
        self._is_plain = "source" not in setup and isinstance(question, str)
        whole = setup["source"]["text"] if "source" in setup else question if self._is_plain else ""
        self.text = whole[:MAX_SHOWN_CHARS]
        self.chars_left_out = len(whole) - len(self.text)
        self.has_scans = "source" in setup and setup["source"]["has_scans"]

    @property
    def passages(self) -> list[ShownText]:
        """The question, unless it is itself the text in which values are looked up."""
        question = self._setup["question"]
        if isinstance(question, str):
            return [] if self._is_plain else [ShownText("", _cut(question))]
        found = [passage for message in question for passage in _passages_of(message)]
        if "call" not in self._setup:
            return found
        more = {"Facts that the app vouches for": self._setup.get("facts"), "The policy": self._setup.get("policy")}
        return found + [ShownText(heading, _cut(text)) for heading, text in more.items() if text]

    @cached_property
    def documents(self) -> list[ShownDocument]:
        pages = list(_pages_of(self.text))
        found = [ShownDocument("", sha256) for sha256 in _attached_in(self._setup["question"])]
        if self._is_plain:
            return [ShownDocument("", pages=pages)]
        for number, one in enumerate(self._setup.get("source", {}).get("documents", ())):
            name = PurePath(self.files[number]).name if number < len(self.files) else ""
            is_drawn = one["type"] == PDF or one["type"].startswith("image/")
            count = one.get("pages", len(pages))
            found.append(ShownDocument(printable(name), one["sha256"] if is_drawn else "", pages[:count]))
            pages = pages[count:]
        return found

    @property
    def call(self) -> tuple[str, list[ShownText]] | None:
        """All of it, with an escape for each character that could hide, since the person answers for all of it."""
        if "call" not in self._setup:
            return None
        call = json.loads(self._setup["call"])
        return visible(call["name"]), list(_arguments(call["arguments"], ""))

    def span_of(self, slot: Slot, value: Any) -> Span | None:
        """Where the council found it, or else where it stands nearest to the rest of its row."""
        stored = slot.findings.evidence.get(slot.address)
        if stored and value in (slot.findings.agreed_at(slot.address), slot.findings.suggested_at(slot.address)):
            return Span(stored["start"], stored["end"]) if stored["end"] <= len(self.text) else None
        if isinstance(value, dict | list):
            inner = value.values() if isinstance(value, dict) else value
            return next(filter(None, (self.span_of(slot, one) for one in inner if isinstance(one, str))), None)
        if not self.is_looked_up(slot, value):
            return None
        is_number = not isinstance(value, str) or is_amount(slot)
        places = self._finder.number(value) if is_number else self._finder.text(value)
        return places.nearest(_near(slot)) if places else None

    def is_looked_up(self, slot: Slot, value: Any) -> bool:
        is_a_label = isinstance(value, bool) or bool(slot.form.labels)
        return bool(self.text.strip()) and slot.parent is not None and not is_a_label and not is_blank(value)

    def quotation(self, span: Span) -> str:
        return printable(self._finder.quotation(span), 300)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.text)


def _near(slot: Slot) -> Span:
    row = next((outer for outer in slot.outwards() if outer.is_row), slot)
    places = (cell.findings.evidence.get(cell.address) for cell in row.walk())
    return next((Span(place["start"], place["end"]) for place in places if place), Span(0, 0))


def _pages_of(text: str) -> Iterator[ShownPage]:
    start = 0
    for page in text.split(PAGE_BREAK):
        yield ShownPage(start, printable_in_place(page))
        start += len(page) + len(PAGE_BREAK)


def _parts_of(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _passages_of(message: Mapping[str, Any]) -> Iterator[ShownText]:
    heading = _ROLES.get(message["role"]) or name_in_words(message["role"])
    for part in _parts_of(message):
        if part["type"] == "text":
            yield ShownText(heading, _cut(part["text"]))
    for call in parts_of(message.get("tool_calls")).values():
        function = parts_of(parts_of(call).get("function"))
        arguments = function.get("arguments")
        shown = container_in(arguments) if isinstance(arguments, str) else None
        yield ShownText(
            f"{heading} calls {printable(str(function.get('name', 'a tool')))}",
            _cut(value_in_words(shown or arguments)),
        )


def _attached_in(question: Any) -> list[str]:
    messages = [] if isinstance(question, str) else question
    return [part["sha256"] for message in messages for part in _parts_of(message) if "sha256" in part]


def _arguments(value: Any, heading: str) -> Iterator[ShownText]:
    if isinstance(value, dict | list) and value:
        named = value.items() if isinstance(value, dict) else ((f"item {at}", one) for at, one in enumerate(value, 1))
        for name, inner in named:
            yield from _arguments(inner, f"{heading} › {visible(name)}" if heading else visible(name))
    elif heading:
        text = value if isinstance(value, str) else json.dumps(value)
        yield ShownText(heading, "\n".join(map(visible, text.split("\n"))))


def _cut(text: str) -> str:
    return printable_lines(cut_short(text, MAX_SHOWN_CHARS))
