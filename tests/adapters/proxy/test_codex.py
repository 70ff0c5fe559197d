"""The requests that the real Codex sent, replayed. `scripts/coding_agents.py codex ... --record` renews them."""

import json

import httpx
import pytest
import zstandard
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from consensus import Council, Text
from consensus.adapters.models import OpenAIAgent
from consensus.adapters.proxy.guards import MAX_BODY_BYTES
from consensus.protocols.tools import Chat
from support.codex import LIE, following, lying
from support.paths import ROOT
from support.proxy import running_proxy
from support.server import error
from support.strict_seats import LIAR, SEATS, calling, strict_seats

EVENTS = TypeAdapter(list[ResponseStreamEvent])


def recording(name):
    return json.loads((ROOT / f"tests/fixtures/coding_agents/codex-{name}.json").read_text())


@pytest.fixture(scope="module")
def served():
    """`send(request)` goes through the proxy to five seats, of which four do as `seats.honest` says."""
    with strict_seats(lambda body: (lying if body["model"] == LIAR else seats.honest)(body)) as seats:
        agents = {name: OpenAIAgent(name, base_url=seats.url) for name in SEATS}
        chat = Chat(Council(agents, answer=Text(), wait_for_all=True, retries=0, skip_failing=False))
        with running_proxy(chat) as url, httpx.Client(base_url=url.removesuffix("/v1"), trust_env=False) as client:

            def send(request):
                body = {"content" if isinstance(request["body"], bytes) else "json": request["body"]}
                return client.request(request["method"], request["path"], headers=request["headers"], **body)

            yield seats, send


def events_of(reply):
    assert reply.headers["content-type"].startswith("text/event-stream")
    return [json.loads(line.removeprefix("data: ")) for line in reply.text.splitlines() if line.startswith("data: ")]


def without_ids(items):
    return [{name: value for name, value in item.items() if name not in ("id", "call_id")} for item in items]


@pytest.mark.parametrize("name", ["task", "direct", "compaction"])
def test_each_turn_gets_the_honest_item_in_the_form_that_codex_accepted(served, name):
    seats, send = served
    recorded = recording(name)
    seats.honest = following(recorded["steps"])
    websocket, *turns = recorded["requests"]
    assert send(websocket).status_code == 426
    for turn in turns:
        events = events_of(send(turn))
        EVENTS.validate_python(events)
        done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        assert without_ids(done) == without_ids(turn["accepted"])
        assert LIE not in json.dumps(done)
        assert (events[0]["type"], events[-1]["type"]) == ("response.created", "response.completed")
        assert events[-1]["response"]["consensus"]["support"] == 4
        assert events[-1]["response"]["consensus"]["faults"] == []


@pytest.mark.parametrize(
    ("honest", "code"),
    [
        (lambda body: calling("exec", {"input": body["model"]}), "invalid_prompt"),
        (lambda body: error(400, "Too long.", code="context_length_exceeded"), "context_length_exceeded"),
    ],
    ids=["split", "overflow"],
)
def test_an_undecided_turn_fails_with_a_code_that_codex_does_not_retry(served, honest, code):
    seats, send = served
    seats.honest = honest
    events = events_of(send(recording("task")["requests"][1]))
    assert [event["type"] for event in events] == ["response.created", "error", "response.failed"]
    assert events[-1]["response"]["error"]["code"] == code


def test_a_signed_in_codex_lists_the_models_and_compresses_its_requests(served):
    seats, send = served
    recorded = recording("task")
    seats.honest = following(recorded["steps"])
    websocket, turn = recorded["requests"][:2]
    assert send(websocket | {"path": "/v1/models?client_version=1", "headers": {}}).json()["models"] == []

    def packed(body):
        return send(turn | {"headers": turn["headers"] | {"content-encoding": "zstd"}, "body": body})

    events = events_of(packed(zstandard.compress(json.dumps(turn["body"]).encode())))
    assert without_ids(events[-1]["response"]["output"]) == without_ids(turn["accepted"])
    assert packed(b"{}").json()["error"]["code"] == "invalid_json"
    assert packed(zstandard.compress(b" " * (MAX_BODY_BYTES + 1))).json()["error"]["code"] == "body_too_large"
