import http.client
import json
import signal
import subprocess
import sys
import urllib.request
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel

from consensus import Choice, Council, Estimate, Fields, Labels, Ranking, Text
from consensus.adapters.review import queues
from consensus.adapters.review.session import Sitting
from consensus.journal.store import Journal
from support.cli import run
from support.journals import INVOICE, TOPICS, decide_as_told, decide_invoice, decide_tickets, reviewing, sorters
from support.seats import says

SPLIT, TWO_OF_THREE, AGREED = TOPICS, ["login", "login", "billing"], ["login"] * 3


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "j.db"


def answer(sitting, given):
    sitting.answer(sitting.state()["card"]["step"], given)


def answer_all(sitting, given=0, most=1000):
    ids = []
    while len(ids) < most and (card := sitting.state()["card"]):
        ids.append(card["id"])
        sitting.answer(card["step"], given)
    return ids


def offers(sitting):
    return [offer["text"] for offer in sitting.state()["card"]["offers"]]


def test_the_undecided_come_before_the_contested_and_later_decisions_join(journal):
    decide_as_told(journal, Choice(TOPICS), {"close": TWO_OF_THREE, "easy": AGREED, "split": SPLIT})
    decide_as_told(journal, Estimate(0, 9), {"median": [1, 2, 3]})
    sitting = Sitting(Journal(journal), None)
    assert answer_all(sitting, most=1) == ["split"] and sitting.state()["card"]["id"] == "close"
    decide_as_told(journal, Choice(TOPICS), {"late": SPLIT})
    assert answer_all(sitting) == ["close", "late"]  # The question on show stays, although a more urgent one came.


def test_a_large_journal_is_read_in_slices(journal, monkeypatch):
    monkeypatch.setattr(queues, "SCAN_SECONDS", -1)
    decide_as_told(journal, Choice(TOPICS), dict.fromkeys(map(str, range(250)), SPLIT))
    sitting = Sitting(Journal(journal), None)
    states = [sitting.state() for _ in range(3)]
    assert [(state["total"], state["is_reading"]) for state in states] == [(200, True), (250, True), (250, False)]
    assert states[0]["card"]["id"] == "0"


def test_an_answer_to_a_question_that_has_gone_is_not_given_to_the_next(journal):
    decide_as_told(journal, Choice(TOPICS), {"a": SPLIT, "b": SPLIT, "c": SPLIT})
    sitting = Sitting(Journal(journal), None)
    for leave in (lambda: Labels(journal).add("a", "login"), lambda: run("forget", journal, "--id", "b")):
        step = sitting.state()["card"]["step"]
        leave()
        with pytest.raises(ValueError, match="meanwhile"):
            sitting.answer(step, 0)
    assert list(Labels(journal)) == ["a"]


def test_a_sample_resumes_extends_asks_again_and_cannot_be_skipped(journal):
    decide_tickets(sorters(journal), range(60))
    for number in range(0, 60, 2):
        Labels(journal).add(number, "login", chosen="contested")
    sitting = Sitting(Journal(journal), 10)
    assert "because" not in json.dumps(sitting.state()) and offers(sitting) == TOPICS
    assert sitting.state()["card"]["outcome"] is None
    with pytest.raises(ValueError, match="no longer random"):
        sitting.skip(sitting.state()["card"]["step"])
    drawn = answer_all(sitting, most=4) + answer_all(Sitting(Journal(journal), 10))
    assert len(set(drawn)) == 10 and {int(id) % 2 for id in drawn} == {0, 1} and max(map(int, drawn)) > 30
    larger = Sitting(Journal(journal), 30)
    more = answer_all(larger)
    assert len(more) == 20 and sum(label.chosen == "random" for label in Labels(journal).values()) == 30
    for _ in more:
        larger.undo()
    assert {Labels(journal)[id].chosen for id in more if int(id) % 2 == 0} == {"contested"}


class Bill(BaseModel):
    due: date
    amount: Decimal
    tags: list[str] = []


BILLS = [{"due": f"2026-01-0{day}", "amount": "1.50"} for day in (1, 2, 3)]


@pytest.mark.parametrize(
    ("kind", "said", "offered", "typed", "stored"),
    [
        (bool, [True, False, "?"], ["yes", "no"], "No", False),
        (int, [1, 2, "?"], ["1", "2"], "1,200", 1200),
        (str, ["Oslo", "Rome", "Bern"], ["Oslo", "Rome", "Bern"], "São Paulo", "São Paulo"),
        (Choice(list("abcdefghijkl")), list("klj"), list("klj"), "A", "a"),
        (Ranking(list("abc"), top=1), [list("abc"), list("bca"), list("cab")], ['["a"]', '["b"]', '["c"]'], "B", ["b"]),
        (Ranking(list("abc")), [list("abc"), list("bca"), list("cab")], None, "c > b", list("cba")),
        (Bill, BILLS, None, '{"due": "2026-02-01", "amount": 2}', {"due": "2026-02-01", "amount": 2}),
        (Fields(Bill), BILLS, [bill["due"] for bill in BILLS], "2026-02-01", {"due": "2026-02-01", "amount": "1.50"}),
    ],
)
def test_each_answer_type_is_offered_and_can_be_typed(journal, kind, said, offered, typed, stored):
    assert decide_as_told(journal, kind, {"q": said})[0].reason == "split"
    sitting = Sitting(Journal(journal), None)
    assert sorted(offers(sitting)) == sorted(offered) if offered else len(offers(sitting)) == 3
    if kind is not str:
        with pytest.raises(ValueError, match=r"must be|not fit"):
            answer(sitting, "perhaps")
    answer(sitting, 0)
    sitting.undo()
    answer(sitting, typed)
    value = Labels(journal)["q"].value
    assert ({name: value[name] for name in stored} if isinstance(stored, dict) else value) == stored


def test_drafts_are_the_rivals_of_prose(journal):
    seats = [lambda request, text=text: text if request.phase == "draft" else "?" for text in ("One.", "Two.", "Two.")]
    assert (
        not Council(seats, answer=Text(), journal=journal, rounds=1, wait_for_all=True)
        .decide_sync("Say", id="q")
        .decided
    )
    assert offers(Sitting(Journal(journal), None)) == ["Two.", "One."]


def test_a_disputed_row_is_kept_or_dropped_and_a_required_field_cannot_be_nothing(journal):
    def invoice(total, *skus):
        return {"vendor": "Acme", "total": total, "lines": [{"sku": sku, "count": 1} for sku in skus]}

    said = [invoice(1, "A", "B", "C"), invoice("many", "A"), "?"]
    decide_as_told(journal, Fields(INVOICE, {"lines.*.sku": "key"}), {"q": said})
    sitting = Sitting(Journal(journal), None)
    assert offers(sitting) == ["1"]
    with pytest.raises(ValueError, match="must have a value"):
        answer(sitting, "null")
    answer(sitting, 0)
    for _ in range(2):
        wanted = next(
            text
            for text in offers(sitting)
            if '"C"' in text or (text == "(nothing)" and '"C"' not in str(offers(sitting)))
        )
        answer(sitting, offers(sitting).index(wanted))
    assert Labels(journal)["q"].value == invoice(1, "A", "C")


def test_a_sample_of_fields_shows_nothing_that_a_seat_wrote(journal):
    decide_invoice(journal)
    sitting = Sitting(Journal(journal), 1)
    for typed in ("Apex", "3", "null", '[{"sku": "Z", "count": 1}]'):
        assert "Acme" not in json.dumps(sitting.state())
        answer(sitting, typed)
    assert Labels(journal)["inv"].value == {"vendor": "Apex", "total": 3, "lines": [{"sku": "Z", "count": 1}]}


def test_the_server_answers_only_its_own_page(journal):
    decide_as_told(journal, Choice(TOPICS), {"a": SPLIT})
    with reviewing(journal) as server:

        def status(method, path, token=server.token, body=None, **headers):
            connection = http.client.HTTPConnection(server.host)
            connection.request(method, f"{path}?token={token}", body, headers)
            return connection.getresponse().status

        body = json.dumps({"step": server.sitting.state()["card"]["step"], "answer": 0})
        for method, path in [("GET", "/"), ("GET", "/state"), ("GET", "/original"), ("POST", "/answer")]:
            for wrong in ({"token": ""}, {"token": "%C3%A9"}, {"Host": "site.test"}, {"Origin": "http://site.test"}):
                assert status(method, path, **wrong) == 403
        assert status("POST", "/answer", body=body, Origin="null") == 403
        assert status("GET", "/answer") == status("GET", "/original") == 404
        for bad in ("[", "[]", '{"answer": true}', "[" * 100_000):
            assert status("POST", "/answer", body=bad) == 400
        assert status("POST", "/answer", **{"Content-Length": "99999999"}) == 400
        assert not Labels(journal) and server.server_address[0] == "127.0.0.1"
        assert status("POST", "/answer", body=body, Origin=f"http://{server.host}") == 200 and Labels(journal)
        with reviewing(journal) as other:
            assert other.token != server.token


def test_the_command_prints_its_address_and_stops_on_ctrl_c(journal):
    assert "no journal" in run("review", journal).stderr and not journal.exists()
    Council([says("?")], answer=bool, journal=journal).decide_sync("Well?")
    start = "import signal; signal.signal(2, signal.default_int_handler); from consensus.cli.main import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", start, "review", journal], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert json.load(urllib.request.urlopen(url.replace("/?", "/state?")))["undecided"] == 1
        finally:
            process.send_signal(signal.SIGINT)
        assert "Stored 0 labels" in process.stdout.read() and process.wait() == 0
