"""L1, L2 and L4 for `Fields`."""

from dataclasses import replace

from hypothesis import given, settings

from consensus.faults import LIVENESS, check, run
from consensus.faults.features.fields import FieldsSubject
from consensus.faults.strategies import scenarios


def test_a_seeded_slice_is_live():
    assert check(FieldsSubject(), runs=250, guarantees=LIVENESS).tested["L2"] > 100


@settings(max_examples=30, derandomize=True, deadline=None)
@given(scenarios("fields", tolerable=True))
def test_what_the_honest_seats_agree_on_is_settled_at_once(scenario):
    history = run(replace(scenario, heals=1), LIVENESS)
    assert history.winner.round == 1 if history.winner else history.jobs[0][1] is None  # The merge may be made to fail.
