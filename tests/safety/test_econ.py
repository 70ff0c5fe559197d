"""S1 to S6 for ECON, whatever its coordinators and its controller do."""

import pytest

from consensus.faults import SAFETY, check
from consensus.faults.features.econ import EconSubject
from consensus.faults.simulator.world import Violation
from consensus.faults.strategies import scenarios
from consensus.protocols.econ import sampling
from support.simulation import check_safety, run_drawn


def test_no_scenario_breaks_safety():
    run_drawn(scenarios(EconSubject()), SAFETY, examples=30, decided=6)


def test_a_seeded_slice_is_safe():
    assert check_safety(EconSubject(), runs=300, decided=60).seen["claim unbacked commitment"] > 5


def test_the_simulator_notices_unchecked_actions(monkeypatch):
    monkeypatch.setattr(sampling, "TEMPERATURES", (0, 1e999))
    monkeypatch.setattr(sampling, "TOP_PS", (-1, 1))
    with pytest.raises(Violation):
        check(EconSubject(), runs=120, guarantees=["S4"])
