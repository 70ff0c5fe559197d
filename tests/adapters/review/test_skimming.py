import pytest

from consensus import Council, Ranking
from consensus.adapters.review.skimming import Need, skim
from consensus.journal.codec import encode
from consensus.outcome import verdict_of
from support.seats import says


@pytest.mark.parametrize(
    ("replies", "need"),
    [
        ([["new"], ["new"], ["new"]], Need.NONE),
        ([["new"], ["new"], ["old"]], Need.CONTESTED),
        ([["new"], "A", "A"], Need.UNDECIDED),
        (["tie", "tie", ["old"]], Need.NONE),
    ],
)
def test_a_pair_needs_a_person_where_its_judges_differ(replies, need):
    outcome = Council(list(map(says, replies)), answer=Ranking({"old": "x", "new": "y"})).decide_sync("?")
    assert skim(None, 1, outcome.id, encode(verdict_of(outcome))).need is need
