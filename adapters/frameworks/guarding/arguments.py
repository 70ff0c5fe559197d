"""Validated arguments as JSON data, with nothing left out."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic import BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python


def as_json(value: Any) -> Any:
    """Raises `ValueError` for what cannot be shown. pydantic's own dump would mask secrets and skip excluded fields."""
    if isinstance(value, Secret | SecretStr | SecretBytes):  # The model wrote it, so it is no secret.
        return as_json(value.get_secret_value())
    if isinstance(value, RootModel):
        return as_json(value.root)
    if isinstance(value, BaseModel):
        return as_json(dict(iter(value)))  # Without `iter`, a field named "keys" would be called.
    if is_dataclass(value):
        return as_json({field.name: getattr(value, field.name) for field in fields(value)})
    if isinstance(value, Mapping):
        return to_jsonable_python({key: as_json(item) for key, item in value.items()})
    if isinstance(value, set | frozenset):
        return sorted(map(as_json, value), key=json.dumps)  # Another process would order them otherwise.
    if isinstance(value, list | tuple | deque):
        return [as_json(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Iterator):
        raise ValueError("To read an iterator would use it up.")
    return to_jsonable_python(value)
