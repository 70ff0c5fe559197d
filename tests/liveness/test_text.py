"""L1 and L2 for `Text()`."""

from dataclasses import replace

from hypothesis import given, settings

from consensus.faults import LIVENESS, check, run
from consensus.faults.features.text import TextSubject
from consensus.faults.strategies import scenarios


def test_a_seeded_slice_is_live():
    assert check(TextSubject(), runs=400, guarantees=LIVENESS).seen["claim L2"] > 20


@settings(max_examples=50, derandomize=True, deadline=None)
@given(scenarios("text", tolerable=True))
def test_a_draft_that_the_honest_seats_approve_is_decided_at_once(scenario):
    assert run(replace(scenario, heals=1), LIVENESS).winner.round == 1
