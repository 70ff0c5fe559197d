"""No condition in the table of guarantees can be dropped: each guarantee holds at its edge, and fails just beyond."""

import time
from dataclasses import replace

import pytest

from consensus import Budget, Choice, Council, Estimate, Fields, Lottery, Plurality, Quorum, Reply
from consensus.faults import run
from consensus.faults.simulator.invariants import result_of
from consensus.faults.simulator.scenario import Network, Scenario, Seat
from consensus.faults.simulator.subject import LABELS, VoteSubject
from consensus.machine.budget import Limits
from consensus.machine.settings import Settings
from consensus.protocols import Protocol
from consensus.rules.calibrated.script import Weighted

NUMBER = Estimate(0, 100, step=1)
LIE = 0  # Below every honest value.


def decide(*seats, answer=NUMBER, **settings):
    """A seat is its answer, a tuple of one for each round, or None for silence. Returns the value or the reason."""

    def agent(answers):
        return lambda request: answers[request.round - 1] if isinstance(answers, tuple) else answers

    outcome = Council(list(map(agent, seats)), answer=answer, **settings).decide_sync("q")
    return outcome.value if outcome.decided else outcome.reason


def vote(*seats, **settings):
    return decide(*seats, answer=Choice(["a", "b", "c", "lie"]), **settings)


def scenario(beliefs, *, deadline=1000, budget=None, trouble=None, **settings):
    seats = {f"s{place}": Seat(belief=belief, trouble=trouble) for place, belief in enumerate(beliefs)}
    return Scenario(
        subject=VoteSubject(),
        protocol=Protocol(),
        settings=Settings.of(list(seats), settings.pop("rule", Quorum()), **settings),
        values=LABELS,
        seats=seats,
        limits=Limits(timeout=10, deadline=deadline, budget=budget),
    )


def test_s2_needs_at_most_f_liars():
    assert vote("lie", "lie", None, None, None) == "too_few_ballots"
    assert vote("lie", "lie", "lie", "a", "a") == "lie"
    assert vote("lie", None, None, None, None, rule=Plurality(), tolerate=1) == "too_few_ballots"
    assert vote("lie", "lie", "a", "b", "c", rule=Plurality(), tolerate=1) == "lie"


def test_s3_needs_at_most_f_faulty():
    assert decide(LIE, LIE, 40, 50, 60) == 40
    assert decide(LIE, LIE, None, 50, 60) == LIE


def test_s3_with_any_number_silent_needs_n_over_3f():
    assert decide(LIE, None, 50, 60, tolerate=1) == 50
    assert decide(LIE, None, None, 60, tolerate=1) == "too_few_ballots"
    assert decide(LIE, None, 60, tolerate=1) == LIE


def test_s3_with_n_over_3f_needs_at_most_f_liars():
    assert decide(LIE, 40, 50, 60, tolerate=1) == 40
    assert decide(LIE, LIE, 50, 60, tolerate=1) == LIE


def test_s3_does_not_hold_under_a_lottery():
    assert decide(LIE, 50, 60) == 50
    assert {decide(LIE, 50, 60, rule=Lottery(seed)) for seed in range(20)} == {LIE, 50, 60}


def test_s5_needs_the_deadline_not_to_bind():
    def results(deadline):
        base = scenario([0, 0, 1], deadline=deadline)
        return {result_of(run(replace(base, network=Network(seed)))) for seed in range(20)}

    assert results(deadline=10) == {"decided a"}
    assert results(deadline=7) == {"decided a", "undecided (deadline)"}


def test_s5_needs_the_budget_not_to_bind():
    """Unstaged, the calls that a crash cuts off are too many to repeat."""

    def results(calls):
        stagings = [scenario([0] * 5, budget=Budget(calls=calls), staged=staged) for staged in (False, True)]
        return {result_of(run(replace(s, network=Network(crashes=((1, s.limits),))))) for s in stagings}

    assert results(calls=8) == {"decided a"}
    assert results(calls=7) == {"decided a", "undecided (budget)"}


@pytest.mark.parametrize(("ceiling", "tokens"), [(Budget(tokens=60), 120), (None, 180)])
def test_s6_for_tokens_needs_a_ceiling(ceiling, tokens):
    def agent(request):
        return Reply(True, input_tokens=60)

    agent.ceiling = ceiling
    council = Council([agent] * 3, answer=bool, budget=Budget(tokens=150), wait_for_all=True)
    outcome = council.decide_sync("q")
    assert (outcome.value, outcome.usage.tokens) == (True, tokens)


def test_l1_needs_an_agent_not_to_block_the_event_loop():
    def outlasts(deadline):
        woke = []

        async def blocking(request):
            time.sleep(2 * deadline)
            woke.append(True)

        Council([blocking], answer=bool, deadline=deadline).decide_sync("q")
        return woke

    # On a busy machine, a short deadline may pass before the call starts.
    assert any(map(outlasts, (0.02, 0.2, 2)))


def test_l1_is_extended_by_a_resume():
    hung = scenario([0, 0, 0], trouble="hang", deadline=10.5, rounds=1, retries=0)
    whole, resumed = run(hung), run(replace(hung, network=Network(crashes=((4, hung.limits),))))
    assert len(whole.asks) == 3 < len(resumed.asks)
    assert whole.steps[-1].time <= 10.5 < resumed.steps[-1].time


def test_l2_needs_at_most_f_faulty():
    assert vote("a", "a", "a", "lie", None) == "a"
    assert vote("a", "a", None, "lie", None) == "split"


def test_l2_needs_agreement_for_stable_rounds():
    assert vote("a", "a", "lie", stable=2) == "a"
    assert vote("a", ("b", "a"), "lie", stable=2) == "unstable"


def test_l2_needs_no_limit_to_bind():
    assert vote("a", "a", "a", budget=Budget(calls=2)) == "a"
    assert vote("a", "a", "a", budget=Budget(calls=1)) == "budget"


def test_l2_needs_an_estimate_inside_the_safe_interval():
    def agreeing_on(value):
        return decide(*[(sealed, value) for sealed in (10, 20, 30, 40, 50)], tolerate=1, rounds=2)

    assert agreeing_on(40) == 40
    assert agreeing_on(41) == 30


def test_l3_needs_at_most_f_faulty():
    assert decide(40, 50, 60, None, None) == 50
    assert decide(40, 50, None, None, None) == "too_few_ballots"


def test_l3_needs_the_sealed_round_to_complete():
    assert decide(40, 50, 60, budget=Budget(calls=3)) == 50
    assert decide(40, 50, 60, budget=Budget(calls=2)) == "budget"


def test_l3_needs_the_median():
    assert decide(40, 50, 60) == 50
    assert decide(40, 50, 60, rule=Quorum()) == "split"


def test_f3_needs_most_of_the_weight_for_a_median():
    rubric = Fields({"type": "object", "properties": {"score": {"type": "integer"}}}, {"score": "median"})

    def score(*weights):
        seats = {str(place): lambda _, n=n: {"score": n} for place, n in enumerate([4, 4, 4, 3, LIE])}
        rule = Weighted(dict(zip(seats, weights, strict=True)))
        return Council(seats, answer=rubric, rule=rule, tolerate=1).decide_sync("q").value["score"]

    assert score(8, 8, 1, 8, 8) == 4
    assert score(8, 7, 1, 8, 8) == 3
