"""The real `openai` client against a loopback server that misbehaves as real ones do."""

import gzip
import json
import threading
import time
from email.utils import formatdate

import anyio
import pytest
from pydantic import BaseModel

from consensus import Budget
from consensus.adapters.models.endpoint import Endpoint
from consensus.adapters.models.openai import OpenAIAgent
from consensus.adapters.models.refusals import retry_after
from consensus.outcome import verdict_of
from support.seats import council
from support.server import ModelServer, Response, closed_port_url, completion, error

KEY = "an-unusual-looking-key"
REFUND = '{"reason": "lost", "answer": "refund"}'


def ask(respond, *, agent=(), question="?", **settings):
    with ModelServer(respond if callable(respond) else lambda body: respond) as server:
        seat = OpenAIAgent("m", base_url=server.url, **dict(agent))
        return council(seat, **{"rounds": 1, **settings}).decide_sync(question), server


@pytest.mark.anyio
async def test_a_request_carries_the_seats_settings_and_usage_comes_back():
    with ModelServer(lambda body: completion(REFUND, usage=(1000, 100))) as server:
        seat = OpenAIAgent(
            "m", base_url=server.url, system="Be fair.", temperature=0.3, top_p=0.9, input_price=1, output_price=10
        )
        outcome = await council(seat, seat, quorum=2).decide("Lost parcel?")
    assert (outcome.value, outcome.ballots[0].reason) == ("refund", "lost")
    assert (outcome.usage.tokens, outcome.usage.dollars) == (2200, 0.004)
    first, second = server.bodies
    assert (first["model"], first["temperature"], first["top_p"]) == ("m", 0.3, 0.9)
    assert first["messages"][0] == {"role": "system", "content": "Be fair."}
    assert first["response_format"]["json_schema"]["strict"] and '"escalate"' in first["messages"][1]["content"]
    assert first["seed"] != second["seed"]
    # Ollama ignores the last two.
    assert "max_tokens" in first and "max_completion_tokens" not in first and "n" not in first


@pytest.mark.parametrize(
    "response",
    [
        completion("Refund."),  # The schema was dropped.
        completion([{"type": "thinking", "text": "Answer: deny"}, {"type": "text", "text": REFUND}]),
        completion(REFUND, usage=None),
        completion(REFUND, finish_reason="eos"),
        completion(REFUND, reasoning_content="Answer: deny"),
        completion(REFUND, reasoning="Answer: deny"),
    ],
)
def test_odd_but_whole_replies_count(response):
    assert ask(response)[0].value == "refund"


@pytest.mark.parametrize(
    ("response", "kind", "calls"),
    [
        (error(200, "upstream failed"), "server_error", 2),
        (error(200, "no credit", code=402), "no_credit", 1),
        (Response(b"<html>Welcome</html>", headers={"Content-Type": "text/html"}), "bad_response", 2),
        (Response(b'{"choices": [{"mess'), "bad_response", 2),
        (Response({"choices": []}), "bad_response", 2),
        (completion(None), "unreadable", 2),
        (completion(None, reasoning_content="Answer: deny"), "unreadable", 2),
        (completion(REFUND, finish_reason="length"), "cut_off", 2),
        (completion(" \n" * 500, finish_reason="length"), "cut_off", 2),
        (completion("deny", refusal="I will not."), "refusal", 2),
        (error(401, "bad key"), "auth", 1),
        (error(402, "pay"), "no_credit", 1),
        (error(403, "forbidden"), "auth", 1),
        (error(404, "no such model"), "not_found", 1),
        (error(429, "quota", code="insufficient_quota"), "no_credit", 1),
        (error(429, "tomorrow", headers={"Retry-After": 86400}), "rate_limit", 1),
        (error(400, "context too long"), "bad_request", 2),  # Once more, without the schema.
        (error(408, "slow"), "server_error", 2),
        (error(409, "conflict", headers={"x-should-retry": "true"}), "server_error", 2),
        (Response(b"<html>Bad gateway</html>", 502), "server_error", 2),
    ],
)
def test_each_failure_is_named_and_retried_only_by_the_machine(response, kind, calls):
    outcome, server = ask(response)
    assert ({fault.kind for fault in outcome.faults}, outcome.ballots, len(server.bodies)) == ({kind}, (), calls)


def test_a_stalled_server_meets_the_councils_timeout():
    released = threading.Event()
    outcome, _ = ask(lambda body: released.wait(60) and REFUND, timeout=0.1, deadline=60, retries=0)
    released.set()
    assert [fault.kind for fault in outcome.faults] == ["timeout"]


@pytest.mark.parametrize(
    ("field", "rejection"),
    [
        ("seed", Response([{"error": {"code": 400, "message": 'Unknown name "seed": Cannot find field.'}}], 400)),
        ("max_tokens", error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")),
        ("response_format", error(400, "This response_format type is unavailable now")),
    ],
)
def test_a_field_that_the_server_rejects_is_dropped(field, rejection):
    outcome, server = ask(lambda body: rejection if field in body else REFUND)
    assert (outcome.value, [field in body for body in server.bodies]) == ("refund", [True, False])
    assert server.bodies[1].keys() & {"max_tokens", "max_completion_tokens"}


def test_a_plain_dialect_still_states_the_format_and_varies_each_request():
    agent = {"structured": "off", "send_seed": False, "token_field": "max_completion_tokens"}
    _, server = ask("nonsense", agent=agent, retries=0, rounds=2)
    first, second = server.bodies
    # No temperature is sent unless one is set, since its range differs between servers.
    assert first.keys() == {"model", "messages", "max_completion_tokens"}
    assert '"refund"' in first["messages"][-1]["content"] and first != second


def test_a_silently_cut_prompt_is_no_ballot():
    outcome, _ = ask(completion(REFUND, usage=(4096, 9)), question="word " * 10_000)
    assert [fault.kind for fault in outcome.faults] == ["prompt_cut"]


class Line(BaseModel):
    item: str
    count: int = 1


class Basket(BaseModel):
    lines: list[Line]


def test_a_strict_schema_is_closed_and_an_open_one_is_not_strict():
    sent = ask("", answer=Basket, retries=0)[1].bodies[0]["response_format"]["json_schema"]
    line = sent["schema"]["$defs"]["Line"]
    assert sent["strict"] and sent["schema"]["type"] == "object"
    assert (line["required"], line["additionalProperties"]) == (["item", "count"], False)
    assert not ask("", answer=dict[str, int], retries=0)[1].bodies[0]["response_format"]["json_schema"]["strict"]


def test_a_seat_gets_only_the_credentials_meant_for_its_endpoint(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nauthorization: Bearer ambient")
    with ModelServer(lambda body: REFUND) as other, ModelServer(lambda body: REFUND) as default:
        monkeypatch.setenv("OPENAI_BASE_URL", default.url)
        seats = [OpenAIAgent("m", base_url=other.url), OpenAIAgent("m", base_url=other.url, api_key=KEY)]
        assert council(*seats, OpenAIAgent("m"), quorum=3).decide_sync("?").decided
    assert "ambient" not in str(other.headers)
    assert {headers.get("authorization") for headers in other.headers} == {None, f"Bearer {KEY}"}
    assert (default.headers[0]["authorization"], default.headers[0]["x-team"]) == ("Bearer ambient", "ambient")


@pytest.mark.parametrize(
    ("response", "value"), [(error(401, f"{KEY} is wrong"), None), (completion(f"Deny. You sent {KEY}"), "deny")]
)
def test_a_key_that_the_server_echoes_is_not_kept(response, value, tmp_path):
    outcome, _ = ask(response, agent={"api_key": KEY}, journal=tmp_path / "j.db")
    assert outcome.to_dict()["value"] == value
    assert "[redacted]" in outcome.to_json()
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_retry_after_in_each_spelling():
    assert retry_after({"retry-after": "7"}) == 7
    assert retry_after({"retry-after": "7", "retry-after-ms": "250"}) == 0.25
    assert 900 < retry_after({"retry-after": formatdate(time.time() + 1000, usegmt=True)}) <= 1000
    assert retry_after({"retry-after": "soon"}) is retry_after({"retry-after": "nan"}) is None


@pytest.mark.anyio
async def test_seats_queue_behind_a_429_without_using_their_timeout():
    arrivals = []

    def respond(body):
        arrivals.append(time.monotonic())
        return error(429, "slow down", headers={"retry-after-ms": 1600}) if len(arrivals) == 1 else REFUND

    with ModelServer(respond) as server:
        seats = [OpenAIAgent("m", base_url=server.url, concurrency=1) for _ in range(5)]
        outcome = await council(*seats, timeout=1.5, deadline=120, quorum=5).decide("?")
    assert (outcome.value, outcome.faults, outcome.refusals, outcome.usage.calls) == ("refund", (), 1, 5)
    assert len(arrivals) == 6 and arrivals[1] - arrivals[0] >= 1.6


def test_seats_and_decisions_share_an_endpoints_concurrency():
    open_calls, peaks, pair = [], [], threading.Barrier(2, timeout=60)

    def respond(body):
        open_calls.append(1)
        peaks.append(len(open_calls))
        pair.wait()
        open_calls.pop()
        return REFUND

    async def main(url):
        panel = council(*[OpenAIAgent(f"m{n}", base_url=url, concurrency=2) for n in range(4)], quorum=4)
        return [outcome.value async for outcome in panel.decide_many(["a", "b", "c"])]

    with ModelServer(respond) as server:
        assert anyio.run(main, server.url) == ["refund"] * 3
    assert (len(peaks), max(peaks)) == (12, 2)


def test_prices_give_a_ceiling_that_covers_the_request():
    agent = {"input_price": 10, "output_price": 10, "max_tokens": 1000}
    outcome, server = ask(REFUND, agent=agent, budget=Budget(dollars=0.01))
    assert (outcome.reason, server.bodies) == ("budget", [])
    outcome, server = ask(completion(REFUND, usage=None), agent=agent, budget=Budget(dollars=1), question="é" * 5000)
    assert verdict_of(outcome).charged.tokens > 1000 + len(json.dumps(server.bodies[0], ensure_ascii=False).encode())
    assert outcome.value == "refund"


def test_a_real_model_decides_beside_a_dead_seat(ollama_url):
    model = OpenAIAgent("smol360", base_url=ollama_url, temperature=0, max_tokens=200)
    dead = OpenAIAgent("smol360", base_url=closed_port_url())
    panel = council(model, model, dead, answer=int, timeout=240, wait_for_all=True)
    # The question holds its answer: on facts, so small a model is near chance, and differs from one CPU to another.
    outcome = panel.decide_sync("Ada is 36 years old. How old is Ada?")
    assert outcome.value == 36 and outcome.usage.tokens > 0
    assert {fault.kind for fault in outcome.faults if fault.seat == panel.seats[-1]} == {"connection"}


def test_a_compressed_reply_is_read_and_its_size_is_that_of_its_content():
    def compressed(content):
        return Response(
            gzip.compress(json.dumps(completion(content).body).encode()), headers={"Content-Encoding": "gzip"}
        )

    assert ask(compressed(REFUND))[0].value == "refund"
    assert "over 8,000,000 bytes" in ask(compressed(" " * 9_000_000), retries=0)[0].faults[0].detail


@pytest.mark.anyio
async def test_a_lower_limit_holds_once_the_calls_in_flight_have_ended():
    endpoint = await Endpoint.shared("http://127.0.0.1:1", 3)
    for _ in range(2):
        await endpoint.take_turn(None, endpoint.lane(None, "m"))
    await Endpoint.shared("http://127.0.0.1:1", 1)
    free = []
    for _ in range(2):
        endpoint.end_turn()
        free.append(endpoint._slots.value)
    assert free == [0, 1]


def test_a_gateways_cookie_is_sent_back():
    first = completion("nonsense")
    first.headers = {"Set-Cookie": "route=b; Path=/"}
    replies = [REFUND, first]
    outcome, server = ask(lambda body: replies.pop())
    assert (outcome.value, [headers.get("cookie") for headers in server.headers]) == ("refund", [None, "route=b"])
