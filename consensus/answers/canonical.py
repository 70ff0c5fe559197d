"""One spelling for each value, so that equal answers have equal keys."""

import dataclasses
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from enum import Enum

from pydantic import BaseModel, RootModel, SecretStr
from pydantic_core import to_jsonable_python

from consensus.answers.grammar import either

MAX_DIGITS = 400
MAX_ANSWER_CHARS = 2_000_000  # Written out in full.

# Some letters, and the marks that may belong to the last. Real text never has this many marks in a row.
_MARK = r"[^\w\s\x00-\x7f]"
_END_OF_HANGUL_SYLLABLE = r"[\u1160-\u11ff]"
# Example: "cafe\u0301"
_STRETCH = re.compile("(?s).{1,200}" + either(_MARK, _END_OF_HANGUL_SYLLABLE) + "{0,56}")


def _usual_widths() -> dict[int, int]:
    """For East Asian width alone. NFKC would also turn x² into x2."""
    widths = {}
    for code in (0x3000, *range(0xFF01, 0xFFEF)):
        if decomposition := unicodedata.decomposition(chr(code)):
            _, usual = decomposition.split()  # Such as "<wide> 0041".
            widths[code] = int(usual, 16)
    return widths


_USUAL_WIDTH = _usual_widths()
# Not the stop of "cd .." or "git add .". Example: "Paris."
_CLOSING_STOP = re.compile(r"(?<=[^\s./\\])[.。]\Z")
_MAX_NAME_CHARS = 200
# Other signs may mean something, as in "tax %" and "C#". Example: "invoice_number"
_SEPARATORS = re.compile(r"[\s_./:'’-]+")

_URL = r"://|\bwww\.|\w\.[a-z]{2,20}/"
_PATH = r"\A[~.]{0,2}/\w"
# Examples: "B12", "example.com/Page", "~/Notes"
_DIGIT_OR_URL = re.compile(either(r"\d", _URL, _PATH), re.I)

_NO_TIME = r"(?![ap]\.?m\b)"  # 5 PM
_UNIT_PREFIX = "[pnuµμmcdhkgt]"
_UNIT_SYMBOL = "(?:[abcfghjklmnstvwω]|hz|pa|wh|ah|va|ev|sv|gy|bq|ci|mol|eq|ib|bits?|bps|cal|bar|ohms?)"
_END_OF_WORD = r"(?![\w'’&-])"
_CAPITAL_INSIDE = "(?-i:[a-zµμ]{1,2}[A-Z])"  # Only a unit is spelled like that.
# Examples: "MW", "kPa", "mOsm"
_UNIT = re.compile(either(f"{_NO_TIME}{_UNIT_PREFIX}?{_UNIT_SYMBOL}{_END_OF_WORD}", _CAPITAL_INSIDE), re.I)


class Unreadable(ValueError):
    """A reply that is no ballot. The message goes back to the seat, so it says what to change."""


def storable(text: str) -> str:
    """`text` without the lone surrogates that JSON escapes can smuggle in and UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def composed(text: str) -> str:
    """NFC, a stretch at a time, since Python takes quadratic time to order a run of marks."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize("NFC", stretch[0]) for stretch in _STRETCH.finditer(text))


def within_limit(parts: Iterable[str]) -> list[str]:
    """Stops making the parts of an answer's text as soon as they are too long."""
    kept = []
    chars = 0
    for part in parts:
        chars += len(part)
        if chars > MAX_ANSWER_CHARS:
            raise Unreadable(f"the answer takes more than {MAX_ANSWER_CHARS:,} characters to write out")
        kept.append(part)
    return kept


def fold(text: str) -> str:
    """`text` without differences of case, spacing or Unicode composition."""
    return " ".join(composed(text).casefold().split())


def letters(name: str) -> str:
    """The same for `invoice_number`, `invoiceNumber` and `Invoice Number`."""
    if len(name) > _MAX_NAME_CHARS:
        return name
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name).casefold())


def text_key(text: str) -> str:
    """The key under which two short texts agree.

    Spacing, composition, width and a closing full stop do not count. Nor does case, except where it changes the
    meaning: in a word with a digit, in a unit after a number, and in a URL or a path.
    """
    if not text.isascii():
        text = composed(text.translate(_USUAL_WIDTH)).replace("µ", "μ")
    text = text.strip()
    if text.replace(" ", "").isalpha():
        return " ".join(text.casefold().split())
    words = _CLOSING_STOP.sub("", text).split()
    keyed = []
    follows_number = False
    for word in words:
        keeps_case = _DIGIT_OR_URL.search(word) or (follows_number and _UNIT.match(word))
        keyed.append(word if keeps_case else word.casefold())
        follows_number = word[-1].isnumeric()
    return " ".join(keyed)


def bounded(number: int | float | Decimal) -> Decimal:
    """`number` as a decimal that is cheap to print and compare."""
    if isinstance(number, int) and number.bit_length() > 4 * MAX_DIGITS:
        raise Unreadable(f"the number has more than {MAX_DIGITS} digits")
    exact = Decimal(str(number)) if isinstance(number, float) else Decimal(number)
    if not exact.is_finite():
        raise Unreadable("the number is not finite")
    if abs(exact.adjusted()) > MAX_DIGITS or len(exact.as_tuple().digits) > MAX_DIGITS:
        raise Unreadable(f"the number has more than {MAX_DIGITS} digits")
    return exact


def number_key(number: int | float | Decimal) -> str:
    text = f"{bounded(number):f}"
    if "." in text:
        text = text.rstrip("0").removesuffix(".")
    return "0" if text == "-0" else text


def canonical(value: object) -> str:
    """`value` as JSON, with keys and sets in order and one spelling of each number."""
    match value:
        case Enum():
            return canonical(value.value)
        case None | bool():
            return json.dumps(value)
        case str():
            return json.dumps(composed(value), ensure_ascii=False)
        case int() | float() | Decimal():
            return number_key(value)
        case Mapping():
            pairs = within_limit(f"{_canonical_name(name)}:{canonical(item)}" for name, item in value.items())
            return "{" + ",".join(sorted(pairs)) + "}"
        case Set():
            return "[" + ",".join(sorted(within_limit(map(canonical, value)))) + "]"
        case list() | tuple():
            return "[" + ",".join(within_limit(map(canonical, value))) + "]"
        case RootModel():
            return canonical(value.root)
        case SecretStr():
            return canonical(value.get_secret_value())
    fields = fields_of(value)
    return canonical(to_jsonable_python(value) if fields is None else fields)


def _canonical_name(name: object) -> str:
    """A key in JSON is always a string."""
    return canonical(name if isinstance(name, str) else canonical(name))


def exact_key(data: object) -> str:
    """`canonical` for JSON data, but two spellings of an accent differ, as they do in a file's name."""
    written = json.dumps(data, sort_keys=True, ensure_ascii=False)
    return canonical(data) if composed(written) == written else written


def fields_of(value: object) -> Mapping[str, object] | None:
    """An object's own fields. Its serialiser is not asked, since that may hide what makes two objects differ."""
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value if isinstance(value, Mapping) else None
