"""L1, L2 and L4 for `Ranking`."""

import json
from dataclasses import replace

from hypothesis import assume, given, settings

from consensus.faults import LIVENESS, check, run
from consensus.faults.features.ranking import RankingSubject
from consensus.faults.strategies import scenarios
from consensus.machine.verdict import PARTS


def test_a_seeded_slice_is_live():
    coverage = check(RankingSubject(), runs=400, guarantees=LIVENESS)
    assert min(coverage.tested["L2"], coverage.seen["rule ranking"]) > 80


@settings(max_examples=30, derandomize=True, deadline=None)
@given(scenarios("ranking", tolerable=True))
def test_what_the_honest_seats_agree_on_is_settled_at_once(scenario):
    assume(not scenario.protocol.same and getattr(scenario.settings.rule, "weights", None) is None)
    history = run(replace(scenario, heals=1), LIVENESS)
    best = json.loads(scenario.values[0].json)[0]
    parts = history.verdict.details[PARTS]
    assert (parts["partial"] or [parts["tied"]])[0] == best
