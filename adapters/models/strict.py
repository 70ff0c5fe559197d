"""The form of a schema that servers enforce: closed objects, every field required, and null for one left out."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from consensus.adapters.models import history
from consensus.adapters.models.left_out import LEFT_OUT, without_left_out
from consensus.adapters.models.plain_patterns import with_plain_pattern
from consensus.agent import Message

_NULL_NOTE = "Write null for an optional field that you would leave out."
_KEPT = frozenset(
    {"type", "enum", "const", "title", "description", "format", "pattern", "minLength", "maxLength"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"}
)
# OpenAI refuses a strict schema that has one of these, or a format other than those below.
_LENIENT_ONLY = frozenset(
    {"oneOf", "allOf", "not", "if", "prefixItems", "patternProperties", "uniqueItems", "contains", "propertyNames"}
    | {"minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "dependencies"}
    | {"unevaluatedItems", "unevaluatedProperties", "$dynamicRef", "$recursiveRef"}
)
_SHAPING = frozenset({"type", "enum", "const", "properties", "required", "items", "anyOf", "$ref"})
_FORMATS = (None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_LOOK_AROUND_OR_FLAG = re.compile(r"\(\?(?!:)")
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_NULL = {"type": "null"}


class StrictForm(NamedTuple):
    schema: dict[str, Any]
    marked: dict[str, Any] | None  # The same with `LEFT_OUT` marks, if it needs any.

    def explained(self, messages: list[Message]) -> list[Message]:
        """A model that is made to write every field would otherwise invent a value."""
        if self.marked is None:
            return messages
        note = {"role": "user", "content": _NULL_NOTE}
        if messages[-1]["role"] != "user":
            return [*messages, note]
        return [*messages[:-1], history.joined(messages[-1], note)]

    def restored(self, reply: str) -> str:
        """The reply as it would be under the original schema."""
        return reply if self.marked is None else without_left_out(reply, self.marked)


def strict_form(schema: Mapping[str, Any]) -> StrictForm | None:
    """`None` where any such form would shut out an answer."""
    try:
        writer = _StrictWriter(schema, is_marked=False)
        strict = writer.whole()
        return StrictForm(strict, _StrictWriter(schema, is_marked=True).whole() if writer.has_left_out else None)
    except (_NotStrict, LookupError, TypeError, ValueError, AttributeError, RecursionError):
        return None  # A malformed schema is for the reader to refuse.


class _NotStrict(Exception):
    pass


class _StrictWriter:
    def __init__(self, root: Mapping[str, Any], *, is_marked: bool) -> None:
        self._root, self._is_marked = root, is_marked
        self._names: dict[str, str] = {}  # Of each part that is referred to, by its reference.
        self._definitions: dict[str, Any] = {}
        self.has_left_out = False

    def whole(self) -> dict[str, Any]:
        root = self._root
        strict = self._part(self._resolved(root["$ref"]) if "$ref" in root and "type" not in root else root)
        if strict.get("type") != "object":
            raise _NotStrict
        return strict | ({"$defs": self._definitions} if self._definitions else {})

    def _part(self, node: Mapping[str, Any]) -> dict[str, Any]:
        node = _respelled(node)
        if node.keys() & _LENIENT_ONLY or node.get("format") not in _FORMATS:
            raise _NotStrict
        if _LOOK_AROUND_OR_FLAG.search(node.get("pattern") or ""):
            raise _NotStrict
        strict = self._shaped(node)
        return {"anyOf": [strict, _NULL]} if node.get("nullable") is True else strict

    def _shaped(self, node: Mapping[str, Any]) -> dict[str, Any]:
        shaping = node.keys() & _SHAPING
        if shaping == {"$ref"}:
            return {"$ref": self._reference(node["$ref"])}
        strict = {word: part for word, part in with_plain_pattern(node).items() if word in _KEPT}
        if shaping == {"anyOf"}:
            return strict | {"anyOf": list(map(self._part, node["anyOf"]))}
        if shaping & {"$ref", "anyOf"}:
            raise _NotStrict
        if "type" not in node:
            kinds = list(dict.fromkeys(_TYPES[type(value)] for value in _listed(node)))
            return strict | {"type": kinds if len(kinds) > 1 else kinds[0]}
        if "array" in node["type"]:
            strict["items"] = self._part(node["items"])
        if "object" in node["type"]:
            strict |= self._closed(node)
        return strict

    def _closed(self, node: Mapping[str, Any]) -> dict[str, Any]:
        fields, required = node.get("properties"), set(node.get("required") or ())
        if not fields or node.get("additionalProperties") not in (None, False) or not required <= fields.keys():
            raise _NotStrict
        strict = {}
        for name, field in fields.items():
            strict[name] = self._part(field)
            if name not in required and not self._takes_null(field):
                self.has_left_out = True
                strict[name] = {"anyOf": [strict[name], _NULL]} | ({LEFT_OUT: True} if self._is_marked else {})
        return {"properties": strict, "required": list(fields), "additionalProperties": False}

    def _takes_null(self, field: Mapping[str, Any]) -> bool:
        parts, followed = [field], set()
        for node in map(_respelled, parts):
            if node.get("nullable") is True:
                return True
            if "$ref" in node:
                parts += [] if node["$ref"] in followed else [self._resolved(node["$ref"])]
                followed.add(node["$ref"])
            elif "anyOf" in node:
                parts += node["anyOf"]
            elif "null" in node.get("type", "null") and None in (_listed(node) or [None]):
                return True
        return False

    def _reference(self, reference: str) -> str:
        """A strict schema keeps all that it refers to in `$defs`."""
        if reference not in self._names:
            name = re.sub(r"\W", "_", reference.rpartition("/")[2], flags=re.ASCII)
            while name in self._definitions:
                name += "_"
            self._names[reference], self._definitions[name] = name, None
            self._definitions[name] = self._part(self._resolved(reference))
        return f"#/$defs/{self._names[reference]}"

    def _resolved(self, reference: str) -> Any:
        start, *steps = unquote(reference).split("/")
        if start != "#":
            raise _NotStrict
        node: Any = self._root
        for step in steps:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
        return node


def _respelled(node: Mapping[str, Any]) -> dict[str, Any]:
    """Without the keywords that a strict schema has other words for."""
    plain = dict(node.items())
    if "discriminator" in plain and "oneOf" in plain and "anyOf" not in plain:  # No value fits two of these choices.
        plain["anyOf"] = plain.pop("oneOf")
    if len(plain.get("allOf") or ()) == 1 and not plain.keys() & _SHAPING:
        (only,) = plain.pop("allOf")
        return plain | _respelled(only)
    return plain


def _listed(node: Mapping[str, Any]) -> list[Any]:
    return [node["const"]] if "const" in node else list(node.get("enum") or ())
