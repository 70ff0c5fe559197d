"""A cell's value, from whichever kind of table, as text or as JSON data."""

import json
import math
import re
from datetime import datetime, time
from decimal import Decimal
from typing import Any

_OPENS_FORMULA = r"[=+\-@＝＋－＠]"
# Examples: " =SUM(A1)", "\tcmd"
_FORMULA = re.compile(rf"\s*{_OPENS_FORMULA}|[\t\r]")
_FRACTION = r"(?:\.\d+)?"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
# Example: "-1.5e3"
_NUMBER = re.compile(rf"[+-]?\d+{_FRACTION}{_EXPONENT}")

Cells = list[Any] | dict[str, Any]
Line = tuple[int, Cells, str | None]  # Where a row starts, its cells, and what is wrong with them.


def as_data(value: object) -> Any:
    """Workbooks and Parquet files also hold dates, decimals and bytes, and use NaN for what is missing."""
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, datetime) and value.timetz() == time():
        return value.date().isoformat()  # A workbook keeps a date as its midnight.
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if isinstance(value, str | int | float | dict | list | None) else str(value)


def as_json_text(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, default=as_data)


def as_text(value: object) -> str:
    data = value if isinstance(value, str) else as_data(value)
    if data is None:
        return ""
    return data if isinstance(data, str) else as_json_text(data)


def inert(value: object) -> str:
    """A cell that a spreadsheet shows, and does not run."""
    if isinstance(value, float) and math.isfinite(value):
        return format(Decimal(repr(value)), "f")
    text = as_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
