"""A schema taken apart: each part in the spelling of 2020-12, and linked to the parts that it refers to."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from consensus.answers.grammar import either
from consensus.answers.schemas.references import References

MAX_PARTS = 20_000
MAX_IN_PLACE = 100  # Parts that apply to one value, each within the last.

# The keywords that hold schemas: one, or a list or an object of them.
ONE_IN_PLACE = ("not", "if", "then", "else")
MANY_IN_PLACE = ("allOf", "anyOf", "oneOf", "dependentSchemas")
ONE_INSIDE = ("items", "contains", "additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties")
MANY_INSIDE = ("prefixItems", "properties", "patternProperties")
APPLICATORS = frozenset((*ONE_IN_PLACE, *MANY_IN_PLACE, *ONE_INSIDE, *MANY_INSIDE))

TYPES = frozenset(("object", "array", "string", "number", "integer", "boolean", "null"))
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = [end + noun for end in ("min", "max") for noun in ("Length", "Items", "Properties", "Contains")]
# Every keyword that bears on a value, and what it may hold. Any other is a note for a reader.
_SHAPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys((*ONE_IN_PLACE, *ONE_INSIDE), (dict, bool)),
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems", "enum", "required"), (list,)),
    **dict.fromkeys(("properties", "patternProperties", "dependentSchemas", "dependentRequired"), (dict,)),
    **dict.fromkeys(("$ref", "$dynamicRef", "pattern", "format"), (str,)),
    **dict.fromkeys((*_BOUNDS, *_COUNTS), (int, float)),
    **dict.fromkeys(("uniqueItems", "nullable"), (bool,)),
    "type": (str, list),
}
_ANY_VALUE = ("const", "default")
_OTHER_ESCAPES = {r"\Z": "$", r"\<": r"\x3c", r"\>": r"\x3e"}
_CLASS_BEFORE_HYPHEN = r"(?P<class>[dDwWsS])-(?!\])"
# In a schema's pattern. Examples: r"[\w-.]", r"\Z"
_ESCAPE = re.compile(r"\\" + either(_CLASS_BEFORE_HYPHEN, "."), re.S)


@dataclass(eq=False, slots=True)
class Subschema:
    number: int
    words: dict[str, Any]  # Where a keyword holds schemas, they are `Node`s.
    name_checks: list["Node"] = field(default_factory=list)  # For each of its `patternProperties`.
    height: int = 0  # Of the parts that apply in place. It is 0 until they are linked.


Node = Subschema | bool


class Parts:
    """`all` the parts that the `root` reaches. A schema that is malformed or too large raises `ValueError`."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.all: list[Subschema] = []
        self._by_identity: dict[int, Subschema] = {}
        try:
            written = json.loads(json.dumps(dict(schema)), parse_float=_number, parse_constant=_refuse_constant)
            self._references = References(written, _inner_schemas)
            self.root = self._part(written)
            for part in self.all:
                self._link_inside(part)
        except (TypeError, RecursionError) as error:
            raise ValueError(f"The JSON Schema is malformed, or nested too deeply: {str(error)[:200]}.") from None
        self._check_unevaluated()

    def _check_unevaluated(self) -> None:
        """For each such keyword, the library makes its own copy of all that applies beside it."""
        copied = 0
        for part in self.all:
            if "unevaluatedProperties" in part.words or "unevaluatedItems" in part.words:
                copied += sum(1 + len(inner.words.get("properties", ())) for inner in all_in_place([part]))
            if copied > MAX_PARTS:
                raise ValueError("The JSON Schema leans too much on unevaluatedProperties. Use additionalProperties.")

    def _new(self, words: dict[str, Any]) -> Subschema:
        if len(self.all) >= MAX_PARTS:
            raise ValueError(f"The JSON Schema has over {MAX_PARTS:,} parts. Simplify it.")
        self.all.append(Subschema(len(self.all), words))
        return self.all[-1]

    def _part(self, written: Any) -> Node:
        if isinstance(written, bool):
            return written
        if not isinstance(written, dict):
            raise TypeError(f"{written!r:.40} stands where a schema should")
        if known := self._by_identity.get(id(written)):
            if not known.height:
                raise ValueError("The JSON Schema refers to itself in a circle. Put the $ref in a property or item.")
            return known
        part = self._by_identity[id(written)] = self._new(_own_words(written))
        words = part.words
        for word in ("$ref", "$dynamicRef"):
            is_left_to_the_library = word == "$ref" and self._references.is_to_a_metaschema(words.get(word, ""))
            if word in words and not is_left_to_the_library:
                target = self._references.target(written, words.pop(word), is_dynamic=word == "$dynamicRef")
                words["allOf"] = [target, *words.get("allOf", ())]
        words.update(mapped(words, (*ONE_IN_PLACE, *MANY_IN_PLACE), self._part))
        part.height = 1 + max((inner.height for inner in _in_place(part)), default=0)
        if part.height > MAX_IN_PLACE:
            raise TypeError(f"over {MAX_IN_PLACE} parts apply within one another")
        return part

    def _link_inside(self, part: Subschema) -> None:
        part.words.update(mapped(part.words, (*ONE_INSIDE, *MANY_INSIDE), self._part))
        part.name_checks = [self._new({"pattern": pattern}) for pattern in part.words.get("patternProperties", ())]


def mapped(words: Mapping[str, Any], wanted: tuple[str, ...], change: Callable[[Any], Any]) -> dict[str, Any]:
    """The `wanted` keywords, with each schema that they hold changed."""
    changed: dict[str, Any] = {}
    for word in filter(words.__contains__, wanted):
        held = words[word]
        if word in ONE_IN_PLACE or word in ONE_INSIDE:
            changed[word] = change(held)
        elif isinstance(held, dict):
            changed[word] = {name: change(inner) for name, inner in held.items()}
        else:
            changed[word] = list(map(change, held))
    return changed


def _in_place(part: Subschema) -> list[Subschema]:
    """The parts that are applied to the same value as `part`."""
    found: list[Node] = []
    mapped(part.words, (*ONE_IN_PLACE, *MANY_IN_PLACE), found.append)
    return [node for node in found if isinstance(node, Subschema)]


def all_in_place(outer: Iterable[Subschema]) -> list[Subschema]:
    """`outer` and every part that may be applied to the same value, also as a choice or under a condition."""
    parts = list(outer)
    seen = set(parts)
    for part in parts:
        for inner in _in_place(part):
            if inner not in seen:
                seen.add(inner)
                parts.append(inner)
    return parts


def _inner_schemas(written: dict[str, Any]) -> Iterator[Any]:
    for word, held in written.items():
        if word in (*MANY_IN_PLACE, *MANY_INSIDE, "$defs", "definitions", "dependencies") and isinstance(held, dict):
            yield from held.values()
        elif word in APPLICATORS or word == "additionalItems":
            yield from held if isinstance(held, list) else [held]


def _number(written: str) -> int | float:
    """A whole number is an `int`, as it is in an answer."""
    return int(Decimal(written)) if float(written).is_integer() else float(written)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"The JSON Schema holds {name}, which is no JSON number. Write a finite one, or leave it out.")


def _own_words(written: dict[str, Any]) -> dict[str, Any]:
    """The keywords that bear on a value, checked, and each in one spelling."""
    # Some clients write null for a keyword that they leave out.
    words = {word: item for word, item in written.items() if item is not None or word in _ANY_VALUE}
    _respell_older_drafts(words)
    words = {word: item for word, item in words.items() if word in _SHAPES or word in _ANY_VALUE}
    _check_shapes(words)
    _respell_names(words)
    _respell_patterns(words)
    for word in ("type", "allOf", "prefixItems"):
        if words.get(word) == []:
            del words[word]
    return words


def _check_shapes(words: dict[str, Any]) -> None:
    for word, item in words.items():
        if word in _SHAPES and type(item) not in _SHAPES[word]:
            raise TypeError(f"{word} cannot be {item!r:.40}")


def _respell_names(words: dict[str, Any]) -> None:
    """The types and the required fields become lists with no repeats."""
    if isinstance(words.get("type"), str):
        words["type"] = [words["type"]]
    for word in ("type", "required"):
        if word in words:
            words[word] = list(dict.fromkeys(words[word]))
    for kind in words.get("type", ()):
        if kind not in TYPES:
            raise ValueError(f"{kind!r:.40} is not a JSON Schema type. Use object, array, string or the like.")


def _respell_patterns(words: dict[str, Any]) -> None:
    if "pattern" in words:
        words["pattern"] = _portable(words["pattern"])
    if by_pattern := words.get("patternProperties"):
        words["patternProperties"] = {_portable(pattern): inner for pattern, inner in by_pattern.items()}
        if len(words["patternProperties"]) < len(by_pattern):
            raise TypeError("patternProperties has one pattern twice")


def _respell_older_drafts(words: dict[str, Any]) -> None:
    if "$recursiveRef" in words:
        raise ValueError("The JSON Schema keyword '$recursiveRef' is not supported. Use $ref.")
    if isinstance(words.get("items"), list):
        words["prefixItems"] = words["items"]
        words["items"] = words.get("additionalItems", True)
    for word, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(words.get(word), bool):
            is_exclusive = words.pop(word)
            if is_exclusive and bound in words:
                words[word] = words.pop(bound)
    _respell_dependencies(words)


def _respell_dependencies(words: dict[str, Any]) -> None:
    dependencies = words.get("dependencies", {})
    if not isinstance(dependencies, dict):
        raise TypeError(f"dependencies cannot be {dependencies!r:.40}")
    if not dependencies:
        return
    if "dependentRequired" in words or "dependentSchemas" in words:
        raise TypeError("dependencies stands beside the keywords that replace it")
    required = {name: needed for name, needed in dependencies.items() if isinstance(needed, list)}
    words["dependentRequired"] = required
    words["dependentSchemas"] = {name: needed for name, needed in dependencies.items() if name not in required}


def _portable(pattern: str) -> str:
    r"""With the spellings that the library reads otherwise than other engines, such as the hyphen of `[\w-.]`."""

    def respelled(escape: re.Match[str]) -> str:
        if escape["class"]:
            return "\\" + escape["class"] + r"\-"
        return _OTHER_ESCAPES.get(escape[0], escape[0])

    return _ESCAPE.sub(respelled, pattern)
