"""Patience, the deadline's shares and seat health, in trio's virtual time."""

import pytest
import trio
import trio.testing

from consensus import Adaptive, AgentError, Budget, Deliberation, Econ, Estimate, Lottery, Plurality, Reply, Text
from consensus.protocols.tools import Chat
from support.cli import run
from support.seats import council, hangs, says


def timed(work):
    """The result, and how many seconds it took."""

    async def main():
        return await work(), trio.current_time()

    return trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))


def batch(panel, rows, **options):
    async def work():
        return [outcome async for outcome in panel.decide_many((f"Row {n}" for n in range(rows)), **options)]

    return timed(work)[0]


def writer(text="refund", approves=lambda draft: True, after=0.1):
    async def seat(request):
        await trio.sleep(after)
        if request.phase == "review":
            return [approves(draft) for draft in request.brief["drafts"]]
        return [] if request.phase in ("disclose", "challenge") else text

    return seat


def flaky(agent, is_down):
    """Hangs while `is_down()`, and notes each row that it was asked in."""

    async def seat(request):
        seat.rows.add(request.question)
        return await (hangs if is_down() else agent)(request)

    seat.rows = set()
    return seat


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [
        ({"answer": Text(), "deadline": 3}, 2.3),
        ({"answer": Text(), "deadline": 3, "rounds": 1}, 2.3),
        ({"answer": Text(), "patience": 0.5}, 1.2),
        ({"staged": True, "deadline": 3}, 1.6),
        ({"staged": True, "patience": 0.5}, 0.6),
        ({"staged": True, "patience": 0.5, "rule": Adaptive(0.7), "tolerate": 0}, 1.1),
        ({"protocol": Deliberation(), "patience": 0.5}, 1.9),
        ({"protocol": Econ(), "deadline": 8}, 7),
    ],
)
def test_one_hung_seat_of_three_costs_little(settings, seconds):
    panel = council(hangs, writer(), writer("refund."), **settings)
    outcome, took = timed(lambda: panel.decide("?"))
    assert outcome.decided and took == pytest.approx(seconds, abs=0.06)
    assert {(fault.seat, fault.kind) for fault in outcome.faults if fault.seat == "ann"} == {("ann", "too_slow")}


def test_so_it_does_in_a_turn_with_tools_which_then_replays(tmp_path):
    chat = Chat(
        council(hangs, writer("a"), writer("b"), answer=Text(), deadline=2, rounds=2, journal=tmp_path / "j.db")
    )
    assert trio.run(lambda: chat.decide("?", tools=[{"type": "function", "function": {"name": "t"}}])).decided
    assert "1 the same" in run("replay", tmp_path / "j.db").stdout


def test_a_median_is_taken_at_the_deadline_if_it_has_enough_ballots():
    panel = council(hangs, says(1), says(3), answer=Estimate(0, 9), rounds=1, deadline=3)
    assert timed(lambda: panel.decide("?"))[0].value == 1


@pytest.mark.parametrize("settings", [{}, {"answer": Text()}, {"staged": True}, {"protocol": Deliberation()}])
def test_no_step_is_cut_before_it_has_enough_ballots(settings):
    panel = council(writer(), writer(after=9), hangs, patience=0.5, **settings)
    outcome, _ = timed(lambda: panel.decide("?"))
    assert outcome.decided and "bob" not in {fault.seat for fault in outcome.faults}


def test_a_deadline_never_cuts_disclosure_short():
    async def slow_to_disclose(request):
        return await writer(after=7 if request.phase == "disclose" else 0.1)(request)

    panel = council(slow_to_disclose, writer(), writer(), protocol=Deliberation(), deadline=10)
    outcome, _ = timed(lambda: panel.decide("?"))
    assert (outcome.value, outcome.details["ledger"]["silent"]) == ("refund", [])


@pytest.mark.parametrize("settings", [{"staged": True}, {"answer": Text()}, {"answer": Text(), "rounds": 1}])
def test_few_rows_of_a_batch_wait_for_a_hung_seat(settings):
    hung = flaky(None, lambda: True)
    panel = council(hung, writer(), writer("refund."), timeout=1, **settings)
    assert all(outcome.decided for outcome in batch(panel, 200))
    assert 8 < len(hung.rows) <= 20  # The first rows, and the probes.
    assert [seat.state for seat in panel.health().values()] == ["failing", "healthy", "healthy"]


def test_a_seat_is_trusted_again_once_it_answers():
    seat = flaky(writer(), lambda: trio.current_time() < 2)
    panel = council(seat, writer(), writer(), staged=True, timeout=1)
    assert {outcome.value for outcome in batch(panel, 200)} == {"refund"}
    assert panel.health()["ann"].state == "healthy" and len(seat.rows) < 200
    assert {f"Row {n}" for n in range(150, 200)} <= seat.rows


def with_a_failing_seat(first, *others, **settings):
    """The first seat failed in earlier decisions, and is well again."""
    panel = council(first, *others, **{"skip_failing": True} | settings)
    for _ in range(3):
        panel.plan.health.logs["ann"].failed("timeout")
    return timed(lambda: panel.decide("?"))[0]


def test_a_failing_seat_is_heard_when_its_ballot_matters():
    assert with_a_failing_seat("deny", "refund", "deny", staged=True, rounds=1).value == "deny"
    assert with_a_failing_seat("deny", "refund", "refund", staged=True).usage.calls == 2


@pytest.mark.parametrize(
    "settings",
    [
        {"answer": Estimate(0, 9)},
        {"rule": Lottery()},
        {"rule": Adaptive(), "tolerate": 0},
        {"rule": type("Own", (Plurality,), {})(), "tolerate": 1},
        {"quorum": 3},
        {"skip_failing": False},
        {"skip_failing": None},
    ],
)
def test_where_the_order_may_matter_it_is_kept(settings):
    first = says("1" if "answer" in settings else "deny")
    others = ["1" if "answer" in settings else "deny"] * 2
    outcome = with_a_failing_seat(first, *others, staged=True, **settings)
    assert (outcome.ballots[0].seat, outcome.value) == ("ann", 1 if "answer" in settings else "deny")


@pytest.mark.parametrize("rounds", [1, 2])
def test_a_skipped_draft_is_heard_before_the_outcome_is_undecided(rounds):
    seats = [writer(text, lambda draft: draft == "good") for text in ("good", "bad", "worse")]
    outcome = with_a_failing_seat(*seats, answer=Text(), rounds=rounds)
    assert (outcome.value, outcome.rounds) == ("good", 2)


def test_health_tells_a_seat_that_is_always_cancelled_from_a_healthy_one(tmp_path):
    priced = says(Reply("deny", output_tokens=5, dollars=0.01))
    panel = council(hangs, priced, priced, journal=tmp_path / "j.db")
    assert panel.health()["ann"].state == "unknown"
    assert {outcome.value for outcome in batch(panel, 12)} == {"deny"}
    ann, bob, _ = panel.health().values()
    assert (ann.state, ann.cancelled, ann.latency) == ("unheard", 12, None)
    assert (bob.state, bob.ballots, bob.tokens, bob.dollars, bob.faults) == ("healthy", 12, 60, 0.12, {})
    assert bob.latency >= 0
    run("report", tmp_path / "j.db")
    assert "Never heard, and so slow or down: ann." in (tmp_path / "j.html").read_text()


def refusing(times, retry_after=None):
    async def seat(request):
        seat.attempts.append(request.attempt)
        if len(seat.attempts) <= times:
            raise AgentError("rate_limit", "slow down", billed=False, retry_after=retry_after)
        return "deny"

    seat.attempts = []
    return seat


def test_a_refusal_uses_no_retry_call_or_timeout():
    seat = refusing(4, retry_after=10)
    outcome, took = timed(lambda: council(seat, retries=0, timeout=1, deadline=99, budget=Budget(calls=1)).decide("?"))
    assert (outcome.value, outcome.usage.calls, outcome.refusals, outcome.faults) == ("deny", 1, 4, ())
    assert (seat.attempts, took) == ([1] * 5, 40)


def test_refusals_are_bounded_by_the_deadline():
    outcome, took = timed(lambda: council(refusing(10**9), deadline=60).decide("?"))
    assert (outcome.reason, took, outcome.usage.calls) == ("deadline", 60, 0)
    assert outcome.refusals < 25 and [fault.detail for fault in outcome.faults] == ["slow down"]


def test_a_staged_vote_asks_another_seat_in_place_of_one_that_is_refused_again():
    outcome, took = timed(lambda: council(refusing(99, retry_after=1), "deny", "deny", staged=True).decide("?"))
    assert (outcome.value, outcome.usage.calls, took) == ("deny", 2, 1)
