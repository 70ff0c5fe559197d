"""A stranger's JSON Schema: read as the standard says, and never slowly."""

import random
import threading
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, JsonValue

from consensus import Council, Text
from consensus.answers import effort
from consensus.answers.canonical import Unreadable
from consensus.answers.json_schema import Schema, SchemaReader, with_local_times
from consensus.protocols.tools import Chat, ToolCall


def fits(schema, value):
    try:
        return schema.read(value) == value
    except Unreadable:
        return False


def random_value(rng, depth=2):
    kind = rng.random() if depth else 1
    if kind < 0.3:
        return {name: random_value(rng, depth - 1) for name in rng.sample("abc", rng.randrange(4))}
    if kind < 0.5:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice([None, True, False, 0, 1, 2.0, 2.5, -3, "", "a", "ab"])


def random_schema(rng, depth=3):
    if depth == 0:
        return rng.random() < 0.8

    def inner():
        return random_schema(rng, depth - 1)

    makers = {
        "type": lambda: rng.sample(["object", "array", "string", "number", "integer", "boolean", "null"], 3),
        "enum": lambda: [random_value(rng, 1) for _ in range(4)],
        "const": lambda: random_value(rng, 0),
        "required": lambda: rng.sample("abc", 1),
        "dependentRequired": lambda: {"a": ["b"]},
        "pattern": lambda: rng.choice(["^a$", "b"]),
        "uniqueItems": lambda: True,
        "default": lambda: random_value(rng),
        **dict.fromkeys(["properties", "patternProperties", "dependentSchemas"], lambda: {rng.choice("ab"): inner()}),
        **dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems"], lambda: [inner(), inner()]),
        **dict.fromkeys(["not", "if", "then", "else", "items", "contains", "additionalProperties"], inner),
        **dict.fromkeys(["propertyNames", "unevaluatedProperties", "unevaluatedItems"], inner),
        **dict.fromkeys(["minimum", "exclusiveMaximum", "multipleOf", "minLength"], lambda: rng.choice([1, 2])),
        **dict.fromkeys(["maxItems", "minProperties", "maxContains"], lambda: rng.choice([1, 2])),
    }
    return {word: makers[word]() for word in rng.sample(list(makers), rng.randrange(1, 5))}


def test_it_agrees_with_the_jsonschema_package():
    twin = pytest.importorskip("jsonschema").Draft202012Validator
    rng, verdicts = random.Random(0), []
    for _ in range(600):
        written = random_schema(rng)
        schema, reference = Schema(written), twin(written)
        for value in (random_value(rng) for _ in range(8)):
            verdicts.append(reference.is_valid(value))
            assert schema.fits(value) == verdicts[-1], (written, value)
            assert verdicts[-1] or not fits(schema, value), (written, value)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


class Card(BaseModel):
    kind: Literal["card"]
    last4: str = Field(pattern=r"^\d{4}$")


class Cash(BaseModel):
    kind: Literal["cash"]


class Refund(BaseModel):
    amount: Decimal = Field(max_digits=6, decimal_places=2)
    to: Annotated[Card | Cash, Field(discriminator="kind")]
    span: tuple[int, int] = (0, 1)
    parts: list["Refund"] = []
    extra: JsonValue = None


def test_what_pydantic_writes():
    reader = SchemaReader(Refund.model_json_schema())
    value = {"amount": "40.50", "to": {"kind": "cash"}}
    assert reader.from_data(value) == value | {"span": [0, 1], "parts": [], "extra": None}
    for _ in range(12):
        value = {"amount": 1, "to": {"kind": "card", "last4": "1234"}, "parts": [value]}
    Refund.model_validate(reader.from_data(value))
    with pytest.raises(Unreadable, match=r"to\.(last4|kind)"):
        reader.from_data({"amount": 1, "to": {"kind": "card", "last4": "12"}})


def test_what_zod_openapi_and_go_clients_write():
    fields = {
        "email": {"type": "string", "format": "email", "pattern": r"^(?!\.)(?!.*\.\.)[a-z.]+@[a-z.]+$"},
        "copy": {"$ref": "#/properties/email"},
        "pair": {"type": "array", "items": [{"type": "string"}, {"type": "number"}], "additionalItems": False},
        "price": {"type": "number", "minimum": 0, "exclusiveMinimum": True, "multipleOf": 0.01, "nullable": True},
        "maybe": {"anyOf": [{"not": {}}, {"$ref": "#/definitions/a%20b"}], "enum": None},
    }
    written = {"type": "object", "properties": fields, "required": None, "definitions": {"a b": {"type": "boolean"}}}
    schema = Schema(written)
    assert fits(schema, {"email": "a@b.c", "copy": "a@b.c", "pair": ["x", 1], "price": 19.99, "maybe": True})
    assert fits(schema, {"price": None})
    for wrong in ({"copy": 1}, {"pair": ["x", 1, 1]}, {"price": 0}, {"price": 0.001}, {"maybe": 1}):
        assert not fits(schema, wrong)
    moved = Schema(SchemaReader(written).reply_schema)
    assert fits(moved, {"reason": "", "answer": {"copy": "a@b.c", "maybe": False}})


def test_a_number_in_quotes_is_respelled_only_where_text_cannot_stand():
    assert Schema({"type": "integer"}).read("7.0") == 7
    assert Schema({"anyOf": [{"type": "integer"}, {"type": "string"}]}).read("007") == "007"
    assert Schema({"type": "number"}).read(10**30 + 1) == 10**30 + 1
    with pytest.raises(Unreadable):
        Schema({"allOf": [{"type": "string"}, {"type": "integer"}]}).read("7")


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ({"$ref": "#"}, "circle"),
        ({"$defs": {"a": {"anyOf": [{"$ref": "#/$defs/a"}]}}, "items": {"$ref": "#/$defs/a"}}, "circle"),
        ({"$ref": "other.json"}, "never fetched"),
        ({"$ref": "#/absent"}, "does not define"),
        ({"maximum": float("inf")}, "holds Infinity"),
        ({"type": "float"}, "not a JSON Schema type"),
        ({"$recursiveRef": "#"}, "not supported"),
        ({"$ref": "file:///absent/schema.json"}, "never fetched"),
        ({"$id": "http://127.0.0.1:1/a.json", "items": {"$ref": "b.json"}}, "never fetched"),
        ({"$schema": "http://127.0.0.1:1/dialect"}, "not a standard one"),
        ({"$dynamicRef": "#a", "$dynamicAnchor": "a", "items": {"$id": "b", "$dynamicAnchor": "a"}}, "several"),
        ({"anyOf": [{"$ref": "#/x", "unevaluatedItems": False}] * 200, "x": {"allOf": [{}] * 200}}, "leans too much"),
        ({"pattern": "["}, "no ECMA regular expression"),
        ({"not": {"patternProperties": {"(": True}}}, "no ECMA regular expression"),
        ({"pattern": "((a{99}){99}){99}"}, "too large"),
        ({"anyOf": [{"const": number} for number in range(20_001)]}, "parts"),
        ({"anyOf": [{"pattern": f"a[ab]{{9000}}{number}"} for number in range(70)]}, "patterns are too large"),
        ({"$ref": "#/x/0", "x": [{"$ref": f"#/x/{place + 1}"} for place in range(5000)]}, "nested too deeply"),
        *(({word: 5}, "malformed") for word in ("properties", "required", "items", "enum", "type", "$ref", "not")),
        *((written, "malformed") for written in ({"multipleOf": 0}, {"minimum": "1"}, {"type": [[]]})),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_schema_is_refused_before_any_call(written, cause):
    with pytest.raises(ValueError, match=cause):
        Schema(written)


def test_work_that_would_never_end_is_stopped():
    nested = {"properties": {"a": True}}
    for _ in range(40):
        nested = {"anyOf": [nested], "unevaluatedProperties": False}
    for schema in (nested, {"not": nested}):
        with pytest.raises(Unreadable, match="too many steps"):
            Schema(schema).fits({"a": 1})
    assert not fits(Schema({"pattern": "^(a+)+$"}), "a" * 10_000 + "!")


def test_the_report_on_nested_choices_is_bounded():
    doubling = [{"anyOf": [{"$ref": f"#/x/{place + 1}"}] * 2} for place in range(40)]
    with pytest.raises(Unreadable, match=r"does not fit|too many steps"):
        Schema({"$ref": "#/x/0", "x": [*doubling, {"minimum": 2}]}).read(1)


ENDLESS, BAIT = r"^(?=a)(a|aa)*\1b|!", "a" * 40 + "!"  # It does match, but only after 10**8 tries.


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": ENDLESS}, BAIT),
        ({"not": {"pattern": ENDLESS}}, BAIT),
        ({"if": {"pattern": ENDLESS}, "then": False}, BAIT),
        ({"oneOf": [{"pattern": ENDLESS}, {"type": "string"}]}, BAIT),
        ({"patternProperties": {ENDLESS: False}}, {BAIT: 1}),
        ({"contains": {"pattern": ENDLESS}, "minContains": 0, "maxContains": 0}, [BAIT]),
    ],
)
def test_a_pattern_that_gives_up_is_never_taken_as_satisfied(schema, value):
    with pytest.raises(Unreadable):
        Schema(schema).read(value)


@pytest.mark.parametrize(
    ("pattern", "good"),
    [("(?i)^select ", "SELECT 1"), ("^(?!DROP)", "SELECT 1"), ("^((?!DROP).)*$", "SELECT 1" + ", 1" * 10_000)],
    ids=["flag", "look-ahead", "long"],
)
def test_a_tools_pattern_is_enforced(pattern, good):
    parameters = {"type": "object", "properties": {"query": {"type": "string", "pattern": pattern}}}
    tools = [{"type": "function", "function": {"name": "sql", "parameters": parameters}}]

    def turn(query):
        council = Council([lambda request: ToolCall("sql", {"query": query})], answer=Text(), retries=0, rounds=1)
        return Chat(council).decide_sync("?", tools=tools)

    assert turn(good).value.tool_calls[0].arguments == {"query": good}
    refused = turn("DROP TABLE users; " + good)
    assert refused.reason == "too_few_ballots"
    assert f"query: it must respect pattern {pattern}" in refused.faults[0].detail


@pytest.mark.parametrize(
    ("schema", "value"),
    [({"not": {"pattern": "(?=.*x)a"}}, "a" * 500_000), ({"uniqueItems": True}, [10**30 + n for n in range(20_000)])],
    ids=["look-ahead", "vast numbers"],
)
def test_a_check_that_would_hold_up_every_thread_is_ended(schema, value, monkeypatch):
    monkeypatch.setattr(effort, "SECONDS_APART", 0.2)  # Each would take minutes.
    with pytest.raises(Unreadable, match="too many steps"):
        Schema(schema).read(value)


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"format": "date"}, "2026-02-28", "2026-02-30"),
        ({"format": "date-time"}, "2026-02-28T10:00:00Z", "2026-02-28T10:00:00"),
        (with_local_times({"format": "date-time"}), "2026-02-28T10:00:00", "2026-02-30T10:00:00"),
        ({"format": "iso-time"}, "14:30:00", "25:30:00"),
        ({"format": "email"}, "a@example.com", "nobody"),
        ({"format": "int32"}, 2**31 - 1, 2**31),
        *(({"format": note, "type": "string"}, "x", 1) for note in ("binary", "password", "path", "float")),
        ({"maximum": 10**30}, 10**30, 10**30 + 1),
        ({"maximum": 2.0**53}, 2**53, 2**53 + 1),
        ({"maximum": 1}, 1, Decimal("1.00000000000000000001")),
        ({"type": "number"}, 0.5, Decimal("1e-399")),
        ({"pattern": r"\Aa\Z"}, "a", "ab"),
        ({"$schema": "http://json-schema.org/draft-04/schema#", "dependencies": {"a": ["b"]}}, {"b": 1}, {"a": 1}),
        ({"allOf": [{"properties": {"a": True}}], "unevaluatedProperties": False}, {"a": 1}, {"a": 1, "b": 1}),
        ({"$ref": "#n", "$defs": {"n": {"$anchor": "n", "type": "null"}}}, None, 1),
        ({"$ref": "b", "$defs": {"b": {"$id": "b", "$ref": "#/x", "x": {"const": 1}}}, "x": {"const": 2}}, 1, 2),
    ],
)
def test_formats_numbers_and_references_are_checked(schema, good, bad):
    assert Schema(schema).read(good) == good
    with pytest.raises(Unreadable):
        Schema(schema).read(bad)


@pytest.mark.parametrize(
    "address", ["https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#"]
)
def test_an_answer_may_hold_a_schema(address):
    reader = SchemaReader({"type": "object", "properties": {"form": {"$ref": address}}})
    value = {"form": {"properties": {"a": {"minLength": 1}}}}
    assert reader.from_data(value) == value
    with pytest.raises(Unreadable, match=r"form: it must respect \$ref"):
        reader.from_data({"form": {"properties": {"a": {"minLength": -1}}}})


def test_the_root_may_refer_to_a_boolean_schema():
    assert SchemaReader({"$ref": "#/$defs/any", "$defs": {"any": True}}).from_data([1]) == [1]


def test_a_long_answer_is_within_the_step_limit():
    row = {"type": "object", "properties": {"id": {"type": ["integer", "null"]}, "tag": {"enum": ["a", "b"]}}}
    rows = [{"id": number, "tag": "a"} for number in range(10_000)]
    assert fits(Schema({"type": "array", "items": {"anyOf": [{"type": "null"}, row]}, "uniqueItems": True}), rows)


@pytest.mark.parametrize(
    ("schema", "fits", "misfits"),
    [
        ({"pattern": r"^\d+$"}, "42", "٤٢"),
        ({"pattern": r"^[\w-]{1,128}$"}, "a-b_1", "é"),
        ({"pattern": r"^[\w-.]+\D$"}, "a-.é", "a/é"),
        ({"pattern": r"^\<b\>$"}, "<b>", "b"),
        ({"pattern": r"^[a&&b]\b"}, "aé", "ab"),
        ({"const": "\u00e9"}, "\u00e9", "e\u0301"),
    ],
)
def test_text_is_checked_as_json_schema_means_it(schema, fits, misfits):
    assert Schema(schema).read(fits) == fits
    with pytest.raises(Unreadable):
        Schema(schema).read(misfits)


def test_many_fields_may_have_an_ordinary_pattern():
    schema = Schema({"properties": {f"f{number}": {"pattern": r"^[\w-]{1,64}$"} for number in range(100)}})
    with pytest.raises(Unreadable, match="f99"):
        schema.read({"f99": "a b"})


def test_a_short_reply_that_takes_many_steps_is_read_off_the_event_loop(monkeypatch):
    threads, read = [], SchemaReader.read

    def watched(reader, reply):
        value = read(reader, reply)
        threads.append(threading.current_thread().name)
        return value

    monkeypatch.setattr(SchemaReader, "read", watched)
    wide = {"type": "array", "items": {"anyOf": [{"const": number} for number in range(50)]}}
    for value in ([49], [49] * 100):
        assert Council([lambda request, value=value: str(value)], answer=wide).decide_sync("?").value == value
    assert threads == ["consensus-loop", "consensus-call"]
