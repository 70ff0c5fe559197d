"""R1, and the general guarantees, for `Ranking`."""

from hypothesis import given, settings

from consensus.faults import SAFETY, check, run
from consensus.faults.features.ranking import RankingSubject
from consensus.faults.strategies import scenarios


def test_a_seeded_slice_is_safe():
    assert check(RankingSubject(), runs=400, guarantees=SAFETY).tested["R1"] > 100


@settings(max_examples=30, derandomize=True, deadline=None)
@given(scenarios("ranking"))
def test_no_scenario_breaks_safety(scenario):
    run(scenario, SAFETY)
