"""S5 across processes: a stored rule decides as the one that was stored, or is refused."""

import json
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from consensus.machine import Rule
from consensus.plugins.records import NotRestorable, record, restore, stored_copy


class Optioned(Rule):
    name = "optioned"

    def __init__(self, first, second=2, *rest, **named):
        self.options = [first, second, list(rest), named]


@dataclass(frozen=True)
class Box:
    held: object


def stored(rule):
    return json.loads(json.dumps(record(rule)))


seeded = settings(max_examples=40, derandomize=True, deadline=None)
plain = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=2)
data = st.recursive(
    plain, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab"), inner, max_size=2), max_leaves=4
)


@seeded
@given(st.lists(data, min_size=1, max_size=3), st.dictionaries(st.sampled_from("xy"), data))
def test_data_comes_back_as_it_was(given_in_order, given_by_name):
    rule = Optioned(*given_in_order, **given_by_name)
    assert restore("rule", stored(rule)).options == rule.options


@pytest.mark.parametrize(
    "wrap",
    [
        Decimal,
        Box,
        lambda n: {n, 0},
        lambda n: {0: n},
        lambda n: {n: 0},
        lambda n: Path(str(n)),
        lambda n: [min, max][n - 1],
        lambda n: [iter([]), iter(())][n - 1],
    ],
)
def test_what_is_not_data_is_told_apart_and_never_restored(wrap):
    assert stored(Optioned([wrap(1)])) == stored(Optioned([wrap(1)])) != stored(Optioned([wrap(2)]))
    with pytest.raises(NotRestorable, match="whose first is not JSON data"):
        restore("rule", stored(Optioned([wrap(1)])))


@pytest.mark.parametrize(
    "nest", [lambda inner: [inner], lambda inner: {"in": inner}, lambda inner: frozenset([inner]), Box]
)
def test_nothing_secret_or_endless_is_stored(nest):
    deep = "hunter2"
    for _ in range(30):
        deep = nest(deep)
    assert "hunter2" not in json.dumps(stored(Optioned(deep, {"API_KEY": "hunter2"}, password="hunter2")))


def test_a_rule_that_changed_after_it_was_built_is_not_copied():
    rule = Optioned(1)
    rule._cache = {}
    assert stored_copy(rule).options == rule.options
    rule.options = [3]
    with pytest.raises(NotRestorable, match="has changed since it was built"):
        stored_copy(rule)
