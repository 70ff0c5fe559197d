"""What the outcome of `Fields` claims: units, case, order, free fields and herding."""

import json

import pytest
from pydantic import BaseModel

from consensus import Council, Fields
from consensus.machine.verdict import PARTS
from consensus.outcome import verdict_of
from support.seats import council, says


class Line(BaseModel):
    sku: str
    price: float


class Bill(BaseModel):
    total: float = 1
    power: str = ""
    tags: list[str] = []
    kinds: set[str] = set()
    lines: list[Line] = []


def down(request):
    raise ConnectionError


def decide(*seats, kind=Bill, treat=None, rounds=1):
    return council(*seats, answer=Fields(kind, treat), rounds=rounds, retries=0, wait_for_all=True).decide_sync("?")


@pytest.mark.parametrize("texts", [("5 mW", "5 MW", "5 kW"), ("aB3x", "AB3X", "ab3x"), ("'5 mW'", "'5 MW'", "x")])
def test_case_counts_where_it_changes_the_meaning(texts):
    assert list(decide(*({"power": text} for text in texts)).disputed) == ["power"]


@pytest.mark.parametrize("kind", [Bill, Bill.model_json_schema()])
@pytest.mark.parametrize("totals", [("5 mg", "5 g", 6), ("$100", "€100", "£100")])
def test_two_units_never_count_together(kind, totals):
    outcome = decide(*({"total": total} for total in totals), kind=kind)
    assert [len(rival["seats"]) for rival in outcome.disputed["total"]] == [1, 1, 1]
    in_rows = decide(*({"lines": [{"sku": "a", "price": total}]} for total in totals), kind=kind)
    assert list(in_rows.disputed) == ["lines.0.price"]


def test_a_bare_number_supports_any_unit():
    outcome = decide({"total": "5 mg"}, {"total": "5 milligrams"}, {"total": 5}, {"total": "5 g"}, {"total": 6})
    assert (outcome.value.total, outcome.field_support["total"]) == (5, 3)


def test_a_dispute_over_units_shows_them():
    seats = [says({"total": total}) for total in ("5 mg", "5 g", "5 kg")]
    outcome = decide(*seats, rounds=2)
    assert outcome.disputed["total"][0] == {"value": 5, "unit": "g", "seats": ["bob"]}
    assert "5.0 mg" in outcome.explain()
    assert '"unit": "kg"' in seats[0].requests[1].prompt


def test_a_median_is_not_taken_across_units():
    totals = [{"total": total} for total in ("1 g", "500 mg", "900 mg")]
    assert list(decide(*totals, treat={"total": "median"}).disputed) == ["total"]
    assert decide({"total": 700}, *totals[1:], treat={"total": "median"}).value.total == 700


def test_a_quorum_in_two_units_does_not_end_the_round():
    seats = {"total": "5 mg"}, {"total": "5 g"}, {"total": "5 g"}
    assert council(*seats, answer=Fields(Bill), staged=True, rounds=1).decide_sync("?").value.total == 5


@pytest.mark.parametrize(
    ("name", "rows"), [("tags", ["backup", "wipe"]), ("lines", [{"sku": sku, "price": 1} for sku in "abc"])]
)
def test_an_order_that_a_liar_may_have_chosen_is_named(name, rows):
    outcome = decide({name: rows}, {name: rows[::-1]}, down)
    assert outcome.not_agreed == {name: "order"}
    assert f"Agreed, but not in its order: {name}" in outcome.explain()
    outvoted = decide({name: rows}, {name: rows[::-1]}, {name: rows})
    assert (outvoted.partial[name], outvoted.not_agreed) == (rows, {})
    assert outcome.decided and outvoted.decided


def test_a_set_has_no_order_and_a_whole_list_has_one():
    outcome = decide({"kinds": ["a", "b"]}, {"kinds": ["b", "a"]}, down)
    assert (outcome.value.kinds, outcome.not_agreed) == ({"a", "b"}, {})
    assert "order: the whole list" in decide(["a", "b"], ["b", "a"], down, kind=list[str]).explain()


class Graded(BaseModel):
    grade: int
    summary: str
    words: int


@pytest.mark.parametrize("kind", [Graded, Graded.model_json_schema()])
@pytest.mark.parametrize("lacking", [{}, {"summary": None, "words": None}])
@pytest.mark.parametrize("others", [(1, 1, 2, 2), (1, 1, 1, 1)])
def test_a_seat_that_leaves_out_a_required_free_field_has_no_say_in_it(kind, lacking, others):
    seats = [{"grade": grade, "summary": "Fine.", "words": at} for at, grade in enumerate(others)]
    outcome = decide({"grade": 1} | lacking, *seats, kind=kind, treat={"summary": "free", "words": "free"})
    assert outcome.decided
    assert outcome.partial["summary"] == "Fine."


def test_a_quorum_without_a_required_free_field_does_not_end_the_round():
    seats = {"grade": 1, "summary": "a"}, {"grade": 1, "summary": "a"}, {"grade": 1, "summary": "a", "words": 9}
    asked = council(*seats, answer=Fields(Graded, {"words": "free"}), staged=True, rounds=1)
    assert asked.decide_sync("?").value.words == 9


def test_a_value_that_seats_followed_is_herded_and_withstands_nothing():
    outcome = decide(*(says({"total": total}, {"total": 9999}) for total in (54.7, 65.64, 9999)), rounds=2)
    assert (outcome.value.total, outcome.support, outcome.withstands, outcome.herded) == (9999, 3, 0, True)
    assert outcome.details[PARTS]["herded"] == ["total"]
    assert "saw each other's values: total" in outcome.explain()


def test_only_the_sealed_backers_of_a_late_value_count():
    outcome = decide(*(says({"total": total}, {"total": 7}) for total in (7, 7, 8, 8, 9)), rounds=2)
    assert (outcome.support, outcome.withstands) == (5, 1)
    assert decide(*[{"total": 7}] * 3).details[PARTS]["herded"] == []


def test_an_undecided_outcome_lists_what_was_herded():
    seats = [says({"total": at, "power": str(at)}, {"total": 2, "power": str(at)}) for at in range(3)]
    outcome = decide(*seats, rounds=2)
    assert (outcome.reason, outcome.partial["total"], outcome.details[PARTS]["herded"]) == ("split", 2, ["total"])


@pytest.mark.parametrize(
    ("answer", "herded"), [({"sku": "a", "price": 1}, ["lines.0.sku", "lines.0.price"]), (None, ["lines"])]
)
def test_a_row_that_is_voted_in_or_out_late_is_herded(answer, herded):
    first = {"lines": [{"sku": "a", "price": 1}]}, {"lines": []}
    outcome = decide(*(says(reply, {"lines.0": answer}) for reply in first), down, rounds=2)
    assert (outcome.details[PARTS]["herded"], outcome.withstands, outcome.herded) == (herded, 0, True)


@pytest.mark.parametrize("names", ["abc", "zyx", "mqk", "826", "tWe", "hDo"])
def test_the_author_among_seats_that_wrote_alike_is_the_same_in_every_process(names):
    """In the order of a set, the first of each would seldom be the least of each."""
    seats = dict.fromkeys(names, says({"total": 2}))
    assert Council(seats, answer=Fields(Bill), wait_for_all=True).decide_sync("?").author == min(names)


@pytest.mark.parametrize("answer", [Bill, Fields(Bill)])
def test_a_set_is_stored_in_one_order_and_a_list_in_its_own(answer):
    letters = list("qwertyuiop")
    outcome = council(json.dumps({"kinds": letters, "tags": letters}), answer=answer).decide_sync("?")
    stored = json.loads(verdict_of(outcome).result.value)
    assert (stored["kinds"], stored["tags"]) == (sorted(letters), letters)


def test_a_tag_that_loses_its_quorum_no_longer_lacks_just_one_backer():
    def wavers(request):
        return {"tags": ["red"]} if request.round == 1 else {"tags.0": None}

    seats = council({"tags": ["red"]}, {"tags": ["red"]}, wavers, {"total": 1}, down, answer=Fields(Bill), rounds=2)
    outcome = seats.decide_sync("?", source="1 blue")
    assert list(outcome.disputed) == ["tags.0"]
    assert outcome.details[PARTS]["unsupported"] == []
