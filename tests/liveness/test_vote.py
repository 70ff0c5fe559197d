"""L1 to L3 for the plain vote. A machine that always gives up fails here."""

from dataclasses import replace

from hypothesis import given, settings

from consensus.faults import LIVENESS, run
from consensus.faults.simulator.campaign import Campaign
from consensus.faults.simulator.exhaustive import exhaust, small_settings
from consensus.faults.strategies import scenarios

seeded = settings(max_examples=100, derandomize=True, deadline=None)


def test_a_seeded_slice_is_live():
    seen = Campaign("vote").simulate(range(2000), LIVENESS).seen
    assert min(seen["claim L2"], seen["claim L3"]) > 300


@seeded
@given(scenarios("vote"))
def test_every_scenario_ends(scenario):
    assert run(scenario, LIVENESS).verdict is not None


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
        assert exhaust(small, LIVENESS) > 4
