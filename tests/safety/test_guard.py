"""G1 to G6, and S1 to S8 beside them, for reviewed calls and for a veto on any other protocol."""

import random

import pytest

from consensus.faults import SAFETY, run
from consensus.faults.features.guard import GuardSubject, LeadSubject, ReviewSubject
from consensus.faults.simulator.campaign import Campaign
from consensus.faults.simulator.veto_invariants import with_veto
from consensus.faults.strategies import scenarios
from support.simulation import check_safety, require_decisions, run_drawn, winners_in


def test_a_seeded_slice_of_single_calls_is_safe():
    coverage = check_safety(GuardSubject(), runs=200, decided=50)
    require_decisions(min(coverage.tested[guarantee] for guarantee in ("G3", "G4", "G5", "G6")), 20)


def test_a_seeded_slice_with_a_lead_is_safe():
    coverage = check_safety(LeadSubject(), runs=300, decided=60)
    assert min(coverage.tested["G3"], coverage.seen["turn stops an injection"]) > 20


def test_a_seeded_slice_with_no_lead_is_safe():
    assert check_safety(ReviewSubject(), runs=120, decided=24).tested["S5"] > 60


def test_real_replies_are_safe_too():
    assert check_safety(LeadSubject(), runs=60, decided=12, prompts=True).tested["S8"] > 10


@pytest.mark.parametrize(
    ("protocol", "runs"), [("vote", 400), ("text", 150), ("tools", 150), ("deliberation", 120), ("econ", 40)]
)
def test_a_seeded_slice_under_a_veto_is_safe(protocol, runs):
    campaign = Campaign(protocol=protocol)
    histories = [run(with_veto(random.Random(seed), campaign.scenario(seed)), SAFETY) for seed in range(runs)]
    assert sum(history.scenario.settings.veto is not None for history in histories) > runs / 3
    require_decisions(winners_in(histories), runs // 8)


def test_no_scenario_breaks_safety():
    run_drawn(scenarios("lead"), SAFETY, examples=30, decided=6)
