"""Agents that never return, raise strange things, or report their cost in strange types."""

import threading
from decimal import Decimal
from fractions import Fraction

import anyio
import numpy
import pytest

from consensus import AgentError, Budget, Reply, threads
from support.seats import council, hangs, says

pytestmark = pytest.mark.anyio


async def test_a_sync_seat_that_never_returns_keeps_only_so_many_threads(monkeypatch):
    monkeypatch.setattr(threads, "MAX_THREADS", 3)
    released, began = threading.Event(), []

    def agent(request):
        if request.seat == "ann":
            began.append(1)
            released.wait(60)
        return "deny"

    for _ in range(10):
        assert (await council(agent, agent, agent).decide("?")).value == "deny"
    await anyio.sleep(0.3)
    outcome = await council(agent, says("deny"), says("deny"), timeout=0.25, wait_for_all=True).decide("?")
    assert (len(began), [(fault.seat, fault.kind) for fault in outcome.faults]) == (3, [("ann", "stuck")])
    released.set()
    assert (await council(agent, agent, agent, quorum=3).decide("?")).value == "deny"


@pytest.mark.parametrize("kind", [Decimal, Fraction, numpy.float32, numpy.int64, str])
async def test_any_kind_of_number_counts_against_the_budget(kind):
    seat = says(Reply("deny", input_tokens=kind(7), dollars=kind(1)))
    outcomes = [o async for o in council(seat).decide_many(["?"] * 9, budget=Budget(dollars=Decimal(3)))]
    assert [(o.usage.dollars, o.usage.tokens) for o in outcomes if o.decided] == [(1, 7)] * 3


async def test_cancelled_calls_are_reported_at_their_ceiling():
    async def dear(request):
        await hangs(request)

    dear.ceiling, cheap = Budget(dollars=0.32), says(Reply("deny", dollars=0.003))
    outcome = await council(dear, dear, cheap, cheap, cheap).decide("?")
    assert (outcome.usage.dollars, outcome.most_dollars, outcome.to_dict()["most_dollars"]) == (0.009, 0.649, 0.649)
    assert "may have cost up to $0.649" in outcome.explain()
    assert outcome.value == "deny"


class Unspeakable(Exception):
    def __str__(self):
        raise SystemExit


class Unfinished(AgentError):
    def __init__(self):
        pass


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (Unspeakable, "error"),
        (GeneratorExit, "error"),
        (Unfinished, "error"),
        (lambda: AgentError("odd", usage=None), "odd"),
        (lambda: AgentError("odd", Unspeakable()), "odd"),
        (lambda: AgentError("rate_limit", billed=False, retry_after="soon"), "error"),
    ],
)
async def test_whatever_an_agent_raises_is_its_own_fault(make, kind, is_async):
    def raises(request):
        raise make()

    seat = says(make()) if is_async else raises
    outcome = await council(seat, "deny", "deny", wait_for_all=True, retries=0).decide("?")
    assert (outcome.value, [(fault.seat, fault.kind) for fault in outcome.faults]) == ("deny", [("ann", kind)])


async def test_vast_limits_work(tmp_path):
    panel = council("deny", budget=Budget(dollars=1e308), timeout=1e308, journal=tmp_path / "j.db")
    items = [{"question": "?", "id": 1}] * 2
    assert [o.value async for o in panel.decide_many(items, budget=Budget(dollars=1e308))] == ["deny"] * 2


async def test_a_sync_seat_that_hangs_in_many_decisions_at_once_holds_32_threads():
    released, began, outcomes = threading.Event(), [], []

    def agent(request):
        if request.seat == "ann":
            began.append(1)
            released.wait(60)
        return "deny"

    async def decide():
        outcomes.append(await seats.decide("?"))

    seats = council(agent, agent, agent)
    try:
        async with anyio.create_task_group() as tasks:
            for _ in range(200):
                tasks.start_soon(decide)
        assert len(began) <= 32 and [outcome.value for outcome in outcomes] == ["deny"] * 200
    finally:
        released.set()


async def test_the_wait_for_a_thread_is_no_part_of_the_timeout(monkeypatch):
    monkeypatch.setattr(threads, "MAX_THREADS", 1)
    released, outcomes = threading.Event(), []

    def agent(request):
        released.wait(60)
        return "deny"

    async def decide(timeout):
        outcomes.append(await council(agent, timeout=timeout, deadline=60, retries=0).decide("?"))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(decide, 60)
        await anyio.wait_all_tasks_blocked()
        tasks.start_soon(decide, 0.5)
        await anyio.sleep(0.6)
        released.set()
    assert [outcome.decided for outcome in outcomes] == [True, True]
