"""Servers are asked to enforce the answer's schema, in a form that means the same."""

import json
from decimal import Decimal
from typing import Annotated, Literal

import jsonschema
import pydantic_ai
import pytest
from pydantic import BaseModel, Field, TypeAdapter, create_model

from consensus import Choice, Council, Fields, Text
from consensus.adapters.frameworks.pydantic_ai import as_seat
from consensus.adapters.models import ModelAgent, OpenAIAgent
from consensus.adapters.models.strict import strict_form
from consensus.adapters.models.wire import schema_format
from consensus.protocols.tools import Chat
from support.anthropic_api import message
from support.model_seats import PLAIN_SEATS, answered, schema_in
from support.seats import council
from support.server import ModelServer, Response, error

INVOICE = {"type": "object", "properties": {"vendor": {"type": "string"}, "total": {"type": "number"}}}
NO_TOTAL = '{"reason": "", "answer": {"vendor": "Alder", "total": null}}'


class Line(BaseModel):
    price: Decimal
    count: int = 1
    note: str | None = "none"
    parts: list["Line"] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    age: int = 3


class Dog(BaseModel):
    kind: Literal["dog"]
    age: int | None


def decided(seat, answer):
    return council(seat, answer=answer, rounds=1, retries=0).decide_sync("?")


def around(answer, **more):
    return {"type": "object", "properties": {"answer": answer}, "required": ["answer"], **more}


def is_closed(node):
    if not isinstance(node, dict | list):
        return True
    is_object = isinstance(node, dict) and node.get("type") == "object"
    if is_object and (node["required"] != list(node["properties"]) or node["additionalProperties"]):
        return False
    return all(map(is_closed, node.values() if isinstance(node, dict) else node))


@pytest.mark.parametrize("kind", PLAIN_SEATS)
def test_a_null_for_an_optional_field_comes_back_as_left_out(kind):
    line = {"price": 1, "count": None, "note": None, "parts": None}
    replies = [json.dumps({"reason": "", "answer": line | {"parts": [line]}}), NO_TOTAL]

    def respond(body):
        assert schema_in(body)["strict"] and is_closed(schema_in(body)["schema"]) and "Write null" in str(body)
        jsonschema.validate(json.loads(replies[-1]), schema_in(body)["schema"])
        return answered(body, replies.pop())

    with ModelServer(respond) as server:
        seat = PLAIN_SEATS[kind](server.url)
        assert decided(seat, INVOICE).value == {"vendor": "Alder"}
        assert decided(seat, Line).value == Line(price=1, note=None, parts=[Line(price=1, note=None)])
    assert len(server.bodies) == 2


@pytest.mark.parametrize("kind", PLAIN_SEATS)
def test_a_refused_schema_is_remembered_and_no_other(kind):
    def respond(body):
        if "vendor" in str(schema_in(body)):
            return error(422, "E1042")
        return answered(body, '{"answer": {"vendor": "Alder"}}' if "vendor" in str(body) else '{"answer": true}')

    with ModelServer(respond) as server:
        seat = PLAIN_SEATS[kind](server.url)
        outcomes = [decided(seat, answer) for answer in (INVOICE, bool, INVOICE)]
    assert [(it.value, it.usage.calls) for it in outcomes] == [
        ({"vendor": "Alder"}, 1),
        (True, 1),
        ({"vendor": "Alder"}, 1),
    ]
    assert [bool(schema_in(body)) for body in server.bodies] == [True, False, True, False]
    assert "Write null" not in str(server.bodies[1:])


@pytest.mark.parametrize("kind", PLAIN_SEATS)
def test_a_400_that_persists_teaches_nothing(kind):
    with ModelServer(lambda body: error(400, "E1042") if len(server.bodies) < 3 else answered(body, "yes")) as server:
        seat = PLAIN_SEATS[kind](server.url)
        assert [fault.kind for fault in decided(seat, bool).faults] == ["bad_request"]
        assert decided(seat, bool).value is True
    assert [bool(schema_in(body)) for body in server.bodies] == [True, False, True]


def test_a_schema_is_not_blamed_for_what_another_change_cured():
    def respond(body):
        if "seed" in body:
            return error(400, "E1042" if len(server.bodies) == 1 else "unknown field: seed")
        return "yes"

    with ModelServer(respond) as server:
        seat = OpenAIAgent("m", base_url=server.url)
        assert [decided(seat, bool).value for _ in range(3)] == [True] * 3
    assert [bool(schema_in(body)) for body in server.bodies] == [True, False, False, True, True]


@pytest.mark.parametrize(("said", "requests"), [("invalid JSON schema in format", 2), ("out of memory", 1)])
def test_a_500_is_about_the_schema_only_if_it_says_so(said, requests):
    with ModelServer(lambda body: error(500, said) if schema_in(body) else "yes") as server:
        outcome = decided(OpenAIAgent("m", base_url=server.url), bool)
    assert (outcome.decided, len(server.bodies)) == (requests == 2, requests)


@pytest.mark.parametrize("in_an_agent", [False, True])
def test_a_schema_that_pydantic_ai_will_not_send_is_left_out(in_an_agent):
    def respond(body):
        said = [{"type": "text", "text": '{"answer": {"price": 1, "f0": 1}}' if "f0" in str(body) else reply}]
        used = {"input_tokens": 10, "output_tokens": 5}
        return Response(
            {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": said, "usage": used}
        )

    wide = create_model("Wide", price=(int, ...), **{f"f{n}": (int | None, None) for n in range(17)})
    with ModelServer(respond) as server:
        seat = ModelAgent("anthropic:claude-sonnet-4-6", base_url=server.url)
        seat = (
            as_seat(pydantic_ai.Agent(seat._source.sample, model_settings={"max_tokens": 99})) if in_an_agent else seat
        )
        reply = '{"answer": {"price": 1}}'
        assert [decided(seat, answer).value.price for answer in (wide, Line)] == [1, 1]
        reply = NO_TOTAL
        assert decided(seat, INVOICE).value == {"vendor": "Alder"}
    assert ["output_config" in body for body in server.bodies] == [False, False, True]


def test_a_clients_own_format_is_enforced_too():
    wanted = {"type": "json_schema", "json_schema": {"name": "invoice", "schema": INVOICE}}
    with ModelServer(lambda body: '{"vendor": "Alder", "total": null}') as server:
        chat = Chat(Council([OpenAIAgent("m", base_url=server.url)], answer=Text()))
        said = chat.decide_sync("?", response_format=wanted).value.message()["content"]
    assert (json.loads(said), schema_in(server.bodies[0])["strict"]) == ({"vendor": "Alder"}, True)


@pytest.mark.parametrize("kind", PLAIN_SEATS)
def test_labels_keep_the_order_of_the_request(kind):
    async def seat(request):
        request.schema["properties"]["answer"]["enum"] = ["b", "c", "a"]
        return await inner(request)

    with ModelServer(lambda body: answered(body, '{"answer": "a"}')) as server:
        inner = PLAIN_SEATS[kind](server.url)
        assert decided(seat, Choice(["a", "b", "c"])).value == "a"
    assert schema_in(server.bodies[0])["schema"]["properties"]["answer"]["enum"] == ["b", "c", "a"]


@pytest.mark.parametrize(
    ("reply", "restored"),
    [
        ('{"vendor": null, "total": 1234567890123456789012.10}', '{"total": 1234567890123456789012.10}'),
        ('<think>null</think>\n{"vendor": "null", "total": null}', '<think>null</think>\n{"vendor": "null"}'),
        ('{"total": 1, "total": null}', None),
        ('{"sum": null}', None),
        ('It says {"total": null}, but no.', None),
        ("[" * 5000 + "null", None),
    ],
    ids=range(6),
)
def test_nothing_else_of_a_reply_changes(reply, restored):
    assert strict_form(INVOICE).restored(reply) == (restored or reply)


def test_a_null_means_what_its_choice_of_a_union_says():
    schema = TypeAdapter(list[Annotated[Cat | Dog, Field(discriminator="kind")]]).json_schema()
    form = strict_form(around(schema, **{"$defs": schema.pop("$defs")}))
    reply = json.dumps({"answer": [{"kind": "cat", "age": None}, {"kind": "dog", "age": None}]})
    assert json.loads(form.restored(reply))["answer"] == [{"kind": "cat"}, {"kind": "dog", "age": None}]


@pytest.mark.parametrize(
    ("schema", "fits", "misfit"),
    [
        (around({"enum": ["a", 1]}), 1, "b"),
        (around({"allOf": [{"$ref": "#/definitions/a"}]}, definitions={"a": {"type": "string"}}), "a", 1),
        (around({"type": "string", "nullable": True, "examples": ["a"]}), None, 1),
        (around({"type": "object", "properties": {"a": {"$ref": "#/properties/answer"}}}), {"a": {"a": None}}, {}),
        (around({"type": "object", "properties": {"a": {"enum": ["x"]}}}), {"a": None}, {"a": "y"}),
    ],
)
def test_other_spellings_have_a_strict_form(schema, fits, misfit):
    strict = strict_form(schema).schema
    is_valid = jsonschema.Draft202012Validator(strict).is_valid
    assert is_closed(strict) and is_valid({"answer": fits}) and not is_valid({"answer": misfit})


@pytest.mark.parametrize(
    "answer",
    [
        {},
        {"type": "object"},
        INVOICE | {"additionalProperties": True},
        INVOICE | {"additionalProperties": {}},
        INVOICE | {"required": ["other"]},
        INVOICE | {"anyOf": [{"required": ["vendor"]}]},
        INVOICE | {"minProperties": 1},
    ],
)
def test_a_schema_whose_meaning_would_change_is_sent_as_it_is(answer):
    assert schema_format(around(answer))["json_schema"] == {"name": "ballot", "strict": False, "schema": around(answer)}


@pytest.mark.parametrize(
    ("pattern", "sent"),
    [
        (r"^(?:[A-Z]+)-\d{4}\.$", r"^([A-Z]+)-[0-9]{4}\.$"),
        *((pattern, None) for pattern in ("^(?!DROP).*$", "(?i)^select ", r"^\w+$", r"^[\d.]+$", "^a$|^b$", "abc")),
    ],
)
def test_a_pattern_that_servers_cannot_compile_is_left_to_the_reader(pattern, sent):
    schema = schema_format(around({"type": "string", "pattern": pattern}))["json_schema"]["schema"]
    assert schema["properties"]["answer"].get("pattern") == sent


def test_a_real_server_enforces_the_strict_invoice(ollama_url):
    seat = OpenAIAgent("smol360", base_url=ollama_url, temperature=0, max_tokens=300)
    panel = council(seat, answer=INVOICE, rounds=1, retries=0, timeout=240)
    assert panel.decide_sync("Invoice from Alder Tools. Total due: 129.50").value["total"] == 129.5


def test_claude_settles_more_disputed_fields_than_its_schemas_may_leave_open():
    names = [f"f{n}" for n in range(17)]
    wide = create_model("Wide", **dict.fromkeys(names, (int, ...)))

    def respond(body):
        is_settling = "still disputed" in str(body["messages"])
        value = 7 if is_settling else int(body["system"][0]["text"])
        return message(json.dumps({"answer": dict.fromkeys(names, value)}))

    with ModelServer(respond) as server:
        seats = [
            ModelAgent("anthropic:claude-sonnet-4-6", base_url=server.url, system=it, settings={"cache": True})
            for it in "12"
        ]
        outcome = Council(seats, answer=Fields(wide), rounds=2).decide_sync("?")
    assert (outcome.value, outcome.usage.calls, outcome.faults) == (wide(**dict.fromkeys(names, 7)), 4, ())
