"""What seats learn of servers that refuse their requests."""

import json

import openai
import pytest

from consensus import Council, Text
from consensus.adapters.models import ModelAgent, OpenAIAgent
from consensus.adapters.models.refusals import ErrorResponse
from consensus.adapters.models.wire import schema_format
from consensus.protocols.tools import Chat, summary
from support import providers
from support.providers import DONE, RULES, STEPS, TOOLS
from support.proxy import running_proxy
from support.seats import council
from support.server import ModelServer, error

OPENING = [{"role": "system", "content": "Help."}, {"role": "developer", "content": "Be brief."}]
REFUND = '{"answer": "refund"}'


def plain_seat(name, url, **settings):
    return OpenAIAgent(name, base_url=url, **settings)


def native_seat(name, url, **settings):
    return ModelAgent(f"openai-chat:{name}", base_url=url, **settings)


def tool_loop(take_turn):
    """How each turn was decided. The client echoes a field that only some providers take."""
    messages, turns = [*OPENING, {"role": "user", "content": "Refund A1."}], []
    for step in STEPS:
        message, how = take_turn(messages)
        (call,) = message["tool_calls"]
        assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == step
        result = {"role": "tool", "tool_call_id": call["id"], "content": "RESULT"}
        messages, turns = [*messages, message | {"refusal": None}, result], [*turns, how]
    message, how = take_turn(messages)
    assert message["content"] == DONE
    return [*turns, how]


def in_python(chat):
    def take_turn(messages):
        outcome = chat.decide_sync(messages, tools=TOOLS, temperature=0)
        assert outcome.decided, outcome.explain()
        return outcome.value.message(), summary(outcome)

    return tool_loop(take_turn)


def through_the_proxy(chat):
    def take_turn(messages):
        reply = client.chat.completions.create(model="any", messages=messages, tools=TOOLS, temperature=0)
        return reply.choices[0].message.to_dict(), reply.consensus

    with running_proxy(chat) as url, openai.OpenAI(base_url=url, api_key="none") as client:
        return tool_loop(take_turn)


@pytest.mark.parametrize("seat", [plain_seat, native_seat])
@pytest.mark.parametrize("run", [in_python, through_the_proxy])
def test_a_tool_loop_completes_on_every_providers_rules_at_no_cost_in_calls(run, seat):
    refused = []

    def respond(body):
        if refusal := RULES[body["model"]](body):
            refused.append(body["model"])
        return refusal or providers.model(body)

    with ModelServer(respond) as server:
        seats = {name: seat(name, server.url, system="Be fair.") for name in RULES}
        chat = Chat(Council(seats, answer=Text(), quorum=len(RULES), retries=0, rounds=1))
        assert [(how["faults"], how["calls"]) for how in run(chat)] == [([], 6), ([], 6), ([], 12)]
        assert set(refused) == set(RULES)
        refused.clear()
        run(chat)
    assert refused == []
    # Every lesson was understood, so no history was turned into text.
    assert not any("A tool returned" in str(body) for body in server.bodies)


def test_a_refusal_that_is_not_understood_gets_the_history_as_text_that_once():
    def respond(body):
        return error(400, "E1042") if any("tool_calls" in it for it in body["messages"]) else providers.model(body)

    with ModelServer(respond) as server:
        in_python(Chat(Council([plain_seat("m", server.url)], answer=Text(), retries=0)))
    mended = [True, True, False]  # It is first tried without its options.
    assert "response_format" in server.bodies[-1]
    assert ["tool_calls" in str(body["messages"]) for body in server.bodies] == [False, *mended * 3]


def test_one_requests_refused_value_changes_nothing_for_the_next():
    def respond(body):
        if body.get("temperature", 0) > 1:
            return error(400, "temperature: at most 1")
        return error(400, "response_format is not supported") if "odd" in str(body.get("response_format")) else "{}"

    with ModelServer(respond) as server:
        chat = Chat(Council([plain_seat("m", server.url, temperature=0.5)], answer=Text(), retries=0))
        for name, temperature in (("odd", 2), ("usual", 1)):
            wanted = {"type": "json_schema", "json_schema": {"name": name, "schema": {"type": "object"}}}
            outcome = chat.decide_sync("?", response_format=wanted, temperature=temperature)
            assert (outcome.decided, outcome.usage.calls) == (True, 1)
    sent = [("response_format" in body, body["temperature"]) for body in server.bodies]
    assert sent[-2:] == [(False, 0.5), (True, 1)]


def test_a_change_that_did_not_help_is_not_kept():
    with ModelServer(lambda body: error(400, "no seed") if "bad" in str(body["messages"]) else REFUND) as server:
        panel = council(plain_seat("m", server.url))
        assert [fault.kind for fault in panel.decide_sync("bad").faults] == ["bad_request"]
        assert panel.decide_sync("good").decided
    assert ["seed" in body for body in server.bodies] == [True, False, False, True]


@pytest.mark.parametrize(("code", "kind"), [("tool_use_failed", "unreadable"), ("content_filter", "refusal")])
def test_a_400_about_one_sample_does_not_retire_the_seat(code, kind):
    replies = [REFUND, error(400, "Failed.", code=code)]
    with ModelServer(lambda body: replies.pop()) as server:
        outcome = council(plain_seat("m", server.url)).decide_sync("?")
    assert (outcome.value, [fault.kind for fault in outcome.faults]) == ("refund", [kind])


def test_geminis_delay_is_read_from_the_body():
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1.5s"}]
    assert ErrorResponse(429, {}, [{"error": {"code": 429, "details": details}}]).pause == 1.5


@pytest.mark.parametrize(
    ("field", "is_strict"),
    [
        ({"type": "string", "format": "date"}, True),
        ({"type": "string", "format": "uri"}, False),
        ({"type": "array"}, False),
        ({"$ref": "#/definitions/a"}, False),
        ({"type": "string", "pattern": "(?!a)"}, False),
    ],
)
def test_a_schema_is_strict_only_where_openai_takes_it(field, is_strict):
    schema = {"type": "object", "properties": {"a": field}, "required": ["a"]}
    assert schema_format(schema)["json_schema"]["strict"] is is_strict


def test_azures_header_query_and_token_are_sent_and_never_kept():
    tokens = iter(["first-long-token", "second-long-token"])

    def respond(body):
        return error(503, f"{server.headers[-1]['authorization']} and the-azure-key failed")

    with ModelServer(respond) as server:
        azure = {"extra_headers": {"api-key": "the-azure-key"}, "extra_query": {"api-version": "2026-01-01"}}
        outcome = council(plain_seat("m", server.url, api_key=tokens.__next__, **azure), rounds=1).decide_sync("?")
    assert server.paths == ["/v1/chat/completions?api-version=2026-01-01"] * 2
    sent = [(headers["authorization"], headers["api-key"]) for headers in server.headers]
    assert sent == [(f"Bearer {which}-long-token", "the-azure-key") for which in ("first", "second")]
    assert "long-token" not in outcome.to_json() and "azure-key" not in outcome.to_json()
