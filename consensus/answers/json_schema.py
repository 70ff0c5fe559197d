"""Answers given as a JSON Schema.

A schema may come from a stranger. Nothing here fetches a URL or unfolds a reference, patterns run on a linear-time
engine, and checking a value stops after a number of steps in proportion to that value.
"""

import json
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from consensus.answers import effort, patterns, scan
from consensus.answers.canonical import Unreadable, bounded, exact_key, storable
from consensus.answers.objects import StructuredReader
from consensus.answers.size import MAX_NESTING

MAX_PARTS = 20_000
MAX_DEPTH = 200  # Parts of the schema that apply within one another.
MAX_PATTERNS_SIZE = 50_000
BASE_STEPS, STEPS_PER_BYTE = 50_000, 2

_UNSUPPORTED = ("unevaluatedItems", "unevaluatedProperties", "$dynamicRef", "$recursiveRef", "dependencies")
_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "null": (type(None),),
}
_BOUNDS: dict[str, Callable[[Any, Any], bool]] = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
    "multipleOf": lambda value, unit: Fraction(str(value)) % Fraction(str(unit)) == 0,
}
_SIZES: dict[type, str] = {str: "Length", list: "Items", dict: "Properties"}
_SHAPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems", "enum", "required"), (list,)),
    **dict.fromkeys(("properties", "patternProperties", "dependentSchemas", "dependentRequired", "$defs"), (dict,)),
    **dict.fromkeys(("$ref", "pattern"), (str,)),
    **dict.fromkeys(_BOUNDS, (int, float)),
    **{end + noun: (int, float) for end in ("min", "max") for noun in (*_SIZES.values(), "Contains")},
    "type": (str, list),
}
_NUMERAL = re.compile(r"-?\d{1,100}(?:\.\d{1,100})?(?:[eE][+-]?\d{1,2})?", re.ASCII)

Node = dict[str, Any] | bool


def _refuse_constant(name: str) -> None:
    raise ValueError(f"The JSON Schema holds {name}, which is no JSON number. Write a finite one, or leave it out.")


class Schema:
    """A checked JSON Schema. One that is malformed or too large raises `ValueError`."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        self._parts: dict[int, Node] = {}  # By the identity of the part as written.
        self._in_place: set[int] = set()
        self._later: list[tuple[Any, dict[Any, Any] | list[Any], Any]] = []
        self.patterns_size = 0
        try:
            self._written = json.loads(json.dumps(dict(root)), parse_constant=_refuse_constant)
            self.root = self._part(self._written)
            while self._later:
                written, holder, key = self._later.pop()
                holder[key] = self._part(written)
        except (TypeError, RecursionError, Unreadable) as error:
            raise ValueError(f"The JSON Schema is malformed, or nested too deeply: {str(error)[:200]}.") from None

    @cached_property
    def fields(self) -> list[str]:
        """The names that the outermost object declares, in whichever part."""
        parts, seen, names = [self.root], set(), {}
        for part in parts:
            if isinstance(part, dict) and id(part) not in seen:
                seen.add(id(part))
                names.update(part.get("properties", {}))
                parts += [inner for word in ("allOf", "anyOf", "oneOf") for inner in part.get(word, ())]
        return list(names)

    def read(self, data: object, *, one_of: int = 1) -> Any:
        """`data` as plain JSON that fits, or raise `Unreadable`. A number or a list in quotes is read as such.

        A value that is `one_of` several in a reply gets its share of the steps.
        """
        value = _plain(data, 0)
        check = _Check(BASE_STEPS // one_of + STEPS_PER_BYTE * len(written := json.dumps(value)))
        try:
            value = check.read(self.root, value, (), 0, True)
            if json.dumps(value) != written:  # What one part of the schema respelled must still suit the others.
                check.read(self.root, value, (), 0, False)
        except _Misfit as misfit:
            where = ".".join(map(str, misfit.path))[:100] or "answer"
            raise Unreadable(f"the answer does not fit the schema ({where}: {misfit.problem[:200]})") from None
        return value

    def _part(self, written: Any) -> Node:
        """A copy that holds the parts it refers to. Those that apply to an inner value are linked in later."""
        if isinstance(written, bool):
            return written
        if not isinstance(written, dict):
            raise TypeError(f"{written!r:.40} stands where a schema should")
        if id(written) in self._in_place:
            raise ValueError("The JSON Schema refers to itself in a circle. Put the $ref inside a property or item.")
        if id(written) in self._parts:
            return self._parts[id(written)]
        if len(self._parts) >= MAX_PARTS:
            raise ValueError(f"The JSON Schema has over {MAX_PARTS:,} parts. Simplify it.")
        node = self._parts[id(written)] = _checked(written)
        self._in_place.add(id(written))
        if "$ref" in node:
            node["allOf"] = [self._resolve(node["$ref"]), *node.get("allOf", ())]
        for holder, key in _places(
            node, ("not", "if", "then", "else"), ("allOf", "anyOf", "oneOf", "dependentSchemas")
        ):
            holder[key] = self._part(holder[key])
        self._in_place.remove(id(written))
        inner = ("items", "contains", "additionalProperties", "propertyNames")
        for holder, key in _places(node, inner, ("prefixItems", "properties", "patternProperties")):
            self._later.append((holder[key], holder, key))
        if "pattern" in node:
            node["pattern"] = self._pattern(node["pattern"])
        node["by_pattern"] = {name: self._pattern(name) for name in node.get("patternProperties", ())}
        if not all(matches for _, matches, _ in node["by_pattern"].values()):
            raise ValueError("The JSON Schema's patternProperties must do without look-around and vast repeats.")
        return node

    def _pattern(self, pattern: str) -> tuple[str, Callable[[str], bool] | None, int]:
        size = patterns.size_of(pattern)
        self.patterns_size += 20 + (size if size <= patterns.MAX_PATTERN_SIZE else len(pattern))
        if self.patterns_size > MAX_PATTERNS_SIZE:
            raise ValueError("The JSON Schema's patterns are too large. Use maxLength in place of long repeats.")
        return pattern, patterns.matcher(pattern), size

    def _resolve(self, ref: str) -> Any:
        if ref != "#" and not ref.startswith("#/"):
            raise ValueError(f"The JSON Schema refers to {ref[:100]!r}, which is never fetched. Move it into $defs.")
        node = self._written
        try:
            for part in unquote(ref).split("/")[1:]:
                node = node[int(part) if isinstance(node, list) else part.replace("~1", "/").replace("~0", "~")]
        except (LookupError, ValueError):
            raise ValueError(f"The JSON Schema refers to {ref[:100]!r}, which it does not define.") from None
        return node


def _checked(written: dict[str, Any]) -> dict[str, Any]:
    """One part's own keywords, in today's spelling. Some clients write null for a keyword that they leave out."""
    node = {word: item for word, item in written.items() if item is not None or word in ("const", "default")}
    if unsupported := [word for word in _UNSUPPORTED if word in node]:
        raise ValueError(f"The JSON Schema keyword {unsupported[0]!r} is not supported. Use anyOf, or remove it.")
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.get("additionalItems", True)
    for word, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(word), bool) and node.pop(word) and bound in node:
            node[word] = node.pop(bound)
    for word, item in node.items():
        if word in _SHAPES and (type(item) not in _SHAPES[word] or (word == "multipleOf" and item <= 0)):
            raise TypeError(f"{word} cannot be {item!r:.40}")
    for names in (node.get("required", []), *node.get("dependentRequired", {}).values()):
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise TypeError("what is required must be a list of names")
    kinds = node.get("type", [])
    node["type"] = dict.fromkeys([kinds] if isinstance(kinds, str) else kinds)
    if unknown := [kind for kind in node["type"] if kind not in _TYPES]:
        raise ValueError(
            f"{unknown[0]!r:.40} is not a JSON Schema type. Use object, array, string, number or the like."
        )
    node["lists"] = [
        dict.fromkeys(map(exact_key, allowed))
        for allowed in (node.get("enum"), [node["const"]] if "const" in node else None)
        if allowed is not None
    ]
    return node


def _places(node: dict[str, Any], single: tuple[str, ...], several: tuple[str, ...]) -> Iterator[tuple[Any, Any]]:
    """Where `node` holds other schemas, as a container of its own and a key."""
    yield from ((node, word) for word in single if word in node)
    for word in several:
        if word in node:
            holder = node[word] = node[word].copy()
            yield from ((holder, key) for key in (holder if isinstance(holder, dict) else range(len(holder))))


def _plain(data: object, depth: int) -> Any:
    """JSON data in which a whole number is an `int`, however it was spelled."""
    if depth > MAX_NESTING:
        raise Unreadable(f"the JSON is nested more than {MAX_NESTING} deep")
    match data:
        case None | bool():
            return data
        case str():
            return storable(data)
        case int() | float() | Decimal():
            exact = bounded(data)
            rounded = exact if exact == exact.to_integral_value() else bounded(float(exact))
            return int(rounded) if rounded == rounded.to_integral_value() else float(rounded)
        case Mapping():
            return {storable(str(name)): _plain(item, depth + 1) for name, item in data.items()}
        case list() | tuple():
            return [_plain(item, depth + 1) for item in data]
    raise Unreadable(f"a {type(data).__name__} is not JSON data")


class _Object(dict[str, Any]):
    """An object as it was written, which knows the defaults of the fields that it leaves out."""

    defaults: dict[str, Any]


def with_defaults(value: Any) -> Any:
    """What `Schema.read` returned, with every default filled in."""
    if isinstance(value, dict):
        return {name: with_defaults(item) for name, item in value.items()} | getattr(value, "defaults", {})
    return [with_defaults(item) for item in value] if isinstance(value, list) else value


Path = tuple[str | int, ...]


class _Misfit(Exception):
    def __init__(self, path: Path, problem: str) -> None:
        self.path, self.problem = path, problem


class _Check:
    """One value's walk through a schema. Only a `lenient` walk respells numbers and notes defaults."""

    def __init__(self, steps: int) -> None:
        self._steps = steps

    def _spend(self, steps: int, depth: int = 0) -> None:
        effort.spend(steps)
        self._steps -= steps
        if self._steps < 0 or depth > MAX_DEPTH:
            raise Unreadable("checking the answer takes too many steps; the answer or the schema must be simpler")

    def _misfit(self, node: Node, value: Any, path: Path, depth: int) -> _Misfit | None:
        try:
            self.read(node, value, path, depth, False)
        except _Misfit as misfit:
            return misfit.with_traceback(None)
        return None

    def _key(self, value: Any) -> str:
        key = exact_key(value)
        self._spend(len(key) // 4)
        return key

    def _matches(self, pattern: tuple[str, Callable[[str], bool] | None, int], text: str) -> bool:
        _, matches, size = pattern
        if matches is not None:
            self._spend(1 + size * len(text) // 1000)
        return matches is None or matches(text)

    def read(self, node: Node, value: Any, path: Path, depth: int, lenient: bool) -> Any:
        self._spend(1, depth := depth + 1)
        if isinstance(node, bool):
            if not node:
                raise _Misfit(path, "it is not allowed here")
            return value
        if value is None and node.get("nullable"):
            return None
        if node["type"] and not _is_of(node["type"], value):
            if lenient and isinstance(value, str) and _NUMERAL.fullmatch(value):
                value = _plain(Decimal(value), 0)
                self._spend(len(str(value)) // 2)
            elif lenient and isinstance(value, str) and (container := scan.container_in(value)) is not None:
                self._spend(len(value) // 2)
                value = _plain(container, len(path))
            if not _is_of(node["type"], value):
                raise _Misfit(path, f"its type must be {' or '.join(node['type'])}")
        value = self._combined(node, value, path, depth, lenient)
        for allowed in node["lists"]:
            if self._key(value) not in allowed:
                raise _Misfit(path, "use " + " or ".join(key[:50] for key, _ in zip(allowed, range(20), strict=False)))
        if noun := _SIZES.get(dict if isinstance(value, dict) else type(value)):
            for word, holds in ((f"min{noun}", operator.ge), (f"max{noun}", operator.le)):
                if word in node and not holds(len(value), node[word]):
                    raise _Misfit(path, f"it must respect {word} {node[word]}")
        if isinstance(value, dict):
            return self._object(node, value, path, depth, lenient)
        if isinstance(value, list):
            return self._array(node, value, path, depth, lenient)
        if isinstance(value, str) and "pattern" in node and not self._matches(node["pattern"], value):
            raise _Misfit(path, f"it must match {node['pattern'][0][:200]}")
        if type(value) in (int, float):
            for word, holds in _BOUNDS.items():
                if word in node and not holds(value, node[word]):
                    raise _Misfit(path, f"it must respect {word} {node[word]}")
        return value

    def _combined(self, node: dict[str, Any], value: Any, path: Path, depth: int, lenient: bool) -> Any:
        for part in node.get("allOf", ()):
            value = self.read(part, value, path, depth, lenient)
        for word in ("anyOf", "oneOf"):
            if word in node:
                value = self._chosen(node[word], word == "oneOf", value, path, depth, lenient)
        if "not" in node and not self._misfit(node["not"], value, path, depth):
            raise _Misfit(path, "that value is ruled out")
        if "if" in node:
            branch = "else" if self._misfit(node["if"], value, path, depth) else "then"
            value = self.read(node.get(branch, True), value, path, depth, lenient)
        return value

    def _chosen(self, choices: list[Node], only: bool, value: Any, path: Path, depth: int, lenient: bool) -> Any:
        """A choice that fits as written wins over one that needs a number respelled."""
        fitting, deepest = [], _Misfit(path, "it fits none of the choices")
        for choice in choices:
            if misfit := self._misfit(choice, value, path, depth):
                deepest = max(deepest, misfit, key=lambda found: len(found.path))
            else:
                fitting.append(choice)
                if not only:
                    break
        if len(fitting) > 1:
            raise _Misfit(path, "it must fit only one of the choices")
        if fitting and not lenient:
            return value
        for choice in (fitting or choices) if lenient else ():
            try:
                return self.read(choice, value, path, depth, True)
            except _Misfit:
                continue
        raise deepest

    def _object(self, node: dict[str, Any], value: dict[str, Any], path: Path, depth: int, lenient: bool) -> Any:
        properties, required = node.get("properties", {}), node.get("required", [])
        for name in value:
            required = required + more if (more := node.get("dependentRequired", {}).get(name)) else required
            self._spend(len(required) if more else 0)
        self._spend((len(required) + len(properties)) // 8)
        if (missing := next((name for name in required if name not in value), None)) is not None:
            raise _Misfit((*path, missing), "it is required")
        found = _Object()
        found.defaults = dict(getattr(value, "defaults", {}))
        for name, item in value.items():
            if "propertyNames" in node:
                self.read(node["propertyNames"], name, (*path, name), depth, False)
            if name in node.get("dependentSchemas", ()):
                self.read(node["dependentSchemas"][name], value, path, depth, False)
            parts = [properties[name]] if name in properties else []
            parts += [node["patternProperties"][key] for key, p in node["by_pattern"].items() if self._matches(p, name)]
            for part in parts or [node.get("additionalProperties", True)]:
                item = found[name] = self.read(part, item, (*path, name), depth, lenient)
        for name, part in properties.items() if lenient else ():
            if name not in value and isinstance(part, dict) and "default" in part:
                default = _plain(json.loads(self._key(part["default"])), 0)
                if not self._misfit(part, default, path, depth):
                    found.defaults[name] = default
        return found

    def _array(self, node: dict[str, Any], value: list[Any], path: Path, depth: int, lenient: bool) -> Any:
        first, rest = node.get("prefixItems", ()), node.get("items", True)
        items = [
            self.read(first[place] if place < len(first) else rest, item, (*path, place), depth, lenient)
            for place, item in enumerate(value)
        ]
        if node.get("uniqueItems") and len(set(map(self._key, items))) < len(items):
            raise _Misfit(path, "an item is repeated")
        if "contains" in node:
            count = sum(not self._misfit(node["contains"], item, path, depth) for item in items)
            if not node.get("minContains", 1) <= count <= node.get("maxContains", count):
                raise _Misfit(path, "too few or too many items fit what it must contain")
        return items


class PartChecker:
    """Checks one part of an answer after another, all on the steps that an answer of `size` bytes may take."""

    def __init__(self, size: int) -> None:
        self._check = _Check(BASE_STEPS + STEPS_PER_BYTE * size)

    def read(self, nodes: Iterable[Node], data: object) -> Any:
        value = _plain(data, 0)
        try:
            for node in nodes:
                value = self._check.read(node, value, (), 0, True)
        except _Misfit as misfit:
            raise Unreadable(misfit.problem) from None
        return with_defaults(value)


def _is_of(kinds: Mapping[str, None], value: Any) -> bool:
    exact = dict if isinstance(value, dict) else type(value)
    return any(exact in _TYPES[kind] for kind in kinds)


class SchemaReader(StructuredReader[Any]):
    """Values are plain JSON data, with defaults filled in."""

    is_quick = True

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._checked = Schema(schema)
        self._set_schema({word: item for word, item in schema.items() if item is not None or word == "const"})
        self.fields, self.root = list(self._properties), self._checked.root

    def from_data(self, data: object) -> Any:
        self._check_known(data)
        return with_defaults(self._checked.read(data))

    def load(self, stored: str) -> Any:
        return json.loads(stored)

    @cached_property
    def reply_schema(self) -> dict[str, Any]:
        """The answer's schema moves inside the reply's, so references into it must follow."""
        moved = re.sub(r'("\$ref": "#)(?!/\$defs/)', r"\1/properties/answer", json.dumps(super().reply_schema))
        return dict(json.loads(moved))
