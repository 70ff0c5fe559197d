"""L1 and L2 for a turn with tools."""

from dataclasses import replace

from hypothesis import given, settings

from consensus.faults import LIVENESS, check, run
from consensus.faults.features.tool_calls import ToolsSubject
from consensus.faults.strategies import scenarios


def test_a_seeded_slice_is_live():
    assert check(ToolsSubject(), runs=400, guarantees=LIVENESS).tested["L2"] > 150


def test_a_turn_ends_in_every_way():
    seen = check(ToolsSubject(), runs=100).seen
    assert [kind for kind in ToolsSubject.expected if not seen[kind]] == []


@settings(max_examples=30, derandomize=True, deadline=None)
@given(scenarios("tools", tolerable=True))
def test_honest_seats_that_agree_finish_the_turn(scenario):
    history = run(replace(scenario, heals=1), LIVENESS)
    assert history.winner.round == scenario.settings.stable
