"""L1 to L3 for the plain vote. A machine that always gives up fails here."""

from dataclasses import replace

from hypothesis import given, settings

from consensus import Budget, Lottery
from consensus.faults import LIVENESS, check, run
from consensus.faults.simulator.campaign import Campaign
from consensus.faults.simulator.exhaustive import exhaust, small_settings
from consensus.faults.simulator.invariants import GENERIC
from consensus.faults.simulator.record_invariants import RECORD
from consensus.faults.simulator.scenario import Network
from consensus.faults.simulator.subject import VoteSubject
from consensus.faults.strategies import scenarios
from consensus.machine.budget import Ceiling
from support.simulation import run_drawn

seeded = settings(max_examples=100, derandomize=True, deadline=None)


def test_a_seeded_slice_is_live():
    seen = Campaign("vote").simulate(range(2000), LIVENESS).seen
    assert min(seen["claim L2"], seen["claim L3"]) > 300
    for rule in ("quorum", "plurality", "median", "lottery", "adaptive", "calibrated"):
        assert seen[f"rule {rule}"] > 20


def test_every_scenario_ends():
    run_drawn(scenarios("vote"), LIVENESS, examples=100, decided=20)


@seeded
@given(scenarios("vote", tolerable=True))
def test_honest_seats_that_agree_get_their_value(scenario):
    """L2, stated without the invariants. Only a calibrated rule with a threshold may doubt them."""
    winner = run(replace(scenario, heals=1), LIVENESS).winner
    if getattr(scenario.settings.rule, "leads", None) is None:
        assert winner.key == scenario.values[0].key
        assert winner.round <= scenario.settings.stable


def test_every_small_council_is_live():
    """scripts/exhaust.py goes on to four seats."""
    for small in (*small_settings(2, 2), *small_settings(3, 1)):
        assert exhaust(small, LIVENESS).decided >= 2


def test_a_draw_that_fails_ends_the_decision():
    class NoDraw(VoteSubject):
        def job(self, scenario, job):
            return None

        def invariants(self, scenario):
            return (*GENERIC, *RECORD)

    seen = check(NoDraw(only=Lottery), runs=100).seen
    assert (seen["rule lottery"], seen["reason deadline"] > 20) == (0, True)


@settings(seeded, max_examples=60)
@given(scenarios("vote", tolerable=True))
def test_a_budget_that_just_pays_for_a_decision_changes_nothing(scenario):
    ceilings = dict.fromkeys(scenario.seats, Ceiling(tokens=100, dollars=0.002))
    limits = replace(scenario.limits, ceilings=ceilings)
    scenario = replace(
        scenario, settings=replace(scenario.settings, wait_for_all=True), limits=limits, network=Network()
    )
    free = run(scenario, LIVENESS).verdict  # If it is undecided, the invariants show that it had to be.
    calls = free.usage.calls
    for budget in (Budget(calls=calls), Budget(tokens=100 * calls), Budget(dollars=0.002 * calls)):
        paid = run(replace(scenario, limits=replace(limits, budget=budget)), LIVENESS)
        assert paid.verdict.result == free.result or paid.retired
