"""Reading one cell as a person typed it, on the page or in a spreadsheet."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from consensus.adapters.files.values import as_text
from consensus.adapters.records.cell_types import (
    alternatives,
    fits,
    format_of,
    is_amount,
    is_decimal,
    may_be_nothing,
    wanted_in,
)
from consensus.adapters.records.slot import Slot
from consensus.adapters.records.wording import place_of
from consensus.answers.canonical import Unreadable, storable
from consensus.answers.effort import Steps
from consensus.answers.forms.form import Form, is_blank
from consensus.answers.forms.leaves import usual_width
from consensus.answers.number_grammar import NUMBER
from consensus.answers.numbers import stated_amount
from consensus.answers.units import CURRENCIES
from consensus.explain import printable
from consensus.sources.lookup.days import days_meant

# Example: "1,234" or "€ 1.234", whose mark may be a decimal one
_THREE_DIGITS_AFTER_A_MARK = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")
# What may surround a number in accounts. Examples: "(12.50)", "88.10-"
_AROUND_A_NUMBER = re.compile(r"^\(|\)$|-$|\.$")
# Example: "31 Jan 2026 14:30"
_DAY_AND_CLOCK = re.compile(r"(?P<day>.+?),? (?P<clock>\d\d?:\d\d.*)")
_AS_PANDAS_WRITES = {"1": True, "1.0": True, "0": False, "0.0": False}


def is_nothing(given: object) -> bool:
    return is_blank(given) or (isinstance(given, str) and given.strip().lower() == "null")


def read_typed(slot: Slot, given: Any, *, has_decimal_commas: bool = False) -> Any:
    """JSON data that fits the cell, or `None` for nothing. Raises `ValueError` with what to type instead."""
    if is_nothing(given):
        if not may_be_nothing(slot):
            raise ValueError(f"“{place_of(slot)}” cannot be empty. It must be {wanted_in(slot)}.")
        return None
    if isinstance(given, str):
        given = storable(given.replace("\r\n", "\n").strip())
    if has_decimal_commas and is_amount(slot):
        _check_mark(slot, given)
    for data in _readings(slot, given):
        if fits(slot.form, data):
            return slot.form.fit(data, Steps(data)).stored
    raise ValueError(f"“{place_of(slot)}” must be {wanted_in(slot)}, and “{printable(as_text(given), 80)}” is not.")


def _check_mark(slot: Slot, given: Any) -> None:
    if isinstance(given, str) and _THREE_DIGITS_AFTER_A_MARK.fullmatch(given):
        raise ValueError(
            f"in “{place_of(slot)}”, the mark of {printable(given, 40)} may be for thousands or for decimals. "
            "Leave it out, or add a fourth decimal."
        )


def _readings(slot: Slot, given: Any) -> Iterator[Any]:
    form = slot.form
    if is_amount(slot) and not form.labels:
        number = number_in(given, form.top)
        if number is not None and fits(alternatives(form)[0] if is_decimal(form) else form, number):
            yield format(number, "f") if is_decimal(form) else number
    elif format_of(form) == "date":
        yield _day(slot, as_text(given))
    elif format_of(form) in ("iso-date-time", "iso-time"):
        yield from _moments(slot, as_text(given))
    else:
        for option in alternatives(form):
            yield from _readings_as(option, given)


def _readings_as(form: Form, given: Any) -> Iterator[Any]:
    if form.takes == {"boolean"} and as_text(given) in _AS_PANDAS_WRITES:
        yield _AS_PANDAS_WRITES[as_text(given)]
    elif form.label_reader is not None:
        with suppress(Unreadable):
            yield form.label_reader.from_data(given)
    elif "string" in form.takes and form.takes != {"string"}:
        yield given
    elif "string" in form.takes and not isinstance(given, dict | list):
        yield as_text(given)
    elif (number := number_in(given, form.top)) is not None:
        yield number


def number_in(given: Any, top: Decimal | None = None) -> Decimal | None:
    """As it may be printed, with groups of digits and a currency. Any other word would be lost, so it is refused."""
    if isinstance(given, bool | dict | list):
        return None
    text = " ".join(usual_width(as_text(given)).split())
    whole = NUMBER.fullmatch(_AROUND_A_NUMBER.sub("", text))
    with suppress(Unreadable):
        amount = stated_amount(text, top=top) if whole else None
        if whole and amount and not amount.is_quotient and (not whole["unit"] or amount.unit in CURRENCIES):
            return amount.number
    return None


def _day(slot: Slot, text: str) -> str:
    days = [day.isoformat() for day in days_meant(text)]
    if len(days) > 1:
        raise ValueError(f"in “{place_of(slot)}”, {printable(text, 40)} may be {days[0]} or {days[1]}. Type the one.")
    return days[0] if days else text


def _moments(slot: Slot, text: str) -> Iterator[str]:
    yield text
    with suppress(ValueError):
        yield _clock(text)
    with suppress(ValueError):
        yield datetime.fromisoformat(text).isoformat()
    if found := _DAY_AND_CLOCK.fullmatch(text):
        day = _day(slot, found["day"])
        with suppress(ValueError):
            yield f"{day}T{_clock(found['clock'])}"


def _clock(text: str) -> str:
    hour, colon, rest = text.upper().partition(":")
    rest, _, half = rest.partition(" ")
    if half not in ("", "AM", "PM") or not colon:
        raise ValueError(text)
    if half:
        hour = str(int(hour) % 12 + (12 if half == "PM" else 0))
    return time.fromisoformat(f"{hour.zfill(2)}:{rest}").isoformat()
