"""S1, S2 and S4 to S6 for `Text()`."""

import pytest
from hypothesis import given, settings

from consensus.faults import SAFETY, check, run
from consensus.faults.simulator.world import Violation
from consensus.faults.strategies import scenarios
from consensus.protocols.text.invariants import TextSubject
from consensus.protocols.text.script import Approvals


def test_a_seeded_slice_is_safe():
    assert check(TextSubject(), runs=200, guarantees=SAFETY).seen["claim S2"] > 50


@settings(max_examples=50, derandomize=True, deadline=None)
@given(scenarios("text"))
def test_no_scenario_breaks_safety(scenario):
    run(scenario, SAFETY)


@pytest.mark.parametrize(
    ("name", "mutant", "guarantee"),
    [
        ("winner", property(lambda self: self.leader if self.top else None), "S2"),
        ("shown_to", lambda self, seat: list(self.counts), "S4"),
        ("could_be_won_by", lambda self, more: self.top + more >= self.quorum, "S5"),
    ],
)
def test_a_broken_count_is_caught(monkeypatch, name, mutant, guarantee):
    monkeypatch.setattr(Approvals, name, mutant)
    with pytest.raises(Violation, match=guarantee):
        check(TextSubject(), runs=200, guarantees=[guarantee])
