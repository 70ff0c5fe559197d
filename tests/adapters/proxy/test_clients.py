"""The Responses and Messages APIs, through their own clients with only the base URL changed."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import agents
import anthropic
import anyio
import openai
import pydantic_ai
import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from consensus import Council, Text
from consensus.protocols.tools import Chat, ToolCall
from support.providers import DONE, STEPS
from support.proxy import running_proxy
from support.server import ModelServer

TOKEN = "the-proxys-token"
ASK = [{"role": "user", "content": "Refund A1."}]
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "number"}}}
RESPONSES = {"model": "any", "input": ASK}
MESSAGES = {"model": "any", "max_tokens": 100, "messages": ASK}
TOOLS = {
    "responses": [{"type": "function", "name": name, "parameters": SCHEMA, "strict": False} for name, _ in STEPS],
    "messages": [{"name": name, "input_schema": SCHEMA} for name, _ in STEPS],
}
SEEN = []


class Refund(BaseModel):
    amount: int


async def honest(request):
    if request.phase == "review":
        return [draft == DONE for draft in request.brief["drafts"]]
    SEEN.append(request)
    results = sum(message["role"] == "tool" for message in request.messages)
    if request.tools and results < len(STEPS):
        return ToolCall(*STEPS[results])
    return '{"amount": 40}' if "response_format" in request.parameters else DONE


async def liar(request):
    if request.phase == "review":
        return [draft != DONE for draft in request.brief["drafts"]]
    return ToolCall("refund", {"amount": 4000}) if request.tools else '{"amount": 4000}'


@pytest.fixture(scope="module")
def url():
    chats = {
        "any": Chat(Council([liar, honest, honest], answer=Text())),
        "split": Chat(Council([liar, honest], answer=Text(), rounds=1)),
    }
    with running_proxy(chats, token=TOKEN) as url:
        yield url


@pytest.fixture
def ran(url, monkeypatch):
    """The calls that the app's two tools were given."""
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("OPENAI_API_KEY", TOKEN)
    return []


def tools_for(ran):
    def look_up(order: str) -> str:
        ran.append(("look_up", {"order": order}))
        return "40"

    def refund(amount: int) -> str:
        ran.append(("refund", {"amount": amount}))
        return "ok"

    return look_up, refund


def post(url, path, body, key=TOKEN, **headers):
    headers = {"Content-Type": "application/json", "x-api-key": key, **headers}
    try:
        response = urllib.request.urlopen(urllib.request.Request(f"{url}/{path}", json.dumps(body).encode(), headers))
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        text = response.read().decode()
    events = [json.loads(data) for data in re.findall(r"^data: (.*)$", text, re.M)]
    assert re.findall(r"^event: (.*)$", text, re.M) == [event["type"] for event in events]
    return response.status, events or json.loads(text)


def test_the_agents_sdk(ran):
    async def main():  # Its client is shared, and belongs to one loop.
        agent = agents.Agent(
            "a", instructions="Help.", model="any", tools=list(map(agents.function_tool, tools_for(ran)))
        )
        whole = await agents.Runner.run(agent, "Refund A1.")
        streamed = agents.Runner.run_streamed(agent, "Refund A1.")
        assert [event async for event in streamed.stream_events()]
        return whole.final_output, streamed.final_output

    assert (anyio.run(main), ran) == ((DONE, DONE), STEPS * 2)


@pytest.mark.parametrize("streamed", [False, True])
def test_pydantic_ai(ran, streamed):
    async def main():
        async with pydantic_ai.Agent("openai:any", instructions="Help.", tools=tools_for(ran)) as agent:
            if not streamed:
                return (await agent.run("Refund A1.")).output
            async with agent.run_stream("Refund A1.") as result:
                return await result.get_output()

    assert (anyio.run(main), ran) == (DONE, STEPS)


@pytest.mark.parametrize("streamed", [False, True])
def test_the_anthropic_sdk(url, ran, streamed):
    tools = list(map(anthropic.beta_tool, tools_for(ran)))
    with anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key=TOKEN) as client:
        last = client.beta.messages.tool_runner(**MESSAGES, system="Help.", tools=tools, stream=streamed).until_done()
    assert (last.content[0].text, last.stop_reason, ran) == (DONE, "end_turn", STEPS)


def test_structured_output(url):
    with openai.OpenAI(base_url=url, api_key=TOKEN) as client:
        assert client.responses.parse(**RESPONSES, text_format=Refund).output_parsed == Refund(amount=40)
    with anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key=TOKEN) as client:
        assert client.messages.parse(**MESSAGES, output_format=Refund).parsed_output == Refund(amount=40)


@pytest.mark.parametrize("with_tools", [False, True])
@pytest.mark.parametrize(
    ("path", "body", "whole", "event"),
    [
        ("responses", RESPONSES, Response, ResponseStreamEvent),
        ("messages", MESSAGES, anthropic.types.Message, anthropic.types.RawMessageStreamEvent),
    ],
    ids=["responses", "messages"],
)
def test_replies_validate_against_the_sdks_types(url, path, body, whole, event, with_tools):
    body = body | {"tools": TOOLS[path]} if with_tools else body
    assert whole.model_validate(post(url, path, body)[1]).consensus["support"] == 2
    assert len(TypeAdapter(list[event]).validate_python(post(url, path, body | {"stream": True})[1])) > 5


def test_chat_completions_ignores_what_changes_no_answer_and_honours_allowed_tools(url):
    tools = [{"type": "function", "function": {"name": name}} for name, _ in STEPS]
    idle = {"store": True, "service_tier": "flex", "prompt_cache_options": {}, "prediction": {"content": "x"}}
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": tools[:1]}}
    _, reply = post(
        url, "chat/completions", {"model": "any", "messages": ASK, "tools": tools, "tool_choice": allowed} | idle
    )
    assert "refusal" in ChatCompletion.model_validate(reply).choices[0].message.model_fields_set
    assert (SEEN[-1].tools, SEEN[-1].parameters) == (tools[:1], {"tool_choice": "required"})


def test_both_apis_give_the_seats_the_same_request(url):
    image = "data:image/png;base64,AA=="
    block = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}
    items = [
        *ASK,
        {"type": "reasoning", "summary": []},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
        *({"type": "function_call", "call_id": id, "name": "look_up", "arguments": "{}"} for id in "ab"),
        {"type": "function_call_output", "call_id": "a", "output": [{"type": "input_image", "image_url": image}]},
        {"type": "function_call_output", "call_id": "b", "output": "40"},
    ]
    calls = [{"type": "tool_use", "id": id, "name": "look_up", "input": {}} for id in "ab"]
    results = [{"type": "tool_result", "tool_use_id": id, "content": it} for id, it in (("a", [block]), ("b", "40"))]
    said = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Looking."}, *calls]
    turns = [*ASK, {"role": "assistant", "content": said}, {"role": "user", "content": results}]
    asked = {
        "responses": RESPONSES | {"input": items, "instructions": "Help.", "max_output_tokens": 100, "store": True},
        "messages": MESSAGES | {"messages": turns, "system": [{"type": "text", "text": "Help.", "cache_control": {}}]},
    }
    asked["responses"] |= {"reasoning": {"effort": "low"}, "parallel_tool_calls": False, "tool_choice": "auto"}
    asked["messages"] |= {"output_config": {"effort": "low"}}
    asked["messages"] |= {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}
    seen = []
    for path, body in asked.items():
        assert post(url, path, body | {"tools": TOOLS[path], "temperature": 0})[0] == 200
        seen.append((SEEN[-1].messages, SEEN[-1].parameters, SEEN[-1].sampling))
    messages, parameters, _ = seen[0]
    assert seen[0] == seen[1] and len(parameters) == 4
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "tool", "tool", "user"]
    assert len(messages[2]["tool_calls"]) == 2 and messages[-1]["content"][1]["image_url"] == {"url": image}


@pytest.mark.parametrize(
    ("path", "given", "param"),
    [
        *(
            ("responses", {name: value}, name)
            for name, value in [
                *{"previous_response_id": "r", "conversation": "c", "background": True, "top_logprobs": 2}.items(),
                *{"include": ["message.output_text.logprobs"], "max_output_tokens": 0, "instructions": 5}.items(),
                *(("input", value) for value in (None, [], [5], [{"type": "item_reference", "id": "x"}])),
                ("input", [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]),
                *(("tools", value) for value in ({}, [5], [{"type": "web_search"}], [{"type": "function"}])),
                ("tool_choice", {"type": "web_search"}),
            ]
        ),
        ("responses", {"text": {"format": {"type": "xml"}}}, "text.format"),
        *(
            ("messages", {name: value}, name)
            for name, value in [
                *{"top_k": 5, "container": "c", "stop_sequences": [5], "tool_choice": {"type": "x"}}.items(),
                *(("messages", value) for value in (None, "hi", [5], [*ASK, {"role": "assistant", "content": "{"}])),
                ("messages", [{"role": "user", "content": [{"type": "server_tool_use"}]}]),
                ("tools", [{"type": "web_search_20250305", "name": "web_search"}]),
            ]
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(url, path, given, param):
    status, reply = post(url, path, {"responses": RESPONSES, "messages": MESSAGES}[path] | given)
    assert (status, reply["error"]["param"]) == (400, param)
    assert reply["error"]["message"].startswith(param)


@pytest.mark.parametrize(("path", "body"), [("responses", RESPONSES), ("messages", MESSAGES)])
def test_the_guards_hold_and_errors_have_each_apis_form(url, path, body):
    split = body | {"model": "split", "tools": TOOLS[path], "stream": True}
    refusals = {
        "invalid_api_key": (401, post(url, path, body, "wrong")),
        "browser_request": (403, post(url, path, body, Origin="null")),
        "model_not_found": (404, post(url, path, body | {"model": "other"})),
        "no_consensus": (422, post(url, path, split)),
    }
    assert "split" in refusals["no_consensus"][1][1]["error"]["message"]
    for code, (wanted, (status, reply)) in refusals.items():
        assert (status, reply["error"]["code"], "type" in reply) == (wanted, code, path == "messages")
        if path == "messages":
            anthropic.types.ErrorResponse.model_validate(reply)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_workers_share_the_port_are_replaced_and_end_together():
    def workers():
        return set(Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split())

    def wait_for(holds):
        assert any(holds() or time.sleep(0.05) for _ in range(1200))

    command = [
        sys.executable,
        "-m",
        "consensus.cli",
        "serve",
        "--port",
        "0",
        "--workers",
        "2",
        "--model",
        "m",
        "--yes-no",
    ]
    with ModelServer(lambda body: "yes") as models:
        environment = os.environ | {"OPENAI_BASE_URL": models.url, "CONSENSUS_TOKEN": ""}
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
            try:
                url = re.search(r"http://127.0.0.1:\d+/v1", server.stderr.readline())[0]
                wait_for(lambda: len(workers()) == 2)
                first = workers()
                os.kill(int(min(first)), signal.SIGKILL)
                assert post(url, "messages", MESSAGES)[1]["content"][0]["text"] == "true"
                wait_for(lambda: len(workers() - first) == 1)
                with urllib.request.urlopen(url.replace("/v1", "/metrics")) as metrics:
                    assert re.search(r'open_decisions\{worker="[12]"\} 0', metrics.read().decode())
                last = workers()
            finally:
                server.terminate()
            assert ("Traceback" in server.communicate(timeout=60)[1], server.returncode) == (False, 0)
    assert not any(Path(f"/proc/{worker}").exists() for worker in last)
