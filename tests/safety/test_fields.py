"""F1 to F4, and the general guarantees, for `Fields`."""

from hypothesis import given, settings

from consensus.faults import SAFETY, check, run
from consensus.faults.strategies import scenarios
from consensus.protocols.fields.invariants import FieldsSubject


def test_a_seeded_slice_is_safe():
    assert check(FieldsSubject(), runs=250, guarantees=SAFETY).tested["F1"] > 100


@settings(max_examples=30, derandomize=True, deadline=None)
@given(scenarios("fields"))
def test_no_scenario_breaks_safety(scenario):
    run(scenario, SAFETY)
