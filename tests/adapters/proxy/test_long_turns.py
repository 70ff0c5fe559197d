"""A streamed turn that outlasts the first ping. Its seat answers only once the client has heard from the proxy."""

import json
import threading
from types import SimpleNamespace

import anthropic
import anyio
import openai
import pytest

from consensus import AgentError, Council, Reply
from consensus.adapters.proxy import client_line
from consensus.protocols.tools import Chat
from support.proxy import running_proxy

ASK = [{"role": "user", "content": "Is it late?"}]
PATIENCE = 60


@pytest.fixture(scope="module")
def served():
    stage = SimpleNamespace()

    async def seat(request):
        stage.asked.set()
        try:
            while not stage.heard.is_set():
                await anyio.sleep(0.005)
        finally:
            stage.ended.set()
        if stage.fault:
            raise AgentError(stage.fault, permanent=True)
        return Reply(True, input_tokens=700, output_tokens=3)

    with (
        running_proxy(Chat(Council([seat], answer=bool)), max_decisions=4) as url,
        openai.OpenAI(base_url=url, api_key="k") as stage.openai,
        anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="k") as stage.anthropic,
    ):
        yield stage


@pytest.fixture
def stage(served, monkeypatch):
    monkeypatch.setattr(client_line, "PING_SECONDS", 0.005)
    served.asked, served.heard, served.ended = threading.Event(), threading.Event(), threading.Event()
    served.fault = None
    return served


def by_chat(stage):
    options = {"include_usage": True}
    with stage.openai.chat.completions.stream(model="m", messages=ASK, stream_options=options) as stream:
        stage.heard.set()
        chunks = [event.chunk for event in stream if event.type == "chunk"]
        reply = stream.get_final_completion()
    return reply.choices[0].message.content, reply.usage.prompt_tokens, chunks[1].consensus["support"]


def by_responses(stage):
    with stage.openai.responses.stream(model="m", input=ASK) as stream:
        stage.heard.set()
        numbers = [event.sequence_number for event in stream]
        reply = stream.get_final_response()
    assert numbers == list(range(len(numbers)))
    return reply.output_text, reply.usage.input_tokens, reply.consensus["support"]


def by_messages(stage):
    with stage.anthropic.messages.stream(model="m", max_tokens=9, messages=ASK) as stream:
        stage.heard.set()
        reply = stream.get_final_message()
    return reply.content[0].text, reply.usage.input_tokens, reply.consensus["support"]


CLIENTS = [by_chat, by_responses, by_messages]


@pytest.mark.parametrize("ask", CLIENTS)
def test_the_reply_follows_the_pings_whole(stage, ask):
    assert ask(stage) == ("true", 700, 1)


@pytest.mark.parametrize("ask", CLIENTS)
@pytest.mark.parametrize(
    ("fault", "code"),
    [("refusal", "no_consensus"), ("auth", "seats_unavailable"), ("context_overflow", "context_length_exceeded")],
)
def test_the_sdks_raise_on_a_late_error(stage, ask, fault, code):
    stage.fault = fault
    with pytest.raises((openai.APIError, anthropic.APIError)) as raised:
        ask(stage)
    error = raised.value.body.get("error", raised.value.body)
    assert (error["code"], error["consensus"]["faults"][0]["kind"]) == (code, fault)


@pytest.mark.parametrize("ask", CLIENTS)
def test_an_early_error_has_its_own_status(stage, ask, monkeypatch):
    monkeypatch.setattr(client_line, "PING_SECONDS", PATIENCE)
    stage.fault = "context_overflow"
    stage.heard.set()
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match="prompt is too long"):
        ask(stage)


def test_claude_code_gets_a_message_that_begins_at_once(stage):
    asked = {"model": "m", "max_tokens": 9, "messages": ASK, "extra_headers": {"User-Agent": "claude-cli/2.1.358"}}
    with stage.anthropic.messages.stream(**asked) as stream:
        assert [next(stream).type for _ in range(3)] == ["message_start", "message_delta", "message_delta"]
        stage.heard.set()
        *_, ending, _ = stream
        reply = stream.get_final_message()
    assert (reply.content[0].text, reply.stop_reason, reply.usage.input_tokens) == ("true", "end_turn", 700)
    assert ending.consensus["support"] == 1


def test_pings_are_true_events_and_go_on(stage):
    with stage.openai.responses.create(model="m", input=ASK, stream=True) as stream:
        kinds = [next(stream).type for _ in range(4)]
    assert kinds == ["response.created", *["response.in_progress"] * 3]


def test_a_client_that_hangs_up_after_a_ping_cancels_its_calls(stage):
    asking = stage.anthropic.messages.with_streaming_response
    with asking.create(model="m", max_tokens=9, messages=ASK, stream=True) as response:
        lines = response.iter_lines()
        assert (next(lines), json.loads(next(lines).removeprefix("data:"))) == ("event: ping", {"type": "ping"})
        assert stage.asked.wait(PATIENCE)
    assert stage.ended.wait(PATIENCE)
