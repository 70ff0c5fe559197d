"""The forms of whatever pydantic validates, read from its core schema."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

from pydantic_core import SchemaSerializer, SchemaValidator, ValidationError

from consensus.answers.canonical import bounded, canonical
from consensus.answers.effort import Steps
from consensus.answers.forms.core_schemas import (
    SEE_THE_INPUT,
    Core,
    alias_paths,
    choices_of,
    is_number,
    labels_of,
    layers_of,
)
from consensus.answers.forms.form import (
    ABSENT,
    ANYTHING,
    Fitted,
    Form,
    OtherKeys,
    as_top,
    is_blank,
    json_type,
    words_in,
)
from consensus.answers.forms.pydantic_json import as_json
from consensus.answers.forms.sets import with_sets_sorted
from consensus.answers.schemas.values import plain_json

_ANY: Core = {"type": "any"}
_OBJECTS = ("model-fields", "dataclass-args", "typed-dict", "dict")
_NAMED_TUPLES = ("named-tuple", "arguments")  # By the version of pydantic.
_PLAIN = {"str": str, "int": int, "float": float, "bool": bool}
_MOMENTS = ("date", "time", "datetime")
_NOT_PROSE = ("literal", "enum", *_MOMENTS, "timedelta", "uuid", "url", "bytes", "decimal")
_TAKES = {
    **dict.fromkeys((*_OBJECTS, "ordered-dict", "frozendict", "counter"), ("object",)),
    **dict.fromkeys(("list", "set", "frozenset", "tuple", "deque", "generator"), ("array",)),
    **dict.fromkeys(("str", "uuid", "url", "multi-host-url", "bytes", *_MOMENTS), ("string",)),
    **dict.fromkeys(("int", "float", "decimal"), ("number",)),
    "bool": ("boolean",),
    "timedelta": ("string", "number"),
    **dict.fromkeys(_NAMED_TUPLES, ("array", "object")),
}
_OTHER_KEYS = {"allow": OtherKeys.WANTED, "ignore": OtherKeys.TOLERATED}


class CoreForms:
    """Makes each form of one type once."""

    def __init__(self, schema: Core) -> None:
        self.definitions = {found["ref"]: found for found in schema.get("definitions", ())}
        self._made: dict[Hashable, CoreForm] = {}
        self.root = self.of(schema, None)

    def of(self, schema: Core, config: Core | None, *, is_required: bool = True, is_field: bool = False) -> "CoreForm":
        identity = (id(schema), id(config), is_required, is_field)
        if identity not in self._made:
            self._made[identity] = CoreForm(self, schema, config, is_required, is_field)
        return self._made[identity]


class CoreForm(Form):
    def __init__(self, forms: CoreForms, schema: Core, config: Core | None, is_required: bool, is_field: bool) -> None:
        self._forms = forms
        self._schema = schema
        self._config = config
        self._is_field = is_field
        self.identity = id(self)
        self.is_required = is_required and schema["type"] != "default"
        layers = layers_of(schema, forms.definitions)
        *self._wrappers, self._inner = layers
        self._inner_config = config
        for layer in layers:
            self._inner_config = layer.get("config") or self._inner_config
        self._note_values()
        self._note_shape()
        self._note_validators()

    def _note_values(self) -> None:
        inner = self._inner
        kind = inner["type"]
        self.is_number = is_number(inner)
        self.is_prose = kind not in _NOT_PROSE
        self.labels = [label for label in labels_of(inner) if label is not None]
        self.takes = frozenset(map(json_type, self.labels) if self.labels else _TAKES.get(kind, ANYTHING))
        self.label_names = {one.name: one.value for one in inner.get("members", ()) if one.value in self.labels}
        self.top = as_top(inner.get("le"))
        self.scalar = kind if kind in ("float", "decimal", *_MOMENTS) else ""

    def _note_shape(self) -> None:
        kind = self._inner["type"]
        self.is_set = kind in ("set", "frozenset")
        is_tuple_of_any_length = self._inner.get("variadic_item_index") == 0 and len(self._items) == 1
        if kind in _OBJECTS:
            self.kind = "object"
        elif kind == "list" or self.is_set or is_tuple_of_any_length:
            self.kind = "list"
        else:
            self.kind = "leaf"
        if "fields" in self._inner:
            extra = self._inner.get("extra_behavior") or self._setting("extra_fields_behavior")
            self.other_keys = _OTHER_KEYS.get(extra, OtherKeys.REFUSED)

    def _note_validators(self) -> None:
        """What the app's own code does around the bare type."""
        wrappers = self._wrappers
        is_plain = all(layer["type"] in ("default", "nullable") for layer in wrappers)
        self._plain = _PLAIN.get(self._inner["type"]) if is_plain else None
        self._reads_other_fields = any(layer.get("function", {}).get("type") == "with-info" for layer in wrappers)
        has_early_code = any(layer["type"] in SEE_THE_INPUT or layer.get("custom_init") for layer in wrappers)
        self._sees_the_input = has_early_code or "missing" in self._inner

    def _setting(self, name: str, default: Any = None) -> Any:
        return (self._inner_config or {}).get(name, default)

    def _built(self, kind: Any) -> Any:
        schema = self._schema["schema"] if self._schema["type"] == "definitions" else self._schema
        needed = [] if self._plain else list(self._forms.definitions.values())
        return kind({"type": "definitions", "schema": schema, "definitions": needed}, self._config)

    @cached_property
    def _validator(self) -> Any:
        return self._built(SchemaValidator)

    @cached_property
    def _serializer(self) -> Any:
        return self._built(SchemaSerializer)

    def fit(self, data: object, steps: Steps) -> Fitted:
        if self._plain is None:
            return self._fit_any(data, steps)
        if self._plain is float and isinstance(data, Decimal):
            data = float(data)
        is_as_wanted = type(data) is self._plain
        value = self._validator.validate_python(data) if is_as_wanted else self._validator.validate_json(as_json(data))
        if type(value) in (int, float) and not -1e300 < value < 1e300:
            bounded(value)
        return Fitted(value, value)

    def _fit_any(self, data: object, steps: Steps) -> Fitted:
        written = as_json(data)
        try:
            value = self._validator.validate_json(written)
        except Exception as error:
            if isinstance(error, ValidationError) or not self._reads_other_fields:
                raise
            return self._without_validators.fit(data, steps)  # They get their turn when the whole is validated.
        key = canonical(value)
        # A validator that converts units, say, must not run twice on what is stored.
        with suppress(Exception):
            dumped = self._dumped(value)
            text = as_json(dumped)
            if text == written or canonical(self._validator.validate_json(text)) == key:
                return Fitted(value, dumped)
        return Fitted(value, plain_json(data))

    @cached_property
    def _without_validators(self) -> "CoreForm":
        inner = {name: item for name, item in self._inner.items() if name != "missing"}
        return self._forms.of({"type": "nullable", "schema": inner}, self._config)

    def _dumped(self, value: object) -> Any:
        data = self._serializer.to_python(value, mode="json", by_alias=True, round_trip=True, warnings=False)
        return with_sets_sorted(self, data)

    def value_of(self, data: object, steps: Steps) -> Any:
        """What `data` validates to, or `ABSENT`."""
        written = as_json(data)
        steps.spend(2 + len(written) // 10)
        try:
            return self._validator.validate_json(written)
        except Exception:  # The app's validators run on what a model wrote.
            return ABSENT

    def admits(self, data: object, steps: Steps) -> bool:
        return (self._sees_the_input or json_type(data) in self.takes) and self.value_of(data, steps) is not ABSENT

    def reads_itself(self, data: object, steps: Steps) -> bool:
        value = self._value_by_own_code(data, steps)
        if value is ABSENT:
            return False
        bare = data.strip() if isinstance(data, str) else data
        return bool(value != self._without_validators.value_of(bare, steps))

    def uses_key(self, name: str, data: Mapping[str, Any], steps: Steps) -> bool:
        value = self._value_by_own_code(data, steps)
        if value is ABSENT:
            return False
        without_key = {other: item for other, item in data.items() if other != name}
        return bool(value != self.value_of(without_key, steps))

    def _value_by_own_code(self, data: object, steps: Steps) -> Any:
        """`ABSENT` also if the app has no code that sees the input."""
        return self.value_of(data, steps) if self._sees_the_input else ABSENT

    @cached_property
    def choices(self) -> Sequence[Form]:
        listed = {id(choice): choice for choice in choices_of(self._inner)}
        return [self._forms.of(choice, self._inner_config) for choice in listed.values()]

    @cached_property
    def _fields(self) -> list[tuple[list[str], Core]]:
        """Each field, and all of its names. The first is the one that it is asked for under."""
        declared = self._inner.get("fields") or self._inner.get("arguments_schema") or {}
        if not isinstance(declared, dict):
            declared = {field["name"]: field for field in declared}
        by_alias = self._setting("validate_by_alias", True)
        found = []
        for name, field in declared.items():
            aliases = [path[0] for path in alias_paths(field) if len(path) == 1]
            names = [*aliases, name] if by_alias else [name, *aliases]
            found.append((names, field))
        return found

    @cached_property
    def declared(self) -> Mapping[str, Form]:
        config = self._inner_config
        return {
            names[0]: self._forms.of(field["schema"], config, is_required=field.get("required", True), is_field=True)
            for names, field in self._fields
            if field.get("init") is not False
        }

    def other_names(self) -> Mapping[str, str]:
        return self._other_names

    @cached_property
    def _other_names(self) -> Mapping[str, str]:
        return {other: name for (name, *others), _ in self._fields if name in self.declared for other in others}

    @cached_property
    def _also_known(self) -> set[str]:
        """Where a nested alias starts, and the fields that the type works out for itself."""
        paths = {path[0] for _, field in self._fields for path in alias_paths(field) if len(path) > 1}
        computed = {one.get("alias") or one["property_name"] for one in self._inner.get("computed_fields", ())}
        return paths | computed | {names[0] for names, _ in self._fields}

    def knows(self, name: str, steps: Steps) -> bool:
        return name in self._also_known

    @cached_property
    def _items(self) -> list[Core]:
        if self._inner["type"] in _NAMED_TUPLES:
            return [field["schema"] for _, field in self._fields]
        items = self._inner.get("items_schema") or []
        return items if isinstance(items, list) else [items]

    def rest(self) -> Form | None:
        return self._rest

    @cached_property
    def _rest(self) -> Form | None:
        if self.other_keys is not OtherKeys.WANTED:
            return None
        schema = self._inner.get("values_schema") or self._inner.get("extras_schema")
        if not schema:
            schema = self._items[0] if self._items else _ANY
        return self._forms.of(schema, self._inner_config, is_required=False)

    def item(self, place: int) -> Form | None:
        if self.kind == "list" or not self._items:
            return self._rest
        return self._forms.of(self._items[min(place, len(self._items) - 1)], self._inner_config)

    def keys(self) -> Form | None:
        schema = self._inner.get("keys_schema")
        return self._forms.of(schema, self._inner_config) if schema and schema["type"] not in ("str", "any") else None

    def default(self) -> Any:
        """A factory's value may differ each time, so it is none, unless the factory is an empty container."""
        factory = self._schema.get("default_factory")
        default = factory() if factory in (list, dict, set) else self._schema.get("default", ABSENT)
        with suppress(Exception):
            if default is not ABSENT and self._validator.validate_json(as_json(self._dumped(default))) == default:
                return self._dumped(default)
        return ABSENT

    @property
    def takes_null(self) -> bool:
        return None in labels_of(self._inner) or any(layer["type"] == "nullable" for layer in self._wrappers)

    @cached_property
    def may_be_left_out(self) -> bool:
        if not self._is_field or self.is_required or self._inner["type"] == "any":
            return False
        return self._schema["type"] != "default" or (self.default() is not ABSENT and is_blank(self.default()))

    @cached_property
    def own_words(self) -> Collection[str]:
        pattern = self._inner.get("pattern") or ""
        own = words_in([self.default(), *self.labels, *self.label_names], [getattr(pattern, "pattern", pattern)])
        return own.union(*(choice.own_words for choice in self.choices))

    def recognises(self, key: object) -> bool:
        return self.name_for(key) is not None or any(choice.recognises(key) for choice in self.choices)
