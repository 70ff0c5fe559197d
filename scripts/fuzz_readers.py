"""Fuzz the reply reader and the checking of schemas, for crashes and for slow inputs.

A reply is a few tokens, of which one stretch may be repeated until it fills `--chars`. A schema is made up at random.
Anything but a ballot or `Unreadable` is a crash.
"""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import BaseModel

from consensus import Choice, Estimate, Fact, Fields, Text
from consensus.answers.canonical import Unreadable
from consensus.answers.json_schema import Schema
from consensus.answers.kinds import reader_for
from consensus.protocols.deliberation.facts import SentenceReader, TypedReader
from consensus.protocols.econ.readers import CommitmentReader, StrategyReader
from consensus.protocols.text.readers import ReviewReader
from consensus.protocols.tool_calls.readers import ActReader, FormatReader, Shape, Toolbox

TOKENS = (
    *'{}[]",:\\<>*_`$ \n\t.-/=()?1a',
    *(
        '{"answer": ',
        '{"answer": "',
        '{"answer": [',
        '"answer"',
        '{"a":',
        '{"a":1}',
        '{"',
        '"}',
        "]}",
        "[],",
        "{},",
        '"",',
    ),
    *(
        "1e399,",
        "1e-399,",
        '"1e99",',
        "1e999999999999999999999",
        "NaN",
        "-Infinity",
        "null,",
        "true",
        "9" * 50,
        "1,000",
        "1/3",
    ),
    *(
        "\u0301",
        "\u0316",
        "\u0f73",
        "\u1161",
        "ß",
        "\ufb03",
        "\ud800",
        "\\ud800",
        "\\u0301",
        "\x00",
        "\u2028",
        "\U0001f600",
        "٣",
        "²",
    ),
    *(
        "Answer: ",
        "the answer is ",
        "\\boxed{",
        "\\frac{1}{0}",
        "<think>",
        "</think>",
        "```",
        "```json\n",
        "\n\nQuestion:",
    ),
    *(
        "refund",
        "deny",
        " or ",
        " is better",
        "million",
        '"1,5 mg",',
        '"N/A",',
        '{"A": 1},',
        "approve",
        '{"tool_calls": [',
        '{"name": "t", "arguments": ',
        '{"items": [',
    ),
)
KEYWORDS: dict[str, Callable[[random.Random, Callable[[], Any]], Any]] = {
    "type": lambda rng, _: rng.choice(["object", "array", "string", "number", "integer", ["null", "number"], 7]),
    **dict.fromkeys(("items", "not", "if", "then", "contains", "additionalProperties"), lambda _, part: part()),
    **dict.fromkeys(("anyOf", "oneOf", "allOf", "prefixItems"), lambda rng, part: [part() for _ in range(3)]),
    **dict.fromkeys(("properties", "patternProperties", "dependentSchemas"), lambda _, part: {"a": part()}),
    **dict.fromkeys(("minimum", "multipleOf", "maxItems"), lambda rng, _: rng.choice([0, 3, 1e-300, 1e308, 10**400])),
    **dict.fromkeys(("const", "default", "enum"), lambda rng, _: rng.choice([[1, "a", [[]]], [1e308], {"a": 1}, None])),
    "$ref": lambda rng, _: rng.choice(["#", "#/items", "#/properties/a", "#/type/0", "#/minimum/x"]),
    "pattern": lambda rng, _: rng.choice(["(a*)*b", "\\w{30}$", "(?=a)", "(?=.*x)a", "[", "(.|\\s){200}x"]),
    **dict.fromkeys(("unevaluatedItems", "unevaluatedProperties", "propertyNames"), lambda _, part: part()),
    "format": lambda rng, _: rng.choice(["date", "iso-time", "int32", "regex", "path"]),
    "dependencies": lambda rng, part: {"a": rng.choice([["b"], part(), 1])},
    "required": lambda *_: ["a"],
    "uniqueItems": lambda *_: True,
}


class Order(BaseModel):
    items: list[Decimal | str | dict[str, Any]] = []
    a: Any = None
    when: datetime | list[datetime | float | None] | None = None


def fixed_readers() -> dict[str, Any]:
    kinds = {
        "label": Choice(["refund", "deny"]),
        "bool": bool,
        "int": int,
        "decimal": Decimal,
        "str": str,
        "text": Text(),
    }
    kinds |= {"estimate": Estimate(0, 9, step=0.1), "model": Order, "floats": list[float], "set": set[Decimal]}
    kinds |= {"fields": Fields(Order)}
    readers = {name: reader_for(kind) for name, kind in kinds.items()}
    return readers | {
        "review": ReviewReader(2),
        "sentences": SentenceReader(50, ["It rains.", "The bridge is shut."], told=["It rains."]),
        "facts": TypedReader({"a": Fact("sum"), "items": Fact("owner", list[str], owner="s")}, "s"),
        "strategy": StrategyReader(),
        "commitment": CommitmentReader(readers["str"], 2),
    }


def random_schema(rng: random.Random, depth: int = 0) -> Any:
    if depth > 2 or rng.random() < 0.15 * depth:
        return rng.choice([True, {}, {"$ref": "#"}, {"type": "number"}])
    words = rng.sample(list(KEYWORDS), rng.randint(1, 3))
    return {word: KEYWORDS[word](rng, lambda: random_schema(rng, depth + 1)) for word in words}


def schema_readers(schema: Any) -> dict[str, Any]:
    try:
        shape = Shape(Schema(schema), None)
    except ValueError:
        return {}
    tools = ActReader(Toolbox({"t": shape}, required=False, parallel=True), reader_for(str))
    return {"schema": reader_for(schema), "format": FormatReader(schema, shape), "tools": tools}


class Trial(NamedTuple):
    seconds: float
    reader: str
    story: str
    crash: Exception | None


def trials(seed: int, count: int, chars: int) -> Iterator[Trial]:
    rng, fixed = random.Random(seed), fixed_readers()
    frames = [("", ""), ('{"answer": [', "1]}"), ('{"answer": "', '"}'), ('{"answer": {"a": [', "1]}}"), ("[", "1]")]
    frames.append(('{"tool_calls": [{"name": "t", "arguments": {"a": [', "1]}}]}"))
    for _ in range(count):
        head, unit, tail = ("".join(rng.choices(TOKENS, k=rng.randint(least, 3))) for least in (0, 1, 0))
        if rng.random() < 0.6:
            (head, tail), unit = rng.choice(frames), rng.choice([unit, *(t for t in TOKENS if t.endswith(","))][::3])
        times = rng.choice([1, 2, (chars - 200) // len(unit) // rng.choice([1, 1, 4])])
        reply, schema = head + unit * times + tail, random_schema(rng)
        for name, reader in rng.sample(list(fixed.items()), 3) + list(schema_readers(schema).items()):
            began, crash = time.process_time(), None
            try:
                reading = reader.read(reply)
                json.loads(reading.value), (reading.key + reading.value + reading.reason).encode()
            except Unreadable:
                pass
            except Exception as error:
                crash = error
            story = f"{head!a} + {unit!a} * {times} + {tail!a}" + f" under {schema}" * (name not in fixed)
            yield Trial(time.process_time() - began, name, story, crash)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--replies", type=int, default=2000)
    parser.add_argument("--chars", type=int, default=1_000_000)
    options = parser.parse_args()
    done = list(trials(options.seed, options.replies, options.chars))
    crashes = {(trial.reader, type(trial.crash)): trial for trial in done if trial.crash}
    for trial in [*crashes.values(), *sorted(done, key=lambda trial: -trial.seconds)[:10]]:
        print(f"{trial.seconds:6.3f} s  {trial.reader:10}  {trial.story[:400]}  {trial.crash!r:.150}")
    print(f"{len(done):,} readings, {sum(bool(trial.crash) for trial in done)} crashes")
    raise SystemExit(bool(crashes))
