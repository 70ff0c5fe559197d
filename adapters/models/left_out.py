"""Taking out of a reply the nulls that only stand for a field that is left out. All else stays as it was written."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from consensus.answers import reasoning
from consensus.answers.canonical import Unreadable
from consensus.answers.size import MAX_VALUES, has_too_many_values

LEFT_OUT = "x-null-is-left-out"  # Marks such a field in a strict schema.

Node = Mapping[str, Any]


class _Numeral(str):
    """A number with every digit that it was written with."""


def without_left_out(reply: str, marked: Node) -> str:
    """A reply that is not exactly JSON was not held to the schema, and goes to the reader as it is."""
    if "null" not in reply or has_too_many_values(reply.encode(errors="replace"), MAX_VALUES):
        return reply
    with suppress(Unreadable, ValueError, RecursionError):
        before, written, after = reply.rpartition(reasoning.visible(reply))
        data = json.loads(written, parse_int=_Numeral, parse_float=_Numeral, object_pairs_hook=_without_repeats)
        return before + _rewritten(data, [marked], marked.get("$defs", {})) + after
    return reply


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a field has two values")
    return fields


def _rewritten(value: Any, nodes: list[Node], definitions: Node) -> str:
    """`nodes` are the parts of the schema that `value` may have been written for."""
    if isinstance(value, list):
        items = [node["items"] for node in _choices(nodes, definitions) if "items" in node]
        return "[" + ", ".join(_rewritten(item, items, definitions) for item in value) + "]"
    if not isinstance(value, dict):
        return value if isinstance(value, _Numeral) else json.dumps(value, ensure_ascii=False)
    objects = [node["properties"] for node in _choices(nodes, definitions) if _may_fit(value, node)]
    objects = [fields for fields in objects if len(fields) == len(value)] or objects
    kept = []
    for name, item in value.items():
        inner = [fields[name] for fields in objects]
        is_left_out = item is None and inner and all(LEFT_OUT in node for node in inner)
        if not is_left_out:
            kept.append(f"{json.dumps(name, ensure_ascii=False)}: {_rewritten(item, inner, definitions)}")
    return "{" + ", ".join(kept) + "}"


def _choices(nodes: list[Node], definitions: Node) -> list[Node]:
    found: dict[int, Node] = {}
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if id(node) not in found:
            found[id(node)] = node
            pending += [definitions[node["$ref"].rpartition("/")[2]]] if "$ref" in node else node.get("anyOf", ())
    return list(found.values())


def _may_fit(value: dict[str, Any], node: Node) -> bool:
    """By its names and by any field that tags it, which is what tells the choices of a union apart."""
    fields = node.get("properties")
    if fields is None or not value.keys() <= fields.keys():
        return False
    for name, item in value.items():
        allowed = [fields[name]["const"]] if "const" in fields[name] else fields[name].get("enum")
        if allowed is not None and type(item) is str and item not in allowed:
            return False
    return True
