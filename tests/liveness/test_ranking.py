"""L1, L2 and L4 for `Ranking`."""

import json
from dataclasses import replace

from hypothesis import given, settings

from consensus.faults import LIVENESS, check, run
from consensus.faults.features.ranking import RankingSubject
from consensus.faults.strategies import scenarios
from consensus.machine.verdict import PARTS


def test_a_seeded_slice_is_live():
    assert check(RankingSubject(), runs=400, guarantees=LIVENESS).tested["L2"] > 100


@settings(max_examples=30, derandomize=True, deadline=None)
@given(scenarios("ranking", tolerable=True))
def test_what_the_honest_seats_agree_on_is_settled_at_once(scenario):
    history = run(replace(scenario, heals=1), LIVENESS)
    best = json.loads(scenario.values[0].json)[0]
    assert history.verdict.details[PARTS]["partial"][0] == best
