"""The plain JSON data that a schema is checked against, and that the app then gets."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from consensus.answers.canonical import Unreadable, bounded, storable
from consensus.answers.size import MAX_NESTING


class WithOmissions(dict[str, Any]):
    """An object as it was written, which knows the defaults of the fields that it leaves out, as JSON text."""

    def __init__(self, written: Mapping[str, Any], defaults: Mapping[str, str]) -> None:
        super().__init__(written)
        self.defaults = defaults


def with_defaults(value: Any) -> Any:
    """What `Schema.read` returned, with every default filled in."""
    if isinstance(value, list):
        return [with_defaults(item) for item in value]
    if not isinstance(value, dict):
        return value
    filled = {name: with_defaults(item) for name, item in value.items()}
    if isinstance(value, WithOmissions):
        filled |= {name: json.loads(default) for name, default in value.defaults.items()}
    return filled


def plain_json(data: object, depth: int = 0) -> Any:
    """JSON data in which a whole number is an `int`, however it was spelled."""
    if depth > MAX_NESTING:
        raise Unreadable(f"the JSON is nested more than {MAX_NESTING} deep")
    match data:
        case str():
            return storable(str.__str__(data))
        case None | bool():
            return data
        case int() if data.bit_length() < 64:
            return int(data)
        case int() | float() | Decimal():
            return _number(bounded(data))
        case list() | tuple():
            return [plain_json(item, depth + 1) for item in data]
        case Mapping():
            fields = {storable(str(name)): plain_json(item, depth + 1) for name, item in data.items()}
            return WithOmissions(fields, data.defaults) if isinstance(data, WithOmissions) else fields
    raise Unreadable(f"a {type(data).__name__} is not JSON data")


def _number(exact: Decimal) -> int | float:
    if exact == exact.to_integral_value():
        return int(exact)
    rounded = float(exact)
    if rounded.is_integer() or abs(rounded) == float("inf"):
        raise Unreadable("the number has a fraction that is too small to keep; give fewer digits")
    return rounded
