"""S1 to S6 for the plain vote. Nothing here assumes that any seat answers."""

import pytest

from consensus import Choice, Council
from consensus.faults import SAFETY
from consensus.faults.simulator.exhaustive import exhaust, small_settings
from consensus.faults.simulator.invariants import Invariant
from consensus.faults.simulator.scenario import Setup
from consensus.faults.simulator.subject import LABELS, VoteSubject
from consensus.faults.strategies import scenarios
from support.simulation import check_safety, require_decisions, run_drawn


def test_a_seeded_slice_is_safe():
    tested = check_safety(VoteSubject(), runs=1500, decided=300).tested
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
    assert check_safety(DefaultVote(), runs=600, decided=120).tested["S2"] > 300


def test_no_scenario_breaks_safety():
    run_drawn(scenarios("vote"), SAFETY, examples=150, decided=30)


@pytest.mark.parametrize(("seats", "rounds"), [(1, 2), (2, 2), (3, 1)])
def test_every_small_council_is_safe(seats, rounds):
    """scripts/exhaust.py goes on to four seats."""
    for small in small_settings(seats, rounds):
        require_decisions(exhaust(small, SAFETY).decided, 2)
