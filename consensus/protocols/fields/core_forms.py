"""The forms of whatever pydantic validates, read from its core schema."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

from pydantic_core import SchemaSerializer, SchemaValidator, ValidationError

from consensus.answers.canonical import bounded, canonical
from consensus.answers.json_schema import PartChecker
from consensus.answers.objects import as_json
from consensus.protocols.fields.forms import ABSENT, Fitted, Form

Core = Mapping[str, Any]

_ANY: Core = {"type": "any"}
_FUNCTIONS = ("function-before", "function-after", "function-wrap")
_WRAPPERS = {
    **dict.fromkeys(("default", "nullable", "model", "dataclass", "definitions", *_FUNCTIONS), "schema"),
    "lax-or-strict": "lax_schema",
    "json-or-python": "json_schema",
}
_OBJECTS = ("model-fields", "dataclass-args", "typed-dict", "dict")
_PLAIN = {"str": str, "int": int, "float": float, "bool": bool}
_NOT_PROSE = ("literal", "enum", "date", "time", "datetime", "timedelta", "uuid", "url", "bytes", "decimal")


class CoreForm(Form):
    def __init__(
        self, schema: Core, known: Mapping[str, Core] = {}, config: Mapping[str, Any] = {}, is_required: bool = True
    ) -> None:
        self._known = known or {found["ref"]: found for found in schema.get("definitions", ())}
        self._schema, self._config, self._inner_config = schema, config, config
        self.identity, self.is_required = (id(schema), is_required), is_required and schema["type"] != "default"
        layers = [schema]
        while (kind := layers[-1]["type"]) in _WRAPPERS or kind == "definition-ref":
            layer = layers[-1]
            layers.append(layer[_WRAPPERS[kind]] if kind in _WRAPPERS else self._known[layer["schema_ref"]])
            self._inner_config = layers[-1].get("config") or layer.get("config") or self._inner_config
        self._inner = inner = layers[-1]
        self._inner_config = inner.get("config") or self._inner_config
        is_list = kind in ("list", "set", "frozenset") or (
            inner.get("variadic_item_index") == 0 and len(inner["items_schema"]) == 1
        )
        self.kind = "object" if kind in _OBJECTS else "list" if is_list else "leaf"
        self.is_number, self.is_prose = _is_number(inner), kind not in _NOT_PROSE
        is_plain = all(layer["type"] in ("default", "nullable") for layer in layers[:-1])
        self._plain = _PLAIN.get(kind) if is_plain else None
        self._reads_other_fields = any(layer.get("function", {}).get("type") == "with-info" for layer in layers[:-1])

    def _built(self, kind: Any) -> Any:
        schema = self._schema["schema"] if self._schema["type"] == "definitions" else self._schema
        needed = [] if self._plain else list(self._known.values())
        return kind({"type": "definitions", "schema": schema, "definitions": needed}, self._config)

    @cached_property
    def _validator(self) -> Any:
        return self._built(SchemaValidator)

    @cached_property
    def _serializer(self) -> Any:
        return self._built(SchemaSerializer)

    def fit(self, data: object, checker: PartChecker) -> Fitted:
        if self._plain is None:
            return self._fit_any(data, checker)
        if self._plain is float and isinstance(data, Decimal):
            data = float(data)
        is_as_wanted = type(data) is self._plain
        value = self._validator.validate_python(data) if is_as_wanted else self._validator.validate_json(as_json(data))
        if type(value) in (int, float) and not -1e300 < value < 1e300:
            bounded(value)
        return Fitted(value, value)

    def _fit_any(self, data: object, checker: PartChecker) -> Fitted:
        written = as_json(data)
        try:
            value = self._validator.validate_json(written)
        except Exception as error:
            if isinstance(error, ValidationError) or not self._reads_other_fields:
                raise
            return self._without_validators.fit(data, checker)  # They get their turn when the whole is validated.
        key = canonical(value)
        # A validator that converts units, say, must not run twice on what is stored.
        with suppress(Exception):
            dumped = self._dumped(value)
            if (text := as_json(dumped)) == written or canonical(self._validator.validate_json(text)) == key:
                return Fitted(value, dumped)
        return Fitted(value, checker.read((), data))

    @cached_property
    def _without_validators(self) -> "CoreForm":
        return CoreForm({"type": "nullable", "schema": self._inner}, self._known, self._config)

    def _dumped(self, value: object) -> Any:
        return self._serializer.to_python(value, mode="json", by_alias=True, round_trip=True, warnings=False)

    def _declared(self) -> list[tuple[str, list[str], Core]]:
        """For each field, the name that it is asked for under, all of its names, and its schema."""
        declared = self._inner.get("fields", {})
        found = []
        for name, field in declared.items() if isinstance(declared, dict) else ((f["name"], f) for f in declared):
            alias = field.get("validation_alias") if self._inner_config.get("validate_by_alias", True) else None
            paths = [[alias]] if isinstance(alias, str) else alias or []
            names = [*(path[0] for path in paths if isinstance(path, list) and len(path) == 1), name]
            if field.get("init") is not False:
                found.append((names[0], names, field))
        return found

    def fields(self) -> Mapping[str, Form]:
        return {
            name: CoreForm(field["schema"], self._known, self._inner_config, field.get("required", True))
            for name, _, field in self._declared()
        }

    def other_names(self) -> Mapping[str, str]:
        return {other: name for name, others, _ in self._declared() for other in others[1:]}

    def rest(self) -> Form | None:
        inner, config = self._inner, self._inner_config
        schema = inner.get("items_schema") or inner.get("values_schema") or inner.get("extras_schema") or _ANY
        if "fields" in inner and (inner.get("extra_behavior") or config.get("extra_fields_behavior")) != "allow":
            return None
        return CoreForm(schema[0] if isinstance(schema, list) else schema, self._known, config, is_required=False)

    def default(self) -> Any:
        """A factory's value may differ each time, so it is none, unless the factory is an empty container."""
        factory = self._schema.get("default_factory")
        default = factory() if factory in (list, dict, set) else self._schema.get("default", ABSENT)
        with suppress(Exception):
            if default is not ABSENT and self._validator.validate_json(as_json(self._dumped(default))) == default:
                return self._dumped(default)
        return ABSENT


def _is_number(schema: Core) -> bool:
    if choices := schema.get("choices") if schema["type"] == "union" else None:
        return all(_is_number(choice[0] if isinstance(choice, tuple) else choice) for choice in choices)
    labels = schema.get("expected") or [member.value for member in schema.get("members", ())]
    return schema["type"] in ("int", "float", "decimal") or (
        bool(labels) and all(type(label) in (int, float) for label in labels)
    )
