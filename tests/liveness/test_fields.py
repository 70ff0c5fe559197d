"""L1, L2 and L4 for `Fields`."""

from dataclasses import replace

from hypothesis import given, settings

from consensus.faults import LIVENESS, check, run
from consensus.faults.features.fields import FieldsSubject
from consensus.faults.features.fields.data import data_of, leaves
from consensus.faults.features.fields.lookup import backers_if_unfound, is_unfound
from consensus.faults.strategies import scenarios


def may_lack_a_backer(history):
    """The honest seats alone are too few for a value of theirs that is not in the source."""
    scenario = history.scenario
    truth = leaves(data_of(scenario.values[0].json))
    honest = len(scenario.seats) - len(scenario.liars)
    return honest < backers_if_unfound(history) and any(is_unfound(history, *leaf) for leaf in truth)


def test_a_seeded_slice_is_live():
    assert check(FieldsSubject(), runs=200, guarantees=LIVENESS).tested["L2"] > 80


@settings(max_examples=30, derandomize=True, deadline=None)
@given(scenarios("fields", tolerable=True))
def test_what_the_honest_seats_agree_on_is_settled_at_once(scenario):
    history = run(replace(scenario, heals=1), LIVENESS)
    if may_lack_a_backer(history):
        return
    assert history.winner.round == 1 if history.winner else history.jobs[0][1] is None  # The merge may be made to fail.
