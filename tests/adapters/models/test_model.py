"""`ModelAgent`, through each provider's own SDK, against loopback servers."""

import asyncio
import json
import re

import pytest
from pydantic_ai import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from consensus import Text, errors
from consensus.adapters.config.file import parse_config
from consensus.adapters.models import ModelAgent, OpenAIAgent, routes
from consensus.protocols.tools import Chat
from support.cli import run
from support.providers import TOOLS
from support.seats import council
from support.server import ModelServer, Response, closed_port_url, error

REFUND = '{"reason": "lost", "answer": "refund"}'
KEY = "an-unusual-looking-key"
ANTHROPIC, GOOGLE, BEDROCK = (
    "anthropic:claude-sonnet-4-6",
    "google:gemini-3-pro-preview",
    "bedrock:amazon.nova-pro-v1:0",
)
RESPONSES = "openai:gpt-4.1"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def anthropic(text=REFUND, stop_reason="end_turn", call=None):
    block = {"type": "tool_use", "id": "t", "name": "refund", "input": call} if call else {"type": "text", "text": text}
    body = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": [block]}
    return Response(body | {"stop_reason": stop_reason, "usage": {"input_tokens": 10, "output_tokens": 5}})


def google(call=None):
    part = {"functionCall": {"name": "refund", "args": call}} if call else {"text": REFUND}
    used = {"promptTokenCount": 10, "candidatesTokenCount": 2, "thoughtsTokenCount": 3, "totalTokenCount": 15}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return Response({"candidates": [candidate], "usageMetadata": used})


def bedrock(call=None):
    block = {"toolUse": {"toolUseId": "t", "name": "refund", "input": call}} if call else {"text": REFUND}
    body = {"output": {"message": {"role": "assistant", "content": [block]}}, "stopReason": "end_turn"}
    return Response(body | {"usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15}})


def responses(call=None):
    said = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": REFUND, "annotations": []}],
    }
    item = {"type": "function_call", "call_id": "t", "name": "refund", "arguments": json.dumps(call)} if call else said
    body = {"id": "1", "object": "response", "created_at": 1, "model": "m", "status": "completed"}
    return Response(body | {"output": [{"id": "i", **item}], "usage": {"input_tokens": 10, "output_tokens": 5}})


SERVERS = {ANTHROPIC: anthropic, GOOGLE: google, BEDROCK: bedrock, RESPONSES: responses}


@pytest.fixture(autouse=True)
def _aws(monkeypatch):
    for name, value in {"DEFAULT_REGION": "us-east-1", "ACCESS_KEY_ID": "none", "SECRET_ACCESS_KEY": "none"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)


def ask(name, response, question="?", **settings):
    with ModelServer(lambda body: response) as server:
        seat = ModelAgent(name, base_url=server.url, api_key=None if name == BEDROCK else KEY, system="Be fair.")
        return council(seat, rounds=1, **settings).decide_sync(question), server


@pytest.mark.parametrize("name", SERVERS)
def test_a_vote_on_an_image_and_a_pdf(name):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
    pdf = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0xLjQK"}}
    outcome, server = ask(name, SERVERS[name](), [{"role": "user", "content": [image, pdf]}])
    assert (outcome.value, outcome.ballots[0].reason, outcome.usage.tokens) == ("refund", "lost", 15)
    sent = json.dumps(server.bodies)
    assert all(part in sent for part in ("Be fair.", PIXEL[:30], "JVBERi0xLjQK", "2048"))
    assert ('"enum"' in sent) is (name != BEDROCK)  # That model enforces no schema.


@pytest.mark.parametrize("name", SERVERS)
def test_a_tool_call_after_another_seats(name):
    call = {"id": "call_1", "type": "function", "function": {"name": "look_up", "arguments": '{"order": "A1"}'}}
    history = [
        {"role": "user", "content": "Refund A1."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "It cost 40."},
    ]
    with ModelServer(lambda body: SERVERS[name](call={"amount": 40})) as server:
        chat = Chat(council(ModelAgent(name, base_url=server.url), answer=Text()))
        (agreed,) = chat.decide_sync(history, tools=TOOLS, tool_choice="required").value.tool_calls
    assert (agreed.name, agreed.arguments) == ("refund", {"amount": 40})
    assert all(part in json.dumps(server.bodies) for part in ("It cost 40.", "A1", "amount"))


@pytest.mark.parametrize("name", SERVERS)
def test_only_the_machine_retries(name):
    outcome, server = ask(name, error(503, f"{KEY} is overloaded", code=503))
    assert ([fault.kind for fault in outcome.faults], len(server.bodies)) == (["server_error"] * 2, 2)
    assert name == BEDROCK or KEY not in outcome.to_json()
    dead = council(ModelAgent(name, base_url=closed_port_url()), rounds=1, retries=0).decide_sync("?")
    assert [fault.kind for fault in dead.faults] == ["connection"]


@pytest.mark.parametrize(
    ("response", "kind", "calls"),
    [
        (error(401, "invalid x-api-key"), "auth", 1),
        (error(404, "model: none"), "not_found", 1),
        (error(400, "Your credit balance is too low."), "no_credit", 1),
        (error(400, "prompt is too long"), "context_overflow", 2),
        (error(429, "tomorrow", headers={"Retry-After": 86400}), "rate_limit", 1),
        (error(529, "Overloaded"), "server_error", 2),
        (anthropic(stop_reason="max_tokens"), "cut_off", 2),
        (anthropic(stop_reason="refusal"), "refusal", 2),
        (Response(b"<html>Welcome</html>", headers={"Content-Type": "text/html"}), "bad_response", 2),
    ],
)
def test_each_failure_is_named(response, kind, calls):
    outcome, server = ask(ANTHROPIC, response)
    assert ({fault.kind for fault in outcome.faults}, len(server.bodies)) == ({kind}, calls)


@pytest.mark.anyio
async def test_a_rate_limit_is_waited_out():
    replies = [anthropic(), error(429, "slow down", headers={"retry-after-ms": 10})]
    with ModelServer(lambda body: replies.pop()) as server:
        outcome = await council(ModelAgent(ANTHROPIC, base_url=server.url)).decide("?")
    assert (outcome.value, outcome.refusals, outcome.usage.calls) == ("refund", 1, 1)


def test_an_open_schema_is_not_enforced_since_that_would_close_it():
    outcome, server = ask(ANTHROPIC, anthropic('{"answer": {"a": 1}}'), answer=dict[str, int])
    assert outcome.value == {"a": 1} and "output_config" not in server.bodies[0]


def test_one_seat_serves_one_loop_after_another():
    with ModelServer(lambda body: anthropic()) as server:
        panel = council(ModelAgent(ANTHROPIC, base_url=server.url), retries=0, rounds=1)
        assert [asyncio.run(panel.decide("?")).value for _ in range(2)] == ["refund", "refund"]


@pytest.mark.parametrize("name", [ANTHROPIC, RESPONSES, "deepseek:deepseek-chat"])
def test_another_server_gets_nothing_from_the_environment(name, monkeypatch):
    for variable in (
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "OPENAI_API_KEY",
        "OPENAI_ORG_ID",
        "DEEPSEEK_API_KEY",
    ):
        monkeypatch.setenv(variable, "ambient")
    for variable in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.setenv(variable, "X-Team: ambient\nauthorization: Bearer ambient")
    with ModelServer(lambda body: error(401, "no")) as server:
        council(ModelAgent(name, base_url=server.url)).decide_sync("?")
    assert server.headers and "ambient" not in str(server.headers)


def test_anthropic_is_sent_the_seats_temperature():
    with ModelServer(lambda body: anthropic()) as server:
        assert council(ModelAgent(ANTHROPIC, base_url=server.url, temperature=0)).decide_sync("?").value == "refund"
    assert server.bodies[0]["temperature"] == 0


def test_a_model_object():
    seat = ModelAgent(FunctionModel(lambda messages, info: ModelResponse([TextPart(REFUND)])))
    assert council(seat).decide_sync("?").value == "refund"


@pytest.mark.parametrize("send_seed", [True, False])
def test_a_decision_model_votes_and_writes_no_prose(send_seed):
    def respond(body):
        shares = {"refund": 0.1, "deny": 0.8, "escalate": 0.1}
        answer = {"type": "choice", "choice": "deny", "confidence": 0.8, "probabilities": shares}
        used = {"input_tokens": 9, "output_tokens": 0}
        return Response({"model": "m", "answers": dict.fromkeys(body["questions"], answer), "usage": used})

    with ModelServer(respond) as server:
        seat = ModelAgent("system-one:m", base_url=server.url, send_seed=send_seed)
        assert council(seat).decide_sync("It was used.").value == "deny"
        assert [fault.kind for fault in council(seat, answer=Text()).decide_sync("?").faults] == ["unsupported"]
    assert "It was used." in str(server.bodies) and "JSON" not in str(server.bodies)


def test_a_missing_key_is_that_seats_fault():
    (fault,) = council(ModelAgent(ANTHROPIC)).decide_sync("?").faults
    assert fault.kind == "auth" and "ANTHROPIC_API_KEY" in fault.detail


@pytest.mark.parametrize(
    ("seat", "has_server", "kind", "name"),
    [
        ({"model": ANTHROPIC}, False, ModelAgent, "claude-sonnet-4-6"),
        ({"model": "ft:gpt-4o:org::1"}, False, OpenAIAgent, "ft:gpt-4o:org::1"),
        ({"model": "llama3:8b"}, True, OpenAIAgent, "llama3:8b"),
        ({"model": "mistral:7b"}, True, OpenAIAgent, "mistral:7b"),
        ({"model": "mistral:7b", "base_url": "http://127.0.0.1:1/v1"}, False, OpenAIAgent, "mistral:7b"),
        ({"model": "mistral:7b", "provider": "Anthropic"}, True, ModelAgent, "mistral:7b"),
    ],
)
def test_a_prefix_names_a_provider_only_where_no_server_is_named(seat, has_server, kind, name, monkeypatch):
    if not has_server:
        monkeypatch.delenv("OPENAI_BASE_URL")
    (agent,) = parse_config({"seats": [seat]}, "test").agents().values()
    assert (type(agent), agent.model) == (kind, name)


def test_the_command_line_reaches_a_provider_and_names_what_is_missing(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    question = ("ask", "?", "--options", "refund,deny", "--json", "--model")
    with ModelServer(lambda body: anthropic()) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        assert json.loads(run(*question, ANTHROPIC).stdout)["value"] == "refund"
    assert "pip install 'pydantic-ai-slim[cohere]'" in run(*question, "cohere:command").stderr
    for module in (errors, routes):
        monkeypatch.setattr(module, "find_spec", lambda name: None)
    assert "pip install '.[pydantic-ai]'" in run(*question, ANTHROPIC).stderr


@pytest.mark.parametrize(("provider", "path"), [("anthropic", ""), ("openai", "/v1")])
def test_a_real_model_decides_through_each_route(provider, path, ollama_url):
    url = ollama_url.removesuffix("/v1") + path
    seat = ModelAgent(f"{provider}:smol360", base_url=url, temperature=0, max_tokens=200)
    replies = []

    async def recorded(request):
        replies.append(await seat(request))
        return replies[-1]

    outcome = council(recorded, answer=int, timeout=240).decide_sync("Ada is 36 years old. How old is Ada?")
    assert outcome.decided, outcome.explain()
    # So small a model says 36 on one processor and 46 on another. The route must only bring what it said.
    assert str(outcome.value) == re.findall(r"\d+", replies[-1].answer)[-1]
    assert outcome.usage.tokens > 0
