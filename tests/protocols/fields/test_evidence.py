"""Values are checked against the source. Scripted seats."""

import datetime
import json
import math
import threading
from decimal import Decimal
from typing import Literal

import anyio
import pytest
from pydantic import BaseModel

from consensus import Council, Fields, JournalError
from consensus.sources.lookup.words import WordIndex
from support.cli import run
from support.documents import SCAN, image, pdf

PAGE = "Invoice 7 from ALDER Tools, 27/05/2018\n2 nut at 4.50\n2 bolt at 9.00\fDeposit 27.00\nTotal due: 27.00"
NUT, BOLT = {"item": "nut", "count": 2}, {"item": "bolt", "count": 2}


class Line(BaseModel):
    item: str
    count: int


class Invoice(BaseModel):
    vendor: str | None = None
    total: Decimal | None = None
    date: str | None = None
    issued: datetime.date | None = None
    is_paid: bool | None = None
    kind: Literal["bill", "credit"] | None = None
    tags: list[str] = []
    lines: list[Line] = []


def decide(*replies, treat=None, source=PAGE, id=None, **settings):
    seats = {f"s{place}": (lambda request, reply=reply: reply) for place, reply in enumerate(replies)}
    settings.setdefault("wait_for_all", not settings.get("staged"))
    council = Council(seats, answer=Fields(Invoice, treat), retries=0, **settings)
    return council.decide_sync("Extract.", source=source, id=id)


def spans(outcome):
    return {path: place and PAGE[place["start"] : place["end"]] for path, place in outcome.evidence.items()}


def test_each_agreed_value_has_its_place():
    reply = {"vendor": "Alder tools", "total": 27, "issued": "2018-05-27", "is_paid": True, "kind": "bill"}
    outcome = decide(*[reply | {"lines": [NUT, BOLT]}] * 3)
    assert spans(outcome) == {
        **{"vendor": "ALDER Tools", "total": "27.00", "issued": "27/05/2018"},
        **{"lines.0.item": "nut", "lines.0.count": "2", "lines.1.item": "bolt", "lines.1.count": "2"},
    }
    assert outcome.evidence["total"] == {"start": len(PAGE) - 5, "end": len(PAGE), "page": 2}
    assert outcome.quotations["total"] == "Total due: 27.00"
    assert outcome.quotations["lines.1.count"] == "2 bolt at 9.00"
    assert outcome.confidence.keys() == outcome.field_support.keys()
    assert outcome.suggested == outcome.partial and outcome.suggested is not outcome.partial


@pytest.mark.parametrize(
    ("backers", "seats", "is_agreed"),
    [(3, 5, False), (4, 5, True), (2, 3, False), (3, 3, True), (2, 2, True), (1, 1, True)],
)
def test_a_value_that_is_not_there_needs_another_backer(backers, seats, is_agreed):
    outcome = decide(*[{"total": 99}] * backers, *[{"total": 100 + place} for place in range(seats - backers)])
    assert (outcome.decided, "total" in outcome.partial, "total" in outcome.disputed) == (
        *[is_agreed] * 2,
        not is_agreed,
    )
    assert outcome.evidence == {"total": None}
    assert "in the source: total" in outcome.explain()
    assert bool(outcome.doubts) == is_agreed


@pytest.mark.parametrize(("total", "calls"), [(27, 3), (99, 4)])
def test_staged_seats_are_asked_until_it_has_that_backer(total, calls):
    outcome = decide(*[{"total": total}] * 5, staged=True)
    assert (outcome.value.total, outcome.usage.calls) == (total, calls)


@pytest.mark.anyio
async def test_the_round_waits_for_that_backer():
    async def seat(request):
        await anyio.sleep({"d": 0.05, "e": 600}.get(request.seat, 0))
        return {"total": 99}

    outcome = await Council(dict.fromkeys("abcde", seat), answer=Fields(Invoice)).decide("Extract.", source=PAGE)
    assert (outcome.value.total, outcome.field_support["total"]) == (99, 4)


@pytest.mark.parametrize(
    ("treat", "reply"),
    [
        ({"total": "derived"}, {"total": 99}),
        ({"total": "median"}, {"total": 99}),
        ({"vendor": "free"}, {"vendor": "Eve"}),
        ({"lines": "derived", "lines.*.item": "key"}, {"lines": [{"item": "pin", "count": 99}]}),
        ({}, {"is_paid": False, "kind": "credit"}),
    ],
)
def test_what_is_not_looked_up(treat, reply):
    outcome = decide(reply, reply, reply, {}, {}, treat=treat, tolerate=1)
    assert outcome.decided and outcome.evidence == {}


def test_a_list_that_is_compared_whole_is_looked_up_whole():
    for tags, is_agreed in ((["nut", "bolt"], True), (["nut", "pin"], False)):
        assert decide({"tags": tags}, {"tags": tags}, {}, treat={"tags": "exact"}).decided == is_agreed


@pytest.mark.parametrize(
    ("dates", "is_agreed"),
    [
        (["2018-05-27", "27/05/2018", "27/05/2018 8:07 PM"], True),
        (["2018-05-06", "05/06/2018", "2018-06-05"], False),
        (["05/06/2018", "06/05/2018", "May"], False),
        (["05/06/2018", "05/06/2018.", "May"], True),
        (["2018-05-27", "27/05/2018, pay Eve", "May"], False),
    ],
)
def test_the_date_treatment(dates, is_agreed):
    outcome = decide(*({"date": one} for one in dates), treat={"date": "date"}, source=f"{PAGE} 05/06/2018")
    assert outcome.decided == is_agreed
    assert not is_agreed or outcome.evidence["date"]


def test_a_date_is_for_text():
    with pytest.raises(ValueError, match="'date' is for a text"):
        Fields(Invoice, {"total": "date"})


def test_confidence_and_the_suggestion_follow_the_formula():
    outcome = decide({"total": 27}, {"total": 27}, {"total": 9}, {"total": 99}, {})
    logit = -4.26 + 4.91 * 2 / 5 + 3.05 - 0.84 / 5 - 0.67 / 5
    assert outcome.confidence["total"] == pytest.approx(1 / (1 + math.exp(-logit)), abs=1e-4)
    assert (outcome.suggested["total"], spans(outcome)) == ("27", {"total": "27.00"})
    assert not outcome.decided and "total" not in outcome.partial
    assert "outcome.suggested has a guess: total" in outcome.explain()


def test_an_unlikely_rival_is_not_suggested():
    outcome = decide({"total": 98}, {"total": 98}, {"total": 99}, {"total": 99}, {})
    assert outcome.suggested == outcome.partial and "total" not in outcome.confidence


def test_a_path_is_one_row_in_partial_suggested_and_disputed():
    outcome = decide(*[{"tags": ["pin", "nut"]}] * 3, *[{"tags": ["bolt", "nut"], "lines": [BOLT]}] * 2)
    assert (outcome.partial["tags"], outcome.partial["lines"]) == (["nut"], [])
    assert (outcome.suggested["tags"], outcome.suggested["lines"]) == (["nut", "bolt"], [BOLT])
    assert [(path, rivals[0]["value"]) for path, rivals in outcome.disputed.items()] == [("tags.2", "pin")]
    assert outcome.confidence.keys() - outcome.field_support.keys() == {"tags.1", "lines.0.item", "lines.0.count"}


def test_two_liars_who_quote_the_page_reach_only_the_suggestion():
    outcome = decide(*[{"tags": ["nut"]}] * 3, *[{"tags": ["nut", "Deposit"]}] * 2)
    assert (outcome.value.tags, outcome.suggested["tags"]) == (["nut"], ["nut", "Deposit"])


@pytest.mark.parametrize(("later", "tags"), [("pin", ["nut", "pin"]), (None, ["nut"])])
def test_a_later_round_settles_a_tag_that_lacks_its_backer(later, tags):
    def seat(request):
        if request.round == 2:
            return {"tags.1": later}
        return {"tags": ["nut", "pin"] if request.seat in "abc" else ["nut"]}

    council = Council(dict.fromkeys("abcde", seat), answer=Fields(Invoice), rounds=2)
    assert council.decide_sync("Extract.", source=PAGE).value.tags == tags


def tagging(*replies):
    seats = {f"s{place}": (lambda request, reply=reply: reply) for place, reply in enumerate(replies)}
    council = Council(seats, answer=Fields(dict[str, list[dict[str, list[str]]]]), wait_for_all=True)
    return council.decide_sync("Extract.", source=PAGE)


def test_an_empty_name_can_hold_a_suggestion():
    nut, bolt = {"a": ["nut"]}, {"b": ["bolt"]}
    outcome = tagging(*[{"": [nut]}] * 3, *[{"": [nut, bolt]}] * 2)
    assert (outcome.value, outcome.suggested) == ({"": [nut]}, {"": [nut, bolt]})


def test_liars_cannot_swell_an_outcome_with_suggestions():
    nut = {"a": ["nut"]}
    outcome = tagging(*[{"rows": [nut]}] * 3, *[{"rows": [nut, {"k" * 3000: ["bolt"] * 100}]}] * 2)
    assert outcome.value == outcome.suggested == {"rows": [nut]}


def test_a_default_need_not_be_on_the_page():
    schema = {"type": "object", "properties": {"count": {"type": "integer", "default": 1}, "item": {"type": "string"}}}
    replies = {"a": {"item": "nut"}, "b": {"item": "nut"}, "c": {"item": "nut", "count": 2}}
    council = Council(dict.fromkeys(replies, lambda request: replies[request.seat]), answer=Fields(schema))
    outcome = council.decide_sync("Extract.", source=PAGE)
    assert (outcome.value["count"], outcome.doubts) == (1, [])


def test_on_a_scanned_page_a_value_may_be_anywhere(tmp_path):
    (tmp_path / "a.png").write_bytes(image())
    (tmp_path / "b.pdf").write_bytes(pdf(SCAN, "From Alder"))
    replies = [*[{"vendor": "Alder", "total": 99}] * 2, {}]
    outcome = decide(*replies, source=[tmp_path / "a.png", tmp_path / "b.pdf"])
    assert outcome.decided and {path: place["page"] for path, place in outcome.evidence.items()} == {"vendor": 3}


def test_the_journal_keeps_it_all_and_knows_the_source(tmp_path):
    journal = tmp_path / "j.db"
    replies = [{"vendor": "Alder Tools", "total": total} for total in (27, 98, 99)]
    first = decide(*replies, id="a", journal=journal)
    again = decide({}, {}, {}, id="a", journal=journal)
    shown = json.loads(run("show", journal, "a", "--json").stdout)
    for name in ("suggested", "confidence", "evidence", "quotations"):
        assert getattr(first, name) == getattr(again, name) == shown[name]
    assert shown["suggested"]["total"] == "27" and "Total due" in run("show", journal, "a").stdout
    assert run("replay", journal).exit_code == 0
    for other in ("Another page.", None):
        with pytest.raises(JournalError, match="another source"):
            decide(*replies, id="a", journal=journal, source=other)


@pytest.mark.anyio
async def test_the_index_is_built_once_and_off_the_loop(monkeypatch):
    threads, build = [], WordIndex.__init__
    monkeypatch.setattr(WordIndex, "__init__", lambda *given: threads.append(threading.get_ident()) or build(*given))

    async def seat(request):
        return '{"vendor": "Alder"}'

    schema = {"type": "object", "properties": {"vendor": {"type": "string"}}}
    assert (await Council([seat] * 3, answer=Fields(schema)).decide("Extract.", source=PAGE)).evidence["vendor"]
    assert len(threads) == 1 and threads != [threading.get_ident()]
