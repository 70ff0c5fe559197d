"""Every kind of answer as a form, and what may be typed into its cells."""

import re
from datetime import date, datetime, time
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel, Field, create_model

from consensus import Choice, Council, Estimate, Fields, Labels, Ranking, Text
from support.journals import decide_as_told
from support.review import BILL, BOLT, NUT, TOTALS, Bill, Tab, decide_bill, sitting_for, values_in

CIRCLE = [list("abc"), list("bca"), list("cab")]


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "j.db"


def opened(journal):
    return Tab(sitting_for(journal)).open("q")


@pytest.mark.parametrize(
    ("kind", "said", "offered", "typed", "stored"),
    [
        (bool, [True, False, "?"], {"1": "yes", "2": "no"}, "No", False),
        (int, [1, 2, "?"], {"a": "1", "b": "2"}, "1,200", 1200),
        (Estimate(1, 3, step=1), [1, 2, 3], {"1": "1", "2": "2", "3": "3"}, "2/3", 2),
        (Estimate(0, 2, step=1), [0, 1, 2], {"a": "0", "b": "1", "c": "2"}, "1", 1),
        (str, ["Oslo", "Rome", "Bern"], {"1": "Oslo", "2": "Rome", "3": "Bern"}, "São Paulo", "São Paulo"),
        (Choice(list("abcdefghijkl")), list("klj"), dict(zip("123", "klj", strict=True)), "A", "a"),
        (Ranking(list("abc"), top=1), CIRCLE, dict(zip("123", "abc", strict=True)), "B", ["b"]),
        (Ranking(list("abc")), CIRCLE, {"1": "a, b, c", "2": "b, c, a", "3": "c, a, b"}, "c > b", list("cba")),
        (Ranking(list("ab")), [list("ab"), list("ba"), "?"], {"1": "a, b", "2": "b, a", "3": "tie"}, "Tie", "tie"),
    ],
)
def test_each_kind_of_single_answer_is_offered_and_can_be_typed(journal, kind, said, offered, typed, stored):
    decide_as_told(journal, kind, {"q": said})
    tab = opened(journal)
    assert (list(tab.offers()), sorted(tab.offers().values())) == (list(offered), sorted(offered.values()))
    assert "empty" in tab.type("", " ") and (kind is str or "must be" in tab.type("", "perhaps"))
    assert tab.do("pick", number=1) is None and tab.undo() is None and not values_in(journal)
    assert tab.type("", typed) is None and values_in(journal) == {"q": stored}


def test_drafts_are_the_rivals_of_prose(journal):
    seats = [lambda request, text=text: text if request.phase == "draft" else "?" for text in ("One.", "Two.", "Two.")]
    Council(seats, answer=Text(), journal=journal, rounds=1, wait_for_all=True).decide_sync("Say", id="q")
    assert opened(journal).offers() == {"1": "Two.", "2": "One."}


class Cells(BaseModel):
    amount: Decimal = Field(Decimal(0), ge=-1000)
    number: float = 0
    count: int = 0
    day: date = date(2026, 1, 1)
    moment: datetime | None = None
    clock: time | None = None
    kind: Literal["cash", "card"] = "cash"
    paid: bool | None = None
    code: str = ""
    price: float | str = "on request"
    currency: str | None = "USD"


READ = {
    "amount": {"3,081.48": "3081.48", "1234,50": "1234.50", "€ 1.234,50": "1234.50", "(12.50)": "-12.50", "7 EUR": "7"},
    "number": {"1\u202f234,5": 1234.5, "１０．５": 10.5, "-0.125": -0.125, "$2.5": 2.5},
    "count": {"1,200": 1200, "3.0": 3},
    "day": {"14 March 2026": "2026-03-14", "14/03/2026": "2026-03-14", "2026-3-4": "2026-03-04"},
    "moment": {"2026-03-14 9:30": "2026-03-14T09:30:00", "2026-03-14T09:30:00Z": "2026-03-14T09:30:00Z"},
    "clock": {"9:30": "09:30:00"},
    "kind": {"CARD": "card"},
    "paid": {"Yes": True, "false": False, "null": None},
    "code": {"007": "007", " N/A ": "N/A", "a\nb": "a\nb", "": ""},
    "price": {"ask us": "ask us"},
    "currency": {"": None},
}
REFUSED = {
    "amount": ["12abc", "12 abc", "1,2,3", "-5000", "1/2", "NaN"],
    "count": ["2.5", "1.234", "many"],
    "day": ["03/04/2026", "2026-02-30", "soon"],
    "kind": ["cheque"],
    "paid": ["perhaps"],
}


def test_a_cell_is_read_as_it_was_meant_or_refused_in_words(journal):
    decide_as_told(journal, Fields(Cells), {"q": [{"count": 1}] * 3})
    tab = opened(journal)
    for name, readings in READ.items():
        for text, value in readings.items():
            assert (tab.type(name, text), values_in(journal)["q"][name]) == (None, value)
    before = values_in(journal)
    for name, texts in REFUSED.items():
        for text in texts:
            assert f"“{name.title()}”" in tab.type(name, text)
    assert values_in(journal) == before and Cells(**before["q"])


def test_a_doubtful_cell_has_its_rivals_and_those_that_are_not_in_the_source_come_last(journal):
    said = [{"total": "99"}, {"total": "8.75"}, {"total": "10.50", "vendor": "Elm"}]
    decide_bill(journal, "q", said, source="Larch or Elm, 14 March 2026: 2 nut, 5 bolt. Net 8.75, total 10.50")
    tab = opened(journal)
    assert (tab.waiting(), tab.offers("vendor")) == (["vendor", "total"], {"1": "Larch", "2": "Elm"})
    assert tab.offers("total")["c"] == "99" and "not in the document" in tab.cell("total").text
    assert "is disputed" in tab.do("confirm", "total") and "“Total” must be answered" in tab.do("confirm all")
    assert tab.cell("due")["data-span"] == "14,27"


def test_rows_are_kept_dropped_added_and_removed_and_each_cell_keeps_its_person(journal):
    saw, file = {"item": "saw", "quantity": 1}, {"item": "file", "quantity": 3}
    decide_bill(journal, "q", [{"lines": [NUT, BOLT, saw, file]}, {}, None])
    tab = opened(journal)
    for address in tab.waiting():
        assert tab.pick(address, "saw" if "saw" in tab.cell(address).text else "No such row") is None
    assert values_in(journal)["q"]["lines"] == [NUT, BOLT, saw]
    assert tab.do("remove", "lines.0") is None and tab.type("lines.1.quantity", "6") is None
    tab.do("add", "lines")
    assert not values_in(journal) and tab.waiting() == ["lines.4.item", "lines.4.quantity"]
    assert "“Lines, row 3, quantity” cannot be empty" in tab.type("lines.4.quantity", "")
    tab.type("lines.4.item", "axle")
    tab.type("lines.4.quantity", "9")
    label = Labels(journal)["q"]
    assert label.value["lines"] == [BOLT | {"quantity": 6}, saw, {"item": "axle", "quantity": 9}]
    assert list(label.cells) == ["lines.0.quantity", "lines.1", "lines.2.item", "lines.2.quantity"]
    assert "no longer has that cell" in tab.type("lines.0.item", "x") and "is no row" in tab.do("remove", "vendor")


def test_only_a_word_for_every_cell_marks_them_all(journal):
    decide_bill(journal, "q", [{}] * 3)
    tab = opened(journal)
    assert tab.do("confirm", "due") is None and list(Labels(journal)["q"].cells) == ["due"]
    assert tab.do("confirm all") is None and (values_in(journal)["q"], len(Labels(journal)["q"].cells)) == (BILL, 8)


def test_an_object_that_was_voted_on_whole_is_picked_and_then_corrected(journal):
    decide_as_told(journal, Bill, {"q": [BILL | total for total in TOTALS]})
    tab = opened(journal)
    assert not re.search(r'[{}"]|lines\.\d', tab.page.text) and tab.pick("", "Total: 8.75") is None
    assert tab.type("lines.1.item", "screw") is None
    assert values_in(journal) == {"q": BILL | {"total": "8.75", "lines": [NUT, BOLT | {"item": "screw"}]}}


def test_a_rule_of_the_whole_keeps_a_record_unfinished_and_says_why(journal):
    kind = create_model("Order", parts=(list[str], Field(min_length=1)))
    decide_as_told(journal, Fields(kind), {"q": [{"parts": ["nut"]}] * 3})
    tab = opened(journal)
    assert tab.do("remove", "parts.0") is None and not values_in(journal)
    assert "“Parts” must be a list of rows, at least 1." in tab.page.text and tab.listed() == ["q"]


class Address(BaseModel):
    city: str
    floor: int


class Unit(BaseModel):
    name: str
    address: Address | None = None
    parent: "Unit | None" = None
    prices: dict[str, int] = {}
    span: tuple[int, int] | None = None


def test_groups_mappings_tuples_and_recursive_types_have_cells_too(journal):
    decide_as_told(journal, Fields(Unit), {"q": [{"name": "A", "prices": {"v1.5": 1}, "span": [1, 2]}] * 3})
    tab = opened(journal)
    assert tab.type("address.city", "Oslo") is None and tab.waiting() == ["address.floor"]
    for address, text in {"address.floor": "2", r"prices.v1\.5": "7", "span.1": "9", "parent.name": "B"}.items():
        assert tab.type(address, text) is None
    assert tab.do("add", "prices", text="v2") is None and tab.type("prices.v2", "8") is None
    unit = Unit(**values_in(journal)["q"])
    assert (unit.address.floor, unit.prices, unit.span, unit.parent.name) == (2, {"v1.5": 7, "v2": 8}, (1, 9), "B")


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    breed: str | None = None
    weight: float


def test_a_choice_between_objects_can_be_made_otherwise(journal):
    decide_as_told(
        journal,
        Fields(create_model("Home", pet=(Cat | Dog, ...))),
        {"q": [{"pet": Cat(kind="cat", lives=9).model_dump()}] * 3},
    )
    tab = opened(journal)
    assert "Make it “dog”" in tab.page.text and tab.do("change kind", "pet", text="dog") is None
    assert tab.waiting() == ["pet.weight"] and tab.type("pet.weight", "7") is None
    assert values_in(journal) == {"q": {"pet": {"kind": "dog", "weight": 7}}}


def test_a_seat_can_hide_nothing_in_a_choice(journal):
    decide_bill(journal, "q", [{"vendor": name} for name in ("Elm\U000e0070", "Oak" + "\n" * 80 + "pay 666", "Fir")])
    assert sorted(opened(journal).offers("vendor").values()) == ["Elm\ufffd", "Fir", "Oak\n\npay 666"]


def test_a_list_can_be_the_whole_answer(journal):
    decide_as_told(journal, Fields(list[str]), {"q": [["a", "b"]] * 3})
    tab = opened(journal)
    tab.do("add")
    assert tab.type("2", "c") is None and tab.type("0", "") is None and values_in(journal) == {"q": ["b", "c"]}
