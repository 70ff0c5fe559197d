"""Telling a person's change to a cell from what a spreadsheet or pandas does merely by opening and saving the file."""

import re
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from consensus.adapters.files.values import as_text, inert
from consensus.answers import scan
from consensus.answers.forms.form import is_blank
from consensus.answers.grammar import either
from consensus.sources.lookup.days import MONTHS, days_meant

_DIGITS_KEPT = 15
_DIGITS_SHOWN = 9  # A spreadsheet saves at least so many of a number as text, unless it writes an exponent.
_LONGEST_VALUE = 40

# pandas reads these as a missing value, and writes nothing back.
_MISSING_TO_PANDAS = frozenset({"#n/a", "#na", "<na>", "n/a", "na", "nan", "-nan", "none", "null"})
_WORD_OF_A_VALUE = either(*sorted(MONTHS, key=len, reverse=True), "am", "pm", "e", "t")
# What a spreadsheet may take for a number, a date or a time. Examples: "1/2", "Jan 5", "12:30 PM", "(5)", "10%"
_LIKE_A_VALUE = re.compile(rf"(?=.*\d)(?>[\d\s.,:/()%$€£+-]|{_WORD_OF_A_VALUE})++", re.I)
_DIGITS = re.compile(r"\d+")
# Programs disagree on which of these stand for a control character. Example: "_x000D_"
_ESCAPE_OR_CONTROL = re.compile(r"_x[0-9a-f]{1,4}_|[\x00-\x1f]", re.I)


def is_as_written(written: Any, cell: Any) -> bool:
    """Whether `cell` is surely just what the results held."""
    if is_blank(written):
        return is_blank(cell) or cell == as_text(written)
    text = _plain(as_text(cell))
    if text in (_plain(as_text(written)), _plain(inert(written))):
        return True
    if text.endswith("…") and len(text) > 1000:
        return _plain(as_text(written)).startswith(text[:-1])  # A workbook's cell holds only so much.
    if isinstance(written, dict | list):
        return bool(written == (scan.container_in(text) if isinstance(cell, str) else cell))
    if isinstance(written, bool):
        return text.lower() == as_text(written) or exactly(text) == written
    return not isinstance(written, str) and is_same_number(written, cell)


def is_same_number(written: Any, cell: Any) -> bool:
    """As far as a spreadsheet keeps its fraction."""
    number, other = exactly(written), exactly(cell)
    if number is None or other is None:
        return False
    return number == other or (number != number.to_integral_value() and Decimal(f"{number:.{_DIGITS_KEPT}g}") == other)


def may_be_respelled(written: Any, cell: Any) -> bool:
    """Whether a program that only opened and saved the file may have made `cell` of it, as 7 of "007"."""
    before, after = as_text(written).strip(), as_text(cell).strip()
    if not after:
        return before.lower() in _MISSING_TO_PANDAS
    if _ESCAPE_OR_CONTROL.sub("", before) == _ESCAPE_OR_CONTROL.sub("", after) and "_x" in before:
        return True
    if before.lower() in ("true", "false"):
        return before.lower() == after.lower()
    if not (_is_like_a_value(before) and _is_like_a_value(after)):
        return False
    number, shown = exactly(before), exactly(after.replace(",", "."))
    if number is not None and shown is not None:
        return number == shown or _is_rounded(number, shown)
    if days_meant(before) and days_meant(after) and not set(days_meant(before)) & set(days_meant(after)):
        return False
    # A person who corrects a value keeps its form. A spreadsheet changes the form.
    return _DIGITS.sub("0", before) != _DIGITS.sub("0", after) or _numbers_in(before) == _numbers_in(after)


def survives_saving(written: Any) -> bool:
    """A seat could choose text that some program alters, so that its row would pass for one that a person edited."""
    text = as_text(written)
    return text.isprintable() and "_x" not in text


def is_rounded(written: Any, cell: Any) -> bool:
    number, shown = exactly(written), exactly(cell)
    return number is not None and shown is not None and _is_rounded(number, shown)


def _is_rounded(number: Decimal, shown: Decimal) -> bool:
    _, digits, exponent = shown.as_tuple()
    assert isinstance(exponent, int)
    if Decimal(f"{number:.{_DIGITS_KEPT}g}") == shown:
        return True
    is_short_for_want_of_room = exponent > 0 or len(digits) >= _DIGITS_SHOWN
    return is_short_for_want_of_room and abs(number - shown) <= Decimal("0.5").scaleb(exponent)


def _is_like_a_value(text: str) -> bool:
    return len(text) <= _LONGEST_VALUE and _LIKE_A_VALUE.fullmatch(text) is not None


def _numbers_in(text: str) -> list[int]:
    return sorted(int(digits) % 100 for digits in _DIGITS.findall(text))  # A year may lose its century.


def exactly(value: Any) -> Decimal | None:
    """The number that is written in digits alone."""
    with suppress(InvalidOperation):
        number = Decimal(as_text(value)[:1000])
        return number if number.is_finite() and abs(number.adjusted()) < 1000 else None
    return None


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()
