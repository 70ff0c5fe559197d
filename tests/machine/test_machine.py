"""The vote, as transcripts."""

import sys

import pytest

from consensus import Budget, Estimate, Lottery, Median, Plurality
from consensus.machine.events import Call, Voted
from support.table import NAMES, Table, play

ESTIMATE = {"answer": Estimate(-100, 100), "rule": Median()}


def test_late_ballot_cannot_reopen_a_decision():
    """S1."""
    assert play("ann=7 bob=7 cy=7 dee=9 deadline crash", seats=4) == ["cancel dee", "decide 7"]


def test_a_seat_has_one_ballot_a_round():
    assert play("ann=7 ann=7 ann=7 bob=7") == []


def test_stale_replies_are_ignored():
    table = Table(seats=3)
    assert table.play("ann? bob=7") == ["cancel ann", "ask ann"]
    assert table.machine.handle(Voted(Call("ann", 1, 1), "7", "7")) == []
    assert table.play("ann=7") == ["cancel cy", "decide 7"]


def test_quorum_is_counted_over_the_roster():
    assert play("ann=7 bob=7 cy! dee! eve!", retries=0) == ["too_few_ballots"]


def test_ballots_do_not_carry_over():
    assert play("ann=1 bob=2 cy=3 bob=1 ann=2 cy=3", seats=3, rounds=2)[-1] == "split"


def test_a_vote_is_one_sealed_round_unless_more_are_asked_for():
    assert play("ann=1 bob=2 cy=3", seats=3) == ["split"]
    assert play("ann=1 bob=2 cy=3", seats=3, rounds=2) == ["ask ann", "ask bob", "ask cy"]


def test_an_early_round_is_heard_in_full_and_the_last_is_not():
    assert play("ann=1 bob=2 cy=3 dee=4", rounds=2) == []
    assert play("ann=1 bob=2 cy=3 dee=4") == ["cancel eve", "split"]


def test_a_repeated_round_closes():
    assert play("ann=1 bob=2 cy=3 " * 2, seats=3, rounds=9)[-1] == "split"


def test_stable_asks_for_objections_and_needs_consecutive_quorums():
    table = Table(seats=3, stable=2, rounds=3)
    assert table.play("ann=1 bob=1") == []
    assert table.play("cy=1") == ["ask ann", "ask bob", "ask cy"]
    assert table.asks["ann"].brief == {"object_to_leader": True}
    assert table.play("ann=2 bob=2 cy=1 ann=2 bob=2")[-2:] == ["cancel cy", "decide 2"]
    assert play("ann=1 bob=1 cy=1 ann=2 bob=2 cy=2", seats=3, stable=2, rounds=2)[-1] == "unstable"


def test_staging_asks_only_those_who_could_decide():
    table = Table(staged=True)
    assert table.opening == ["ask ann", "ask bob", "ask cy"]
    assert table.play("ann=1 bob=2 cy=1 dee=1") == ["ask dee", "decide 1"]


def test_wait_for_all_hears_everyone_but_keeps_its_quorum_at_the_deadline():
    assert play("ann=1 bob=1", seats=3, wait_for_all=True) == []
    assert play("ann=1 bob=1 deadline", seats=3, wait_for_all=True) == ["give up cy too_slow", "decide 1"]


@pytest.mark.parametrize(
    ("moves", "tolerate", "end"),
    [
        ("ann=1 bob=1 cy=2 dee=3 eve=4", 1, "decide 1"),
        ("ann=1 bob=1 cy=2 dee=3 eve=4", 2, "split"),
        ("ann=1 bob=1 cy=2 dee=2 eve=4", 1, "split"),
    ],
)
def test_plurality_needs_a_sole_leader_above_f(moves, tolerate, end):
    assert play(moves, rule=Plurality(), tolerate=tolerate)[-1] == end


def test_a_limit_closes_on_the_last_complete_round():
    first = "ann=1 bob=1 cy=2 dee=3 eve=4"
    plurality = {"rule": Plurality(), "tolerate": 1, "rounds": 2}
    assert play(f"{first} cy=2 dee=2 deadline", **plurality)[-1] == "decide 1"
    assert play(first, **plurality, budget=Budget(calls=7)) == ["decide 1"]
    assert play(first, rounds=2, budget=Budget(calls=7)) == ["budget"]
    assert play("ann=1 bob=1 deadline", **plurality)[-1] == "deadline"


def test_median_is_the_lower_one_and_needs_n_minus_f_ballots():
    table = Table(seats=4, **ESTIMATE)
    assert table.play("ann=100 bob=9 cy=-3 dee=20") == ["decide 9"]
    assert (table.won.rule, table.won.withstands) == ("median", 1)
    assert play("ann=1 bob=2 cy! dee!", seats=4, retries=0, **ESTIMATE) == ["too_few_ballots"]


def test_a_later_estimate_stands_only_inside_the_safe_interval():
    """S3."""
    sealed = "ann=10 bob=20 cy=30 dee=99"
    inside = Table(seats=4, rounds=2, **ESTIMATE)
    assert inside.play(f"{sealed} ann=30 bob=30 cy=30")[-1] == "decide 30"
    assert (inside.won.withstands, inside.won.herded) == (1, True)
    assert play(f"{sealed} ann=31 bob=31 cy=31", seats=4, rounds=2, **ESTIMATE)[-1] == "decide 20"


def test_the_lottery_draws_after_the_ballots_and_in_roster_order():
    table = Table(seats=3, rule=Lottery())
    assert table.play("cy=3 bob=2 ann=1 draw:5") == ["ask draw", "decide 3"]
    assert table.won.withstands == 0


def test_a_crash_spends_budget_but_no_retry():
    """S6."""
    table = Table(seats=3, retries=0, budget=Budget(calls=5))
    assert table.play("ann=1 crash") == ["ask bob", "ask cy"]
    assert table.asks["bob"].call.attempt == 1
    assert table.play("crash") == ["budget"]


def test_reservations_are_released_when_a_call_costs_less():
    ceilings = dict.fromkeys(NAMES, Budget(dollars=0.04))
    table = Table(budget=Budget(dollars=0.13), ceilings=ceilings, cost=0.01)
    assert table.opening == ["ask ann", "ask bob", "ask cy"]
    assert table.play("ann=1") == ["ask dee"]


def test_a_tight_budget_goes_to_the_cheapest_seats():
    ceilings = dict.fromkeys(NAMES, Budget(dollars=0.01)) | {"ann": Budget(dollars=0.08)}
    assert Table(budget=Budget(dollars=0.09), ceilings=ceilings).opening == ["ask bob", "ask cy", "ask dee", "ask eve"]


@pytest.mark.parametrize(
    ("settings", "ending"),
    [({}, "split"), ({"staged": True}, "split"), (ESTIMATE, "9"), ({"budget": Budget(calls=10**6)}, "split")],
)
def test_work_per_seat_does_not_grow_with_the_council(settings, ending):
    def steps_per_seat(seats):
        steps = 0

        def count(*_):
            nonlocal steps
            steps += 1

        sys.setprofile(count)
        try:
            table = Table(seats=seats, rounds=2, **settings)
            for _ in range(2):
                for number in range(seats):
                    table.play(f"s{number}={number % 20}")
        finally:
            sys.setprofile(None)
        verdict = table.machine.verdict
        assert (getattr(verdict.result, "key", verdict.result), verdict.rounds) == (ending, 2)
        return steps / seats

    assert steps_per_seat(600) < 1.1 * steps_per_seat(60)


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"quorum": 2}, "from 3 to 5"),
        ({"quorum": 6}, "from 3 to 5"),
        ({"tolerate": 3}, "at least 7 seats"),
        ({"quorum": 5, "tolerate": 1}, "a quorum from 3 to 4"),
        ({"stable": 3, "rounds": 2}, "rounds=3"),
        ({"retries": -1}, "from 0 up"),
        ({"rule": Plurality()}, "tolerate from 0 to 2"),
    ],
)
def test_impossible_settings_say_what_would_work(settings, cure):
    with pytest.raises(ValueError, match=cure):
        Table(**settings)
