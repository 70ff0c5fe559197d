"""A cell's value, from whichever kind of table, as text or as JSON data."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from decimal import Decimal
from typing import Any, Self

from consensus.answers.finite import finite

_OPENS_FORMULA = r"[=+\-@＝＋－＠]"
# Examples: " =SUM(A1)", "\tcmd"
_FORMULA = re.compile(rf"\s*{_OPENS_FORMULA}|[\t\r]")
_FRACTION = r"(?:\.\d+)?"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
# Example: "-1.5e3"
_NUMBER = re.compile(rf"[+-]?\d+{_FRACTION}{_EXPONENT}")
_ENCODER = json.JSONEncoder(ensure_ascii=False)

Cells = list[Any] | dict[str, Any]
Line = tuple[int, Cells, str | None]  # Where a row starts, its cells, and what is wrong with them.


class Numeral(float):
    """A number from a JSON file that no float holds, such as 1e999. It is written out as it was read."""

    _written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number._written = written
        return number

    def __repr__(self) -> str:
        return self._written


def as_double(value: object) -> Any:
    """Some programs write each double with 17 digits, so that their 0.10000000000000001 is just 0.1."""
    if not isinstance(value, Numeral) or not math.isfinite(value) or float(value) == 0:
        return value
    return float(value) if Decimal(f"{value:.17g}") == Decimal(repr(value)) else value


def as_data(value: object) -> Any:
    """Workbooks and Parquet files also hold dates, decimals and bytes, and use NaN for what is missing."""
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, datetime) and value.timetz() == time():
        return value.date().isoformat()  # A workbook keeps a date as its midnight.
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Decimal):
        return format(value, "f")
    return value if isinstance(value, str | int | float | dict | list | None) else str(value)


def as_nested_data(value: object) -> Any:
    """`as_data`, at every depth. Loops take one frame of the stack a level, where comprehensions take two."""
    if isinstance(value, dict):
        fields = {}
        for name, item in value.items():
            fields[name] = as_nested_data(item)
        return fields
    if isinstance(value, list | tuple):
        items = []
        for item in value:
            items.append(as_nested_data(item))
        return items
    return as_data(value)


def as_json_text(value: object) -> str:
    """Strict JSON. Python's own encoder cannot be told how to write a number."""
    if isinstance(value, str):
        return _ENCODER.encode(value)
    if value is None:
        return "null"
    parts = []
    if isinstance(value, dict):
        for name, item in value.items():
            parts.append(f"{_ENCODER.encode(name)}: {as_json_text(item)}")
        return "{" + ", ".join(parts) + "}"
    if isinstance(value, list | tuple):
        for item in value:
            parts.append(as_json_text(item))
        return "[" + ", ".join(parts) + "]"
    if isinstance(value, float) and not is_beyond_json(value):
        return repr(value)
    return _ENCODER.encode(finite(as_data(value)))


def is_beyond_json(value: object) -> bool:
    """An infinity, or NaN."""
    return type(value) is float and not math.isfinite(value)


def as_text(value: object) -> str:
    data = value if isinstance(value, str) else as_data(value)
    if is_beyond_json(data):
        data = finite(data)
    if data is None:
        return ""
    return data if isinstance(data, str) else as_json_text(data)


def encodable(text: str) -> str:
    """Half a surrogate pair, which JSON can hold and UTF-8 cannot, stays the escape that it was."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def levels(value: object) -> Iterator[list[Any]]:
    """`value`, then all that lies directly inside it, and so on, however deep that goes."""
    level = [value]
    while level:
        yield level
        inside: list[Any] = []
        for item in level:
            if isinstance(item, dict):
                inside += item.values()
            elif isinstance(item, list | tuple):
                inside += item
        level = inside


def distinct(names: Sequence[str]) -> list[str]:
    """For formats that find a cell by its column's name. A second Label becomes Label_2."""
    taken, found = set(names), dict[str, None]()
    for name in names:
        unique, number = name, 1
        while unique in found or (number > 1 and unique in taken):
            unique = f"{name}_{(number := number + 1)}"
        found[unique] = None
    return list(found)


def inert(value: object) -> str:
    """A cell that a spreadsheet shows, and does not run."""
    if isinstance(value, float) and math.isfinite(value) and not isinstance(value, Numeral):
        return format(Decimal(repr(value)), "f")
    text = as_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
