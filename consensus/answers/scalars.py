"""Readers for numbers and short strings."""

import json
import re
from decimal import ROUND_HALF_EVEN, Decimal
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from consensus.answers import scan
from consensus.answers.canonical import Unreadable, bounded, number_key, text_key
from consensus.answers.numbers import concluded_amount, opening_amount, stated_amount
from consensus.answers.reader import Reader

N = TypeVar("N", int, float, Decimal)

MAX_STRING_CHARS = 1000

_REFUSAL = re.compile(
    r"(?:i(?:['’]m| am) (?:sorry|unable|not (?:able|sure))|i (?:can['’]?t|cannot|can not|won['’]t|apologi[sz]e)"
    r"|i (?:do not|don['’]t) know|sorry,|as an ai|(?:http )?error\b\W|[45]\d\d [a-z]|internal server error"
    r"|service unavailable|bad gateway|too many requests|rate limit (?:exceeded|reached)|traceback \()",
    re.I,
)
# The mark may not recur inside, since "a" AND "b" is not in quotes. An apostrophe may.
_WRAPPERS = (r'"([^"]+)"', r"“([^“”]+)”", r"'((?:[^']|(?<=\w)'(?=\w))+)'", r"`([^`]+)`", r"\*\*([^*]+)\*\*")
_WRAPPED = re.compile(rf"(?:{'|'.join(_WRAPPERS)})\.?")
_OUTER_EMPHASIS = re.compile(r"\A[*_]+\s")  # It closes "**Answer:**".
_ABBREVIATION = r"\b(?:[A-Za-z]\.[A-Za-z]|Ph\.D|Ltd|Inc|Corp|Co|Bros|Jr|Sr|St|Ave|etc)"
_OWN_STOP = re.compile(rf"(?:[\s./\\]|{_ABBREVIATION})\.\Z")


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
        amount = stated_amount(data) if isinstance(data, str) else None
        number = amount.number if amount else data
        if isinstance(number, bool) or not isinstance(number, int | float | Decimal):
            raise self.unreadable("that is not a number")
        return self._validate(bounded(number))

    def from_statement(self, text: str) -> N | None:
        amount = concluded_amount(text)
        return None if amount is None else self._validate(bounded(amount.number))

    def from_bare(self, text: str) -> N | None:
        # "1. First, ..." numbers a list, and "3 boxes, so ..." starts a sum: neither states an answer.
        if re.match(r"\W*1[.):]\s+\S|[^\n.a-z]{1,40} [a-z ]{1,60}[,:(\n]", text, re.I):
            return None
        amount = opening_amount(text) if "\n" in text else stated_amount(text)
        return None if amount is None else self._validate(bounded(amount.number))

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
    """A short free answer, such as a name. Its value is as it was written, and only its key is normalised."""

    is_quick = takes_any_words = True

    def __init__(self) -> None:
        self.schema, self.wanted = {"type": "string"}, "a short string, with no explanation in it"

    def own_key(self, value: str) -> str:
        return text_key(_unwrapped(value))

    def load(self, stored: str) -> str:
        return str(json.loads(stored))

    def from_data(self, data: object) -> str:
        if isinstance(data, scan.Exponential | bool) or not isinstance(data, str | int | float | Decimal):
            raise self.unreadable("that is not a string")
        if isinstance(data, Decimal):
            return f"{bounded(data):f}"
        if not isinstance(data, str):
            return number_key(data)
        if len(data) > MAX_STRING_CHARS:
            raise Unreadable(f"the answer is longer than {MAX_STRING_CHARS:,} characters")
        if not data.strip().strip(" .…-?*`\"'“”_{}"):
            raise self.unreadable("the answer is blank")
        return data.strip()

    def from_statement(self, text: str) -> str | None:
        line = _OUTER_EMPHASIS.sub("", text).strip().partition("\n")[0].strip()
        if not line:
            return None
        if line.count("**") == 1:  # It closes "**Answer: Paris**".
            line = re.sub(r"\*\*\.?\Z", "", line)
        return self.from_data(_without_stop(_unwrapped(self.from_data(line))))

    def from_bare(self, text: str) -> str | None:
        if "\n" in text or _REFUSAL.match(text):
            return None
        return self.from_data(_unwrapped(self.from_data(text)))


def _unwrapped(text: str) -> str:
    """`text` without the quotes or the bold that enclose all of it, and the stop that prose puts inside them."""
    while found := _WRAPPED.fullmatch(text):
        inner = found[found.lastindex or 0].strip()
        text = inner if text.startswith("`") else _without_stop(inner)
    return text


def _without_stop(text: str) -> str:
    """`text` without a full stop that can only be its sentence's."""
    return text if _OWN_STOP.search(text) else text.removesuffix(".").removesuffix("。")
