"""A stranger's JSON Schema: read as the standard says, and never slowly."""

import random
import threading
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, JsonValue

from consensus import Council
from consensus.answers import patterns
from consensus.answers.canonical import Unreadable
from consensus.answers.json_schema import Schema, SchemaReader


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
        **dict.fromkeys(["propertyNames"], inner),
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
            assert fits(schema, value) == verdicts[-1], (written, value)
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
        ({"unevaluatedProperties": False}, "not supported"),
        ({"anyOf": [{"const": number} for number in range(20_001)]}, "parts"),
        ({"anyOf": [{"pattern": f"a{{9000}}{number}"} for number in range(6)]}, "patterns are too large"),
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
    doubling = [{"allOf": [{"$ref": f"#/x/{place + 1}"}] * 2} for place in range(60)]
    with pytest.raises(Unreadable, match="too many steps"):
        Schema({"$ref": "#/x/0", "x": [*doubling, {}]}).read(1)
    assert not fits(Schema({"pattern": "^(a+)+$"}), "a" * 10_000 + "!")
    for vast in (
        "((a{99}){99}){99}",
        "a{99}{99}{99}",
        r"[\p{L}-]{255}",
        r"\p{L}{150}",
        "(a{999}[[a](]){99}",
        "(?x) a{999} #)\n{999}",
    ):
        assert patterns.matcher(vast) is None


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
    threads, read = [], Schema.read

    def watched(schema, data):
        value = read(schema, data)
        threads.append(threading.current_thread().name)
        return value

    monkeypatch.setattr(Schema, "read", watched)
    wide = {"type": "array", "items": {"anyOf": [{"const": number} for number in range(50)]}}
    for value in ([49], [49] * 100):
        assert Council([lambda request, value=value: str(value)], answer=wide).decide_sync("?").value == value
    assert threads == ["consensus-loop", "consensus-call"]
