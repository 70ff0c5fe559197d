"""Readers for labels, yes or no, numbers and short strings."""

import json
import re
from collections.abc import Mapping
from decimal import ROUND_HALF_EVEN, Decimal
from enum import Enum
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from consensus.answers.canonical import Unreadable, bounded, canonical, fold, number_key
from consensus.answers.numbers import opening_number, stated_number
from consensus.answers.phrases import ends_statement, hedges, plain
from consensus.answers.reader import Found, Reader

T = TypeVar("T")
N = TypeVar("N", int, float, Decimal)

MAX_STRING_CHARS = 1000

_LEAD_IN = re.compile(r"(?:(?:option|choice|letter)\b)?[\s$#>}]*(?P<open>[(\[{'‘]*)\s*")
_CLOSE = re.compile(r" ?[)\]}'’$]*")
_NEXT_ITEM = re.compile(r"(?:\s*[,;]|\s+and\b|[^\n]*\n)\s*(?:(?:or|and)\b)?")
_FIRST_PART = re.compile(r"\W{0,4}([ai])[).]\s+\S")
_PREFERENCE = r"([^.!?,\n]{1,100}) is (?:better|best|correct|the (?:better|best|correct) \w{1,20})"
_OPENING_PREFERENCE = re.compile(rf"{_PREFERENCE}(?:[.!](?!\S)|$)", re.I)
_CLOSING_PREFERENCE = re.compile(rf"(?:^|[.!\n])\s?(?:therefore|so|thus|hence|overall),? {_PREFERENCE}[.!]?$", re.I)


def _loose(text: str) -> str:
    return re.sub(r"(?<=\w)[_-](?=\w)", " ", plain(text).casefold())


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

    def own_key(self, value: T) -> str:
        data = value.value if isinstance(value, Enum) else value
        return data if isinstance(data, str) else canonical(data)

    def dump(self, value: T) -> str:
        return self._dumped[self.own_key(value)]

    def load(self, stored: str) -> T:
        return self._loaded[stored] if stored in self._loaded else super().load(stored)

    def from_text(self, text: str) -> Found[T]:
        return Found(self._names[text]) if text in self._names else super().from_text(text)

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
        opening = self._opening(_loose(text[: 1000 + max(self._lengths, default=0)]))
        if opening is None:
            return None
        value, rest = opening
        # "A, B" and "A. ...\nB. ..." list the options; they choose none.
        item = _NEXT_ITEM.match(rest)
        rival = self._opening(rest[item.end() :].lstrip("-• "), listed=True) if item else None
        return None if rival is not None and rival[0] != value else value

    def from_bare(self, text: str) -> T | None:
        for found in (_CLOSING_PREFERENCE.search(plain(text[-300:])), _OPENING_PREFERENCE.match(plain(text[:300]))):
            if found and (value := self.from_statement(found[1])) is not None:
                return value
        # Where the labels are capitals, "(a) First, ..." is the first part of some working.
        part = _FIRST_PART.match(text)
        return None if part and part[1] not in self._names else self.from_statement(text)

    def _opening(self, text: str, *, listed: bool = False) -> tuple[T, str] | None:
        """The label that `text` states at its start. One that is only `listed` may go on with "or ..." or "?"."""
        lead_in = _LEAD_IN.match(text)
        for start in (0, lead_in.end() if lead_in else 0):
            for length in self._lengths:
                name = text[start : start + length]
                if name in self._spellings and (close := _CLOSE.match(text, start + len(name))):
                    rest = text[close.end() :]
                    bracketed = ")" in close[0] and not hedges(rest)
                    if bracketed or ends_statement(rest) or (listed and hedges(rest)):
                        return self._spellings[name], rest
        return None


class BoolReader(LabelReader[bool]):
    def __init__(self) -> None:
        super().__init__([True, False], {"yes": True, "no": False})
        self.schema, self.wanted = {"type": "boolean"}, "true (yes) or false (no)"


class NumberReader(Reader[N]):
    """A number, perhaps inside a range. With a `step`, it is rounded to the nearest mark from `low`."""

    is_quick = True

    def __init__(
        self, kind: type[N], low: float | None = None, high: float | None = None, step: float | None = None
    ) -> None:
        self._adapter: TypeAdapter[N] = TypeAdapter(kind)
        self._range = None if low is None or high is None else (bounded(low), bounded(high))
        self._step = None if step is None else bounded(step)
        self.schema = {"type": "integer" if kind is int else "number"}
        self.wanted = "a whole number" if kind is int else "a number"
        if self._range is not None:
            self.schema |= {"minimum": low, "maximum": high}
            self.wanted += " from {} to {}".format(*map(number_key, self._range))
        if self._step is not None and not (kind is int and step == 1):
            self.wanted += f" in steps of {number_key(self._step)}"

    def describe(self) -> dict[str, Any]:
        return self.schema if self._step is None else {**self.schema, "step": number_key(self._step)}

    def dump(self, value: N) -> str:
        return number_key(value)

    def from_data(self, data: object) -> N:
        number = stated_number(data) if isinstance(data, str) else data
        if isinstance(number, bool) or not isinstance(number, int | float | Decimal):
            raise self.unreadable("that is not a number")
        return self._validate(bounded(number))

    def from_statement(self, text: str) -> N | None:
        number = stated_number(text)
        return None if number is None else self._validate(bounded(number))

    def from_bare(self, text: str) -> N | None:
        # "1. First, ..." numbers a list, and "3 boxes, so ..." starts a sum: neither states an answer.
        if re.match(r"\W*1[.):]\s+\S|[^\n.a-z]{1,40} [a-z ]{1,60}[,:(\n]", text, re.I):
            return None
        number = opening_number(text) if "\n" in text else stated_number(text)
        return None if number is None else self._validate(bounded(number))

    def _validate(self, number: Decimal) -> N:
        if self._range is not None:
            low, high = self._range
            if not low <= number <= high:
                raise self.unreadable("the number is out of range")
            if self._step is not None:
                number = low + ((number - low) / self._step).to_integral_value(ROUND_HALF_EVEN) * self._step
                number -= self._step if number > high else 0
        try:
            value = self._adapter.validate_python(number)
        except ValidationError:
            raise self.unreadable() from None
        bounded(value)  # A float may have overflowed.
        return value


class StringReader(Reader[str]):
    """A short free answer, such as a name. Case, spacing, outer quotes and a full stop do not matter."""

    is_quick = True
    _REFUSAL = re.compile(
        r"(?:i(?:['’]m| am) (?:sorry|unable|not (?:able|sure))|i (?:can['’]?t|cannot|can not|won['’]t|apologi[sz]e)"
        r"|i (?:do not|don['’]t) know|sorry,|as an ai|(?:http )?error\b\W|[45]\d\d [a-z]|internal server error"
        r"|service unavailable|bad gateway|too many requests|rate limit (?:exceeded|reached)|traceback \()",
        re.I,
    )

    def __init__(self) -> None:
        self.schema, self.wanted = {"type": "string"}, "a short string, with no explanation in it"

    def own_key(self, value: str) -> str:
        return fold(value)

    def load(self, stored: str) -> str:
        return str(json.loads(stored))

    def from_data(self, data: object) -> str:
        if isinstance(data, int | float | Decimal) and not isinstance(data, bool):
            return number_key(data)
        if not isinstance(data, str):
            raise self.unreadable("that is not a string")
        if len(data) > MAX_STRING_CHARS:
            raise Unreadable(f"the answer is longer than {MAX_STRING_CHARS:,} characters")
        value = data.strip().removesuffix(".")
        while wrapped := re.fullmatch(r"([*`\"'_])(.+)\1|“(.+)”", value, re.S):
            value = (wrapped[2] or wrapped[3]).strip().removesuffix(".")
        if not value.strip(" .…-?*`\"'_{}"):
            raise self.unreadable("the answer is blank")
        return value

    def from_statement(self, text: str) -> str | None:
        line = re.sub(r"^\*+\s", "", text).strip().partition("\n")[0]
        return self.from_data(line) if line else None

    def from_bare(self, text: str) -> str | None:
        return None if "\n" in text or self._REFUSAL.match(text) else self.from_data(text)
