import pytest

from consensus import Choice, Council, Labels
from consensus.journal.additions import add_late_ballot
from consensus.journal.store import Journal
from consensus.learning.past import Past
from consensus.learning.sealed import PastBallot
from consensus.machine.events import Call, Voted
from support.journals import decide_as_told


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "j.db")


def split(journal):
    (outcome,) = decide_as_told(journal.path, Choice(list("abc")), {"1": "abc"})
    assert outcome.reason == "split"


def retry(journal):
    seats = {name: lambda request: "a" for name in ("ann", "bob", "cy")}
    council = Council(seats, answer=Choice(list("abc")), journal=journal.path, rounds=1, retries=0, wait_for_all=True)
    assert council.decide_sync("What of 1?", id=1, retry_undecided=True).value == "a"


def test_a_late_ballot_belongs_to_the_try_that_it_was_asked_for(journal):
    split(journal)
    retry(journal)
    add_late_ballot(journal, journal.latest("1"), "dee", Voted(Call("dee", 1, 1), "b", '"b"'), {})
    Labels(journal.path).add(1, "b")
    first, second = Past(journal).decisions()
    assert [(one.end, one.is_replaced, one.gold()) for one in (first, second)] == [
        ("undecided", True, "b"),
        ("decided", False, "b"),
    ]
    assert first.sealed().missing(["ann", "dee"]) == ["dee"]
    assert second.sealed().ballots["dee"] == PastBallot("b", '"b"')


def test_an_id_that_is_retried_during_the_reading_counts_once(journal):
    split(journal)
    decisions = Past(journal).decisions()
    first = next(decisions)
    retry(journal)
    assert [one.id for one in (first, *decisions) if not one.is_replaced] == ["1"]


def test_a_label_is_keyed_as_the_app_keyed_that_value_in_any_round(journal):
    said = {"ann": ["hound", "dog"], "bob": ["cat", "dog"], "cy": ["fish", "dog"]}
    seats = dict.fromkeys(said, lambda request: said[request.seat][request.round - 1])
    animals = {"hound": 1, "dog": 1, "cat": 2, "fish": 3}
    council = Council(seats, answer=str, agree_on=animals.get, journal=journal.path, rounds=2, wait_for_all=True)
    assert council.decide_sync("Which?", id=1).value == "dog"
    Labels(journal.path).add(1, "dog")
    (decision,) = Past(journal).labelled()
    assert decision.gold() == decision.sealed().keys["ann"]
