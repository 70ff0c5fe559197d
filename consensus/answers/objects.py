"""The reader for whatever pydantic validates: models, dataclasses and containers."""

import json
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from consensus.answers import scan
from consensus.answers.canonical import Unreadable, canonical, fields_of
from consensus.answers.reader import Found, Reader, Reading

T = TypeVar("T")

MAX_PROBLEMS = 3000

_WANTS_CONTAINER = {f"{kind}_type" for kind in ("list", "tuple", "set", "frozen_set", "dict", "model", "dataclass")}


def validation_problem(error: ValidationError) -> Unreadable:
    if error.error_count() > MAX_PROBLEMS:  # pydantic lists all or none.
        return Unreadable("the answer does not fit the schema in many places")
    problems = [
        f"{'.'.join(map(str, problem['loc'])) or 'answer'}: {problem['msg']}"
        for problem in error.errors(include_url=False, include_input=False)[:3]
    ]
    return Unreadable("the answer does not fit the schema (" + "; ".join(problems) + ")")


def as_json(data: object) -> str:
    """JSON text that keeps every digit of a decimal, and the order of fields."""
    if isinstance(data, Mapping):
        return "{" + ",".join(f"{json.dumps(str(name))}:{as_json(item)}" for name, item in data.items()) + "}"
    if isinstance(data, list | tuple):
        return "[" + ",".join(map(as_json, data)) + "]"
    if isinstance(data, Decimal) and data.is_finite() and len(data.as_tuple().digits) > 15:
        return f'"{data}"'  # pydantic would read a JSON number this long through a float.
    return json.dumps(data, ensure_ascii=False) if isinstance(data, str) else canonical(data)


class StructuredReader(Reader[T]):
    """A reply may wrap its object in `{"answer": ...}`, or be the bare object."""

    def _set_schema(self, schema: dict[str, Any]) -> None:
        self.schema = schema
        self.wanted = "JSON that fits this schema: " + json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
        root = schema.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], schema)
        self._properties, self._is_list = root.get("properties", {}), root.get("type") == "array"

    def unreadable(self, problem: str = "that answer is not allowed") -> Unreadable:
        return Unreadable(f"{problem}; it must be JSON that fits the schema")

    def from_object(self, data: Mapping[str, Any]) -> Found[T] | None:
        if "answer" in self._properties and not isinstance(data.get("answer"), Mapping):
            return Found(self.from_data(data), "", data)
        if found := super().from_object(data):
            return found
        # An error body shares no field with the schema, and must not pass as an object of defaults.
        if any(name in self._properties for name in data) or not (self._properties or "error" in data):
            return Found(self.from_data(data), "", data)
        return None

    def from_list(self, objects: list[Any]) -> Found[T] | None:
        try:
            return Found(self.from_data(objects), "", objects)
        except Unreadable:
            if self._is_list:
                raise
        return super().from_list(objects)

    def from_bare(self, text: str) -> T | None:
        data = scan.container_in(text)
        return super().from_bare(text) if data is None else self.from_data(data)

    def from_statement(self, text: str) -> T | None:
        try:
            data = scan.parse_json(text.strip().partition("\n")[0].removesuffix("."))
        except Unreadable:
            return None
        return self.from_data(data)

    def _check_known(self, data: object) -> None:
        if isinstance(data, Mapping) and data and self._properties and not any(n in self._properties for n in data):
            raise self.unreadable("the object has none of the schema's fields")


class ObjectReader(StructuredReader[T]):
    def __init__(self, kind: Any) -> None:
        self._adapter: TypeAdapter[T] = TypeAdapter(kind)
        self._set_schema(self._adapter.json_schema())
        self.core_schema = self._adapter.core_schema
        self.fields = list(
            getattr(kind, "model_fields", None) or getattr(kind, "__dataclass_fields__", None) or self._properties
        )

    def describe(self) -> dict[str, Any]:
        described: dict[str, Any] = _without_prose(self.schema)
        return described

    def from_data(self, data: object) -> T:
        self._check_known(data)
        try:
            if fields_of(data) is not None and not isinstance(data, Mapping):
                return self._adapter.validate_python(data)
            try:
                return self._adapter.validate_json(as_json(data))
            except ValidationError as error:
                if (unquoted := _with_containers(data, error)) is None:
                    raise
                return self._adapter.validate_json(as_json(unquoted))
        except ValidationError as error:
            raise validation_problem(error) from None

    def dump(self, value: T) -> str:
        return self._adapter.dump_json(value, by_alias=True, round_trip=True).decode()

    def load(self, stored: str) -> T:
        return self._adapter.validate_json(stored)

    def reading(self, value: T, reason: str, written: object) -> Reading:
        """Store a form that loads back to `value`: a validator that converts units, say, must not run twice."""
        reading = super().reading(value, reason, written)
        forms = []
        for stored in (reading.value, as_json(written)):
            with suppress(ValidationError):
                forms.append((stored, again := self.load(stored)))
                if callable(self.agree_on) and again == value:  # The app's function may be slow, so it runs once.
                    return reading._replace(value=stored)
                if not callable(self.agree_on) and self.key(again) == reading.key:
                    return reading._replace(value=stored)
        for stored, again in forms if callable(self.agree_on) else ():
            if self.key(again) == reading.key:
                return reading._replace(value=stored)
        raise Unreadable("the answer changes when it is stored and read back; give the fields as JSON")


def _with_containers(data: object, error: ValidationError) -> Any:
    """`data` with the lists and objects that were written as strings, where the type wants them. `None` if none was."""
    problems = error.errors(include_url=False) if error.error_count() <= MAX_PROBLEMS else []
    places = {problem["loc"] for problem in problems if problem["type"] in _WANTS_CONTAINER}

    def walk(item: Any, place: tuple[Any, ...]) -> Any:
        if isinstance(item, Mapping):
            return {name: walk(inner, (*place, name)) for name, inner in item.items()}
        if isinstance(item, list):
            return [walk(inner, (*place, index)) for index, inner in enumerate(item)]
        found = scan.container_in(item) if isinstance(item, str) and place in places else None
        return item if found is None else found

    return walk(data, ()) if places else None


def _without_prose(schema: Any) -> Any:
    """Rewording a docstring changes a schema's text, but not what it accepts."""
    if isinstance(schema, dict):
        return {
            name: _without_prose(item)
            for name, item in schema.items()
            if not (name in ("title", "description") and isinstance(item, str))
        }
    return [_without_prose(item) for item in schema] if isinstance(schema, list) else schema
