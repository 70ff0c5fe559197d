"""S1 to S7 for a turn with tools."""

from consensus.faults import SAFETY
from consensus.faults.features.tool_calls import ToolsSubject
from consensus.faults.strategies import scenarios
from support.simulation import check_safety, run_drawn


def test_a_seeded_slice_is_safe():
    assert check_safety(ToolsSubject(), runs=400, decided=80).tested["S5"] > 200


def test_no_scenario_breaks_safety():
    run_drawn(scenarios("tools"), SAFETY, examples=30, decided=6)
