"""Telling a person's change to a cell from what a spreadsheet does to it merely by opening and saving the file."""

import re
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from consensus.adapters.files.values import as_text, inert
from consensus.adapters.records.typed import number_in
from consensus.answers import scan
from consensus.answers.forms.form import is_blank
from consensus.sources.lookup.days import days_meant

_DIGITS_SHOWN = 9  # A spreadsheet saves at least so many of a number, unless it writes an exponent.

# Examples: "1-2", "3/2026", "MARCH1"
_HALF_A_DATE = re.compile(r"\d{1,4}[-/.]\d{1,4}|[A-Za-z]{3,9}[- ]?\d{1,4}")
# What a spreadsheet makes of those. Examples: "2-Jan", "Mar-26", "01. Feb"
_DAY_OR_YEAR_AND_MONTH = re.compile(r"\d\d?(?:-|\. ?)[A-Za-zä]{3}|[A-Za-zä]{3}[- ]\d\d")
# Examples: "9:30", "09:30:00 AM"
_CLOCK = re.compile(r"0?(?P<clock>\d\d?:\d\d)(?::00)?(?: AM)?")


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
        return text.lower() == as_text(written)
    return not isinstance(written, str) and is_same_number(written, cell)


def is_same_number(written: Any, cell: Any) -> bool:
    """With a decimal point or a decimal comma."""
    number = _exactly(as_text(written))
    return number is not None and number == _exactly(as_text(cell).replace(",", "."))


def may_be_respelled(written: Any, cell: Any) -> bool:
    """As "007" becomes 7, and "2026-01-02" becomes "1/2/2026"."""
    before, after = as_text(written).strip(), as_text(cell).strip()
    if isinstance(written, dict | list) or not before or not after:
        return False
    if before.lower() in ("true", "false"):
        return before.lower() == after.lower()
    if set(days_meant(before)) & set(days_meant(after)):
        return _has_the_same_clock(before, after)
    if _HALF_A_DATE.fullmatch(before) and _DAY_OR_YEAR_AND_MONTH.fullmatch(after):
        return True
    if (one := _CLOCK.fullmatch(before)) and (other := _CLOCK.fullmatch(after)):
        return one["clock"] == other["clock"]
    return _is_rounded(number_in(before.removesuffix("%")), number_in(after.removesuffix("%")), after)


def _has_the_same_clock(before: str, after: str) -> bool:
    clocks = [re.findall(r"(\d\d?):(\d\d)", text)[:1] for text in (before, after)]
    return len({tuple(int(part) for clock in found for part in clock) for found in clocks}) == 1


def _is_rounded(number: Decimal | None, shown: Decimal | None, text: str) -> bool:
    if number is None or shown is None:
        return False
    digits = len(shown.normalize().as_tuple().digits)
    if digits >= _DIGITS_SHOWN or "e" in text.lower():
        return abs(number - shown) < Decimal(10) ** (shown.adjusted() - digits + 1)
    return number == shown


def _exactly(text: str) -> Decimal | None:
    with suppress(InvalidOperation):
        number = Decimal(text)
        return number if number.is_finite() else None
    return None


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()
