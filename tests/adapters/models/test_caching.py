"""What a batch's prompts begin with is marked, for the providers whose caches need that."""

# ruff: noqa: RUF071 (These are not paths.)

import json
from os.path import commonprefix
from typing import Literal

import anyio
import pytest
from pydantic import BaseModel

from consensus import Budget, Council, Fields, Text
from consensus.adapters.models import ModelAgent, OpenAIAgent, cache_marks
from consensus.protocols.tools import Chat
from support import providers
from support.seats import council
from support.server import ModelServer, Response, completion, error

CLAUDE = "anthropic:claude-sonnet-4-6"
RUBRIC = "Read this receipt.\n" * 200
ROWS = [f"{RUBRIC}{vendor} sold it." for vendor in ("Alder", "Birch", "Beech")]
REPLY = '{"answer": {"vendor": "Alder", "kind": "sale"}}'
VALUE = {"vendor": "Alder", "kind": "sale"}


class Receipt(BaseModel):
    vendor: str
    kind: Literal["sale", "refund"]


def decide_all(panel, rows=ROWS):
    async def run():
        return [outcome.value async for outcome in panel.decide_many(rows, concurrency=1)]

    return anyio.run(run)


def from_claude(body, text=REPLY):
    said = {"type": "text", "text": text}
    if body.get("tools"):
        name, arguments = providers.STEPS[0]
        said = {"type": "tool_use", "id": "t", "name": name, "input": arguments}
    used = {"input_tokens": 2100, "cache_creation_input_tokens": 1000, "output_tokens": 0}
    return Response({"id": "1", "type": "message", "role": "assistant", "model": "m", "content": [said], "usage": used})


def marked(body, field):
    """The text of the first message, up to its mark."""
    content = (body.get("messages") or body["input"])[0]["content"]
    return content[0]["text"] if isinstance(content, list) and field in content[0] else None


@pytest.mark.parametrize("answer", [Receipt, Fields(Receipt), Receipt.model_json_schema()])
def test_the_rubric_opens_every_prompt_and_the_schema_follows_the_row(answer):
    prompts = []
    values = decide_all(council(lambda request: prompts.append(request.prompt) or REPLY, answer=answer))
    assert [dict(value) for value in values] == [VALUE] * 3
    assert commonprefix(prompts) == RUBRIC
    assert all('"properties"' in prompt.partition(" sold it.")[2] for prompt in prompts)


def test_anthropic_gets_a_mark_after_all_that_the_rows_share():
    with ModelServer(from_claude) as server:
        assert decide_all(council(ModelAgent(CLAUDE, base_url=server.url), answer=Receipt)) == [Receipt(**VALUE)] * 3
    assert [marked(body, "cache_control") for body in server.bodies] == [None, RUBRIC, RUBRIC]
    assert [json.dumps(body).count("cache_control") for body in server.bodies] == [0, 1, 1]


@pytest.mark.parametrize(
    ("seat", "settings"),
    [
        ({"settings": {"cache": False}}, {}),
        ({"input_price": 1, "output_price": 1}, {"budget": Budget(dollars=1)}),
    ],
)
def test_there_is_no_mark_if_the_app_says_so_or_a_budget_has_no_room_for_its_price(seat, settings):
    with ModelServer(from_claude) as server:
        panel = council(ModelAgent(CLAUDE, base_url=server.url, **seat), answer=Receipt, **settings)
        assert decide_all(panel) == [Receipt(**VALUE)] * 3
    assert "cache_control" not in json.dumps(server.bodies)


def test_a_tool_loop_is_cached_and_storing_costs_a_quarter_more():
    with ModelServer(from_claude) as server:
        seat = ModelAgent(CLAUDE, base_url=server.url, input_price=1, output_price=1)
        outcome = Chat(Council([seat], answer=Text())).decide_sync("Refund A1.", tools=providers.TOOLS)
    assert outcome.value.tool_calls[0].name == providers.STEPS[0][0]
    assert "cache_control" in server.bodies[0]
    assert outcome.usage.dollars == pytest.approx((2100 + 1.25 * 1000) / 1e6)


@pytest.mark.parametrize("seat", [OpenAIAgent, ModelAgent])
def test_a_server_that_needs_no_mark_gets_plain_text(seat):
    with ModelServer(lambda body: completion(REPLY, usage=None)) as server:
        assert all(decide_all(council(seat("ollama:m", base_url=server.url), answer=Receipt)))
    assert [type(body["messages"][0]["content"]) for body in server.bodies] == [str] * 3


@pytest.mark.parametrize(
    ("host", "field"), [("api.openai.com", "prompt_cache_breakpoint"), ("openrouter.ai", "cache_control")]
)
@pytest.mark.parametrize("is_refused", [False, True])
def test_a_long_start_is_marked_in_the_hosts_own_way(monkeypatch, host, field, is_refused):
    def respond(body):
        if is_refused and marked(body, field):
            return error(400, f"Unknown parameter: 'messages[0].content[0].{field}'.")
        return completion(REPLY, usage=None)

    monkeypatch.setitem(cache_marks.BY_HOST, "127.0.0.1", cache_marks.BY_HOST[host])
    with ModelServer(respond) as server:
        panel = council(OpenAIAgent("m", base_url=server.url), answer=Receipt)
        assert decide_all(panel) == [Receipt(**VALUE)] * 3
    ends = [(marked(body, field) or "").endswith(RUBRIC) for body in server.bodies]
    assert ends == ([False, True, False, False] if is_refused else [False, True, True])
    assert all("response_format" in body for body in server.bodies)


def test_a_seats_own_system_prompt_is_marked():
    with ModelServer(lambda body: from_claude(body, "yes")) as server:
        assert (
            council(ModelAgent(CLAUDE, base_url=server.url, system=RUBRIC), answer=bool).decide_sync("?").value is True
        )
    (body,) = server.bodies
    assert "cache_control" in body["system"][0] and json.dumps(body).count("cache_control") == 1


@pytest.mark.parametrize(("systems", "marks"), [("aaa", [False, True, True]), ("abc", [False] * 3)])
@pytest.mark.parametrize(("answer", "reply"), [(bool, "yes"), (Receipt, REPLY)])
def test_earlier_messages_are_stored_only_if_the_rows_share_them(systems, marks, answer, reply):
    rows = [[{"role": "system", "content": it}, {"role": "user", "content": str(n)}] for n, it in enumerate(systems)]
    with ModelServer(lambda body: from_claude(body, reply)) as server:
        assert all(decide_all(council(ModelAgent(CLAUDE, base_url=server.url), answer=answer), rows))
    assert ["cache_control" in json.dumps(body) for body in server.bodies] == marks


def test_the_apps_own_mark_stands(monkeypatch):
    monkeypatch.setitem(cache_marks.BY_HOST, "127.0.0.1", cache_marks.BY_HOST["openrouter.ai"])
    own = {"type": "text", "text": RUBRIC, "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    with ModelServer(lambda body: completion(REPLY, usage=None)) as server:
        panel = council(OpenAIAgent("m", base_url=server.url, system=RUBRIC), answer=Receipt)
        assert panel.decide_sync([{"role": "user", "content": [own]}]).value == Receipt(**VALUE)
    part = server.bodies[0]["messages"][1]["content"][0]
    assert part["text"].endswith(RUBRIC) and part["cache_control"] == own["cache_control"]


@pytest.mark.parametrize(("cache", "dollars"), [(False, 1), (True, 1.25), ("1h", 2)])
def test_a_ceiling_covers_the_storing_that_the_app_asks_for(cache, dollars):
    seat = ModelAgent(CLAUDE, base_url="http://127.0.0.1:1", input_price=1, output_price=0, settings={"cache": cache})
    assert seat.ceiling(10**6).dollars == dollars
