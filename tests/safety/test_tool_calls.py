"""S1 to S7 for a turn with tools."""

from hypothesis import given, settings

from consensus.faults import SAFETY, check, run
from consensus.faults.features.tool_calls import ToolsSubject
from consensus.faults.strategies import scenarios


def test_a_seeded_slice_is_safe():
    assert check(ToolsSubject(), runs=400, guarantees=SAFETY).tested["S5"] > 200


@settings(max_examples=30, derandomize=True, deadline=None)
@given(scenarios("tools"))
def test_no_scenario_breaks_safety(scenario):
    run(scenario, SAFETY)
