"""S1 to S6 for ECON, whatever its coordinators and its controller do."""

import math

import pytest

from consensus.faults import SAFETY, check
from consensus.faults.features.econ import EconSubject
from consensus.faults.simulator.world import Violation
from consensus.faults.strategies import scenarios
from consensus.protocols.econ import script
from support.simulation import check_safety, run_drawn


def test_no_scenario_breaks_safety():
    run_drawn(scenarios(EconSubject()), SAFETY, examples=30, decided=6)


def test_a_seeded_slice_is_safe():
    assert check_safety(EconSubject(), runs=300, decided=60).seen["claim unbacked commitment"] > 5


def test_the_simulator_notices_unchecked_actions(monkeypatch):
    checked, wild = script.checked, [math.inf, -1]
    monkeypatch.setattr(script, "checked", lambda action: action if action == wild else checked(action))
    with pytest.raises(Violation, match=r"S4 is broken: \w+ was told to sample with"):
        check(EconSubject(), runs=120, guarantees=["S4"])
