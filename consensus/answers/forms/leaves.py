"""A number, a label, a date or a word for nothing inside an object, read as it would be as a whole answer."""

import re
import unicodedata
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple, cast

from consensus.answers.canonical import Unreadable, bounded, letters
from consensus.answers.effort import Steps
from consensus.answers.forms.form import Form
from consensus.answers.forms.pydantic_json import is_a_float
from consensus.answers.grammar import either
from consensus.answers.numbers import stated_amount

_FRACTION = r"(?:\.\d{1,100})?"
_EXPONENT = r"(?:[eE][+-]?\d{1,2})?"
# Example: "-12.5e3"
NUMERAL = re.compile(r"-?\d{1,100}" + _FRACTION + _EXPONENT, re.ASCII)

_PHRASE_STEPS = 20

# "NA" is Namibia, "nil" may be zero, and a dash may be a separator, so none of them is here.
_WORD_FOR_NOTHING = either(
    r"null|none|n/a|n\.a|undefined|unknown|unspecified",
    "not[ _](?:applicable|available|found|given|listed|mentioned|present|provided|specified|stated)",
)
_OPENING_MARKS = r"[\s(\[<]{0,3}"
_CLOSING_MARKS = r"[\s.)\]>]{0,3}"
# Examples: "N/A", "(not specified)"
_NOTHING = re.compile(f"{_OPENING_MARKS}(?P<word>{_WORD_FOR_NOTHING}){_CLOSING_MARKS}", re.I)

_MANTISSA = either(r"\d[\d_]*\.?\d*", r"\.\d+")
# Whatever pydantic may take for a number. Examples: " 1_700_000_000 ", ".5e3"
_DIGITS = re.compile(rf"\s*[-+]?{_MANTISSA}(?:[eE][-+]?\d+)?\s*")
# Example: "20260131"
_COMPACT_DATE = re.compile(r"(?:19|20)\d{6}", re.ASCII)
# Example: "7/10"
_OUT_OF_A_USUAL_TOP = re.compile(r"/ ?(?:5|10|100)\b")
_MOMENTS = {"date": "2026-01-31", "time": "14:30:00", "datetime": "2026-01-31T14:30:00"}
_EXACT_IN_A_FLOAT = 2**53
# Example: "ＡＢＣ"
_OTHER_WIDTH = re.compile("[\u3000\uff01-\uffee]{1,200}")


class Leaf(NamedTuple):
    data: Any
    unit: str = ""


def usual_width(text: str) -> str:
    """ＡＢＣ as ABC, and ｶﾅ as カナ."""
    return _OTHER_WIDTH.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


def is_plain(form: Form, data: object) -> bool:
    """The quick way for the usual value, which needs no reading."""
    if type(data) is str:
        return form.plain_type == "string" and not _NOTHING.match(data)
    if type(data) is Decimal:
        return form.plain_type == "number" and data.adjusted() < 15
    return type(data) is int and form.plain_type == "number" and abs(data) < _EXACT_IN_A_FLOAT


def says_nothing(form: Form, data: object, steps: Steps) -> bool:
    """Whether `data` is a word such as "N/A", in a place that may be empty and has no use of its own for the word."""
    nothing = _NOTHING.fullmatch(data) if type(data) is str else None
    if nothing is None or not (form.takes_null or form.may_be_left_out):
        return False
    return letters(nothing["word"]) not in form.own_words and not form.reads_itself(data, steps)


def read_leaf(form: Form, data: str | int | float | Decimal, steps: Steps) -> Leaf:
    """What cannot be read is left for the type to refuse. Raises `Unreadable` where the type would misread it."""
    if form.scalar in _MOMENTS:
        return Leaf(_moment(form, data))
    if form.labels or form.takes == {"boolean"}:
        return _label(form, data, steps)
    if "number" in form.takes and not form.takes & {"string", "boolean"}:
        return _number(form, data, steps)
    if type(data) in (int, Decimal) and form.takes == {"string"} and form.is_prose:
        return Leaf(f"{bounded(cast(Decimal, data)):f}")  # A code such as 250.00, with every digit.
    return Leaf(data)


def _moment(form: Form, data: object) -> object:
    """pydantic takes any number for the seconds since 1970, or since midnight."""
    if isinstance(data, str) and not _DIGITS.fullmatch(data[:1000]):
        return data
    digits = str(data).strip()
    if form.scalar != "time" and _COMPACT_DATE.fullmatch(digits):
        with suppress(ValueError):
            return date.fromisoformat(digits).isoformat()
    raise Unreadable(f"a bare number is no {form.scalar}; write it like {_MOMENTS[form.scalar]}")


def _label(form: Form, data: object, steps: Steps) -> Leaf:
    if data in form.labels or (isinstance(data, bool) and not form.labels):
        return Leaf(data)
    steps.spend(_PHRASE_STEPS + len(form.labels) // 10)
    if form.takes == {"number"}:
        number = _number(form, data, steps)
        if number.data in form.labels:
            return number
    with suppress(Unreadable):
        return Leaf(form.label_reader.from_data(data) if form.label_reader else data)
    return Leaf(data)


def _number(form: Form, data: object, steps: Steps) -> Leaf:
    if isinstance(data, bool):
        raise Unreadable("it must be a number")
    found = _number_in_text(form, data, steps) if isinstance(data, str) else Leaf(data)
    if form.scalar == "float" and _is_beyond_a_float(found.data):
        raise Unreadable("the number has more digits than a float can keep")
    return found


def _number_in_text(form: Form, text: str, steps: Steps) -> Leaf:
    if NUMERAL.fullmatch(text):
        return Leaf(text if form.scalar == "decimal" else Decimal(text))  # Text keeps the last 0 of 12.50.
    steps.spend(_PHRASE_STEPS)
    amount = stated_amount(text, top=form.top)
    if amount is None:
        return Leaf(text)
    if amount.is_quotient and form.top is None and _OUT_OF_A_USUAL_TOP.search(text):
        raise Unreadable("that may be a score or a fraction; give one number")
    if amount.unit == "%" and form.top == 1:
        raise Unreadable("that is a percentage, and a number up to 1 is wanted")
    return Leaf(amount.number, amount.unit)


def _is_beyond_a_float(data: object) -> bool:
    if not isinstance(data, int | Decimal):
        return False
    return abs(bounded(data)) > _EXACT_IN_A_FLOAT and not is_a_float(data)
