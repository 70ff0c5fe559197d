"""The JSON text that pydantic is given."""

from collections.abc import Mapping
from decimal import Decimal
from json.encoder import encode_basestring, encode_basestring_ascii

from consensus.answers.canonical import canonical


def as_json(data: object) -> str:
    """JSON text that keeps every digit of a decimal, and the order of fields."""
    if isinstance(data, str):
        return encode_basestring(data)
    if isinstance(data, Mapping):
        members = [f"{encode_basestring_ascii(str(name))}:{as_json(item)}" for name, item in data.items()]
        return "{" + ",".join(members) + "}"
    if isinstance(data, list | tuple):
        return "[" + ",".join(map(as_json, data)) + "]"
    if isinstance(data, Decimal) and data.is_finite() and len(data.as_tuple().digits) > 15 and not is_a_float(data):
        return f'"{data}"'  # pydantic would read a JSON number through a float.
    return canonical(data)


def is_a_float(number: Decimal | int) -> bool:
    """Whether a float is written with just these digits."""
    return Decimal(repr(float(Decimal(number)))) == number
