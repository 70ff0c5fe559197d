"""A number is in the source if its absolute value is, with a comma as grouping, a decimal point or a separator."""

import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation

from consensus.sources.lookup.places import Span

_GROUPING = "'’\xa0\u2009\u202f"  # As in 1'234 and 1 234, where the space is one that does not break.
_USUAL_MARKS = str.maketrans({"，": ",", "．": ".", "٫": ".", "٬": ",", **dict.fromkeys(_GROUPING, "'")})

# Examples: "1,234.50", "27.05.2018", ".5", "1.5e-7"
_RUN = re.compile(r"(?P<point>(?<![\w.])\.)?(?P<digits>\d++(?:[.,']\d++)*+)(?P<exponent>[eE][-+]?\d{1,3}\b)?")
# A plain space may also stand between two columns, so it groups only before a decimal comma. Example: "1 234,50"
_SPACED = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3}){1,5},\d++")

_BY_COMMAS = r"\d{1,3}(?:,\d{2,3})*,\d{3}"  # India groups the higher digits in twos.
_POINTED = re.compile(rf"(?P<whole>{_BY_COMMAS}|\d+)(?:\.(?P<fraction>\d+))?")
_BY_APOSTROPHES = re.compile(r"(?P<whole>\d{1,3}(?:'\d{3})+)(?:[.,](?P<fraction>\d+))?")
_WITH_A_DECIMAL_COMMA = re.compile(r"(?P<whole>\d{1,3}(?:\.\d{3})+|\d+),(?P<fraction>\d+)")
_BY_POINTS = re.compile(r"(?P<whole>\d{1,3}(?:\.\d{3}){2,})(?P<fraction>)")
_READINGS = (_POINTED, _BY_APOSTROPHES, _WITH_A_DECIMAL_COMMA, _BY_POINTS)
_NOT_A_DIGIT = re.compile(r"\D")
_BETWEEN_COMMAS = re.compile(r"[^,']+")
_DIGITS = re.compile(r"\d+")


def number_of(value: object) -> Decimal | None:
    """The absolute value of a number, or of the text in which a decimal is stored."""
    try:
        number = Decimal(str(value)).copy_abs()
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def numbers_in(text: str) -> list[tuple[Span, Decimal]]:
    """Every reading of every number, in the order of the text."""
    if not text.isascii():
        text = text.translate(_USUAL_MARKS)
    found = [reading for run in _RUN.finditer(text) for reading in _readings(run)]
    for spaced in _SPACED.finditer(text):
        found.append((Span(*spaced.span()), Decimal(spaced[0].replace(" ", "").replace(",", "."))))
    return sorted(found, key=lambda reading: reading[0].start)


def _readings(run: re.Match[str]) -> Iterator[tuple[Span, Decimal]]:
    digits = run["digits"]
    span = Span(*run.span("digits"))
    if digits.isdecimal():
        yield span, Decimal(digits)
        if run["point"] or run["exponent"]:
            yield Span(*run.span()), Decimal(run[0])
        return
    for pattern in _READINGS:
        if found := pattern.fullmatch(digits):
            written = f"{_NOT_A_DIGIT.sub('', found['whole'])}.{found['fraction'] or ''}"
            yield span, Decimal(written)
            if run["exponent"]:
                yield Span(span.start, run.end()), Decimal(written + run["exponent"])
    if "," in digits or "'" in digits or digits.count(".") > 1:
        yield from _pieces(run.string, span)


def _pieces(text: str, span: Span) -> Iterator[tuple[Span, Decimal]]:
    """The numbers of a list such as 1,2.5,4, or of a date such as 27.05.2018."""
    for piece in _BETWEEN_COMMAS.finditer(text, *span):
        numbers = _DIGITS.finditer(text, *piece.span()) if piece[0].count(".") > 1 else [piece]
        for number in numbers:
            yield Span(*number.span()), Decimal(number[0])
