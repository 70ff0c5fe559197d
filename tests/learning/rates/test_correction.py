import random

import pytest

from consensus.learning.rates.correction import BothShares, Shares, corrected
from consensus.report import rate


def shares_of(rows):
    shares = Shares()
    for row in rows:
        shares.add(row.judges)
    return shares


def drawn(rng, truth, judges_say):
    return [BothShares(judges_say(rng, person), person) for person in (float(rng.random() < truth) for _ in range(200))]


JUDGES = {
    "biased": lambda rng, person: min(1, 0.3 + 0.6 * person + rng.random() / 4),
    "blind": lambda rng, person: rng.random(),
    "lying": lambda rng, person: 1 - person,
    "fixed": lambda rng, person: 1,
}


@pytest.mark.parametrize("judges", JUDGES)
@pytest.mark.parametrize("truth", [0.1, 0.6])
def test_the_interval_holds_the_truth_whatever_the_judges_say(judges, truth):
    rng, held = random.Random(0), 0
    for _ in range(200):
        rows = drawn(rng, truth, JUDGES[judges])
        found = corrected(shares_of(rows), rows[:50])
        held += found.low <= truth <= found.high
    assert held >= 182


def test_good_judges_narrow_it_and_bad_ones_leave_the_labels_alone():
    for judges, least, most in (("biased", 0.45, 0.7), ("lying", 1, 1), ("fixed", 1, 1)):
        rows = drawn(random.Random(1), 0.6, JUDGES[judges])
        found, alone = corrected(shares_of(rows), rows[:50]), rate(sum(row.person for row in rows[:50]), 50)
        assert least - 1e-9 <= (found.high - found.low) / (alone.high - alone.low) <= most + 1e-9


def test_a_worked_example():
    """λ is 1, so the labels' 0.5 moves by the judges' 0.6 - 0.5. The size is 0.263 / (0.24 / 100), capped at 100."""
    sample = [BothShares(1, 1), BothShares(0, 0)] * 10
    found = corrected(shares_of([*sample, *[BothShares(1, 0)] * 50, *[BothShares(0, 0)] * 30]), sample)
    assert (found.value, found.low, found.high) == pytest.approx((0.6, 0.502, 0.691), abs=1e-3)


def test_labels_that_all_agree_still_leave_doubt_and_few_give_nothing():
    rows = [BothShares(0.9, 1)] * 100
    assert corrected(shares_of(rows), rows[:20]).low == pytest.approx(rate(20, 20).low)
    assert corrected(shares_of(rows), rows[:19]) is None
