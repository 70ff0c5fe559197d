import pytest

from consensus import Council
from consensus.learning.sealed import PastBallot, SealedRound
from consensus.rules.calibrated.script import Weighted


@pytest.mark.parametrize(("second_unit", "decided"), [("mg", 5), ("", 5), ("g", 7)])
def test_a_profile_scores_what_the_rule_decides_when_units_differ(second_unit, decided):
    weights = {"a": 2, "b": 2, "c": 3}
    said = {"a": ("5", "mg"), "b": ("5", second_unit), "c": ("7", "mg")}
    seats = {seat: lambda request: " ".join(said[request.seat]).strip() for seat in said}
    assert Council(seats, answer=int, rule=Weighted(weights), tolerate=0).decide_sync("Dose?").value == decided

    ballots = {seat: PastBallot(key, unit=unit) for seat, (key, unit) in said.items()}
    assert SealedRound(ballots, gold=str(decided)).choice_under(weights, tolerate=0).right
