import heapq
import json

import pytest

from consensus.adapters.models import OpenAIAgent
from consensus.adapters.models.pace import Pace
from support.seats import council
from support.server import ModelServer, Response, error, limited

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("rate", "burst", "pause"), [(10, 10, 1), (10, 2, 1), (10, 10, None), (10, 2, 0.1), (10, 1, 1), (500, 50, 1)]
)
def test_the_pace_nears_the_limit_with_few_refusals(rate, burst, pause):
    """In virtual time: 40 calls at once, and a token bucket."""
    pace, now, tokens, filled, ready, done, refused, answers = Pace(), 0.0, burst, 0.0, 40, 0, 0, []
    while done < 30 * rate:
        turn = now + max(pace.wait(now), 0) + 0.0002
        if answers and (not ready or answers[0][0] <= turn):
            now, spell, accepted = heapq.heappop(answers)
            ready, done, refused = ready + 1, done + accepted, refused + (not accepted)
            if not accepted:
                pace.refused(spell, now, pause)
        else:
            now, ready, tokens = turn, ready - 1, min(burst, tokens + (turn - filled) * rate)
            heapq.heappush(answers, (now + 0.03, pace.send(now), tokens >= 1))
            tokens, filled = tokens - (tokens >= 1), now
    assert now < 45 and refused < 0.2 * (done + refused)


def seconds_taken(starts, is_refused, pause, latency):
    """In virtual time: a decision of five calls at each of `starts`."""
    pace, now, waiting, taken = Pace(), 0.0, [], {}
    events = [(start, -1, start, False) for start in starts for _ in range(5)]
    while events or waiting:
        turn = now + max(pace.wait(now), 0)
        if waiting and (not events or turn < events[0][0]):
            now = turn
            heapq.heappush(events, (now + latency, pace.send(now), waiting.pop(0), is_refused(now)))
            continue
        now, number, start, was_refused = heapq.heappop(events)
        if was_refused:
            pace.refused(number, now, pause)
        if was_refused or number < 0:
            waiting.append(start)
        taken[start] = now - start - latency
    return taken


@pytest.mark.parametrize("pause", [None, 0.1, 1])
@pytest.mark.parametrize("latency", [0.01, 0.15])
@pytest.mark.parametrize("calm", [[0], [], range(0, 40, 5)])
def test_a_moment_of_refusals_costs_a_quiet_service_about_a_second(calm, latency, pause):
    blips = range(40, 400, 40)
    starts = sorted([*calm, *(blip + later for blip in blips for later in (0, 2, 4))])
    taken = seconds_taken(starts, lambda now: now >= 40 and now % 40 < 0.9, pause, latency)
    assert max(taken[blip] for blip in blips) < 1.9
    assert max(seconds for start, seconds in taken.items() if start not in blips) < 0.4


def test_a_lasting_refusal_is_met_with_ever_fewer_requests():
    sent = []
    taken = seconds_taken([0, 40], lambda now: sent.append(now) or 40 <= now < 160, None, 0.03)
    assert 120 <= taken[40] < 131 and sum(100 <= now < 160 for now in sent) <= 8


async def test_a_batch_under_a_rate_limit_is_all_decided():
    with ModelServer(limited(100, lambda body: "deny", burst=5, pause=0.1)) as server:
        panel = council(*[OpenAIAgent("m", base_url=server.url)] * 5, retries=0)
        outcomes = [outcome async for outcome in panel.decide_many(["?"] * 24)]
    assert {outcome.value for outcome in outcomes} == {"deny"}
    assert sum(outcome.refusals for outcome in outcomes) == sum(seat.refusals for seat in panel.health().values())


async def test_one_model_behind_a_gateway_pauses_alone():
    def respond(body):
        return error(429, "busy", headers={"retry-after": 100}) if body["model"] == "a" else "deny"

    with ModelServer(respond) as server:
        panel = council(*(OpenAIAgent(model, base_url=server.url) for model in "abcde"), quorum=4, deadline=60)
        assert [(await panel.decide("?")).value for _ in range(4)] == ["deny"] * 4
    assert [body["model"] for body in server.bodies].count("a") <= 2


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (error(429, "wait", headers={"retry-after": 121}), "rate_limit"),
        (error(429, "pay", code="insufficient_quota"), "no_credit"),
        (error(429, "Request too large for m on tokens per min"), "bad_request"),
    ],
)
async def test_what_waiting_cannot_mend_fails_at_once(response, kind):
    with ModelServer(lambda body: response) as server:
        outcome = await council(OpenAIAgent("m", base_url=server.url)).decide("?")
    assert (outcome.reason, [fault.kind for fault in outcome.faults], len(server.bodies)) == (
        "too_few_ballots",
        [kind],
        1,
    )


@pytest.mark.parametrize("spelling", ["\\/", "\\\\/", "\\u002F", "%2f"])
async def test_an_escaped_key_never_reaches_the_journal(spelling, tmp_path):
    key = "first-half/second-half"
    echoed = key.replace("/", spelling)
    replies = {"a": f'{{"reason": "{echoed}", "answer": "deny"}}', "b": Response(f"Bad: {echoed}".encode(), 401)}
    replies["c"] = error(400, json.dumps({"upstream": echoed}))
    with ModelServer(lambda body: replies[body["model"]]) as server:
        seats = [OpenAIAgent(model, base_url=server.url, api_key=key) for model in replies]
        outcome = await council(*seats, journal=tmp_path / "j.db", wait_for_all=True).decide("?")
    assert (outcome.reason, outcome.tally) == ("too_few_ballots", {"deny": 1})
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"[redacted]" in stored and b"second-half" not in stored


@pytest.mark.parametrize(("status", "kind"), [(200, "bad_response"), (500, "server_error")])
async def test_a_body_of_countless_values_is_not_parsed(status, kind):
    with ModelServer(lambda body: Response(b"[" + b"[]," * 200_000 + b"1]", status)) as server:
        outcome = await council(OpenAIAgent("m", base_url=server.url), retries=0, rounds=1).decide("?")
    assert [fault.kind for fault in outcome.faults] == [kind] and len(outcome.faults[0].detail) < 400
