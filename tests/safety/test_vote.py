"""S1 to S6 for the plain vote. Nothing here assumes that any seat answers, or that anything is decided."""

import pytest
from hypothesis import given, settings

from consensus import Choice, Council
from consensus.faults import SAFETY, check, run
from consensus.faults.simulator.exhaustive import exhaust, small_settings
from consensus.faults.simulator.invariants import Invariant
from consensus.faults.simulator.scenario import Setup
from consensus.faults.simulator.subject import LABELS, VoteSubject
from consensus.faults.strategies import scenarios


def test_a_seeded_slice_is_safe():
    tested = check(VoteSubject(), runs=1500, guarantees=SAFETY).tested
    assert min(tested["S1"], tested["S4"], tested["S5"], tested["S6"]) > 200


def no_liar_chose_it(history):
    winner, scenario = history.winner, history.scenario
    if winner and len(scenario.liars) <= scenario.settings.tolerate:
        own = [ballot.key for ballot in history.honest_ballots(1)]
        return None if winner.key in own else f"{winner.key} was decided, and no honest seat came to it by itself"
    return None


class DefaultVote(VoteSubject):
    def setup(self, rng, seats):
        plan = Council(dict.fromkeys(seats, repr), answer=Choice(list("abcd"))).plan
        return Setup(plan.protocol, plan.settings, LABELS)

    def invariants(self, scenario):
        return [Invariant("S2", no_liar_chose_it)]


def test_under_the_defaults_no_liar_talks_a_council_round():
    assert check(DefaultVote(), runs=600, guarantees=SAFETY).tested["S2"] > 300


@settings(max_examples=150, derandomize=True, deadline=None)
@given(scenarios("vote"))
def test_no_scenario_breaks_safety(scenario):
    run(scenario, SAFETY)


@pytest.mark.parametrize(("seats", "rounds"), [(1, 2), (2, 2), (3, 1)])
def test_every_small_council_is_safe(seats, rounds):
    """scripts/exhaust.py goes on to four seats."""
    for small in small_settings(seats, rounds):
        assert exhaust(small, SAFETY) > 4
