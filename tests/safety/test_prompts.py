"""What only real requests, replies and jobs can show: S4 and S7 in the prompts, and a fair lottery."""

from collections import Counter

import pytest

from consensus import Choice, Council, Lottery
from consensus.faults import Violation
from consensus.faults.simulator.campaign import Campaign
from support.simulation import check_safety, require_decisions


@pytest.mark.parametrize("protocol", ["vote", "text", "tools", "econ", "deliberation"])
def test_sealed_replies_and_private_text_go_nowhere_else(protocol):
    (subject,) = Campaign(protocol).subjects
    tested = check_safety(subject, runs=25, decided=5, prompts=True).tested
    assert min(tested["S4"], tested["S7"]) > 15


@pytest.mark.parametrize("seed", [None, 3])
def test_every_sealed_ballot_can_win_the_lottery(seed):
    """A fair draw misses one of three seats in 60 decisions less than once in a billion."""
    council = Council(
        [lambda request, label=label: label for label in "abc"], answer=Choice(list("abc")), rule=Lottery(seed)
    )
    outcomes = [council.decide_sync("Which?", id=number) for number in range(60)]
    won = Counter(outcome.value for outcome in outcomes if outcome.decided)
    require_decisions(won.total(), 60)
    if won and len(won) < 3:
        raise Violation("S2", f"the lottery is not left to chance: {dict(won)}")
