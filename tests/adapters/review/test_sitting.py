"""Which record comes next, and what happens when several people or a batch are at work."""

import re

import pytest

from consensus import Choice, Estimate, Guard, Labels, Reply
from consensus.adapters.review import sitting as sittings
from consensus.journal.store import Journal
from consensus.learning.past import Past
from consensus.protocols.tools import ToolCall
from support.cli import run
from support.journals import TOPICS, decide_as_told, decide_tickets, sorters
from support.review import BILL, TOTALS, Tab, decide_bill, sitting_for, values_in

SPLIT, TWO_OF_THREE, AGREED = TOPICS, ["login", "login", "billing"], ["login"] * 3


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "j.db"


def tickets(journal, *ids):
    decide_as_told(journal, Choice(TOPICS), dict.fromkeys(ids, SPLIT))
    return sitting_for(journal)


def answer_all(tab, most=1000):
    ids = []
    while len(ids) < most and (tab.id or tab.next()):
        ids.append(tab.id)
        assert tab.type("", "login") is None
    return ids


def test_the_least_confident_work_comes_first_and_later_decisions_join(journal):
    decide_as_told(journal, Choice(TOPICS), {"close": TWO_OF_THREE, "easy": AGREED, "split": SPLIT})
    decide_as_told(journal, Estimate(0, 9), {"median": [1, 2, 3]})
    decide_bill(journal, "sure", [{}, {}, {}])
    decide_bill(journal, "doubtful", [{}, {}, {"vendor": "Elm"}])
    decide_bill(journal, "silent", [None] * 3)
    tab = Tab(sitting_for(journal))
    assert tab.listed() == ["silent", "split", "doubtful", "close"]
    assert tab.listed(view="doubt") == ["silent", "split", "median", "close", "doubtful", "sure", "easy"]
    decide_as_told(journal, Choice(TOPICS), {"late": SPLIT})
    assert tab.next(passed=["silent"]) == "split" and tab.do("pick", number=0, passed=["silent"]) is None
    assert (tab.id, tab.listed(view="labelled")) == ("late", ["split"])
    assert len(tab.listed(view="all")) == 8


def test_the_list_is_searched_by_words_names_and_answers(journal, tmp_path):
    (tmp_path / "Größe.txt").write_text("From Larch, due in MÄRZ")
    decide_bill(journal, None, TOTALS, source=tmp_path / "Größe.txt")
    tab = Tab(tickets(journal, "a", "b"))
    tab.open("b").type("", "shipping")
    for search, found in {"märz larch": ["Größe.txt"], "GRÖSSE": ["Größe.txt"], "bolt": ["Größe.txt"]}.items():
        assert tab.listed(view="all", search=search) == found
    assert tab.listed(view="all", search="shipping") == ["b"] and tab.listed(search="what of") == ["a"]
    assert tab.listed(view="all", search="%") == []


def test_a_large_journal_is_read_in_slices_and_listed_in_pages(journal, monkeypatch):
    monkeypatch.setattr(sittings, "LIST_SLICE_SECONDS", -1)
    tab = Tab(tickets(journal, *map(str, range(210))))
    assert tab.listed()[:2] == ["0", "1"] and "200 or more" in tab.answer["progress"]
    assert tab.listed(page=4) == list(map(str, range(200, 210))) and not tab.answer["is_reading"]


def test_two_people_get_different_records_even_from_two_servers(journal):
    one = tickets(journal, "a", "b", "c")
    ann, bob, cy = Tab(one, "Ann"), Tab(one, "Bob"), Tab(sitting_for(journal), "Cy")
    assert [ann.next(), bob.next(), cy.next()] == ["a", "b", "c"]
    assert Tab(one, "Di").next() == "" and "Somebody else" in Tab(one, "Di").open("a").answer["notice"]
    one.drop_the_absent(everyone=True)
    assert cy.next() == "a"


def test_a_stale_change_is_refused_with_what_changed(journal):
    decide_bill(journal, "q", TOTALS)
    sitting = sitting_for(journal)
    ann, bob = Tab(sitting, "Ann").open("q"), Tab(sitting, "Bob").open("q")
    ann.type("total", "12")
    bob.send("watch", id="q", stamp=bob.stamp)
    assert bob.answer["notice"] == "Meanwhile, Ann has set “Total” to “12”." and "record" not in bob.answer
    assert bob.type("vendor", "Elm") == "Not stored, since Ann has set “Total” to “12”."
    assert values_in(journal)["q"]["vendor"] == "Larch" and bob.type("vendor", "Elm") is None
    assert {path: checked.by for path, checked in Labels(journal)["q"].cells.items()} == {
        "vendor": "Bob",
        "total": "Ann",
    }


def test_a_change_to_a_record_that_was_decided_anew_or_erased_is_refused(journal):
    decide_bill(journal, "q", TOTALS)
    tab = Tab(sitting_for(journal)).open("q")
    decide_bill(journal, "q", TOTALS[::-1], retry_undecided=True)
    assert "decided it anew" in tab.type("total", "1") and "record" in tab.answer and not values_in(journal)
    run("forget", journal, "--id", "q")
    with pytest.raises(Exception, match="forgotten"):
        tab.type("total", "1")
    assert tab.listed(view="all") == []


def test_a_label_with_an_unchecked_doubt_still_needs_a_person(journal):
    decide_bill(journal, "q", [{}, {}, {"vendor": "Elm", "total": "3"}])
    tab = Tab(sitting_for(journal)).open("q")
    assert tab.do("confirm", "vendor") is None and tab.listed() == tab.listed(view="labelled") == ["q"]
    assert tab.do("confirm", "total") is None and tab.listed() == []


def test_undo_is_ones_own_and_restores_the_other_persons_work_under_their_name(journal):
    sitting = tickets(journal, "a")
    ann, bob = Tab(sitting, "Ann"), Tab(sitting, "Bob")
    ann.open("a").type("", "login")
    bob.done = list(ann.done)
    assert "did not make that change" in bob.undo()
    bob.open("a").type("", "billing")
    assert "Bob has worked on it since" in ann.undo() and values_in(journal) == {"a": "billing"}
    assert bob.undo() is None and (Labels(journal)["a"].value, Labels(journal)["a"].by) == ("login", "Ann")


def test_a_record_is_changed_and_cleared_after_a_restart(journal):
    Tab(tickets(journal, "a")).open("a").type("", "login")
    tab = Tab(sitting_for(journal)).open("a")
    assert tab.cell("").textarea.text == "login" and tab.do("clear") is None
    assert not Labels(journal) and tab.listed() == ["a"]
    assert tab.undo() is None and values_in(journal) == {"a": "login"}


def test_unfinished_work_keeps_its_rows_when_other_seats_decide_anew(journal):
    def with_lines(*items):
        return [{"lines": [{"item": item, "quantity": n} for item in items], "total": n} for n in (1, 2, 3)]

    decide_bill(journal, "q", with_lines("nut", "bolt"))
    Tab(sitting_for(journal)).open("q").type("lines.0.quantity", "70")
    decide_bill(
        journal, "q", [one | {"vendor": "Elm", "total": 5} for one in with_lines("axle", "nut")], retry_undecided=True
    )
    tab = Tab(sitting_for(journal)).open("q")
    assert tab.waiting() == ["lines.1.quantity"] and tab.type("lines.1.quantity", "8") is None
    lines = [{"item": "nut", "quantity": 70}, {"item": "bolt", "quantity": 8}]
    assert values_in(journal) == {"q": BILL | {"vendor": "Elm", "total": "5", "lines": lines}}


def test_a_sample_resumes_extends_asks_again_and_keeps_its_order(journal):
    decide_tickets(sorters(journal), range(60))
    for number in range(0, 60, 2):
        Labels(journal).add(number, "billing", chosen="contested")
    tab = Tab(sitting_for(journal, 10))
    first, *later = tab.listed()
    assert not re.search("billing|shipping|login", tab.answer["list"]) and tab.listed(search="billing") == []
    with pytest.raises(ValueError, match="own order"):
        tab.open(later[-1])
    assert tab.next() == first and list(tab.offers().values()) == TOPICS
    assert not re.search("because|expert|chosen|Decided", tab.html) and not tab.cell("").textarea.text
    with pytest.raises(ValueError, match="not random"):
        tab.next()
    drawn = answer_all(tab, most=4)
    assert "because" in tab.answer["last"]
    tab.send("leave")
    drawn += answer_all(Tab(sitting_for(journal, 10)))
    assert drawn == [first, *later] and {int(id) % 2 for id in drawn} == {0, 1}
    assert len(answer_all(Tab(sitting_for(journal, 30)))) == 20
    assert sum(label.chosen == "random" for label in Labels(journal).values()) == 30


def test_accuracy_is_measured_with_the_blind_answer_and_not_with_a_later_one(journal):
    tickets(journal, "a", "b")
    tab = Tab(sitting_for(journal, 1))
    id = tab.next()
    tab.type("", "login")
    tab.undo()
    tab.type("", "billing")
    assert (Labels(journal)[id].value, Labels(journal)[id].chosen) == ("billing", "contested")
    past = Past(Journal(journal))
    assert (past.sample, past.labels[id].value) == ({id}, "login") and tab.listed() == []


def test_a_blind_form_shows_nothing_that_a_seat_or_a_person_wrote_and_counts_only_when_done(journal):
    decide_bill(journal, "q", TOTALS)
    Labels(journal).add("q", BILL)
    tab = Tab(sitting_for(journal, 1))
    tab.next()
    for address, text in {"vendor": "Apex", "due": "1 May 2026", "total": "3", "note": "null"}.items():
        assert tab.type(address, text) is None
    tab.do("add", "lines")
    assert "must be answered first" in tab.do("confirm all")
    tab.type("lines.0.item", "saw")
    tab.type("lines.0.quantity", "1")
    assert not re.search(r"Larch|bolt|10\.50", tab.html) and values_in(journal) == {"q": BILL}
    assert tab.do("confirm all") is None
    typed = {
        "vendor": "Apex",
        "due": "2026-05-01",
        "total": "3",
        "note": None,
        "lines": [{"item": "saw", "quantity": 1}],
    }
    assert (values_in(journal), Labels(journal)["q"].chosen) == ({"q": typed}, "random")


def test_an_ask_shows_all_of_its_call_and_the_first_answer_stands(journal):
    guard = Guard(
        {"ann": lambda request: "approve", "bob": lambda request: Reply("reject", "No WHERE.")}, journal=journal
    )
    call = ToolCall("sql", {"query": "UPDATE users\u202e" + " " * 100_000 + "; DROP TABLE users", "hosts": ["db1"]})
    assert guard.review_sync(call, messages="End the trial.", id="c").action == "ask"
    sitting = tickets(journal, "a")
    ann, bob = Tab(sitting, "Ann"), Tab(sitting, "Bob").open("c")
    assert ann.listed() == ["c", "a"]
    for shown in (r"users\u202e", "DROP TABLE users", "hosts › item 1", "End the trial.", "Rejects. No WHERE."):
        assert shown in bob.page.text
    assert "only be allowed or denied" in ann.open("c").type("", "approve")
    assert ann.do("deny") is None and "denied by Ann" in bob.do("allow")
    review = guard.review_sync(call, messages="End the trial.", id="c")
    assert (review.action, review.by, ann.listed()) == ("deny", "Ann", ["a"])
    assert "no such choice" in ann.open("a").do("allow")
