"""S1 to S6 for ECON, whatever its coordinators and its controller do."""

import pytest
from hypothesis import given, settings

from consensus.faults import SAFETY, check, run
from consensus.faults.features.econ import EconSubject
from consensus.faults.simulator.world import Violation
from consensus.faults.strategies import scenarios
from consensus.protocols.econ import script


@settings(max_examples=30, derandomize=True, deadline=None)
@given(scenarios(EconSubject()))
def test_no_scenario_breaks_safety(scenario):
    run(scenario, SAFETY)


def test_a_seeded_slice_is_safe():
    assert check(EconSubject(), runs=300, guarantees=SAFETY).seen["claim unbacked commitment"]


def test_the_simulator_notices_unchecked_actions(monkeypatch):
    monkeypatch.setattr(script, "TEMPERATURES", (0, 1e999))
    monkeypatch.setattr(script, "TOP_PS", (-1, 1))
    with pytest.raises(Violation):
        check(EconSubject(), runs=120, guarantees=["S4"])
