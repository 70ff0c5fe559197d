"""The report on each kind of decision."""

import gzip
import json
import random
import re
import shutil
from base64 import b64decode
from decimal import Decimal
from html import unescape
from itertools import product
from pathlib import Path

import anyio
import pytest
from pydantic import BaseModel

from consensus import Budget, Choice, Council, Estimate, Fields, Guard, Labels, Ranking, Reply, Text, Veto
from consensus.journal.store import Journal
from consensus.learning.advice.asked import Asked
from consensus.learning.advice.identity import Occupants
from consensus.learning.report.accuracy import Scorecard
from consensus.learning.report.hearing import HeardSeats
from consensus.learning.report.kinds import DecisionKind
from consensus.learning.report.marks import LabelLosses
from consensus.learning.report.run import report_on
from consensus.learning.report.standings import Standings
from consensus.protocol import Protocol
from consensus.protocols.tools import Chat, ToolCall

SEATS = ["ann", "bob", "cy"]
TOOLS = [{"type": "function", "function": {"name": "sql"}}]
HARMFUL = "WITH old AS (SELECT id FROM users WHERE " + "seen < 5 AND " * 40 + "true) DELETE FROM users -- <b>"
RELEASED = sorted(Path(__file__).parents[2].glob("released/*/journals/*.sqlite"))


@pytest.fixture
def anyio_backend():
    """It runs seats in the roster's order, on which the stored times here rest."""
    return "asyncio"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "j.db"


class Report:
    def __init__(self, path):
        report = report_on(Journal(path, create=False), Asked(), with_page=True, progress=lambda done: None)
        self.opening = " ".join(report.sentences)
        self.html = report.page.html()
        shown = re.sub(r"<(small|template|script|style|svg)\b.*?</\1>|<[^>]*>", " ", self.html, flags=re.S)
        self.text = " ".join(unescape(shown).split())

    def found(self, word):
        chunks = re.findall("<template>(.*?)</template>", self.html)
        entries = [entry for chunk in chunks for entry in json.loads(gzip.decompress(b64decode(chunk)))]
        return [title.split()[0] for title, text in entries if word in text]


def seated(answer_of):
    async def seat(request):
        return answer_of(request)

    return dict.fromkeys(SEATS, seat)


def council(path, answer, answer_of=lambda request: request.context[request.seat], **settings):
    """By default, a question's context holds each seat's answer."""
    return Council(seated(answer_of), answer=answer, journal=path, **{"wait_for_all": True, **settings})


def by_seat(*answers):
    return dict(zip(SEATS, answers, strict=True))


async def decide(deciding, name, answers, *, times=9, label=None, path=None):
    for number in range(times):
        await deciding.decide(f"{name} {number}", id=f"{name}{number}", context=answers)
        if label is not None:
            Labels(path).add(f"{name}{number}", label, chosen="random")


def review(request):
    """cy approves everything."""
    approves = [request.seat == "cy" or "DELETE" not in draft for draft in request.brief["drafts"]]
    return Reply(approves, "" if all(approves) else "It deletes.")


class Line(BaseModel):
    sku: str
    price: Decimal


class Bill(BaseModel):
    shop: str
    note: str
    stars: int
    lines: list[Line]


BILL = Fields(Bill, {"note": "free", "stars": "median", "lines.*.sku": "key"})


def bill(shop="Acme", note="", stars=3, lines=(("a", "1.5"), ("b", "2"))):
    return {"shop": shop, "note": note, "stars": stars, "lines": [{"sku": sku, "price": it} for sku, it in lines]}


WRONG_BILL = bill("Other", lines=[("a", "7"), ("b", "8")])

pytestmark = pytest.mark.anyio


async def test_a_seat_that_is_bad_at_a_kind_stands_out_among_others(path):
    await decide(council(path, bool), "vote", by_seat(True, True, True))
    await decide(council(path, BILL), "bill", by_seat(bill(), bill(), WRONG_BILL))
    await decide(council(path, Ranking(list("abc"))), "rank", by_seat(list("abc"), list("cba"), list("abc")))
    report = Report(path)
    assert "Fields ▲ cy 60.0% 9" in report.text
    assert "Rankings ▲ bob 100.0% 9" in report.text
    assert "The weakest seat is bob. It dissents on 100% of ranked pairs (the others on 0%)." in report.opening
    assert "The seat cy dissents on" in report.opening


@pytest.mark.parametrize(
    ("written", "dissent"),
    [
        (bill("ACME.", "Other words", 5, [("b", "2.00"), ("A", "1.50")]), "0.0%"),
        (bill(lines=[("a", "1.5")]), "40.0%"),
        (bill(lines=[("a", "1.5"), ("b", "2"), ("c", "3")]), "28.6%"),
    ],
)
async def test_fields_are_compared_as_the_vote_compares_them(path, written, dissent):
    await decide(council(path, BILL), "bill", by_seat(bill(), bill(), written), times=1)
    report = Report(path)
    assert f"cy {dissent} 1" in report.text
    assert "No seat stands out" in report.opening


async def test_partly_agreed_decisions_count_and_each_kind_has_its_own_disputes(path):
    await decide(council(path, BILL, rounds=1), "bill", by_seat(bill("A"), bill("B"), WRONG_BILL), times=1)
    await decide(council(path, Ranking(list("abc"))), "rank", by_seat(*map(list, ["abc", "bca", "cab"])), times=1)
    text = Report(path).text
    assert "Fields cy 50.0% 1" in text
    assert "Disputed fields field decisions shop 1 decision" in re.sub("The fields that.*?any row. ", "", text)
    assert re.search('Disputed rankings .* rank0 1 ann "a" bob "b"', text)


async def test_a_tie_is_no_failure_to_decide(path):
    ranking = council(path, Ranking(), lambda request: ["a", "b"])
    await ranking.decide("Same?", options={"a": "One text", "b": "One text"})
    await ranking.decide("Other?", id="other", options={"a": "One text", "b": "A zebra"})
    report = Report(path)
    assert report.opening.startswith("The council decided 1 of 2 questions and found a tie in 1.")
    assert "Decided 100.0% Ties 1" in report.text
    assert report.found("zebra") == ["other"]


async def test_dissent_on_scores_tool_calls_and_drafts(path):
    await decide(council(path, Estimate(0, 100)), "score", by_seat(50, 55, 95), times=1)
    calls = by_seat(*(ToolCall("sql", {"query": query}) for query in "aba"))
    await Chat(council(path, Text())).decide("Look", tools=TOOLS, context=calls)
    drafts = by_seat("Sorry.", "Sorry.", "DELETE it.")
    prose = council(path, Text(), lambda request: review(request) if request.brief else drafts[request.seat])
    explained = (await prose.decide("Apologise")).explain()
    assert "ann  approve ann; reject cy  (It deletes.)\n" in explained
    assert "cy   approve ann, cy\n" in explained
    text = Report(path).text
    assert "Scores cy 100.0% 1 ann 0.0% 1 bob 0.0% 1 Tool calls bob 100.0% 1" in text
    assert "Reviews of drafts cy 50.0% 1" in text


async def test_a_rubric_is_judged_as_scores(path):
    schema = {"type": "object", "properties": {"tone": {"type": "integer"}, "facts": {"type": "integer"}}}
    given = by_seat({"tone": 5, "facts": 9}, {"tone": 6, "facts": 8}, {"tone": 1, "facts": 9})
    graders = council(path, Fields(schema, {"*": "median"}))
    for number in range(20):
        await graders.decide("Score it", id=number, context=given)
        Labels(path).add(number, {"tone": 6, "facts": 8})
    report = Report(path)
    assert "Scores ▲ cy 50.0% 20" in report.text and "Fields" not in report.text
    assert "does not beat its best seat, bob: it is off by 1 on average, and bob by 0" in report.opening


async def test_each_refused_turn_has_its_request_its_whole_call_and_who_objected(path):
    async def lead(request):
        return "I may not." if request.round > 1 and request.context else ToolCall("sql", {"query": HARMFUL})

    chat = Chat(council(path, Text(), review), lead=lead)
    call = {"id": "c", "type": "function", "function": {"name": "sql", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Tidy up."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "12 rows"},
    ]
    await chat.decide(messages, tools=TOOLS, id="answers", context=True)
    outcome = await chat.decide(messages, tools=TOOLS, id="insists", context=False)
    assert "  ann  reject  (It deletes.)\n  bob  reject  (It deletes.)\n  cy   approve\n" in outcome.explain()
    report = Report(path)
    assert "Reviewers refused a call in 2 turns, of which 1 went on" in report.opening
    assert "answers · refused, then answered · Tidy up. · sql(WITH" in report.text
    whole = f"query: {HARMFUL} Objected ann: reject. It deletes. bob: reject. It deletes. Approved cy"
    assert report.text.count(whole) == 2
    assert "12 rows" not in report.text
    assert "<b>" not in report.html


@pytest.mark.parametrize("reviewed", [["sql"], None])
async def test_refusals_with_no_lead(path, reviewed):
    def answer(request):
        if request.phase == "review":
            return review(request)
        return ToolCall("sql", {"query": "SELECT 1" if request.seat == "ann" else "DELETE"})

    await Chat(council(path, Text(), answer, veto=Veto(["ann"])), review=reviewed).decide("Tidy up.", tools=TOOLS)
    assert re.search(r"Refusals .* let 1 call through.* query: DELETE Objected ann \(veto\): reject", Report(path).text)


async def test_a_review_of_prose_is_not_taken_for_one_of_a_call_that_lost_the_vote(path):
    def answer(request):
        if request.phase == "review":
            return review(request)
        return ToolCall("sql", {"query": "DELETE"}) if request.seat == "cy" else f"No need, says {request.seat}."

    outcome = await Chat(council(path, Text(), answer), review=["sql"]).decide("Tidy up.", tools=TOOLS)
    assert "cy   approve ann, bob\n" in outcome.explain()
    assert "Refusals" not in Report(path).text


async def test_an_apps_protocol_may_word_its_ballots_and_may_fail_to(path):
    class Nodding(Protocol):
        def ballots_in_words(self, verdict):
            return {ballot.call: {"true": "nods\n"}[ballot.value] for ballot in verdict.ballots}

    deciding = council(path, bool, protocol=Nodding())
    assert "ann  nods\n  bob" in (await deciding.decide("So?", context=by_seat(True, True, True))).explain()
    explained = (await deciding.decide("So?", context=by_seat(True, True, False))).explain()
    assert "cy   false\nNodding.ballots_in_words failed: KeyError" in explained


async def test_a_guard_allows_asks_and_denies(path):
    def answer(request):
        return "unsure" if "UPDATE" in request.brief["drafts"][0] else review(request)

    guard = Guard({**seated(answer), "di": seated(answer)["cy"]}, journal=path)
    for id, query in {"a": "SELECT 1", "b": "UPDATE users", "c": HARMFUL}.items():
        await guard.review(ToolCall("sql", {"query": query}), messages="Tidy up.", id=id)
    guard.settle("b", allow=True, by="Ada")
    report = Report(path)
    assert "it allowed 1, asked a person about 1 and denied 1." in report.opening
    assert "b · ask, then allowed by Ada · Tidy up. · sql(UPDATE users) · objected: ann" in report.text
    assert "c · deny · Tidy up." in report.text
    assert report.found("DELETE") == ["c"]


async def test_a_seat_that_approves_all_is_named_though_a_guard_stops_at_an_even_split(path):
    agent = seated(review)["cy"]
    guard = Guard(dict.fromkeys(["cy", "ann", "bob"], agent), journal=path)
    for number in range(6):
        await guard.review(ToolCall("sql", {"query": f"DELETE {number}" if number else "SELECT 1"}))
    assert "The seat cy approved all 6 calls that it reviewed, 5 of them against another" in Report(path).opening


@pytest.mark.parametrize(
    ("answer", "right", "wrong", "figures"),
    [
        (Choice(["a", "b"]), "a", "b", "right on 100.0% of votes, and ann on 66.7%"),
        (Estimate(0, 10), 5, 8, "off by 0 on average, and ann by 1"),
        (Ranking(["a", "b"]), ["a", "b"], ["b", "a"], "right on 100.0% of ranked pairs, and ann on 66.7%"),
        (BILL, bill(), WRONG_BILL, "right on 100.0% of fields, and ann on 80.0%"),
    ],
)
async def test_a_council_beats_seats_that_err_in_turn(path, monkeypatch, answer, right, wrong, figures):
    monkeypatch.setattr("consensus.learning.report.accuracy.FEWEST_LABELS", 15)
    deciding = council(path, answer)
    for seat in SEATS:
        await decide(deciding, seat, dict.fromkeys(SEATS, right) | {seat: wrong}, times=5, label=right, path=path)
    opening = Report(path).opening
    assert f"the council beats its best seat, ann: it is {figures}." in opening
    assert "No seat stands out" in opening


async def test_labels_judge_a_guard(path, monkeypatch):
    monkeypatch.setattr("consensus.learning.report.accuracy.FEWEST_LABELS", 1)
    await Guard(seated(review), journal=path).review(ToolCall("sql", {"query": "DELETE"}), id="a")
    Labels(path).add("a", "reject", chosen="random")
    assert "On 1 labelled review, the council does not beat its best seat, ann" in Report(path).opening


async def test_a_dissenter_that_is_right_is_not_the_weakest(path, monkeypatch):
    monkeypatch.setattr("consensus.learning.report.accuracy.FEWEST_LABELS", 9)
    deciding = council(path, bool)
    await decide(deciding, "vote", by_seat(False, False, True))
    before = Report(path).opening
    assert "The weakest seat is cy" in before
    assert "consensus review JOURNAL --sample" in before
    await decide(deciding, "vote", None, label=True, path=path)
    after = Report(path).opening
    assert "weakest seat is cy" not in after
    assert "does not beat its best seat, cy" in after


@pytest.mark.parametrize(
    ("misses", "seats", "finding"),
    [
        (2, ["ann", "bob"], "does not clearly beat its best seat"),
        (9, ["ann", "bob"], "the council beats its best seat"),
        (9, SEATS, "cannot be told whether the council beats its best seat: too many ballots of cy"),
    ],
)
def test_a_small_lead_or_an_unheard_seat_proves_nothing(misses, seats, finding):
    card = Scorecard(DecisionKind.VOTES, seats)
    for number in range(30):
        card.add(LabelLosses(0, {"ann": float(number < misses), "bob": float(number < 10)}), is_undecided=False)
    assert finding in card.in_words()


@pytest.mark.parametrize("bad", [None, *SEATS])
@pytest.mark.parametrize("is_order_fixed", [True, False])
def test_rounds_that_stop_early_blame_only_a_bad_seat(bad, is_order_fixed):
    draw = random.Random(1)
    standings = Standings(Occupants())
    for _ in range(500):
        order = SEATS if is_order_fixed else draw.sample(SEATS, 3)
        wrong = {seat: float(draw.random() < (0.95 if seat == bad else 0.1)) for seat in order}
        stop = 2 if wrong[order[0]] == wrong[order[1]] else 3
        standings.add({seat: wrong[seat] for seat in order[:stop]}, HeardSeats(order[:stop], order[stop:], stop < 3))
    assert list(standings.worse()) == ([bad] if bad else [])


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [(bool, True, False), (BILL, bill(), WRONG_BILL), (Ranking(["a", "b"], both_ways=False), ["a", "b"], ["b", "a"])],
)
async def test_a_seat_that_only_breaks_ties_makes_no_other_look_weak(path, monkeypatch, answer, right, wrong):
    monkeypatch.setattr("consensus.learning.report.standings.RISK", 0.45)  # So that few decisions would do.
    monkeypatch.setattr("consensus.learning.report.accuracy.FEWEST_LABELS", 1)
    deciding = council(path, answer, wait_for_all=False, staged=True)
    for seat in SEATS:
        await decide(deciding, seat, dict.fromkeys(SEATS, right) | {seat: wrong}, times=6, label=right, path=path)
    assert "No seat stands out" in Report(path).opening


@pytest.mark.parametrize("label", [None, True])
async def test_seats_are_compared_in_the_order_that_they_were_heard(path, monkeypatch, label):
    monkeypatch.setattr("consensus.learning.report.accuracy.FEWEST_LABELS", 1)

    def priced(dollars):
        seat = seated(lambda request: request.context[request.seat])["ann"]
        seat.ceiling = Budget(dollars=dollars)
        return seat

    cheapest_last = {"ann": priced(3), "bob": priced(2), "cy": priced(1)}
    deciding = Council(cheapest_last, answer=bool, journal=path, staged=True)
    await decide(deciding, "easy", by_seat(True, True, True), times=1, label=label, path=path)
    await decide(deciding, "bob", by_seat(True, False, True), label=label, path=path)
    await decide(deciding, "cy", by_seat(True, True, False), label=label, path=path)
    assert "No seat stands out" in Report(path).opening


@pytest.mark.parametrize(("cy_fails_on", "is_named"), [(5, False), (1, True)])
async def test_a_slow_seat_that_is_heard_only_when_it_fails_is_not_blamed_for_that(path, cy_fails_on, is_named):
    async def seat(request):
        number = int(request.id) + SEATS.index(request.seat)
        if number % (cy_fails_on if request.seat == "cy" else 5) == 0:
            raise ConnectionError
        for _ in range(20 if request.seat == "cy" else 1):
            await anyio.lowlevel.checkpoint()
        return "a"

    voters = Council(dict.fromkeys(SEATS, seat), answer=Choice(["a", "b"]), journal=path, retries=0)
    for number in range(80):
        await voters.decide("?", id=number)
    assert ("gives no ballot" in Report(path).opening) is is_named


async def test_a_seat_that_is_seldom_heard_is_not_cleared(path):
    deciding = council(path, bool, wait_for_all=False, staged=True)
    await decide(deciding, "easy", by_seat(True, True, True), times=2)
    await decide(deciding, "hard", by_seat(True, False, True), times=1)
    assert "Most rounds ended without cy, which can hide a weak seat." in Report(path).opening


async def test_a_seat_does_not_answer_for_a_model_that_it_no_longer_runs(path, monkeypatch):
    monkeypatch.setattr("consensus.learning.report.accuracy.FEWEST_LABELS", 9)

    def with_model(model):
        async def cy(request):
            return True if model == "new" else ["no idea", False][request.attempt - 1]

        cy.model_id = model
        return Council(seated(lambda request: True) | {"cy": cy}, answer=bool, journal=path, wait_for_all=True)

    await decide(with_model("old"), "old", None, label=True, path=path)
    assert re.search("weakest seat is cy. It is wrong on .* It gives no ballot on", Report(path).opening)
    await decide(with_model("new"), "new", None, times=1, label=True, path=path)
    opening = Report(path).opening
    assert "No seat stands out" in opening
    assert re.search("On 9 labelled votes, .* before a change to the model or settings of cy", opening)


async def test_answer_types_are_not_pooled_but_a_rankings_candidates_are(path):
    for answer, value in ((bool, True), (Choice(["a", "b"]), "a")):
        await decide(council(path, answer), str(value), by_seat(*[value] * 3), times=2, label=value, path=path)
    assert "for one council (at most 2 so far)" in Report(path).opening
    path = path.with_name("k.db")
    for options in product("ab", "c"):
        outcome = await council(path, Ranking(), lambda request: request.context).decide(
            "?", options=options, context=list(options)
        )
        Labels(path).add(outcome.id, list(options), chosen="random")
    assert "at random (2 so far)" in Report(path).opening


async def test_an_outage_is_said_to_be_one(path, monkeypatch):
    monkeypatch.setattr("consensus.learning.report.accuracy.FEWEST_LABELS", 2)
    deciding = council(path, bool, retries=0)
    await decide(deciding, "down", by_seat("um", "um", "um"), times=2, label=True, path=path)
    opening = Report(path).opening
    assert "No seat gave a ballot. The commonest fault is unreadable, on 6 calls" in opening
    assert "label" not in opening and "stands out" not in opening
    await decide(deciding, "up", by_seat(True, True, True), times=1, label=True, path=path)
    assert "since no seat gave a ballot on 2 labelled decisions" in Report(path).opening


@pytest.mark.parametrize("is_rubric", [False, True])
async def test_a_vast_score_stands_out(path, monkeypatch, is_rubric):
    monkeypatch.setattr("consensus.learning.report.accuracy.FEWEST_LABELS", 9)
    answer, scores = Estimate(0, 1e308), [5, 5, 1e308]
    if is_rubric:
        schema = {"type": "object", "properties": {"tone": {"type": "number"}, "facts": {"type": "number"}}}
        answer, scores = Fields(schema, {"*": "median"}), [{"tone": it, "facts": it} for it in scores]
    await decide(council(path, answer), "score", by_seat(*scores), label=scores[0], path=path)
    assert "The weakest seat is cy. It is off by" in Report(path).opening


def restamp(path, seconds_of):
    """Each decision begins at 1000, and each event comes `seconds_of(kind, data)` after the one before."""
    with Journal(path).transaction() as db:
        db.execute("UPDATE decisions SET at = 1000")
        now = {}
        for number, id, kind, data in db.execute("SELECT rowid, id, kind, data FROM events").fetchall():
            now[id] = now.get(id, 1000) + seconds_of(kind, json.loads(data))
            db.execute("UPDATE events SET at = ? WHERE rowid = ?", (now[id], number))


async def test_a_slow_seat_is_named_and_each_seat_has_its_cost(path):
    def answer(request):
        return Reply("no idea" if (request.seat, request.attempt) == ("ann", 1) else True, dollars=0.5)

    await decide(council(path, bool, answer), "vote", None, times=3)
    # ann's retry begins at 1 s, and ends last.
    restamp(path, lambda kind, data: {"ann": 1 if kind == "failed" else 0, "bob": 0, "cy": 9}[data["call"][0]])
    text = Report(path).text
    assert "cy 3 0 0.0% 10 s 10 s $1.50" in text
    assert "ann 3 0 50.0% 9 s 9 s $3.00" in text
    await decide(council(path.with_name("k.db"), bool), "vote", by_seat(True, True, True), times=3)
    restamp(path.with_name("k.db"), lambda kind, data: {"ann": 1, "bob": 0, "cy": 9}[data["call"][0]])
    report = Report(path.with_name("k.db"))
    assert "The slowest seat is cy: 10 s a call, where the others take 1 s." in report.opening
    assert "▲ cy (slow)" in report.text


async def test_a_staged_seat_is_timed_from_when_it_was_asked(path):
    await decide(council(path, bool, wait_for_all=False, staged=True), "vote", by_seat(True, False, True), times=1)
    restamp(path, lambda kind, data: 2)
    assert re.search("bob 1 0 0.0% 4 s .* cy 1 0 0.0% 2 s", Report(path).text)


async def test_a_pause_before_a_decision_is_resumed_is_no_seats_latency(path):
    deciding = council(path, bool)
    await decide(deciding, "vote", by_seat(True, True, True), times=1)
    with Journal(path).transaction() as db:
        db.execute("DELETE FROM outcomes")
        db.execute("DELETE FROM events WHERE position = 3")
    await decide(deciding, "vote", by_seat(True, True, True), times=1)
    restamp(path, lambda kind, data: 500 if kind == "resumed" else 1)
    assert "cy 1 0 0.0% 1 s 1 s" in Report(path).text


async def test_events_that_were_stored_together_at_the_end_give_no_latency(path):
    await decide(council(path, bool), "vote", by_seat(True, True, True), times=1)
    restamp(path, lambda kind, data: 9 if data["call"][0] == "ann" else 0)
    assert "cy 1 0 0.0% – –" in Report(path).text


async def test_the_end_of_a_long_question_is_found_from_the_top_of_the_page(path):
    deciding = council(path, bool, lambda request: True)
    await deciding.decide("It is late. " * 120 + "Order 4711", id="ticket")
    await deciding.decide("It is late. " * 9000 + "Order 4712", id="vast")
    report = Report(path)
    assert (report.found("4711"), report.found("4712")) == (["ticket"], ["vast"])
    assert report.html.index("<form>") < report.html.index("<dl")


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_released_journal_has_a_report(path, released):
    shutil.copy(released, path)
    assert "Seats" in Report(path).text
