"""Looking into pydantic's core schemas."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

from consensus.answers.forms.form import are_numbers

Core = Mapping[str, Any]

SEE_THE_INPUT = ("function-before", "function-wrap")
# The key under which each kind of wrapper holds its inner schema.
_WRAPPERS = {
    **dict.fromkeys(("default", "nullable", "model", "dataclass", "definitions", "custom-error"), "schema"),
    **dict.fromkeys(("function-after", *SEE_THE_INPUT), "schema"),
    "lax-or-strict": "lax_schema",
    "json-or-python": "json_schema",
    "call": "arguments_schema",  # A named tuple.
}


def layers_of(schema: Core, definitions: Mapping[str, Core]) -> list[Core]:
    """From the outermost wrapper to the schema that says what the data is."""
    layers = [schema]
    while True:
        layer = layers[-1]
        kind = layer["type"]
        if kind in _WRAPPERS:
            layers.append(layer[_WRAPPERS[kind]])
        elif kind == "definition-ref":
            layers.append(definitions[layer["schema_ref"]])
        elif kind == "chain":
            layers.append(layer["steps"][0])
        else:
            return layers


def alias_paths(field: Core) -> list[list[Any]]:
    alias = field.get("validation_alias") or []
    if isinstance(alias, str):
        return [[alias]]
    return alias if all(isinstance(path, list) for path in alias) else [alias]


def labels_of(schema: Core) -> list[Any]:
    listed = schema.get("expected") or schema.get("members") or ()
    return [label.value if isinstance(label, Enum) else label for label in listed]


def choices_of(schema: Core) -> list[Core]:
    choices = schema.get("choices", ())
    listed = choices.values() if isinstance(choices, dict) else choices
    return [choice[0] if isinstance(choice, tuple) else choice for choice in listed]


def is_number(schema: Core) -> bool:
    if schema["type"] == "union":
        return all(map(is_number, choices_of(schema)))
    return schema["type"] in ("int", "float", "decimal") or are_numbers(labels_of(schema))
