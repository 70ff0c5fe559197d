"""S1 to S6 for the plain vote. Nothing here assumes that any seat answers, or that anything is decided."""

import pytest
from hypothesis import given, settings

from consensus.faults import SAFETY, check, run
from consensus.faults.simulator.exhaustive import exhaust, small_settings
from consensus.faults.simulator.subject import VoteSubject
from consensus.faults.strategies import scenarios


def test_a_seeded_slice_is_safe():
    tested = check(VoteSubject(), runs=1500, guarantees=SAFETY).tested
    assert min(tested["S1"], tested["S4"], tested["S5"], tested["S6"]) > 200


@settings(max_examples=150, derandomize=True, deadline=None)
@given(scenarios("vote"))
def test_no_scenario_breaks_safety(scenario):
    run(scenario, SAFETY)


@pytest.mark.parametrize(("seats", "rounds"), [(1, 2), (2, 2), (3, 1)])
def test_every_small_council_is_safe(seats, rounds):
    """scripts/exhaust.py goes on to four seats."""
    for small in small_settings(seats, rounds):
        assert exhaust(small, SAFETY) > 4
