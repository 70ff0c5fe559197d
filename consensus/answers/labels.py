"""Readers for one of a fixed set of values."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from functools import cached_property
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from consensus.answers import label_grammar as grammar
from consensus.answers import reasoning
from consensus.answers.canonical import canonical, fold
from consensus.answers.label_grammar import loose
from consensus.answers.marks import VERDICT_MARKS, score_in, score_marks
from consensus.answers.phrases import before_reason, ends_statement, hedges, plain, same_thought
from consensus.answers.preferences import preferences_in
from consensus.answers.qualifiers import is_code, is_qualified, is_struck_out
from consensus.answers.reader import Found, Reader, Reading
from consensus.answers.stance import Stance, stance_after

T = TypeVar("T")

MAX_BARE_CHARS = 20_000  # A longer reply must state its answer.
_MOST_MENTIONS = 5  # That are weighed in one sentence.
_MOST_FOLLOWING_CHARS = 1000  # That are weighed after a label.
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer"}


class _OpeningLabel(NamedTuple, Generic[T]):
    """A label at the start of some text."""

    value: T
    name: str
    rest: str
    has_gloss: bool  # If true, the rest may be the option's own wording, as after "(B)" or "B.".

    @property
    def is_qualified(self) -> bool:
        if grammar.RULED_OUT.match(self.rest):
            return True
        if self.has_gloss and is_code(self.name):
            return is_struck_out(self.rest)
        return is_qualified(self.name, self.rest)

    @property
    def opens_discussion(self) -> bool:
        """With no "Answer:" before it, a label may only be the first of the options that a reply goes through."""
        if (self.has_gloss or self.rest.startswith(":")) and grammar.JUDGED.match(self.rest):
            return True
        if self.has_gloss and grammar.GOES_ON.search(self.rest):
            return True
        return grammar.TURNS.search(self.rest) is not None


class LabelReader(Reader[T]):
    """One of a fixed set of values. Spelling may vary as long as it names only one of them."""

    is_quick = True

    def __init__(self, values: list[T], synonyms: Mapping[str, T] = {}) -> None:
        data = [_data_of(value) for value in values]
        keys = _checked_keys(data)
        self.keys = frozenset(keys)
        self._by_key = dict(zip(keys, values, strict=True))
        self._names = {**synonyms, **self._by_key}
        self._spellings = _unambiguous_spellings(self._names)
        self._lengths = sorted({len(name) for name in self._spellings}, reverse=True)
        self._most_chars = max(self._lengths, default=0) + _MOST_FOLLOWING_CHARS
        self._dumped = {key: json.dumps(item, ensure_ascii=False) for key, item in zip(keys, data, strict=True)}
        self._loaded = {dumped: self._by_key[key] for key, dumped in self._dumped.items()}
        self._exact_readings: dict[str, Reading] = {}
        self._top = _top_of_scale(keys)
        self.schema = _schema_of(data)
        self.wanted = "one of " + ", ".join(self._dumped.values())
        self.marks = VERDICT_MARKS if self._top is None else score_marks(self._top)

    def own_key(self, value: T) -> str:
        return _key_of(_data_of(value))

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
        data = _data_of(data)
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
        text = plain(text[: self._most_chars])
        opening = self._opening(loose(text))
        if opening is None or opening.is_qualified:
            return None
        if self._is_first_of_list(opening) or self._has_rival_in(text.partition("\n")[0], opening):
            return None
        return opening.value

    def _is_first_of_list(self, opening: _OpeningLabel[T]) -> bool:
        """Both "A, B" and "A. ..." above "B. ..." list the options, and choose none."""
        separator = grammar.NEXT_ITEM.match(opening.rest)
        if separator is None:
            return False
        second = self._opening(opening.rest[separator.end() :].lstrip("-• "), listed=True)
        return second is not None and second.value != opening.value

    def _has_rival_in(self, line: str, opening: _OpeningLabel[T]) -> bool:
        """Whether the `line` that it opens puts another label beside it."""
        end_of_label = len(line) - len(opening.rest.partition("\n")[0])
        end_of_thought = end_of_label + len(same_thought(opening.rest))
        for rival in self._rivals(before_reason(line), opening.value):
            before = grammar.ENDS_ON_OPTION.sub("", line[max(0, rival.start() - 30) : rival.start()])
            if grammar.JOINED.search(before):
                return True
            if len(rival[0]) == 1:
                if before.endswith(". ") and line.startswith((". ", ") "), rival.end()):  # "A. Paris. B. Rome"
                    return True
            elif not opening.has_gloss and rival.start() <= end_of_thought:
                return True
        return False

    def found_in(self, text: str, *, is_bare: bool) -> Found[T] | None:
        found = super().found_in(text, is_bare=is_bare)
        if found or is_bare:
            return found
        opening = self._opening(loose(text[:_MOST_FOLLOWING_CHARS]))
        if opening and opening.is_qualified:  # It is no ballot, but it casts doubt on an earlier one.
            raise self.unreadable("the answer is denied or qualified")
        return None

    def from_name(self, text: str) -> T | None:
        """The label that is the whole of `text`."""
        if text in self._names:
            return self._names[text]
        opening = self._opening(loose(text[: self._most_chars]))
        return opening.value if opening and not opening.rest.strip(" .!") else None

    def names_in(self, text: str) -> Iterator[tuple[T, re.Match[str]]]:
        """Where `text` names a label, and does not merely use the word, as in "the refund window"."""
        for found in self._mention.finditer(text):
            value = self._names.get(found[0], self._spellings.get(fold(loose(found[0]))))
            if value is None:
                continue
            before = text[max(0, found.start() - 12) : found.start()]
            if not (grammar.ORDINARY_USE.search(before) or grammar.ORDINARY_WORD.match(text, found.start())):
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
            for label, rest in self._backed_in(sentence):
                backed.append(label)
                if not rest.strip(" .!)"):
                    chosen.append(label)
            if any(label is not None and label != value for label in chosen):
                return True
        return bool(backed) and value not in backed

    def _backed_in(self, sentence: str) -> Iterator[tuple[T, str]]:
        """The labels that it names in its own voice and does not rule out, each with the words that follow."""
        for label, found in islice(self.names_in(sentence), _MOST_MENTIONS):
            before = sentence[: found.start()]
            rest = sentence[found.end() :]
            if stance_after(before[-300:], is_marked=True) is Stance.OWN and not grammar.RULED_OUT.match(rest):
                yield label, rest

    def from_bare(self, text: str) -> T | None:
        if len(text) > MAX_BARE_CHARS:
            return None
        preferred = self.preferred_in(text)
        if any(is_verdict for _, is_verdict in preferred):
            first, *others = [value for value, _ in preferred]
            return first if all(other == first for other in others) else None
        if self._is_working_in_parts(text):
            return None
        field = grammar.FIELD.search(text)
        said = text[field.end() :] if field else text
        value = self.from_statement(said)
        if value is None:
            return None
        opening = self._opening(loose(said[:_MOST_FOLLOWING_CHARS]))
        if opening is None:
            return value
        only_agrees_to_help = value is True and grammar.POLITE.match(opening.rest)
        if only_agrees_to_help or opening.opens_discussion or any(self._rivals(plain(text), value)):
            return None
        return value

    def _is_working_in_parts(self, text: str) -> bool:
        """Where the labels are capitals, "(a) First, ..." is the first part of some working."""
        part = grammar.FIRST_PART.match(text)
        if part and part["letter"] not in self._names:
            return True
        return grammar.SECOND_PART.search(text) is not None

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        return grammar.mention_of(self._names)

    def _rivals(self, text: str, value: T) -> Iterator[re.Match[str]]:
        return (found for label, found in self.names_in(text) if label != value)

    def _opening(self, text: str, *, listed: bool = False) -> _OpeningLabel[T] | None:
        """The label that `text` states at its start. One that is only `listed` may go on with "or ..." or "?"."""
        for start in (0, _end_of(grammar.LEAD_IN, text, 0)):
            for length in self._lengths:
                name = text[start : start + length]
                if name not in self._spellings:
                    continue
                end = _end_of(grammar.CLOSE, text, start + len(name))
                rest = text[end:]
                is_bracketed = ")" in text[start + len(name) : end] and not hedges(rest)
                if is_bracketed or ends_statement(rest) or (listed and hedges(rest)):
                    has_gloss = is_bracketed or (length == 1 and rest.startswith((".", ":")))
                    return _OpeningLabel(self._spellings[name], name, rest, has_gloss)
        return None


class BoolReader(LabelReader[bool]):
    def __init__(self) -> None:
        super().__init__([True, False], {"yes": True, "no": False})
        self.schema = {"type": "boolean"}
        self.wanted = "true (yes) or false (no)"


def _end_of(optional: re.Pattern[str], text: str, start: int) -> int:
    found = optional.match(text, start)
    return found.end() if found else start


def _data_of(value: object) -> Any:
    return value.value if isinstance(value, Enum) else value


def _key_of(data: object) -> str:
    return data if isinstance(data, str) else canonical(data)


def _checked_keys(options: list[Any]) -> list[str]:
    if not options or not all(isinstance(option, str | int | float) and str(option).strip() for option in options):
        raise ValueError("Options must be one or more non-blank strings, numbers or booleans.")
    keys = [_key_of(option) for option in options]
    for key, count in Counter(keys).items():
        if count > 1:
            raise ValueError(f"The option {key!r} is given twice. List each option once.")
    return keys


def _unambiguous_spellings(names: Mapping[str, T]) -> dict[str, T]:
    """The loose spelling of each name, unless two values share it."""
    meanings: dict[str, list[T]] = {}
    for name, value in names.items():
        meanings.setdefault(fold(loose(name)), []).append(value)
    return {spelling: values[0] for spelling, values in meanings.items() if spelling and len(set(values)) == 1}


def _top_of_scale(keys: list[str]) -> Decimal | None:
    """Labels that are all small whole numbers are scores."""
    is_scale = all(key.isascii() and key.isdecimal() and len(key) <= 3 for key in keys)
    return max(map(Decimal, keys)) if is_scale else None


def _schema_of(options: list[Any]) -> dict[str, Any]:
    types = {_JSON_TYPES.get(type(option), "number") for option in options}
    if len(types) > 1:
        return {"enum": options}
    return {"type": types.pop(), "enum": options}
