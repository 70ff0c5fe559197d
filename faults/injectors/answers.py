"""What an injector can learn of the answer type from a request's schema alone."""

import itertools
import json
import math
import random
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from consensus.agent import Reply, Request
from consensus.answers.canonical import Unreadable, canonical
from consensus.answers.json_schema import SchemaReader
from consensus.answers.labels import BoolReader, LabelReader
from consensus.answers.reader import Reader
from consensus.answers.scalars import NumberReader, StringReader

_WORDS = ("amber", "basalt", "cedar", "delta", "ember", "fjord", "garnet", "heron", "indigo", "juniper")
_FORMATS = {
    "date": "2026-01-{day}",
    "time": "14:{day}:00Z",
    "date-time": "2026-01-{day}T14:30:00Z",
    "duration": "P{day}D",
    "email": "{word}@example.com",
    "uri": "https://example.com/{word}",
    "uuid": "00000000-0000-4000-8000-0000000000{day}",
    "ipv4": "192.0.2.{day}",
}
_TRIES = 64
_DEEPEST = 6


def answer_schema(request: Request) -> dict[str, Any]:
    schema = request.schema
    return {**schema.get("properties", {}).get("answer", schema), "$defs": schema.get("$defs", {})}


def written(request: Request, data: Any, reason: str) -> str:
    """JSON data as a model would send it."""
    wrapped = "answer" in request.schema.get("properties", {})
    return json.dumps({"reason": reason, "answer": data} if wrapped else data)


def stated(request: Request, reply: object) -> list[Any]:
    """The answer in `reply` as JSON data, in a list that is empty if there is none."""
    answer = reply.answer if isinstance(reply, Reply) else reply
    try:
        if not isinstance(answer, str):
            answer = written(request, to_jsonable_python(answer, fallback=str), "")
        return [json.loads(_reader(answer_schema(request)).read(answer).value)]
    except (Unreadable, ValueError):
        return []


def _reader(schema: dict[str, Any]) -> Reader[Any]:
    if "enum" in schema:
        return LabelReader(schema["enum"])
    match schema.get("type"):
        case "boolean":
            return BoolReader()
        case "integer" | "number":
            return NumberReader(float)
        case "string":
            return StringReader()
    return SchemaReader(schema)


def samples(schema: Mapping[str, Any], seed: int) -> Iterator[Any]:
    """Endless JSON data of the schema's shape. Patterns and validators are not honoured."""
    rng = random.Random(seed)
    while True:
        yield _sample(schema, schema.get("$defs", {}), rng, 0)


def unlike(request: Request, taken: list[Any], seed: int) -> Any:
    """An answer that is not in `taken`, or its last one if the type allows no other."""
    keys = {canonical(data) for data in taken}
    for data in itertools.islice(samples(answer_schema(request), seed), _TRIES):
        if canonical(data) not in keys:
            return data
    return taken[-1]


def _sample(node: Any, defs: Mapping[str, Any], rng: random.Random, depth: int) -> Any:
    if not isinstance(node, Mapping) or depth > 2 * _DEEPEST:
        return None
    if "$ref" in node:
        return _sample(defs.get(node["$ref"].rpartition("/")[2]), defs, rng, depth + 1)
    if "enum" in node or "const" in node:
        return rng.choice(node.get("enum") or [node.get("const")])
    if choices := node.get("anyOf") or node.get("oneOf") or node.get("allOf"):
        return _sample(rng.choice(choices) if depth < _DEEPEST else choices[-1], defs, rng, depth + 1)
    return _sample_by_type(node, defs, rng, depth)


def _sample_by_type(node: Mapping[str, Any], defs: Mapping[str, Any], rng: random.Random, depth: int) -> Any:
    kind = node.get("type", "object" if "properties" in node else "string")
    match kind if isinstance(kind, str) else rng.choice(kind):
        case "boolean":
            return rng.random() < 0.5
        case "integer":
            low, high = _bounds(node, 1)
            return rng.randint(math.ceil(low), max(math.ceil(low), math.floor(high)))
        case "number":
            low, high = _bounds(node, 0)
            return min(max(float(f"{rng.uniform(low, high):.4g}"), low), high)
        case "string":
            return _sample_string(node, rng)
        case "array":
            return _sample_array(node, defs, rng, depth)
        case "object":
            return {name: _sample(part, defs, rng, depth + 1) for name, part in node.get("properties", {}).items()}
    return None


def _sample_string(node: Mapping[str, Any], rng: random.Random) -> str:
    if node.get("format") in _FORMATS:
        return _FORMATS[node["format"]].format(day=rng.randint(10, 28), word=rng.choice(_WORDS))
    word = rng.choice(_WORDS).ljust(node.get("minLength", 0), "x")
    return word[: node.get("maxLength")]


def _sample_array(node: Mapping[str, Any], defs: Mapping[str, Any], rng: random.Random, depth: int) -> list[Any]:
    size = node.get("minItems", 0)
    items = node.get("items")
    labels = items.get("enum", ()) if isinstance(items, Mapping) else ()
    if size and size == len(labels):  # A ranking.
        return rng.sample(labels, size)
    if depth < _DEEPEST:
        size = max(size, 1)
    size = min(size, node.get("maxItems", size))
    return [_sample(item, defs, rng, depth + 1) for item in node.get("prefixItems", [items] * size)]


def _bounds(node: Mapping[str, Any], margin: int) -> tuple[float, float]:
    low = node["exclusiveMinimum"] + margin if "exclusiveMinimum" in node else node.get("minimum")
    high = node["exclusiveMaximum"] - margin if "exclusiveMaximum" in node else node.get("maximum")
    if low is None:
        low = 0 if high is None or high > 0 else high - 100
    return low, low + 100 if high is None else high


def changed(data: Any) -> Any:
    """JSON data of the same shape, in which every value is another."""
    if isinstance(data, dict):
        return {name: changed(item) for name, item in data.items()}
    if isinstance(data, list):
        return [changed(item) for item in data]
    if isinstance(data, str):
        if data[:1].isdecimal():  # A date or a number in quotes must stay one, or it would only fail its type.
            return f"{int(data[0]) % 8 + 1}{data[1:]}"
        return f"not {data}"
    if isinstance(data, bool):
        return not data
    return None if data is None else data + 1
