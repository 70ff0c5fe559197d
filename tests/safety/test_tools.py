"""S1 to S7 for a turn with tools."""

from hypothesis import given, settings

from consensus.faults import SAFETY, check, run
from consensus.faults.strategies import scenarios
from consensus.protocols.tools.invariants import ToolsSubject


def test_a_seeded_slice_is_safe():
    coverage = check(ToolsSubject(), runs=400, guarantees=SAFETY)
    assert coverage.tested["S2"] > 200
    assert all(coverage.seen[kind] > 10 for kind in ToolsSubject.expected)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(scenarios("tools"))
def test_no_scenario_breaks_safety(scenario):
    run(scenario, SAFETY)
