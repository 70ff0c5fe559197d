"""Readers for one of a fixed set of values."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from functools import cached_property
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from consensus.answers import reasoning
from consensus.answers.canonical import canonical, fold
from consensus.answers.marks import VERDICT_MARKS, score_in, score_marks
from consensus.answers.phrases import before_reason, ends_statement, hedges, plain, same_thought
from consensus.answers.preferences import preferences_in
from consensus.answers.qualifiers import is_code, is_qualified, is_struck_out
from consensus.answers.reader import Found, Reader, Reading
from consensus.answers.stance import Stance, stance_after

T = TypeVar("T")

MAX_BARE_CHARS = 20_000  # A longer reply must state its answer.
_MOST_MENTIONS = 5  # That are weighed in one sentence.

_LEAD_IN = re.compile(r"(?:(?:option|choice|letter)\b)?[\s$#>}]*(?P<open>[(\[{'‘]*)\s*")
_CLOSE = re.compile(r" ?[)\]}'’$]*")
_NEXT_ITEM = re.compile(r"(?:\s*[,;&+]|\s+and\b|[^\n]*\n)\s*(?:(?:or|and)\b)?")
_FIRST_PART = re.compile(r"\W{0,4}([ai])[).]\s+\S")
_FIELD = re.compile(
    r"^[#* ]{0,6}(?:label|decision|class(?:ification)?|category|choice|sentiment)\*{0,2}[:：]", re.I | re.M
)
_JOINED = re.compile(
    r"(?:[,;&+/–—~和与與及或-]|\) \(|\b(?:[Aa]nd|[Oo]r|nor|to|[Aa]lso|otherwise|else|y|o|e|et|ou|und|oder))\W{0,4}\Z"
)
_JOINED_BY_WORDS = re.compile(r"\b(?:option|choice)\W{1,3}\Z", re.I)
_ORDINARY_USE = re.compile(r"(?:\b(?:(?-i:a|(?<=[.!] )A)|an|the|no|not|any|for|of|than)) [(\[]?\Z", re.I)
_ORDINARY_WORD = re.compile(r"(?:A|I|[Nn]o|\d+)[ '’](?!is\b|and\b|or\b|fits\b|seems\b|would be\b)[a-z]")
_RULED_OUT = re.compile(r"\s*(?:is|was|would be) (?:incorrect|wrong|not|false|out|tempting)\b")
_JUDGED = re.compile(r"\W{0,4}(?:incorrect|wrong|no\b|not\b|false|不|\d*\.\d|\d+ ?%)")
_TURNS = re.compile(r"\b(?:but|however|overall|actually|it is not|it isn['’]t)\b")
_POLITE = re.compile(r"\W{0,3}(?:i(?: can| will|['’]ll|['’]d| would| understand)|let me|let['’]s|of course)\b")


def _loose(text: str) -> str:
    return re.sub(r"(?<=\w)[_-](?=\w)", " ", plain(text).casefold())


class _Opening(NamedTuple, Generic[T]):
    """A label at the start of some text."""

    value: T
    name: str
    rest: str
    has_gloss: bool  # If true, the rest may be the option's own wording, as after "(B)" or "B.".

    @property
    def is_qualified(self) -> bool:
        if _RULED_OUT.match(self.rest):
            return True
        return is_struck_out(self.rest) if self.has_gloss and is_code(self.name) else is_qualified(self.name, self.rest)


class LabelReader(Reader[T]):
    """One of a fixed set of values. Spelling may vary as long as it names only one of them."""

    is_quick = True

    def __init__(self, values: list[T], synonyms: Mapping[str, T] = {}) -> None:
        data = [value.value if isinstance(value, Enum) else value for value in values]
        if not values or not all(isinstance(item, str | int | float) and str(item).strip() for item in data):
            raise ValueError("Options must be one or more non-blank strings, numbers or booleans.")
        keys = [item if isinstance(item, str) else canonical(item) for item in data]
        self._by_key = dict(zip(keys, values, strict=True))
        if len(self._by_key) < len(keys):
            twice = next(key for key in keys if keys.count(key) > 1)
            raise ValueError(f"The option {twice!r} is given twice. List each option once.")
        self.keys = frozenset(keys)
        self._names = {**synonyms, **self._by_key}
        spellings: dict[str, list[T]] = {}
        for name, value in self._names.items():
            spellings.setdefault(fold(_loose(name)), []).append(value)
        self._spellings = {name: found[0] for name, found in spellings.items() if name and len(set(found)) == 1}
        self._lengths = sorted({len(name) for name in self._spellings}, reverse=True)
        kinds = {{str: "string", bool: "boolean", int: "integer"}.get(type(item), "number") for item in data}
        self.schema = {"type": kinds.pop(), "enum": data} if len(kinds) == 1 else {"enum": data}
        self._dumped = {key: json.dumps(item, ensure_ascii=False) for key, item in zip(keys, data, strict=True)}
        self._loaded = {dumped: self._by_key[key] for key, dumped in self._dumped.items()}
        self.wanted = "one of " + ", ".join(self._dumped.values())
        is_scale = all(key.isascii() and key.isdecimal() and len(key) <= 3 for key in keys)
        self._top = max(map(Decimal, keys)) if is_scale else None
        self.marks = VERDICT_MARKS if self._top is None else score_marks(self._top)
        self._exact_readings: dict[str, Reading] = {}

    def own_key(self, value: T) -> str:
        data = value.value if isinstance(value, Enum) else value
        return data if isinstance(data, str) else canonical(data)

    def dump(self, value: T) -> str:
        return self._dumped[self.own_key(value)]

    def load(self, stored: str) -> T:
        return self._loaded[stored] if stored in self._loaded else super().load(stored)

    def read(self, reply: object) -> Reading:
        """The usual reply is exactly a label. That reads the same whatever was asked, so it is read only once."""
        if type(reply) is not str or reply not in self._names or self.agree_on is not None:
            return super().read(reply)
        if reply in self._exact_readings:
            return self._exact_readings[reply]
        reading = super().read(reply)
        if reasoning.is_plain(reply):  # A label such as "</think>x" is read with an eye on the prompt.
            self._exact_readings[reply] = reading
        return reading

    def from_text(self, text: str) -> Found[T]:
        return Found(self._names[text]) if text in self._names else super().from_text(text)

    def from_object(self, data: Mapping[str, Any]) -> Found[T] | None:
        return super().from_object(data if self._top is None else score_in(data, self._top))

    def from_data(self, data: object) -> T:
        data = data.value if isinstance(data, Enum) else data
        value = None
        if isinstance(data, str):
            value = self._by_key[data] if data in self._by_key else self.from_statement(data)
        elif isinstance(data, int | float | Decimal):
            value = self._names.get(canonical(data))
            if value is None and isinstance(data, bool):
                value = self._spellings.get("yes" if data else "no")
        if value is None:
            raise self.unreadable()
        return value

    def from_statement(self, text: str) -> T | None:
        line = text.strip().partition("\n")[0].strip(" \r.\"'*`")
        if line in self._names:
            return self._names[line]
        text = plain(text[: 1000 + max(self._lengths, default=0)])
        opening = self._opening(_loose(text))
        if opening is None or opening.is_qualified:
            return None
        value, _, rest, has_gloss = opening
        # "A, B" and "A. ...\nB. ..." list the options; they choose none.
        item = _NEXT_ITEM.match(rest)
        rival = self._opening(rest[item.end() :].lstrip("-• "), listed=True) if item else None
        if rival is not None and rival.value != value:
            return None
        line = text.partition("\n")[0]
        thought = len(line) - len(rest.partition("\n")[0]) + len(same_thought(rest))
        for found in self._rivals(before_reason(line), value):
            before = _JOINED_BY_WORDS.sub("", line[max(0, found.start() - 30) : found.start()])
            is_listed = len(found[0]) == 1 and before.endswith(". ") and line.startswith((". ", ") "), found.end())
            is_named = len(found[0]) > 1 and not has_gloss and found.start() <= thought
            if is_listed or is_named or _JOINED.search(before):
                return None
        return value

    def found_in(self, text: str, *, is_bare: bool) -> Found[T] | None:
        found = super().found_in(text, is_bare=is_bare)
        opening = None if found or is_bare else self._opening(_loose(text[:1000]))
        if opening and opening.is_qualified:  # It is no ballot, but it casts doubt on an earlier one.
            raise self.unreadable("the answer is denied or qualified")
        return found

    def from_name(self, text: str) -> T | None:
        """The label that is the whole of `text`."""
        if text in self._names:
            return self._names[text]
        opening = self._opening(_loose(text[: 1000 + max(self._lengths, default=0)]))
        return opening.value if opening and not opening.rest.strip(" .!") else None

    def names_in(self, text: str) -> Iterator[tuple[T, re.Match[str]]]:
        """Where `text` names a label, and does not merely use the word, as in "the refund window"."""
        for found in self._mention.finditer(text):
            value = self._names.get(found[0], self._spellings.get(fold(_loose(found[0]))))
            before = text[max(0, found.start() - 12) : found.start()]
            if not (value is None or _ORDINARY_USE.search(before) or _ORDINARY_WORD.match(text, found.start())):
                yield value, found

    def preferred_in(self, text: str) -> list[tuple[T, bool]]:
        """The labels that `text` calls better, and whether each is its verdict."""
        named = [(self.from_name(name), is_verdict) for name, is_verdict in preferences_in(text)]
        return [(value, is_verdict) for value, is_verdict in named if value is not None]

    def is_disputed_by(self, sentences: Sequence[str], value: T) -> bool:
        """They do if a sentence opens or ends on another label, or if they speak only for other labels."""
        backed = []
        for sentence in map(plain, sentences):
            chosen = [self.from_statement(sentence), *(label for label, _ in self.preferred_in(sentence))]
            for label, found in islice(self.names_in(sentence), _MOST_MENTIONS):
                rest = sentence[found.end() :]
                is_own = stance_after(sentence[: found.start()][-300:], is_marked=True) is Stance.OWN
                if is_own and not _RULED_OUT.match(rest):
                    backed.append(label)
                    chosen += [] if rest.strip(" .!)") else [label]
            if any(label is not None and label != value for label in chosen):
                return True
        return bool(backed) and value not in backed

    def from_bare(self, text: str) -> T | None:
        if len(text) > MAX_BARE_CHARS:
            return None
        preferred = self.preferred_in(text)
        if any(is_verdict for _, is_verdict in preferred):
            return preferred[0][0] if all(value == preferred[0][0] for value, _ in preferred) else None
        # Where the labels are capitals, "(a) First, ..." is the first part of some working.
        part = _FIRST_PART.match(text)
        if (part and part[1] not in self._names) or re.search(r"\n\W{0,4}II[.)]", text):
            return None
        field = _FIELD.search(text)
        said = text[field.end() :] if field else text
        value, opening = self.from_statement(said), self._opening(_loose(said[:1000]))
        if value is None or opening is None:
            return value
        # With no "Answer:" before it, a label may only open a discussion of the options.
        _, _, rest, has_gloss = opening
        is_judged = (has_gloss or rest.startswith(":")) and _JUDGED.match(rest)
        is_polite = value is True and _POLITE.match(rest)
        goes_on = _TURNS.search(rest) or (has_gloss and re.search(r"\w[.!?]?\s*\n\s*\w|\w[.!?] +\w", rest))
        return None if is_judged or is_polite or goes_on or any(self._rivals(plain(text), value)) else value

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        """Letters count only in the case that they were given in."""
        spelled = [
            rf"(?-i:{re.escape(name)})(?!/)"
            if len(name) == 1
            else "[ _-]".join(map(re.escape, re.split("[ _-]", plain(name))))
            for name in sorted(filter(plain, self._names), key=len, reverse=True)
        ]
        return re.compile(rf"(?<![a-z0-9°])(?<!\d[.,])(?:{'|'.join(spelled)})(?![a-z0-9]|[.,]\d)", re.I)

    def _rivals(self, text: str, value: T) -> Iterator[re.Match[str]]:
        return (found for label, found in self.names_in(text) if label != value)

    def _opening(self, text: str, *, listed: bool = False) -> _Opening[T] | None:
        """The label that `text` states at its start. One that is only `listed` may go on with "or ..." or "?"."""
        lead_in = _LEAD_IN.match(text)
        for start in (0, lead_in.end() if lead_in else 0):
            for length in self._lengths:
                name = text[start : start + length]
                if name in self._spellings and (close := _CLOSE.match(text, start + len(name))):
                    rest = text[close.end() :]
                    bracketed = ")" in close[0] and not hedges(rest)
                    if bracketed or ends_statement(rest) or (listed and hedges(rest)):
                        has_gloss = bracketed or (length == 1 and rest.startswith((".", ":")))
                        return _Opening(self._spellings[name], name, rest, has_gloss)
        return None


class BoolReader(LabelReader[bool]):
    def __init__(self) -> None:
        super().__init__([True, False], {"yes": True, "no": False})
        self.schema, self.wanted = {"type": "boolean"}, "true (yes) or false (no)"
