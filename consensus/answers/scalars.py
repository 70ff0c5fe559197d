"""Readers for numbers and short strings."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import ROUND_HALF_EVEN, Decimal
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from consensus.answers import scan
from consensus.answers.canonical import Unreadable, bounded, number_key, storable, text_key
from consensus.answers.grammar import APOSTROPHE, either
from consensus.answers.marks import VERDICT_MARKS, score_in, score_marks
from consensus.answers.numbers import Amount, concluded_amount, opening_amount, stated_amount
from consensus.answers.reader import MAX_REASON_CHARS, Found, Reader, Reading
from consensus.answers.units import unit_named

N = TypeVar("N", bound=int | float | Decimal)

MAX_STRING_CHARS = 1000

# Example: "-12.5"
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")
_FIRST_OF_LIST = r"\W*1[.):]\s+\S"
_START_OF_SUM = r"[^\n.a-z]{1,40} [a-z ]{1,60}[,:(\n]"
# Neither states an answer. Examples: "1. First, add", "3 boxes, so"
_OPENS_WORKING = re.compile(either(_FIRST_OF_LIST, _START_OF_SUM), re.I)
_LEADING_WORD = r"\b(?:is|are|be|so|get|gives?|makes?|say)\b"
# All of a sentence up to its result. Example: "3 and 4 make"
_LEADS_TO_RESULT = re.compile(r"\A.*" + either("[:=]", _LEADING_WORD), re.I)
# Example: "-1,200.50"
_DIGITS = re.compile(r"-?\d(?:[\d,.]{0,60}\d)?")

_COURTEOUS_WORD = either(
    "sure|ok(?:ay)?|certainly|of course|got it|understood|done",
    "here|let|i|hm+|well|json|response|my answer|(?:great|good) question",
)
# Examples: "Got it.", "Here you go", "# Result"
_COURTESY = re.compile(either("#", rf"\W*{_COURTEOUS_WORD}\b"), re.I)
# Example: "Paris."
_ENDS_ON_WORD = re.compile(r"\w\.?\Z")

_MODEL_REFUSES = (
    f"i(?:{APOSTROPHE}m| am) (?:sorry|unable|not (?:able|sure))"
    f"|i (?:can{APOSTROPHE}?t|cannot|can not|won{APOSTROPHE}t|apologi[sz]e)"
    f"|i (?:do not|don{APOSTROPHE}t) know|sorry,|as an ai"
)
_SERVER_FAILS = (
    r"(?:http )?error\b\W|[45]\d\d [a-z]|internal server error|service unavailable|bad gateway"
    r"|too many requests|rate limit (?:exceeded|reached)|traceback \("
)
# Examples: "I can't help with that", "503 Service Unavailable"
_REFUSAL = re.compile(either(_MODEL_REFUSES, _SERVER_FAILS), re.I)

# The mark may not recur inside, since "a" AND "b" is not in quotes. An apostrophe may.
_INNER_APOSTROPHE = r"(?<=\w)'(?=\w)"
_IN_MARKS = either(
    '"(?P<double>[^"]+)"',
    "“(?P<curly>[^“”]+)”",
    f"'(?P<single>(?:[^']|{_INNER_APOSTROPHE})+)'",
    "`(?P<code>[^`]+)`",
    r"\*\*(?P<bold>[^*]+)\*\*",
)
# Examples: '"Paris".', "'O'Hare'", "**Paris**"
_WRAPPED = re.compile(rf"{_IN_MARKS}\.?")
# It closes "**Answer:**". Example: "** Paris"
_OPENING_EMPHASIS = re.compile(r"\A[*_]+\s")
# It closes "**Answer: Paris**". Example: "Paris**."
_CLOSING_EMPHASIS = re.compile(r"\*\*\.?\Z")
_ABBREVIATION = r"\b(?:[A-Za-z]\.[A-Za-z]|Ph\.D|Ltd|Inc|Corp|Co|Bros|Jr|Sr|St|Ave|etc)"
# A stop that belongs to the answer. Examples: "Acme Inc.", "cd .."
_OWN_STOP = re.compile(either(r"[\s./\\]", _ABBREVIATION) + r"\.\Z")


class NumberReader(Reader[N]):
    """A number, perhaps inside a range. With a `step`, it is rounded to the nearest mark from `low`."""

    is_quick = True

    def __init__(
        self, kind: type[N], low: float | None = None, high: float | None = None, step: float | None = None
    ) -> None:
        self._adapter: TypeAdapter[N] = TypeAdapter(kind)
        self._range: tuple[Decimal, Decimal] | None = None
        self._top: Decimal | None = None
        self.marks = VERDICT_MARKS
        if low is not None and high is not None:
            self._range = bounded(low), bounded(high)
            self._top = bounded(high)
            self.marks = score_marks(self._top)
        self._step = None if step is None else bounded(step)
        self.schema = {"type": "integer" if kind is int else "number"}
        self.wanted = "a whole number" if kind is int else "a number"
        if self._range is None:  # A model that must give its reason in one sentence guesses at a sum.
            self.reason_wanted = (
                'your working, step by step, with any arithmetic written as in "4 * 3 = 12; 12 - 5 = 7"'
            )
        else:
            self.schema |= {"minimum": low, "maximum": high}
            self.wanted += " from {} to {}".format(*map(number_key, self._range))
        if self._step is not None and not (kind is int and step == 1):
            self.wanted += f" in steps of {number_key(self._step)}"

    def describe(self) -> dict[str, Any]:
        return self.schema if self._step is None else {**self.schema, "step": number_key(self._step)}

    def dump(self, value: N) -> str:
        return number_key(value)

    def reading(self, value: N, reason: str, written: object) -> Reading:
        if type(written) is int:  # The usual reply, whose digits are all in `value`.
            return super().reading(value, reason, written)
        amount = self._amount(written)
        if self.agree_on is not None or self._step is not None or amount.is_quotient:
            return super().reading(value, reason, written)._replace(unit=amount.unit)
        digits = number_key(amount.number)  # A float may have lost some, and two numbers must not agree on a third.
        return Reading(digits, digits, storable(reason[:MAX_REASON_CHARS]), amount.unit)

    def from_text(self, text: str) -> Found[N]:
        if _PLAIN_NUMBER.fullmatch(text):
            amount = Amount(Decimal(text))
            return Found(self._validate(amount), "", amount)
        return super().from_text(text)

    def from_object(self, data: Mapping[str, Any]) -> Found[N] | None:
        found = super().from_object(data if self._top is None else score_in(data, self._top))
        unit = data.get("unit", data.get("currency"))
        if found is None or not isinstance(unit, str):
            return found
        in_that_unit = self._amount(found.written)._replace(unit=unit_named(unit[:100]) or "")
        return self.merged([found._replace(written=in_that_unit), found])

    def from_data(self, data: object) -> N:
        return self._validate(self._amount(data))

    def from_statement(self, text: str) -> N | None:
        found = self.found_in(text, is_bare=False)
        return None if found is None else found.value

    def found_in(self, text: str, *, is_bare: bool) -> Found[N] | None:
        if not is_bare:
            amount = concluded_amount(text, top=self._top)
        elif _OPENS_WORKING.match(text):
            return None
        elif "\n" in text:
            amount = opening_amount(text, top=self._top)
        else:
            amount = stated_amount(text, top=self._top)
        return None if amount is None else Found(self._validate(_checked(amount)), "", amount)

    def is_disputed_by(self, sentences: Sequence[str], value: N) -> bool:
        """They do if they open or close with another number, or if they arrive at others and never at this one."""
        outer = [sentence for sentence in (*sentences[:1], *sentences[-1:]) if "=" not in sentence]
        if any(self._number_in(sentence) not in (None, value) for sentence in outer):
            return True
        for sentence in sentences:
            if any(self._number_in(digits) == value for digits in _DIGITS.findall(sentence)[-5:]):
                return False
        results = [_LEADS_TO_RESULT.sub("", sentence) for sentence in sentences]
        return any(self._number_in(result) not in (None, value) for result in results)

    def merged(self, agreeing: Sequence[Found[N]]) -> Found[N]:
        amounts = [self._amount(found.written) for found in agreeing]
        units = {amount.unit for amount in amounts} - {""}
        if len(units) > 1:
            raise self.unreadable("the reply gives its number in two units")
        return agreeing[-1]._replace(written=amounts[-1]._replace(unit="".join(units)))

    def _number_in(self, text: str) -> N | None:
        with suppress(Unreadable):
            return self.from_statement(text)
        return None

    def _amount(self, data: object) -> Amount:
        if isinstance(data, Amount):
            return data
        if isinstance(data, str) and (amount := stated_amount(data, top=self._top)):
            return _checked(amount)
        if isinstance(data, bool) or not isinstance(data, int | float | Decimal):
            raise self.unreadable("that is not a number")
        return Amount(bounded(data))

    def _validate(self, amount: Amount) -> N:
        number = self._on_scale(amount)
        try:
            value = self._adapter.validate_python(number)
        except ValidationError:
            raise self.unreadable() from None
        if number and not value:
            raise self.unreadable("the number is too small")
        is_held = bounded(value) == number  # A float may have overflowed, or lost digits.
        if not is_held and number == number.to_integral_value():
            return cast(N, int(number))  # An int serves wherever a float does.
        return value

    def _on_scale(self, amount: Amount) -> Decimal:
        """Its number, which must be in range, at the nearest step."""
        if self._range is None:
            return amount.number
        low, high = self._range
        if not low <= amount.number <= high:
            raise self.unreadable("the number is out of range")
        if amount.unit == "%" and high == 1:
            raise self.unreadable("that is a percentage")
        if self._step is None:
            return amount.number
        steps = ((amount.number - low) / self._step).to_integral_value(ROUND_HALF_EVEN)
        nearest = low + steps * self._step
        return nearest - self._step if nearest > high else nearest


def _checked(amount: Amount) -> Amount:
    return amount._replace(number=bounded(amount.number))


class StringReader(Reader[str]):
    """A short free answer, such as a name. Its value is as it was written, and only its key is normalised."""

    is_quick = takes_any_words = True

    def __init__(self) -> None:
        self.schema = {"type": "string"}
        self.wanted = "a short string, with no explanation in it"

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
        line = _OPENING_EMPHASIS.sub("", text).strip().partition("\n")[0].strip()
        if not line:
            return None
        if line.count("**") == 1:
            line = _CLOSING_EMPHASIS.sub("", line)
        inner = _unwrapped(self.from_data(line))
        return self.from_data(_without_stop(inner))

    def is_disputed_by(self, sentences: Sequence[str], value: str) -> bool:
        """Any words could be an answer. Those that are taken for one are a short sentence that opens the reply."""
        first = "".join(sentences[:1])
        if len(first.split()) > 3 or not _ENDS_ON_WORD.search(first) or _COURTESY.match(first):
            return False
        return self.own_key(value) not in self.own_key(first)

    def from_bare(self, text: str) -> str | None:
        if "\n" in text or _REFUSAL.match(text):
            return None
        return self.from_data(_unwrapped(self.from_data(text)))


def _unwrapped(text: str) -> str:
    """`text` without the quotes or the bold that enclose all of it, and the stop that prose puts inside them."""
    while found := _WRAPPED.fullmatch(text):
        inner = found[found.lastindex or 0].strip()
        text = inner if found["code"] else _without_stop(inner)
    return text


def _without_stop(text: str) -> str:
    """`text` without a full stop that can only be its sentence's."""
    return text if _OWN_STOP.search(text) else text.removesuffix(".").removesuffix("。")
