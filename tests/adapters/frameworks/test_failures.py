"""A server's error means the same to a framework's seat as to a model seat."""

from dataclasses import replace
from email.utils import formatdate

import agents
import anyio
import httpx
import pydantic_ai
import pytest
from anthropic import AsyncAnthropic
from langchain.agents import create_agent, middleware
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import SimpleChatModel
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from consensus import AgentError, Council, Request
from consensus.adapters.frameworks import langchain, openai_agents
from consensus.adapters.frameworks import pydantic_ai as pydantic_adapter
from consensus.adapters.models import refusals
from consensus.adapters.models.dialect import MEMORY_SECONDS
from consensus.protocols.tools import Chat
from support.anthropic_api import refusal
from support.model_seats import answered, schema_in
from support.providers import TOOLS, calling
from support.server import ModelServer, Response, closed_port_url, error

pytestmark = pytest.mark.anyio

CLIENT = {"api_key": "unused", "default_headers": {"Connection": "close"}}  # With the SDK's own two retries.
NOW = 1_800_000_000
REQUEST = Request(
    id="1",
    question="?",
    private=None,
    context=None,
    messages=[{"role": "user", "content": "?"}],
    schema={"type": "object", "properties": {"answer": {"type": "boolean"}}, "required": ["answer"]},
    seat="a",
    round=1,
    attempt=1,
    peers=(),
    seed=1,
)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def shared_server():
    with ModelServer(None) as server:
        yield server


@pytest.fixture(scope="module")
def client(shared_server):
    """A client is dear to build."""
    return AsyncOpenAI(base_url=shared_server.url, **CLIENT)


@pytest.fixture
def server(shared_server):
    shared_server.bodies.clear()
    return shared_server


def chat_model(client):
    return ChatOpenAI(model="m", base_url=str(client.base_url), **CLIENT)


def pydantic_model(client, name="m"):
    return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=client))


def langchain_seat(client, tools=()):
    return langchain.as_seat(create_agent(chat_model(client), tools) if tools else chat_model(client))


def pydantic_seat(client, tools=()):
    return pydantic_adapter.as_seat(pydantic_ai.Agent(pydantic_model(client), tools=tools))


def agents_seat(client, tools=()):
    model = agents.OpenAIChatCompletionsModel("m", client)
    return openai_agents.as_seat(agents.Agent(name="a", model=model, tools=list(map(agents.function_tool, tools))))


every_framework = pytest.mark.parametrize("seat_on", [langchain_seat, pydantic_seat, agents_seat])


async def fault_of(seat):
    with pytest.raises(AgentError) as raised:
        await seat(REQUEST)
    return raised.value


def meaning(fault):
    return fault.kind, fault.permanent, fault.billed, fault.retry_after


def limit(**headers):
    return error(429, "Slow down.", headers={name.replace("_", "-"): value for name, value in headers.items()})


NO_QUOTA = error(429, "You exceeded your current quota.", type="insufficient_quota", code="insufficient_quota")
NO_CREDIT = ("no_credit", True, False, None)
GEMINIS_DELAY = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "30s"}
FLAGGED = {"reasons": ["harassment"], "flagged_input": "?", "provider_name": "p", "model_slug": "m"}
OUT_OF_TOKENS = "Could not finish the message because max_tokens or model output limit was reached."
ANSWERS = {
    "seconds": (limit(Retry_After=30), ("rate_limit", False, False, 30)),
    "milliseconds": (limit(retry_after_ms=2500, retry_after=3), ("rate_limit", False, False, 2.5)),
    "a date": (limit(Retry_After=formatdate(NOW + 30, usegmt=True)), ("rate_limit", False, False, 30)),
    "in the body": (error(429, "Exhausted.", details=[GEMINIS_DELAY]), ("rate_limit", False, False, 30)),
    "nonsense": (limit(Retry_After="nan"), ("rate_limit", False, False, None)),
    "an hour": (limit(Retry_After=3600), ("rate_limit", True, False, None)),
    "an outage": (error(503, "Down.", headers={"Retry-After": 30}), ("server_error", False, True, 30)),
    "no quota": (NO_QUOTA, NO_CREDIT),
    "no quota, by type": (error(429, "Pay.", type="insufficient_quota"), NO_CREDIT),
    "flagged": (error(403, "Forbidden.", code=403, metadata=FLAGGED), ("refusal", True, False, None)),
    "overflow": (error(400, "No.", code="context_length_exceeded"), ("context_overflow", True, False, None)),
    "out of tokens": (error(400, OUT_OF_TOKENS), ("cut_off", False, True, None)),
}


@every_framework
async def test_each_answer_has_its_meaning_after_one_request(seat_on, server, client, monkeypatch):
    monkeypatch.setattr(refusals, "time", lambda: NOW)
    seen = {}
    for name, (response, _) in ANSWERS.items():
        server.respond = lambda body, response=response: response
        server.bodies.clear()
        seen[name] = (meaning(await fault_of(seat_on(client))), len(server.bodies))
    assert seen == {name: (expected, 1) for name, (_, expected) in ANSWERS.items()}


@every_framework
async def test_an_error_that_is_sent_as_200(seat_on, server, client):
    if seat_on is pydantic_seat:
        pytest.importorskip("pydantic_ai", minversion="2.85")  # The oldest that we support keeps none of it.
    server.respond = lambda body: Response({"error": {"code": 402, "message": "Insufficient credits"}})
    assert meaning(await fault_of(seat_on(client))) == NO_CREDIT


async def test_anthropics_errors(server):
    sdk = AsyncAnthropic(base_url=server.url, **CLIENT)
    model = AnthropicModel("claude-sonnet-4-6", provider=AnthropicProvider(anthropic_client=sdk))

    async def ask(messages):
        return await sdk.with_options(max_retries=0).messages.create(model="m", max_tokens=9, messages=messages)

    answers = {
        ("rate_limit", False, False, 30): refusal(429, "rate_limit_error", "Slow down.", {"retry-after": 30}),
        NO_CREDIT: refusal(400, "invalid_request_error", "Your credit balance is too low to access the API."),
        ("server_error", False, True, None): refusal(529, "overloaded_error", "Overloaded"),
    }
    for expected, response in answers.items():
        server.respond = lambda body, response=response: response
        in_pydantic_ai = pydantic_adapter.as_seat(pydantic_ai.Agent(model, model_settings={"max_tokens": 9}))
        for seat in (in_pydantic_ai, langchain.as_seat(RunnableLambda(ask))):
            assert meaning(await fault_of(seat)) == expected
    assert len(server.bodies) == 6


async def test_the_errors_of_googles_sdk_and_of_boto():
    from botocore.exceptions import ClientError
    from google.genai.errors import ClientError as GoogleError

    about = {"HTTPStatusCode": 429, "HTTPHeaders": {"retry-after": "30"}}
    for raised in (
        GoogleError(429, {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [GEMINIS_DELAY]}}),
        ClientError({"Error": {"Code": "ThrottlingException"}, "ResponseMetadata": about}, "Converse"),
    ):

        def integration(_, raised=raised):
            raise RuntimeError("The model failed.") from raised

        seat = langchain.as_seat(RunnableLambda(integration))
        assert meaning(await fault_of(seat)) == ("rate_limit", False, False, 30)


@every_framework
async def test_no_quota_ends_the_decision_at_once(seat_on, server, client):
    server.respond = lambda body: NO_QUOTA
    outcome = await Council([seat_on(client)], answer=bool).decide("?")
    assert ([fault.kind for fault in outcome.faults], len(server.bodies)) == (["no_credit"], 1)


@pytest.mark.parametrize("status", [429, 503])
async def test_a_pause_holds_for_the_seats_other_calls(server, client, status):
    server.respond = lambda body: error(status, "Wait.", headers={"Retry-After": 100})
    seat = langchain_seat(client)
    await fault_of(seat)
    with anyio.CancelScope() as waiting:
        await seat(replace(REQUEST, _on_queue=lambda queued: waiting.cancel()))
    assert (waiting.cancelled_caught, len(server.bodies)) == (True, 1)


async def test_a_seat_that_must_pause_too_long_fails_without_asking(server, client):
    server.respond = lambda body: limit(Retry_After=3600)
    council = Council([langchain_seat(client)], answer=bool)
    outcomes = [await council.decide(question) for question in "ab"]
    assert [fault.kind for outcome in outcomes for fault in outcome.faults] == ["rate_limit"] * 2
    assert len(server.bodies) == 1


async def test_a_short_pause_is_waited_out_as_one_call(server, client):
    server.respond = lambda body: limit(retry_after_ms=10) if len(server.bodies) == 1 else "yes"
    outcome = await Council([pydantic_seat(client)], answer=bool).decide("?")
    assert (outcome.value, outcome.usage.calls, outcome.refusals, outcome.faults) == (True, 1, 1, ())


@every_framework
async def test_a_run_that_is_refused_midway_is_charged_and_its_tools_do_not_run_without_end(seat_on, server, client):
    ran = []

    def look_up(order: str) -> int:
        """What an order cost."""
        ran.append(order)
        return 40

    def respond(body):
        return limit(retry_after_ms=1) if body["messages"][-1]["role"] == "tool" else calling("look_up", {"order": "A"})

    server.respond = respond
    outcome = await Council([seat_on(client, [look_up])], answer=bool, rounds=1, retries=1).decide("?")
    assert ([fault.kind for fault in outcome.faults], outcome.usage.tokens) == (["rate_limit"] * 2, 30)
    assert (ran, len(server.bodies)) == (["A", "A"], 2 * (1 + 3))  # Midway, the client's retries spare a new run.


async def test_the_apps_own_requests_keep_their_retries(server, client):
    server.respond = lambda body: limit(retry_after_ms=1)
    model = chat_model(client)
    await fault_of(langchain.as_seat(RunnableLambda(lambda messages: model.invoke(messages))))
    assert len(server.bodies) == 1
    with pytest.raises(Exception, match="Slow down"):
        model.invoke("?")
    assert len(server.bodies) == 1 + 3


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (limit(Retry_After=30), NO_QUOTA, ("rate_limit", False, False, 30)),
        (limit(Retry_After=5), limit(Retry_After=30), ("rate_limit", False, False, 30)),
        (error(500, "Down."), limit(Retry_After=30), ("rate_limit", False, True, 30)),
        (NO_QUOTA, NO_QUOTA, NO_CREDIT),
    ],
)
async def test_a_model_with_a_fallback_is_asked_again_if_either_may_recover(server, client, first, second, expected):
    server.respond = lambda body: first if body["model"] == "first" else second
    model = FallbackModel(pydantic_model(client, "first"), pydantic_model(client, "second"))
    fault = await fault_of(pydantic_adapter.as_seat(pydantic_ai.Agent(model)))
    assert (meaning(fault), len(server.bodies)) == (expected, 2)


async def test_a_schema_that_every_fallback_refuses_is_left_out(server, client):
    server.respond = lambda body: error(400, "Schema is too complex.") if schema_in(body) else answered(body, "yes")
    model = FallbackModel(pydantic_model(client, "first"), pydantic_model(client, "second"))
    assert (await pydantic_adapter.as_seat(pydantic_ai.Agent(model))(REQUEST)).answer == "yes"


async def test_an_error_is_found_inside_others(server, client):
    server.respond = lambda body: limit(Retry_After=30)
    model = chat_model(client)

    async def wrapped(messages):
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(model.ainvoke, messages)
        except Exception as group:
            raise RuntimeError("The step failed.") from group

    assert meaning(await fault_of(langchain.as_seat(RunnableLambda(wrapped)))) == ("rate_limit", False, False, 30)


async def test_httpxs_error_is_the_servers_only_if_a_model_raised_it(server):
    server.respond = lambda body: limit(Retry_After=30)

    def post(_):
        return httpx.post(server.url, json={}, trust_env=False, verify=False).raise_for_status().text

    class WithoutSDK(SimpleChatModel):
        _llm_type = "plain"

        def _call(self, messages, *args, **kwargs):
            return post(messages)

    assert meaning(await fault_of(langchain.as_seat(WithoutSDK()))) == ("rate_limit", False, False, 30)
    assert meaning(await fault_of(langchain.as_seat(RunnableLambda(post)))) == ("error", False, True, None)


@pytest.mark.parametrize("seat_on", [pydantic_seat, agents_seat])
async def test_a_server_that_is_not_there_bills_nothing(seat_on):
    seat = seat_on(AsyncOpenAI(base_url=closed_port_url(), max_retries=0, **CLIENT))
    assert meaning(await fault_of(seat)) == ("connection", False, False, None)


async def test_an_error_that_a_middleware_passes_off_as_the_reply_is_no_ballot(server, client):
    pytest.importorskip("langchain", minversion="1.1")
    server.respond = lambda body: NO_QUOTA
    agent = create_agent(chat_model(client), middleware=[middleware.ModelRetryMiddleware(max_retries=0)])
    outcome = await Council([langchain.as_seat(agent)], answer=str).decide("?")
    assert (outcome.decided, [fault.kind for fault in outcome.faults]) == (False, ["no_credit"])


@every_framework
async def test_a_schema_that_a_provider_behind_openrouter_refuses_is_left_out(seat_on, server, client):
    raw = '{"error": {"message": "The compiled grammar is too large."}}'
    refused = error(400, "Provider returned error", code=400, metadata={"raw": raw})
    server.respond = lambda body: refused if schema_in(body) else "yes"
    assert (await seat_on(client)(REQUEST)).answer == "yes"
    assert [bool(schema_in(body)) for body in server.bodies] == [True, False]


async def test_a_refused_schema_is_tried_again_after_a_while(server, client, monkeypatch):
    server.respond = lambda body: error(400, "Not now.") if len(server.bodies) == 1 else "yes"
    seat = langchain_seat(client)
    for now in (0, 1, 1 + MEMORY_SECONDS):
        monkeypatch.setattr("consensus.adapters.frameworks.seat.monotonic", lambda now=now: now)
        assert (await seat(REQUEST)).answer == "yes"
    assert [bool(schema_in(body)) for body in server.bodies] == [True, False, False, True]


async def test_a_strict_tool_that_the_server_cannot_compile_is_offered_without(server, client):
    def respond(body):
        is_strict = body["tools"][0]["function"]["strict"]
        return error(400, "Schema is too complex.") if is_strict else calling("refund", {"amount": 40})

    server.respond = respond
    tools = [{"type": "function", "function": TOOLS[1]["function"] | {"strict": True}}]
    outcome = await Chat(Council([langchain_seat(client)], answer=str)).decide("Pay.", tools=tools)
    assert (outcome.value.tool_calls[0].arguments, outcome.usage.calls, len(server.bodies)) == ({"amount": 40}, 1, 2)


async def test_a_frameworks_own_overflow_error_needs_no_status():
    def model(_):
        raise ContextOverflowError("It does not fit.")

    assert meaning(await fault_of(langchain.as_seat(RunnableLambda(model)))) == ("context_overflow", True, False, None)


async def test_a_tools_rate_limit_does_not_pause_the_seat():
    class Limited(Exception):
        status_code = 429

    def look() -> str:
        limited = Limited("The weather service is busy.")
        limited.headers = {"Retry-After": "3600"}
        raise limited

    replies = ["yes", calling("look", {})]
    with ModelServer(lambda body: replies.pop()) as server:
        provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=server.url, **CLIENT))
        seat = pydantic_adapter.as_seat(pydantic_ai.Agent(OpenAIChatModel("m", provider=provider), tools=[look]))
        with pytest.raises(AgentError, match="rate_limit"):
            await seat(REQUEST)
        assert (await seat(REQUEST)).answer == "yes"
