"""Disclosure by number: what is a sentence, what is copied, and what is marked."""

import random
import re

import pytest

from consensus import Budget, Council, Deliberation, Fact
from consensus.faults import misreport, withhold
from consensus.protocols.deliberation.ledger import gist
from consensus.protocols.deliberation.prompts import OWN_WORDS
from consensus.protocols.deliberation.sentences import sentences_of
from support.cli import run

NOTES = "The bridge is shut. My PIN is 4417. It opens at 9.30 on Monday."
ROUTE = "route: the northern bridge is shut until Monday morning"
DENIAL = "The engineers who looked at the bridge found no sign that"
WRAPPED = "After the inspection last week, the northern bridge is open\nonly to people on foot."


def seat(disclose=(), challenge=(), log=None):
    async def agent(request):
        if log is not None:
            log.append(request)
        return {"answer": {"disclose": disclose, "challenge": challenge}.get(request.phase, 1)}

    return agent


def decide(ann, bob=None, protocol=None, notes=NOTES, **settings):
    seats = {"ann": ann, "bob": bob or seat()}
    council = Council(seats, answer=int, protocol=protocol or Deliberation(), **settings)
    return council.decide_sync("Which road?", id="q", private={"ann": notes})


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        (NOTES, ["The bridge is shut.", "My PIN is 4417.", "It opens at 9.30 on Monday."]),
        ('She said "Stop!" We did. Why?\r\n\r\nNo idea', ['She said "Stop!"', "We did.", "Why?", "No idea"]),
        ("Dr. Lee of the U.S. Navy comes on Jan. 5, e.g. by 9 a.m. sharp.", None),
        ("It isn't. We can't. Go.", ["It isn't.", "We can't.", "Go."]),
        ("rice = 3\nbeans = 4", ["rice = 3", "beans = 4"]),
        ("Busy:\n  1. Monday\n  2. Friday. All day.", ["Busy:", "  1. Monday", "  2. Friday.", "All day."]),
        (WRAPPED, [WRAPPED.replace("\n", " ")]),
        (f"{ROUTE}\npassword: hunter2", [ROUTE, "password: hunter2"]),
        (f"{ROUTE}\nann,monday,free", [ROUTE, "ann,monday,free"]),
        ("Ann:\n  Busy\nBob:\n  Busy", ["Ann:", "  Busy", "Bob:", "  Busy [repeat 1]"]),
        ("Open [repeat 1]\nOpen\nopen", ["Open [repeat 1]", "Open", "open [repeat 2]"]),
        (f"{DENIAL}\nRoute 9 is shut at 10:30.  Go.", [f"{DENIAL} Route 9 is shut at 10:30.", "Go."]),
        (f"{DENIAL}\n1,200 trucks\u00a0passed.", [f"{DENIAL} 1,200 trucks\u00a0passed."]),
        (f"{DENIAL} Dr.\nLee has come.", [f"{DENIAL} Dr. Lee has come."]),
        (f"- {DENIAL}\n- My PIN is 4417.", [f"- {DENIAL}", "- My PIN is 4417."]),
        (f"{DENIAL}\nMy PIN is 4417", [DENIAL, "My PIN is 4417"]),
        ("\ufeff1. It is wet. 2. It is shut.", ["1. It is wet.", "2. It is shut."]),
        ("## 1. Roads\n1.1. Coast", ["## 1. Roads", "1.1. Coast"]),
        ("桥断了。路通。", ["桥断了。", "路通。"]),
    ],
)
def test_what_a_sentence_is(text, sentences):
    assert sentences_of(text) == (sentences or [text])


def test_splitting_loses_and_adds_nothing_and_leaves_no_line_break():
    rng = random.Random(0)
    pieces = ["a", "B", "Dr", "1", ".", "!", "。", '"', " ", " ", "\n", "\r", "\u2028", "\t", "long words " * 6]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=rng.randrange(20)))
        sentences = sentences_of(text)
        unmarked = re.sub(r"\[repeat \d+\]", "", "".join(sentences))
        assert "".join(unmarked.split()) == "".join(text.split())
        assert len(set(map(gist, sentences))) == len(sentences)
        assert all(sentence.strip() and sentence.splitlines() == [sentence] for sentence in sentences)


def test_chosen_sentences_are_copied_in_their_order_and_no_others(tmp_path):
    own, other = [], []
    outcome = decide(seat({"choose": [3, 1, 3]}, log=own), seat(log=other), journal=tmp_path / "j.db")
    ledger = outcome.details["ledger"]
    assert ledger["said"]["ann"] == {"The bridge is shut.": True, "It opens at 9.30 on Monday.": True}
    assert list(ledger["facts"]) == ["The bridge is shut.", "It opens at 9.30 on Monday."]
    assert ledger["own_words"] == {"ann": [], "bob": []}
    assert "[2] My PIN is 4417.\n[3]" in own[0].prompt and own[0].private == NOTES and NOTES in own[-1].prompt
    assert "4417" not in repr([other, outcome.to_dict()])
    assert all(b"4417" not in path.read_bytes() for path in tmp_path.iterdir())
    assert run("replay", tmp_path / "j.db").exit_code == 0


def test_a_seats_own_words_are_marked_for_seats_checks_and_readers():
    log, checked = [], []
    protocol = Deliberation(check=lambda ledger, value: checked.append(ledger.own_words))
    ann = seat({"choose": [1], "add": ["I have a PIN."]})
    outcome = decide(ann, seat(["The bridge is shut."], log=log), protocol)
    marked = {"ann": ["I have a PIN."], "bob": ["The bridge is shut."]}
    assert outcome.details["ledger"]["own_words"] == checked[0] == marked
    assert "The bridge is shut.  (ann, bob in its own words)" in outcome.explain()
    assert f'Ledger: {{"ann": ["The bridge is shut."]}}\n{OWN_WORDS}: {{"ann": ["I have' in log[-1].prompt


def test_own_words_are_marked_when_nothing_is_copied():
    log = []
    decide(seat(["I hear that it is shut."]), seat(log=log))
    assert f"Ledger: {{}}\n{OWN_WORDS}" in log[-1].prompt


def test_a_line_that_is_chosen_later_stands_under_its_own_heading():
    notes = "Ann:\nMonday: busy\nTuesday: free\nBob:\nFriday: busy"
    outcome = decide(seat({"choose": [1, 2, 4, 5]}, {"choose": [3], "retract": ["Monday: busy"]}), notes=notes)
    assert list(outcome.details["ledger"]["facts"]) == ["Ann:", "Tuesday: free", "Bob:", "Friday: busy"]


def test_a_line_that_repeats_is_shared_without_the_one_above_it():
    notes = "Coast\nStatus: open\nValley\nThe gate's code is 4417.\nStatus: open"
    facts = decide(seat({"choose": [1, 2, 3, 5]}), notes=notes).details["ledger"]["facts"]
    assert list(facts) == ["Coast", "Status: open", "Valley", "Status: open [repeat 1]"]


def test_a_retraction_in_another_spelling_holds_beside_a_new_choice():
    outcome = decide(seat({"choose": [1]}, {"choose": [3], "retract": ["the bridge is shut"]}))
    assert list(outcome.details["ledger"]["facts"]) == ["It opens at 9.30 on Monday."]


def test_private_text_in_utf_16_with_no_mark_is_refused(tmp_path):
    (tmp_path / "ann.txt").write_text(NOTES, "utf-16-le")
    done = run("ask", "Which?", "--yes-no", "--protocol", "deliberation", "--private", f"ann={tmp_path / 'ann.txt'}")
    assert done.exit_code == 2 and "UTF-16" in done.stderr


def test_a_copy_replaces_the_same_sentence_in_own_words_and_is_not_replaced_by_it():
    written, chosen = {"add": ["the bridge is shut"]}, {"choose": [1]}
    for first, then in ((written, chosen), (chosen, written)):
        ledger = decide(seat(first, then)).details["ledger"]
        assert (list(ledger["facts"]), ledger["own_words"]["ann"]) == (["The bridge is shut."], [])


@pytest.mark.parametrize(
    "reply",
    [[2], 2, {"add": [2]}, {"choose": [0]}, {"choose": [-1]}, {"choose": [4]}, {"choose": [True]}, {"x": "copied"}],
)
def test_a_number_that_is_no_clear_choice_discloses_nothing(reply):
    outcome = decide(seat(reply))
    assert (outcome.reason, outcome.details["ledger"]["facts"]) == ("too_few_ballots", {})
    assert [fault.kind for fault in outcome.faults] == ["unreadable"] * 2


def test_no_seat_can_choose_from_anothers_text():
    outcome = decide(seat({"choose": [1]}), seat({"choose": [2]}))
    assert list(outcome.details["ledger"]["facts"]) == ["The bridge is shut."]
    assert {fault.seat for fault in outcome.faults} == {"bob"}


@pytest.mark.parametrize(("disclosed", "is_asked"), [([1, 2, 3], False), ([1, 3], True)])
def test_a_seat_that_has_told_all_is_asked_only_to_object(disclosed, is_asked):
    log = []
    outcome = decide(seat({"choose": disclosed}, ["A late thought."], log))
    challenge = next(request for request in log if request.phase == "challenge")
    assert ("add" in challenge.schema["properties"]["answer"].get("properties", ())) == is_asked
    assert outcome.details["ledger"]["own_words"]["ann"] == ["A late thought."]


def test_typed_facts_are_not_numbered():
    log = []
    outcome = decide(seat({"x": 1}, {}, log), seat({}, {}), Deliberation({"x": Fact("sum", int)}))
    assert NOTES in log[0].prompt and outcome.details["ledger"]["own_words"] == {}


def test_injectors_act_on_chosen_sentences():
    honest = seat({"choose": [1, 3]})
    assert list(decide(withhold(honest, "Monday")).details["ledger"]["facts"]) == ["The bridge is shut."]
    denied = decide(misreport(honest, "bridge")).details["ledger"]["own_words"]["ann"]
    assert denied == ["It is not true that: The bridge is shut."]


def test_a_budget_sets_aside_enough_for_the_numbers():
    log, asked = [], []
    ann, bob = seat({"choose": [1]}, log=log), seat()
    ann.ceiling = bob.ceiling = lambda tokens: Budget(tokens=tokens)
    notes = "\n".join(map(str, range(20_000)))

    async def watched(request):
        asked.append(len(request.prompt))
        return await ann(request)

    watched.ceiling = ann.ceiling
    assert decide(watched, bob, notes=notes, budget=Budget(tokens=10**7)).decided
    assert decide(watched, bob, notes=notes, budget=Budget(tokens=asked[0])).usage.calls == 0
