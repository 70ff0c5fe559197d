"""S1, S4 to S6 and D1 to D5 for `Deliberation`."""

from hypothesis import given, settings

from consensus.faults import SAFETY, check, run
from consensus.faults.strategies import scenarios
from consensus.protocols.deliberation.invariants import DeliberationSubject


def test_a_seeded_slice_is_safe():
    assert check(DeliberationSubject(), runs=250, guarantees=SAFETY).seen["claim S5"]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(scenarios(DeliberationSubject()))
def test_no_scenario_breaks_safety(scenario):
    run(scenario, SAFETY)
