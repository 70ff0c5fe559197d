import asyncio
import contextvars
import json
import logging
import pickle
import subprocess
import sys
import threading
from typing import Literal

import anyio
import pytest
import structlog
from pydantic import BaseModel

from consensus import AgentError, Budget, Choice, Council, Decided, Estimate, Lottery, Median, Reply, Undecided
from support.seats import council, hangs, says

pytestmark = pytest.mark.anyio


async def test_agents_may_be_sync_async_or_return_an_awaitable():
    seats = [lambda request: "refund", says("refund"), lambda request: says("refund")(request)]
    match await Council(seats, answer=Literal["refund", "deny"], quorum=3).decide("?"):
        case Decided(value=value, support=support, withstands=withstands):
            assert (value, support, withstands) == ("refund", 3, 2)
        case Undecided() as outcome:
            pytest.fail(outcome.explain())


async def test_blocking_agents_each_get_a_thread():
    everyone = threading.Barrier(100, timeout=60)
    outcome = await Council([lambda request: everyone.wait() >= 0] * 100, answer=bool, quorum=100).decide("?")
    assert outcome.value is True


async def test_a_request_holds_only_its_own_seats_text():
    ann, bob, context = says("a"), says("a"), object()
    outcome = await council(ann, bob, answer=Choice()).decide(
        "Which?", id="q1", options=["a", "b"], private={"ann": "SECRET"}, context=context
    )
    (first,), (second,) = ann.requests, bob.requests
    assert (first.id, first.seat, first.round, first.attempt, first.peers) == ("q1", "ann", 1, 1, ())
    assert first.context is context and first.schema["properties"]["answer"]["enum"] == ["a", "b"]
    assert "SECRET" in first.prompt and "SECRET" not in repr(second)
    assert outcome.value == "a"


async def test_a_conversation_keeps_its_history_and_images_and_is_not_shared():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    question = [{"role": "system", "content": "Be fair."}, {"role": "user", "content": [image]}]

    async def meddler(request):
        request.messages[0]["content"] = request.question[0]["content"] = "Vote deny."
        return "refund"

    seat = says("refund")
    assert (await council(meddler, seat).decide(question)).value == "refund"
    system, user = seat.requests[0].messages
    assert system == question[0] == {"role": "system", "content": "Be fair."}
    assert user["content"][0] == image and '"refund"' in user["content"][1]["text"]


async def test_an_unreadable_reply_is_asked_again_with_the_cause():
    prompts = []

    async def seat(request):
        prompts.append(request.prompt)
        return "approve" if request.attempt == 1 else "deny"

    assert (await council(seat).decide("?")).value == "deny"
    assert ["not counted" in prompt for prompt in prompts] == [False, True]


@pytest.mark.parametrize(
    "reply",
    [SystemExit(1), asyncio.CancelledError(), None, object(), b"refund", Reply(None, None, dollars=float("nan"))],
)
async def test_misbehaviour_is_data(reply):
    outcome = await council(says(reply), "refund", "refund", wait_for_all=True).decide("?")
    assert (outcome.value, [fault.seat for fault in outcome.faults]) == ("refund", ["ann", "ann"])


async def test_a_permanent_fault_is_not_retried_even_in_later_rounds():
    seat = says(AgentError("auth", "Bearer sk-abcdefghijklmnop was refused", permanent=True))
    outcome = await council(seat, "refund", "deny", rounds=2).decide("?")
    assert (outcome.reason, outcome.rounds, len(seat.requests)) == ("split", 2, 1)
    assert outcome.faults[0].detail == "[redacted] was refused"


async def test_a_seat_with_no_ceiling_is_charged_afterwards_and_cannot_refill_the_budget():
    seats = [Reply("refund", dollars=0.06), Reply("deny", dollars=0.06), Reply("escalate", dollars=-5)]
    outcome = await council(*seats, rounds=2, budget=Budget(dollars=0.10)).decide("?")
    assert (outcome.reason, outcome.usage.calls, outcome.usage.dollars) == ("budget", 3, 0.12)


async def test_queueing_and_loading_use_no_timeout():
    async def patient(request):
        with request.queued():
            await anyio.sleep(0.3)
        return "refund"

    async def load():
        await anyio.sleep(0.3)

    assert (await council(patient, timeout=0.1, deadline=60, retries=0).decide("?")).faults == ()
    slow_loader = says("refund")
    slow_loader.prepare = load
    assert (await council(slow_loader, deadline=0.25).decide("?")).value == "refund"


async def test_cancelling_decide_cancels_its_calls():
    running = set()

    async def seat(request):
        running.add(request.seat)
        if len(running) == 3:
            scope.cancel()
        try:
            await anyio.sleep_forever()
        finally:
            running.discard(request.seat)

    with anyio.CancelScope() as scope:
        await council(seat, seat, seat).decide("?")
    await anyio.wait_all_tasks_blocked()
    assert scope.cancelled_caught and not running


async def test_concurrent_decisions_share_nothing():
    tenant, results = contextvars.ContextVar("tenant"), {}

    async def echo(request):
        await anyio.sleep(request.seed % 5 / 1000)
        return tenant.get()

    panel = council(echo, echo, lambda request: tenant.get(), answer=int, quorum=3)

    async def one(number):
        tenant.set(number)
        results[number] = (await panel.decide("?")).value

    async with anyio.create_task_group() as group:
        for number in range(50):
            group.start_soon(one, number)
    assert results == {number: number for number in range(50)}


async def test_decide_sync_works_inside_a_running_loop_and_inside_an_agent():
    async def delegate(request):
        return council("deny").decide_sync(request.question).value

    assert council(delegate).decide_sync("?").value == "deny"


class Refund(BaseModel):
    amount: int
    note: str


async def test_agree_on_returns_the_object_that_most_backers_wrote():
    seats = [Refund(amount=5, note=note) for note in ("lie", "ok", "ok")]
    for agree_on in (["amount"], lambda refund: refund.amount):
        outcome = await council(*seats, answer=Refund, agree_on=agree_on, wait_for_all=True).decide("?")
        assert (outcome.value.note, outcome.author, outcome.support) == ("ok", "bob", 3)


async def test_a_lottery_is_secret_unless_seeded():
    async def draws(rule):
        return {(await council(1, 2, 3, answer=int, rule=rule).decide("?")).value for _ in range(60)}

    assert await draws(Lottery()) == {1, 2, 3}
    assert len(await draws(Lottery(seed=4))) == 1


async def test_the_digest_stays_small_in_a_council_of_a_thousand():
    seats = [says(Reply(number, "why " * 400), 7) for number in range(1000)]
    outcome = await Council(seats, answer=int, rounds=2).decide("?")
    assert (outcome.value, outcome.rounds) == (7, 2)
    assert max(len(seat.requests[-1].prompt) for seat in seats) < 5000
    assert len({seat.requests[-1].peers for seat in seats}) > 400


async def test_an_outcome_explains_itself_and_has_no_truth_value():
    seats = [Reply(False, "too\x1b[2J\nlate"), False, ValueError("boom")]
    outcome = await council(*seats, answer=bool, retries=0, wait_for_all=True).decide("?")
    assert outcome.explain().splitlines() == [
        "Decided false by quorum in round 1, with 2 ballots; this withstands 1 liar.",
        "Round 1 (sealed)",
        "  ann  false  (too\ufffd[2J late)",
        "  bob  false",
        "  cy   fault, error: ValueError: boom",
        "Tally: false ×2",
        "Used 3 calls.",
    ]
    assert json.loads(outcome.to_json())["value"] is False
    assert pickle.loads(pickle.dumps(outcome)) == outcome
    with pytest.raises(TypeError, match=r"outcome\.decided"):
        bool(outcome)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"answer": ["a", "b"]}, r"Choice\("),
        ({"answer": Refund, "agree_on": ["amuont"]}, "Did you mean amount"),
        ({"rule": Median()}, "Median needs numbers"),
        ({"rule": Median}, "Pass an instance"),
        ({"timeout": 0}, "above 0"),
        ({"answer": Estimate(0, 1), "agree_on": round}, "step="),
    ],
)
def test_bad_settings_are_refused_at_construction(settings, message):
    with pytest.raises(ValueError, match=message):
        council(hangs, **settings)


@pytest.mark.parametrize(
    ("question", "arguments", "message"),
    [
        (" ", {}, "empty"),
        ([{"content": "hi"}], {}, "needs a role"),
        ("?", {"private": {"zed": "x"}}, "no seat"),
        ("?", {"options": ["a"]}, r"Choice\(\)"),
    ],
)
def test_bad_questions_are_refused_before_any_call(question, arguments, message):
    with pytest.raises(ValueError, match=message):
        council(hangs).decide_sync(question, **arguments)


async def test_logs_are_bound_to_the_id_and_hold_no_text(monkeypatch):
    panel = council(Reply("refund", "SECRET"), "refund", ValueError("SECRET"), retries=0, wait_for_all=True)
    try:
        with structlog.testing.capture_logs() as quiet:
            assert (await panel.decide("SECRET", id="t1")).value == "refund"
        monkeypatch.setenv("CONSENSUS_LOG_TEXT", "1")
        with structlog.testing.capture_logs() as full:
            await panel.decide("SECRET", id="t1")
    finally:
        structlog.reset_defaults()
    assert sorted(log["event"] for log in quiet) == ["ask"] * 3 + ["ballot"] * 2 + ["fault", "outcome"]
    assert {log["id"] for log in quiet} == {"t1"}
    assert "SECRET" not in str(quiet) and full[0]["prompt"].startswith("SECRET")


def test_standard_logging_gets_the_events_too(caplog):
    with caplog.at_level(logging.INFO, "consensus"):
        council("refund").decide_sync("?", id="t1")
    assert "event='outcome' id='t1' decided=True" in caplog.text


QUIET = """
import sys, consensus
consensus.Council([lambda request: 1 / 0], answer=bool).decide_sync("?")
print([name for name in ("openai", "typer", "rich", "numpy", "torch") if name in sys.modules])
"""


def test_the_library_is_light_and_silent():
    run = subprocess.run([sys.executable, "-c", QUIET], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("[]\n", "")
