import random

import pytest

from consensus.learning.agreement import Alpha, correlation_of_errors, independent_votes

# The worked example in Krippendorff, Computing Krippendorff's Alpha-Reliability (2011): each unit's values.
UNITS = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]


@pytest.mark.parametrize(("interval", "published"), [(False, 0.743), (True, 0.849)])
def test_alpha_is_the_published_one(interval, published):
    alpha = Alpha(interval=interval)
    for unit in UNITS:
        alpha.add(list(unit))
    assert alpha.value() == pytest.approx(published, abs=5e-4)


def test_alpha_needs_two_answers():
    alpha = Alpha(interval=False)
    alpha.add(["a", "a"])
    assert alpha.value() is None


def test_copies_are_one_vote_and_strangers_are_one_each():
    draw = random.Random(0)
    strangers = {seat: [draw.random() < 0.7 for _ in range(5000)] for seat in "abcd"}
    assert independent_votes(4, correlation_of_errors(strangers)) == pytest.approx(4, abs=0.2)
    assert independent_votes(4, correlation_of_errors(dict.fromkeys("abcd", strangers["a"]))) == pytest.approx(1)
    assert correlation_of_errors({"a": [True, True], "b": [True, False]}) is None
