"""The forms of a reply's schema to which the embedded model may be held. The reply reader checks the rest."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Schema = dict[str, Any]

_NAMED_PARTS = ("properties", "$defs")
_LISTED_PARTS = ("anyOf", "oneOf", "prefixItems")
_SINGLE_PARTS = ("items", "additionalProperties")
_MAY_ADD_KEYS = {"additionalProperties", "patternProperties", "anyOf", "oneOf", "$ref", "if"}
_MAY_NOT_COMPILE = {"pattern", "format", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}


def held_forms(schema: Mapping[str, Any]) -> Iterator[Schema]:
    """From the strictest to one that only names the reply's keys."""
    strictest = dict(schema)
    if '"allOf"' not in json.dumps(strictest):  # Its parts each have some of an object's keys.
        strictest = _rewritten(strictest, _closed)
    yield strictest
    yield _rewritten(strictest, lambda part: {key: part[key] for key in part if key not in _MAY_NOT_COMPILE})
    keys = list(schema.get("properties", ()))
    yield {"type": "object", "properties": dict.fromkeys(keys, True), "required": keys}


def _closed(part: Schema) -> Schema:
    """The reader refuses a key that is not declared, so the model must not be able to write one."""
    if not part.get("properties") or "type" not in part or _MAY_ADD_KEYS & part.keys():
        return part
    has_undeclared = set(part.get("required", ())) - part["properties"].keys()
    return part if has_undeclared else part | {"additionalProperties": False}


def _rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    if not isinstance(schema, Mapping):
        return schema
    parts = dict(schema)
    for keyword, inner in schema.items():
        if keyword in _NAMED_PARTS:
            parts[keyword] = {name: _rewritten(part, change) for name, part in inner.items()}
        elif keyword in _LISTED_PARTS and "properties" not in schema:
            parts[keyword] = [_rewritten(part, change) for part in inner]
        elif keyword in _SINGLE_PARTS:
            parts[keyword] = _rewritten(inner, change)
    return change(parts)
