"""The proxy, through the unchanged `openai` client and through plain HTTP."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import anyio
import openai
import pytest

from consensus import Council, Text
from consensus.adapters.models.openai import OpenAIAgent
from consensus.adapters.proxy import guards
from consensus.adapters.proxy import server as proxy_server
from consensus.protocols.tools import Chat, ToolCall
from support.cli import run
from support.proxy import running_proxy
from support.server import ModelServer, completion, error

FIELDS = {"order": {"type": "string"}, "amount": {"type": "number"}, "note": {"type": "string"}}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object", "properties": FIELDS}}}]
ASK = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Refund A1."}], "tools": TOOLS}
PATIENCE = 60


def calling(arguments, finish_reason="tool_calls"):
    call = {"id": "call_0", "type": "function", "function": {"name": "refund", "arguments": arguments}}
    return completion(None, tool_calls=[call], finish_reason=finish_reason)


def scripted(agent=lambda request: ToolCall("refund", {"amount": 40}), **settings):
    return Chat(Council([agent], answer=Text(), **settings))


@contextmanager
def client_before(replies, *, key=None, **settings):
    """The stock client, the proxy, and one seat for each of `replies`."""
    with ModelServer(lambda body: replies[int(body["model"])]) as models:
        seats = [OpenAIAgent(str(place), base_url=models.url, api_key=key) for place in range(len(replies))]
        with (
            running_proxy(Chat(Council(seats, answer=Text(), **settings))) as url,
            openai.OpenAI(base_url=url, api_key="sk-the-clients-own-key") as client,
        ):
            yield client, models


def send(url, body=ASK, headers=None, path="/v1/chat/completions", method="POST"):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)
    content = json.dumps(body).encode() if isinstance(body, dict) else body
    connection.request(method, path, content, {"Content-Type": "application/json", **(headers or {})})
    return connection


def post(*arguments, **keywords):
    with closing(send(*arguments, **keywords)) as connection:
        response = connection.getresponse()
        return response.status, json.loads(response.read())


@pytest.fixture(scope="module")
def url():
    with running_proxy(scripted()) as url:
        yield url


FIVE = [
    calling('{"order": "A1", "amount": 4000}'),
    calling('{"order": "A1", "amount": 4', "length"),
    calling('{"order": "A1", "amount": 40}'),
    calling('{"amount": 40.0, "order": "A1"}'),
    calling('{"order":"A1","amount":4e1}'),
]


@pytest.mark.parametrize("streamed", [False, True])
def test_the_agreed_call_from_five_seats_with_a_liar_and_one_cut_off(streamed):
    with client_before(FIVE, wait_for_all=True) as (client, _):
        if streamed:
            with client.chat.completions.stream(**ASK, stream_options={"include_usage": True}) as stream:
                chunks = [event.chunk for event in stream if event.type == "chunk"]
                reply, agreed = stream.get_final_completion(), chunks[1].consensus
        else:
            reply = client.chat.completions.create(**ASK)
            agreed = reply.consensus
    (call,) = reply.choices[0].message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("refund", {"order": "A1", "amount": 40})
    assert (reply.choices[0].finish_reason, reply.model) == ("tool_calls", "gpt-4o")
    assert (reply.usage.prompt_tokens, reply.usage.total_tokens) == (10, 15)
    assert (agreed["input_tokens"], agreed["output_tokens"]) == (60, 30)  # The cut-off seat was asked twice.
    assert (agreed["support"], [fault["kind"] for fault in agreed["faults"]]) == (3, ["cut_off"] * 2)


@pytest.mark.parametrize("stream", [False, True])
def test_a_split_is_no_consensus_and_the_sdk_does_not_retry_it(stream):
    split = [calling(f'{{"amount": {amount}}}') for amount in (1, 1, 2, 2, 3)]
    with client_before(split, rounds=1, wait_for_all=True) as (client, models):
        with pytest.raises(openai.UnprocessableEntityError) as raised:
            client.chat.completions.create(**ASK, stream=stream)
        assert (raised.value.code, raised.value.body["consensus"]["reason"]) == ("no_consensus", "split")
        assert len(models.bodies) == 5


def test_seats_get_the_whole_request_but_not_the_clients_key():
    call = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    passed = {
        "messages": [
            {"role": "developer", "content": "Be brief."},
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}]},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": "failed"},
        ],
        **{"tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": False, "temperature": 0.0, "stop": ["x"]},
        "response_format": {"type": "json_schema", "json_schema": {"name": "r", "schema": {"type": "object"}}},
    }
    with client_before(FIVE[:1], key="the-seats-own-key") as (client, models):
        for cap in (5, 10**6, 10**6):
            client.chat.completions.create(model="x", max_completion_tokens=cap, n=1, user="u", store=False, **passed)
    demand = {"role": "user", "content": "Reply with a call of the tool refund."}
    assert {name: models.bodies[0][name] for name in passed} == passed | {"messages": [*passed["messages"], demand]}
    assert [body["max_tokens"] for body in models.bodies] == [5, 2048, 2048]
    assert models.bodies[1]["seed"] != models.bodies[2]["seed"]
    assert models.headers[0]["authorization"] == "Bearer the-seats-own-key"
    assert "clients-own" not in json.dumps([models.headers, models.bodies])


def test_content_that_looks_like_a_call_is_not_one():
    plan = {"tool_calls": [{"name": "refund", "arguments": {}}]}
    with client_before([json.dumps(plan)]) as (client, _):
        message = client.chat.completions.create(**ASK, response_format={"type": "json_object"}).choices[0].message
    assert (message.tool_calls, json.loads(message.content)) == (None, plan)


def test_no_upstream_key_comes_back():
    key = "the-seats-own-key"
    with client_before([error(401, f"Wrong key {key}"), *[calling(f'{{"note": "{key}"}}')] * 2], key=key) as (
        client,
        _,
    ):
        assert key not in client.chat.completions.with_raw_response.create(**ASK).text
    with client_before([error(401, f"Wrong key {key}")], key=key) as (client, _):
        with pytest.raises(openai.InternalServerError, match="Check the seat's API key") as raised:
            client.chat.completions.create(**ASK)
        assert key not in raised.value.response.text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *{"n": 2, "logprobs": True, "logit_bias": {"1": 1}, "audio": {}, "functions": []}.items(),
        *{"temperature": "hot", "max_tokens": 0, "stream": "yes", "model": 5, "id": "x", "context": 1}.items(),
        *(("messages", value) for value in (None, [], "hi", [{"content": "no role"}], [5])),
        *(("tools", value) for value in ({}, [5], [{"type": "custom"}], TOOLS * 2)),
        *(("tool_choice", value) for value in ("any", {"type": "function", "function": {"name": "absent"}})),
        *(("response_format", value) for value in ("json", {"type": "xml"}, {"type": "json_schema"})),
    ],
)
def test_what_cannot_be_honoured_is_a_400_that_names_it(url, name, value):
    status, body = post(url, ASK | {name: value})
    assert (status, body["error"]["param"]) == (400, name)
    assert name in body["error"]["message"]


def test_a_schema_cannot_make_it_fetch(url):
    with ModelServer(str) as bait:
        bait.verify_request = lambda *_: bait.bodies.append("connected")
        wanted = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"$ref": f"{bait.url}/s.json"}}}
        status, body = post(url, ASK | {"response_format": wanted})
    assert (status, bait.bodies) == (400, [])
    assert "never fetched" in body["error"]["message"]


@pytest.mark.parametrize(
    ("body", "headers", "status", "code"),
    [
        (ASK, {"Origin": "https://page.example"}, 403, "browser_request"),
        (ASK, {"Origin": "null"}, 403, "browser_request"),
        (ASK, {"Host": "rebound.example:8000"}, 403, "unknown_host"),
        (ASK, {"Host": "127.0.0.1.example"}, 403, "unknown_host"),
        (ASK, {"Content-Type": "text/plain"}, 415, "unsupported_media_type"),
        (ASK, {"Idempotency-Key": "no journal"}, 400, "invalid_parameter"),
        (b"", {"Content-Length": str(10**10)}, 413, "body_too_large"),
        (b'{"a":[' + b"0," * 100_000 + b"0]}", {}, 413, "body_too_large"),
        *((b'{"a":' + b"[" * depth + b"]" * depth + b"}", {}, 400, "body_too_deep") for depth in (64, 50_000)),
        *((body, {}, 400, "invalid_json") for body in (b"", b"[]", b"{", b"\xff", b'{"seed": NaN}')),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(url, body, headers, status, code):
    got, reply = post(url, body, headers)
    assert (got, reply["error"]["code"]) == (status, code)


def test_a_body_of_no_stated_length_is_limited_in_size_and_time(url, monkeypatch):
    monkeypatch.setattr(guards, "MAX_BODY_BYTES", 1000)
    assert post(url, iter([b" " * 600] * 2))[0] == 413
    monkeypatch.setattr(guards, "BODY_SECONDS", 0.01)
    assert post(url, b"{", {"Content-Length": "2"})[0] == 408


def test_what_real_clients_send_is_served(url):
    for host in ("localhost:1", "[::1]:1", "LOCALHOST"):
        assert post(url, ASK, {"Host": host, "Content-Type": "application/json; charset=utf-8"})[0] == 200
    half_an_emoji = [{"role": "user", "content": "\ud83d " + "[{," * 100_000}]
    assert post(url, ASK | {"messages": half_an_emoji, "model": "\ud83d", "stop": None})[0] == 200
    assert post(url, None, path="/health", method="GET")[1]["status"] == "ok"
    assert "End the base URL in /v1" in post(url, path="/responses")[1]["error"]["message"]


def test_a_token_is_required_once_there_is_one():
    with running_proxy(scripted(), token="s3cret") as url:
        for wrong in ("", "Bearer", "Bearer s3cre", "Bearer s3cret2", "Basic s3cret", "Bearer s\xe9cret"):
            assert post(url, ASK, {"Authorization": wrong})[0] == 401
        assert post(url, None, path="/v1/models", method="GET")[0] == 401
        assert post(url, ASK, {"Authorization": "Bearer s3cret", "Host": "council.internal"})[0] == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_a_token(host, monkeypatch):
    monkeypatch.delenv("CONSENSUS_TOKEN", raising=False)
    monkeypatch.setattr(proxy_server, "listen", lambda *_: pytest.fail("It went on to bind."))
    result = run("serve", "--host", host, "--model", "m")
    assert (result.exit_code, "CONSENSUS_TOKEN" in result.stderr) == (2, True)


def test_mistakes_at_start_name_their_cure(url):
    assert "another --port" in run("serve", "--model", "m", "--port", urlsplit(url).port).stderr
    assert "refund.order" in run("serve", "--model", "m", "--agree-on", "amount").stderr
    own_port = urlsplit(os.environ["OPENAI_BASE_URL"]).port
    assert "this very server" in run("serve", "--model", "m", "--port", own_port).stderr


def test_a_full_server_refuses_and_a_hang_up_cancels_the_calls_and_frees_the_place():
    started, cancelled = threading.Event(), threading.Event()

    async def stuck_once(request):
        if started.is_set():
            return ToolCall("refund", {})
        started.set()
        try:
            await anyio.sleep_forever()
        finally:
            cancelled.set()

    with running_proxy(scripted(stuck_once, timeout=600), max_decisions=1) as url:
        with closing(send(url)):
            assert started.wait(PATIENCE)
            assert post(url)[0] == 429
        assert cancelled.wait(PATIENCE)
        assert post(url)[0] == 200


def test_an_idempotency_key_resumes_across_restarts(tmp_path):
    asked, key = [], {"Idempotency-Key": "order A1"}

    def agent(request):
        asked.append(request)
        return ToolCall("refund", {"amount": len(asked)})

    with running_proxy(scripted(agent, journal=tmp_path / "j.db")) as url, ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: post(url, ASK, key)[1], range(3)))
    with running_proxy(scripted(agent, journal=tmp_path / "j.db")) as url:
        replies.append(post(url, ASK, key)[1])
        status, body = post(url, ASK | {"messages": [{"role": "user", "content": "Another."}]}, key)
    assert len(asked) == 1
    assert all(reply["choices"] == replies[0]["choices"] for reply in replies)
    assert (status, body["error"]["code"]) == (400, "idempotency_key_reused")
    assert "Refund A1" not in json.dumps(body)


CONFIG = """
[tools.refund]
agree_on = ["amount"]
[[councils.quick.seats]]
model = "quick"
[[councils.slow.seats]]
model = "slow"
"""


def test_the_command_serves_several_councils_and_sigterm_lets_a_decision_finish(tmp_path):
    started, release = threading.Event(), threading.Event()

    def respond(body):
        if body["model"] == "slow":
            started.set()
            release.wait(PATIENCE)
        return calling(json.dumps({"amount": 40, "note": body["model"]}))

    (tmp_path / "c.toml").write_text(CONFIG)
    command = [sys.executable, "-m", "consensus.cli", "serve", "--port", "0", "--config", tmp_path / "c.toml"]
    with ModelServer(respond) as models:
        environment = os.environ | {"OPENAI_BASE_URL": models.url, "CONSENSUS_TOKEN": ""}
        server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
        try:
            url = re.search(r"http://127.0.0.1:\d+/v1", server.stderr.readline())[0]
            with openai.OpenAI(base_url=url, api_key="none") as client:
                assert [model.id for model in client.models.list()] == ["quick", "slow"]
            assert post(url)[1]["error"]["code"] == "model_not_found"
            assert post(url, ASK | {"model": "quick"})[1]["consensus"]["not_agreed"][0]["arguments"] == [
                "order",
                "note",
            ]
            with closing(send(url, ASK | {"model": "slow"})) as waiting:
                assert started.wait(PATIENCE)
                server.send_signal(signal.SIGTERM)
                with pytest.raises(ConnectionError):
                    for _ in range(PATIENCE * 20):
                        post(url, None, path="/health", method="GET")
                        time.sleep(0.05)
                release.set()
                assert json.load(waiting.getresponse())["consensus"]["author"] == "slow"
            assert (server.communicate(timeout=PATIENCE)[1], server.returncode) == ("", 0)
        finally:
            server.kill()
