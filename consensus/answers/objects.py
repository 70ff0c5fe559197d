"""Readers of objects and lists, and the one for whatever pydantic validates: models, dataclasses and containers."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from consensus.answers import scan
from consensus.answers.canonical import Unreadable, canonical, fields_of, letters, storable
from consensus.answers.effort import Steps
from consensus.answers.forms.form import Form, OtherKeys
from consensus.answers.forms.leaves import usual_width
from consensus.answers.forms.names import unwrapped
from consensus.answers.forms.of_pydantic import CoreForms
from consensus.answers.forms.pydantic_json import as_json
from consensus.answers.forms.respelling import Respelling, Units, units_text
from consensus.answers.forms.sets import with_sets_sorted
from consensus.answers.reader import Found, Reader, Reading

T = TypeVar("T")

MAX_PROBLEMS = 3000

_REASONS = ("reason", "reasoning")
# Example: r'"a \"b\""'
_JSON_STRING = re.compile(scan.CLOSED_STRING)


def validation_problem(error: ValidationError) -> Unreadable:
    if error.error_count() > MAX_PROBLEMS:  # pydantic lists all or none.
        return Unreadable("the answer does not fit the schema in many places")
    problems = []
    for problem in error.errors(include_url=False, include_input=False)[:3]:
        where = ".".join(map(str, problem["loc"])) or "answer"
        problems.append(f"{where}: {problem['msg']}")
    return Unreadable("the answer does not fit the schema (" + "; ".join(problems) + ")")


class StructuredReader(Reader[T]):
    """A reply may wrap its object in `{"answer": ...}`, or be the bare object."""

    def _set_schema(self, schema: dict[str, Any]) -> None:
        self.schema = schema
        self.wanted = "JSON that fits this schema: " + json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
        name_of_root = schema.get("$ref", "").rpartition("/")[2]
        root = schema.get("$defs", {}).get(name_of_root, schema)
        if isinstance(root, bool):
            root = schema
        self._properties = root.get("properties", {})
        self._is_list = root.get("type") == "array"

    def unreadable(self, problem: str = "that answer is not allowed") -> Unreadable:
        return Unreadable(f"{problem}; it must be JSON that fits the schema")

    def from_object(self, data: Mapping[str, Any]) -> Found[T] | None:
        if "answer" in self._properties and not isinstance(data.get("answer"), Mapping):
            return self._bare_object(data)
        if found := super().from_object(data):
            return found
        # An error body shares no field with the schema, and must not pass as an object of defaults.
        if self._has_a_field(data) or not (self._properties or "error" in data):
            return self._bare_object(data)
        return None

    def _has_a_field(self, data: Mapping[str, Any]) -> bool:
        return any(name in self._properties for name in data)

    def _bare_object(self, data: Mapping[str, Any]) -> Found[T]:
        return Found(self.from_data(data), "", data)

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
        if isinstance(data, Mapping) and data and self._properties and not self._has_a_field(data):
            raise self.unreadable("the object has none of the schema's fields")


class FormReader(StructuredReader[T]):
    """Its type's `form` tells the object's own keys from those of the reply around it."""

    form: Form

    def _has_a_field(self, data: Mapping[str, Any]) -> bool:
        if any(self.form.recognises(name) or self.form.knows(str(name), Steps()) for name in data):
            return True
        own = self._without_reason(data)
        return unwrapped(self.form, own) is not own

    def _without_reason(self, data: Mapping[str, Any]) -> Mapping[str, Any]:
        if self._takes_any_key():
            return data
        return {name: item for name, item in data.items() if not self._is_reason(name, item)}

    def _takes_any_key(self) -> bool:
        if self.form.kind == "list":
            return False
        forms = self.form.choices or [self.form]
        return all(form.other_keys is OtherKeys.WANTED or not form.declared for form in forms)

    def _is_reason(self, name: str, item: object) -> bool:
        return str(name).casefold() in _REASONS and not self.form.recognises(name) and isinstance(item, str)

    def _bare_object(self, data: Mapping[str, Any]) -> Found[T]:
        own = self._without_reason(data) or data
        reasons = [item for name, item in data.items() if name not in own]
        return Found(self.from_data(own), reasons[0] if reasons else "", own)

    def from_object(self, data: Mapping[str, Any]) -> Found[T] | None:
        for key, inner in data.items():
            if letters(str(key)) in ("answer", "finalanswer"):
                if isinstance(inner, Mapping) and not self.form.recognises(key):
                    self._check_none_outside([name for name in data if name != key], inner)
                break
        return super().from_object(data)

    def _check_none_outside(self, outer: list[str], inner: Mapping[str, Any]) -> None:
        """A key beside the answer may be a field, under any name, for which a default would then stand in."""
        is_complete = set(self.form.declared) <= {self.form.name_for(name) or name for name in inner}
        for name in outer:
            may_be_field = self.form.recognises(name) or not is_complete
            if may_be_field and name not in inner and str(name).casefold() not in _REASONS:
                raise Unreadable(f'{name!r:.80} stands outside the answer; put it inside "answer", or leave it out')


class _Parsed(NamedTuple, Generic[T]):
    value: T
    data: object  # As respelled.
    units: Units


class WholeReader(FormReader[T]):
    """An object or a list that is compared as one value."""

    def validated(self, data: object, steps: Steps) -> T:
        """The value of data that needs no respelling, or raise `Unreadable`."""
        raise NotImplementedError

    def parsed(self, data: object) -> _Parsed[T]:
        self._check_known(data)
        steps = Steps(data)
        respelling = Respelling(steps)
        data = respelling.whole(self.form, data)
        return _Parsed(self.validated(data, steps), data, respelling.units)

    def from_data(self, data: object) -> T:
        return self.parsed(data).value

    def read(self, reply: object) -> Reading:
        return _UnitsReader(self).read(reply)

    def key(self, value: T) -> str:
        key = super().key(value)
        if key.isascii() or callable(self.agree_on):
            return key
        return _JSON_STRING.sub(_in_usual_width, key)  # String by string, or a wide quotation mark could end one.

    def unit_key(self, units: Units) -> str:
        """Of the fields that are compared."""
        if self.agree_on is not None and not callable(self.agree_on):
            compared = set(map(self.form.name_for, self.agree_on))
            units = [(path, unit) for path, unit in units if not path or path[0] in compared]
        return units_text(units)


class _UnitsReader(FormReader[_Parsed[T]]):
    """Reads for `whole`, and puts in the key what its value loses: "5 mg" and "5 g" are both 5."""

    def __init__(self, whole: WholeReader[T]) -> None:
        vars(self).update(vars(whole))
        self._whole = whole

    def from_data(self, data: object) -> _Parsed[T]:
        return self._whole.parsed(data)

    def own_key(self, value: _Parsed[T]) -> str:
        return self._whole.own_key(value.value) + units_text(value.units)

    def reading(self, value: _Parsed[T], reason: str, written: object) -> Reading:
        reading = self._whole.reading(value.value, reason, value.data)
        if units := self._whole.unit_key(value.units):
            return reading._replace(key=storable(f"{reading.key} in {units}"))
        return reading


def _in_usual_width(string: re.Match[str]) -> str:
    if string[0].isascii():
        return string[0]
    return canonical(usual_width(json.loads(string[0])).removesuffix("。"))


class ObjectReader(WholeReader[T]):
    def __init__(self, kind: Any) -> None:
        self._adapter: TypeAdapter[T] = TypeAdapter(kind)
        self._set_schema(self._adapter.json_schema())
        self._has_sets = '"uniqueItems":true' in self.wanted
        self._described: dict[str, Any] = _without_prose(self.schema)
        self.form = CoreForms(self._adapter.core_schema).root
        self.fields = list(
            getattr(kind, "model_fields", None) or getattr(kind, "__dataclass_fields__", None) or self._properties
        )

    def describe(self) -> dict[str, Any]:
        return self._described

    def validated(self, data: object, steps: Steps) -> T:
        try:
            if fields_of(data) is not None and not isinstance(data, Mapping):
                return self._adapter.validate_python(data)
            return self._adapter.validate_json(as_json(data))
        except ValidationError as error:
            raise validation_problem(error) from None

    def dump(self, value: T) -> str:
        text = self._adapter.dump_json(value, by_alias=True, round_trip=True)
        if self._has_sets:
            text = to_json(with_sets_sorted(self.form, json.loads(text)))
        return text.decode()

    def load(self, stored: str) -> T:
        return self._adapter.validate_json(stored)

    def reading(self, value: T, reason: str, written: object) -> Reading:
        """Store a form that loads back to `value`: a validator that converts units, say, must not run twice."""
        reading = super().reading(value, reason, written)
        has_function = callable(self.agree_on)
        loaded = []
        for stored in _ways_to_store(reading, written):
            with suppress(ValidationError):
                again = self.load(stored)
                loaded.append((stored, again))
                is_same = again == value if has_function else self.key(again) == reading.key
                if is_same:
                    return reading._replace(value=stored)
        if has_function:  # It may be slow, so it runs again only when no form loads back as an equal value.
            for stored, again in loaded:
                if self.key(again) == reading.key:
                    return reading._replace(value=stored)
        raise Unreadable("the answer changes when it is stored and read back; give the fields as JSON")


def _ways_to_store(reading: Reading, written: object) -> Iterator[str]:
    """As the type dumps it, and then as the seat wrote it."""
    yield reading.value
    yield as_json(written)


def _without_prose(schema: Any) -> Any:
    """Rewording a docstring changes a schema's text, but not what it accepts."""
    if isinstance(schema, dict):
        return {
            name: _without_prose(item)
            for name, item in schema.items()
            if not (name in ("title", "description") and isinstance(item, str))
        }
    return [_without_prose(item) for item in schema] if isinstance(schema, list) else schema
