"""No cost that is unknown counts as nothing, and a budget that stops a decision says why."""

import json
import math

import anyio
import pytest

from consensus import Budget, Council, Reply
from consensus.adapters.frameworks.seat import FrameworkSeat
from consensus.adapters.models import OpenAIAgent
from consensus.adapters.proxy import metrics, status
from consensus.cli.batch_watch import Progress
from consensus.faults import crash
from consensus.protocols.tools import Chat, NoConsensus
from support.cli import run
from support.seats import council, hangs, says

pytestmark = pytest.mark.anyio

CENT = Budget(dollars=0.01)
NOWHERE = "http://127.0.0.1:1/v1"


def costing(dollars, ceiling=None):
    """A seat that reports `dollars`, or with `None` never answers."""

    async def seat(request):
        return await hangs(request) if dollars is None else Reply("deny", dollars=dollars)

    seat.ceiling = None if ceiling is None else Budget(dollars=ceiling)
    return seat


def framework_seat():
    async def answer(request, watch):
        return "deny"

    return FrameworkSeat("graph", answer, None, instructions=None, sampling={})


@pytest.mark.parametrize(
    "unpriced",
    [
        lambda: OpenAIAgent("unheard-of", base_url=NOWHERE),
        lambda: crash(OpenAIAgent("unheard-of", base_url=NOWHERE), rate=0),
        framework_seat,
    ],
)
async def test_a_budget_in_dollars_is_refused_for_a_model_with_no_price(unpriced):
    seat, refused = unpriced(), pytest.raises(ValueError, match="A budget in dollars needs the prices of")
    with refused:
        council(seat, budget=CENT)
    with refused:
        council(seat, budget=CENT, temporal="127.0.0.1:1")
    with refused:
        council(seat).decide_many(["?"], budget=CENT)
    with refused:
        await council(seat).calibrate([(str(number), "deny") for number in range(5)], budget=CENT)
    with refused:
        Chat(council("deny", budget=CENT), lead=seat)
    assert council(seat, budget=Budget(tokens=1000, calls=3)).seats == ("ann",)


async def test_a_seat_that_reports_its_cost_or_states_a_ceiling_keeps_a_budget_in_dollars():
    own, graph = costing(0.004), framework_seat()
    own.ceiling, graph.ceiling = Budget(tokens=100), Budget(dollars=0.004)
    for seat in (own, graph):
        outcomes = council(seat).decide_many(["?"] * 5, budget=Budget(dollars=0.008), concurrency=1)
        assert [outcome.decided async for outcome in outcomes] == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("ceiling", "most", "told", "total"),
    [
        (3, 5, "it may have cost up to $5.00.", "$2.00 (at most $5.00)"),
        (None, math.inf, "No upper bound is known, since 1 call had no price.", "$2.00 (no upper bound is known)"),
    ],
)
async def test_every_total_gives_the_most_that_it_may_be(tmp_path, ceiling, most, told, total):
    seats = council(costing(1), costing(1), costing(None, ceiling), journal=tmp_path / "j.db")
    outcome = await seats.decide("?")
    as_json = None if ceiling is None else most
    assert (outcome.usage.dollars, outcome.most_dollars, outcome.to_dict()["most_dollars"]) == (2, most, as_json)
    assert outcome.value == "deny"
    assert told in outcome.explain()
    progress = Progress(1)
    progress.add(outcome, stored=False)
    assert progress.spend() == f"3 calls, {total}"
    assert [health.most_dollars for health in seats.health().values()] == [1, 1, ceiling or math.inf]
    exposed = metrics.exposition({"c": seats.plan}, 0, None).decode()
    assert f'most_dollars_total{{council="c",seat="cy"}} {"3.0" if ceiling else "+Inf"}' in exposed
    assert status.health({"c": seats.plan}, {})["councils"]["c"]["seats"]["cy"]["most_dollars"] == ceiling
    found = json.loads(run("report", tmp_path / "j.db", "--json", "--out", tmp_path / "j.html").stdout)
    assert (found["dollars"], found["most_dollars"]) == (2, as_json)
    assert (found["what_if"][0]["dollars"], found["what_if"][0]["most_dollars"]) == (None, as_json)
    assert total in (tmp_path / "j.html").read_text()


async def test_unfinished_and_replaced_tries_are_paid_for(tmp_path):
    journal, heard = tmp_path / "j.db", anyio.Event()

    async def second(request):
        if request.attempt == 1:
            return Reply("?", dollars=0.5)
        heard.set()
        return await hangs(request)

    first = costing(1, 2)
    second.ceiling = Budget(dollars=4)
    stopped = await council(first, second, journal=journal, budget=Budget(calls=2)).decide("?", id="a")
    assert stopped.reason == "budget"
    seats = council(first, second, journal=journal)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: seats.decide("?", id="a", retry_undecided=True))
        await heard.wait()
        tasks.cancel_scope.cancel()
    assert seats.health()["bob"].most_dollars == 4.5
    shown = run("show", journal, "a").stdout
    assert "Cost so far: $1.50 (at most $5.50).\nCost of all 2 tries: $3.00 (at most $7.00)." in shown
    assert json.loads(run("show", journal, "a", "--json").stdout)["most_dollars"] == 5.5
    found = json.loads(run("report", journal, "--json", "--out", tmp_path / "j.html").stdout)
    assert (found["dollars"], found["most_dollars"]) == (3, 7)
    assert "$3.00 (at most $7.00)" in (tmp_path / "j.html").read_text()


async def test_a_budget_that_stops_a_round_says_what_the_round_sets_aside():
    seats = [costing(0.0007, 0.04) for _ in range(3)]
    said = "One round sets aside $0.12. Going on needed $0.08, with $0.05 left."
    outcome = await council(*seats, budget=Budget(dollars=0.05)).decide("?")
    assert said in outcome.explain() and "max_tokens" in outcome.explain()
    turn = await Chat(council(*seats, budget=Budget(dollars=0.05))).decide("?")
    assert said in str(NoConsensus(turn))
    async for one in council(*seats).decide_many(["?"] * 3, budget=Budget(dollars=0.05)):
        assert said in one.explain()
    with pytest.raises(ValueError, match=r"One round sets aside \$0\.12\..*max_tokens"):
        await council(*seats).calibrate([(str(number), "deny") for number in range(5)], budget=Budget(dollars=0.05))


async def test_a_budget_in_tokens_that_stops_a_later_round_says_so_too():
    seats = {label: says(Reply(label, output_tokens=10)) for label in "abc"}
    for seat in seats.values():
        seat.ceiling = Budget(tokens=1000)
    outcome = await Council(seats, answer=str, rounds=2, budget=Budget(tokens=2010)).decide("?")
    assert (
        "One round sets aside 3,000 tokens. Going on needed 2,000 tokens, with 1,980 tokens left" in outcome.explain()
    )
