"""R1, and the general guarantees, for `Ranking`."""

from consensus.faults import SAFETY
from consensus.faults.features.ranking import RankingSubject
from consensus.faults.strategies import scenarios
from support.simulation import check_safety, run_drawn


def test_a_seeded_slice_is_safe():
    assert check_safety(RankingSubject(), runs=400, decided=80).tested["R1"] > 100


def test_no_scenario_breaks_safety():
    run_drawn(scenarios("ranking"), SAFETY, examples=30, decided=6)
