"""A number is in the source if its absolute value is, with a comma as grouping, a decimal point or a separator."""

import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation

_GROUPING = "'’\xa0\u2009\u202f"  # As in 1'234 and 1 234, where the space is one that does not break.
_USUAL_MARKS = {"，": ",", "．": ".", "٫": ".", "٬": ",", **dict.fromkeys(_GROUPING, "'")}
_OTHER_MARK = re.compile(f"[{''.join(_USUAL_MARKS)}]")

# Both begin with one digit, which lets the search skip ahead. Examples: "1,234.50", "27.05.2018", "1.5e-7"
_RUN = re.compile(r"(?P<digits>\d\d*+(?:[.,']\d++)*+)(?P<exponent>[eE][-+]?\d{1,3}\b)?")
# A plain space may also stand between two columns, so it groups only before a decimal comma. Example: "1 234,50"
_SPACED = re.compile(r"\d(?<![\d.,]\d)\d{0,2}(?: \d{3}){1,5},\d++")
# Example: the point of "p < .05", but not that of "No.3"
_BARE_POINT = re.compile(r"(?<![\w.])\.")

_BY_COMMAS = r"\d{1,3}(?:,\d{2,3})*,\d{3}"  # India groups the higher digits in twos.
_POINTED = re.compile(rf"(?P<whole>{_BY_COMMAS}|\d+)(?:\.(?P<fraction>\d+))?")
_BY_APOSTROPHES = re.compile(r"(?P<whole>\d{1,3}(?:'\d{3})+)(?:[.,](?P<fraction>\d+))?")
_WITH_A_DECIMAL_COMMA = re.compile(r"(?P<whole>\d{1,3}(?:\.\d{3})+|\d+),(?P<fraction>\d+)")
_BY_POINTS = re.compile(r"(?P<whole>\d{1,3}(?:\.\d{3}){2,})(?P<fraction>)")
_READINGS = (_POINTED, _BY_APOSTROPHES, _WITH_A_DECIMAL_COMMA, _BY_POINTS)
_NO_MARKS = str.maketrans("", "", ".,' ")
_BETWEEN_COMMAS = re.compile(r"[^,']+")
_DIGITS = re.compile(r"\d+")
_MOST_DIGITS = 2000

Reading = tuple[tuple[int, int], str]


def number_key(value: object) -> str:
    """The same for equal absolute values. It is empty unless `value` is a number, or the text of one."""
    try:
        number = Decimal(str(value)).copy_abs()
    except InvalidOperation:
        return ""
    if not number.is_finite() or abs(number.adjusted()) > _MOST_DIGITS:
        return ""
    return _key(*f"{number:f}".split("."))


def _key(whole: str, fraction: str = "") -> str:
    key = f"{whole.lstrip('0')}.{fraction.rstrip('0')}"
    return key if key.isascii() else number_key(key) or key


def numbers_in(text: str) -> Iterator[Reading]:
    """Every reading of every number."""
    if not text.isascii():
        text = _OTHER_MARK.sub(lambda mark: _USUAL_MARKS[mark[0]], text)
    for run in _RUN.finditer(text):
        yield from _readings(run)
    for spaced in _SPACED.finditer(text):
        yield spaced.span(), _key(*spaced[0].replace(" ", "").split(","))


def _readings(run: re.Match[str]) -> Iterator[Reading]:
    digits, exponent = run.groups()
    start, end = span = run.span("digits")
    if digits.isdecimal():
        yield span, _key(digits)
        has_point = start > 0 and _BARE_POINT.match(run.string, start - 1)
        if has_point or exponent:
            start = start - 1 if has_point else start
            yield (start, run.end()), number_key(run.string[start : run.end()]) or digits
        return
    for pattern in _READINGS:
        if found := pattern.fullmatch(digits):
            key = _key(found["whole"].translate(_NO_MARKS), found["fraction"] or "")
            yield span, key
            if exponent:
                yield run.span(), number_key(f"0{key}{exponent}") or key
    if "," in digits or "'" in digits or digits.count(".") > 1:
        yield from _pieces(run.string, start, end)


def _pieces(text: str, start: int, end: int) -> Iterator[Reading]:
    """The numbers of a list such as 1,2.5,4, or of a date such as 27.05.2018."""
    for piece in _BETWEEN_COMMAS.finditer(text, start, end):
        numbers = _DIGITS.finditer(text, *piece.span()) if piece[0].count(".") > 1 else [piece]
        for number in numbers:
            yield number.span(), _key(*number[0].split("."))
