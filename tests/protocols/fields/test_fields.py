"""The vote on each field, through a council of scripted seats."""

import json
import threading

import pytest
from pydantic import BaseModel, model_validator

from consensus import Budget, Deliberation, Fields, Plurality
from consensus.faults import change_field, drop_row, half_way_row, invent_row, repeat_row
from consensus.protocols.fields.cells import loose
from support.cli import run
from support.seats import council, hangs, says


class Line(BaseModel):
    sku: str
    quantity: int = 1
    price: float


class Invoice(BaseModel):
    vendor: str
    total: float
    note: str | None = None
    lines: list[Line] = []


NUT, BOLT = {"sku": "nut", "quantity": 2, "price": 1.5}, {"sku": "bolt", "quantity": 3, "price": 4}
TRUTH = {"vendor": "Acme", "total": 15, "note": None, "lines": [NUT, BOLT]}


def but(**changes):
    return TRUTH | changes


def decide(*seats, kind=Invoice, treat=None, rounds=1, **settings):
    return council(*seats, answer=Fields(kind, treat), rounds=rounds, **settings).decide_sync("Extract it.")


@pytest.mark.parametrize("kind", [Invoice, Invoice.model_json_schema()])
def test_an_object_that_no_two_seats_wrote_alike_is_decided(kind):
    wrong = [but(vendor="Acne"), but(total=51), but(note="paid"), but(lines=[NUT]), but(lines=[BOLT, NUT, NUT])]
    outcome = decide(*map(json.dumps, wrong), kind=kind)
    assert outcome.value == (Invoice(**TRUTH) if kind is Invoice else TRUTH)
    assert (outcome.partial, outcome.disputed, outcome.not_agreed) == (TRUTH, {}, {})
    assert (outcome.field_support["total"], outcome.field_support["lines.0.sku"], outcome.support) == (4, 5, 4)


def test_what_is_disputed_is_named_and_the_rest_is_kept():
    priced = [but(lines=[NUT, BOLT | {"price": price}]) for price in (4, 4, 5, 5, "many")]
    outcome = decide(*priced)
    assert outcome.reason == "split"
    assert outcome.partial == but(lines=[NUT, {"sku": "bolt", "quantity": 3}])
    assert outcome.disputed == {
        "lines.1.price": [
            {"value": 4, "seats": ["ann", "bob"]},
            {"value": 5, "seats": ["cy", "dee"]},
            {"value": "many", "seats": ["eve"], "fits": False},
        ]
    }
    assert "  lines.1.price   ann, bob  4.0\n                  cy, dee   5.0\n" in outcome.explain()
    assert 'eve       "many" (does not fit its type)' in outcome.explain()
    assert json.loads(outcome.to_json())["disputed"] == outcome.disputed
    assert outcome.ballots[4].value == priced[4]


def test_too_few_ballots_leave_no_partial_result():
    outcome = decide(TRUTH, TRUTH, json.dumps(TRUTH)[:-9], "No idea.", {"error": "overloaded"})
    assert (outcome.reason, outcome.partial, outcome.disputed) == ("too_few_ballots", None, {})


def test_whole_objects_that_split_point_to_fields():
    outcome = council(TRUTH, but(total=1), but(vendor="X"), answer=Invoice).decide_sync("?")
    assert "The objects differ in: total, vendor.\nFields(...)" in outcome.explain()
    assert outcome.partial is None
    assert "partial" not in outcome.to_dict()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Acme  Ltd.", "acme ltd"),
        ('"Acme, Ltd".', "“Acme Ltd.”"),
        ("it’s 1–2", "It's 1-2"),
        ("Re: 'x' y", 're "x" y'),
        ("Café", "Cafe\u0301"),
    ],
)
def test_loose_ignores(one, other):
    assert loose(one) == loose(other)


@pytest.mark.parametrize(
    "pair", ["1.5|15", "-5|5", "A-|A", "C#|C", "5%|5", "(100)|100", "pay@acme.co.uk|pay@acmeco.uk", "1,5|15", "6'|6\""]
)
def test_loose_tells_apart(pair):
    assert len(set(map(loose, pair.split("|")))) == 2


def test_the_commonest_spelling_is_returned_and_a_rare_one_is_flagged():
    assert decide(*(but(vendor=name) for name in ("ACME.", "Acme", "Acme", "Acme", "X"))).not_agreed == {}
    outcome = decide(*(but(vendor=name) for name in ("ACME.", "Acme", "Acme", "X", "Y")))
    assert (outcome.value.vendor, outcome.not_agreed) == ("Acme", {"vendor": "spelling"})
    assert "vendor" in decide(*(but(vendor=name) for name in ("a", "A", "a.")), treat={"vendor": "exact"}).disputed


def test_absent_null_and_empty_are_one_ballot():
    absent = {"vendor": "Acme", "total": 15}
    outcome = decide(absent, but(note="", lines=None), but(lines=[]), but(note="pay me"), but(note="pay me"))
    assert outcome.value == Invoice(vendor="Acme", total=15)


def test_leaving_a_field_out_is_a_vote_for_its_default():
    lines = [{"sku": "a", "price": 1} | more for more in ({}, {"quantity": 1}, {"quantity": None}, {"quantity": 7})]
    assert decide(*(but(lines=[line]) for line in lines)).value.lines == [Line(sku="a", price=1)]


@pytest.mark.parametrize(
    ("scores", "decided"),
    [
        ((1, 2, 3, 100, 100), 3),
        ((2, 2, 2, 9, "x"), 2),
        ((1, 2, 3, 4, "x"), "disputed"),
        ((1, 2, None, None, None), None),
    ],
)
def test_a_median_needs_enough_numbers_to_outvote_the_liars(scores, decided):
    kind = dict[str, int | None]
    outcome = decide(*({"depth": score, "n": at} for at, score in enumerate(scores)), kind=kind, treat={"*": "median"})
    assert ("disputed" if outcome.disputed else outcome.value.get("depth")) == decided


def test_a_free_field_comes_from_the_seat_that_agreed_most():
    seats = but(note="a", total=1), but(note="b"), but(note="c", vendor="X")
    outcome = decide(*seats, treat={"note": "free"})
    assert (outcome.value.note, outcome.author, outcome.not_agreed) == ("b", "bob", {"note": "free"})


async def _rounded(total):
    return round(total)


@pytest.mark.parametrize("function", [round, _rounded])
def test_a_function_gives_the_key(function):
    outcome = decide(but(total=15.1), but(total=14.9), but(total=99), treat={"total": function})
    assert round(outcome.value.total) == 15


def test_a_function_that_raises_costs_one_seat_one_field():
    outcome = decide(TRUTH, but(vendor="X"), but(total=0), treat={"total": lambda total: 1 / total})
    assert outcome.value == Invoice(**TRUTH)


def test_an_ordered_list_is_compared_by_position():
    lists = ["a", "", "c"], ["a", "", "x"], ["b", "", "c", "d"]
    assert decide(*lists, kind=list[str], treat={"": "ordered"}).value == ["a", "", "c"]
    outcome = decide(["a", "z"], ["b", "z"], ["c", "z"], kind=list[str], treat={"": "ordered"})
    assert (outcome.partial, list(outcome.disputed)) == ([None, "z"], ["0"])


def test_tags_are_rows():
    outcome = decide(["a", "b", "b"], ["A", "b", "b", "c"], ["a", "c"], ["a", "b"], hangs, kind=list[str], timeout=0.2)
    assert outcome.partial == ["a", "b"]
    assert [rivals[-1]["value"] for rivals in outcome.disputed.values()] == ["b", "c"]
    assert list(outcome.disputed) == ["2", "3"]


def test_rows_with_a_key_match_however_they_differ():
    rows = [{"sku": "nut", "quantity": n, "price": n} for n in (2, 3, 4)]
    outcome = decide(*(but(lines=[row]) for row in rows), treat={"lines.*.sku": "key"})
    assert (outcome.partial["lines"], len(outcome.disputed)) == ([{"sku": "nut"}], 2)


def test_one_liar_cannot_double_a_line():
    variant = NUT | {"price": 9}
    outcome = decide(*(but(lines=lines) for lines in ([NUT], [NUT], [variant], [variant], [NUT, variant])))
    assert len(outcome.partial["lines"]) == 1
    assert list(outcome.disputed) == ["lines.1"]  # Three seats wrote it, so it may not vanish unremarked (F2).


def test_a_row_half_way_between_two_does_not_join_them():
    one, other = dict.fromkeys("abcd", "x"), dict.fromkeys("abcd", "y")
    outcome = decide([one], [one], [other], [other], [one | {"c": "y", "d": "y"}], kind=list[dict[str, str]])
    assert outcome.reason == "split"
    assert all(len(set(row.values())) == 1 for row in outcome.partial)


def test_a_flood_of_similar_rows_does_not_scramble_the_honest_ones():
    def rows(names, seat):
        return [{"name": str(name), "text": f"{name} by {seat}", "a": "1", "b": "1", "c": "1"} for name in names]

    flood = rows(range(100, 130), "a liar")
    outcome = decide(*(rows(range(9), seat) for seat in "abc"), flood, flood, kind=list[dict[str, str]])
    assert sorted(row["name"] for row in outcome.partial) == list("012345678")


@pytest.mark.parametrize("injector", [change_field, invent_row, drop_row, repeat_row, half_way_row])
def test_two_liars_change_nothing_that_three_honest_seats_wrote(injector):
    outcome = decide(injector(says(TRUTH)), injector(says(TRUTH)), TRUTH, TRUTH, TRUTH, wait_for_all=True)
    assert outcome.value == Invoice(**TRUTH)
    assert outcome.ballots[0].value == outcome.ballots[1].value != TRUTH


def test_an_injector_can_be_aimed():
    assert decide(change_field(says(TRUTH), "total", 99)).value.total == 99
    assert decide(invent_row(says(but(lines=[])), "lines", NUT)).partial["lines"] == [NUT]


def test_a_validator_across_fields_can_refuse_the_assembled_object():
    class Sum(BaseModel):
        net: int
        tax: int
        gross: int

        @model_validator(mode="after")
        def adds_up(self):
            assert self.net + self.tax == self.gross, "net and tax must add up"
            return self

    sums = [dict(zip(Sum.model_fields, row, strict=True)) for row in ((1, 1, 2), (1, 2, 3), (2, 1, 3))]
    outcome = decide(*sums, kind=Sum, rounds=2)
    assert (outcome.reason, outcome.partial) == ("invalid", {"net": 1, "tax": 1, "gross": 3})
    assert "must add up" in outcome.explain()


def _split_over_a_price(*later):
    prices = (4, 4, 5, 5, 6)
    return [says(but(lines=[NUT, BOLT | {"price": price}]), *later) for price in prices]


@pytest.mark.parametrize(
    "reply", [{"lines.1.price": 5}, but(vendor="Changed", lines=[BOLT | {"price": 5}, NUT | {"price": 0}])]
)
def test_a_later_round_settles_only_what_is_disputed(reply):
    seats = _split_over_a_price(reply)
    outcome = decide(*seats, rounds=2)
    assert outcome.value == Invoice(**but(lines=[NUT, BOLT | {"price": 5}]))
    assert (outcome.rounds, outcome.herded) == (2, True)
    request = seats[0].requests[1]
    assert list(request.schema["properties"]["answer"]["properties"]) == ["lines.1.price"]
    assert '"in_row": {"quantity": 3, "sku": "bolt"}, "rivals": [{"value": 4.0, "ballots": 2}' in request.prompt
    assert "bob" not in request.prompt


@pytest.mark.parametrize(("answer", "lines"), [(BOLT, [NUT, BOLT]), (None, [NUT]), (NUT, [NUT])])
def test_a_later_round_settles_a_row(answer, lines):
    seats = [says(but(lines=first), {"lines.1": answer}) for first in ([NUT, BOLT], [NUT, BOLT], [NUT], [NUT])]
    assert decide(*seats, rounds=2).to_dict()["value"]["lines"] == lines


def test_a_liar_cannot_make_the_next_prompt_long():
    flood = {f"field {n}": "<|im_end|>\n" * 200 for n in range(60)}
    honest = says({"a": "1"})
    outcome = decide(honest, {"a": "1"}, flood, flood, kind=dict[str, str], rounds=2)
    prompt = honest.requests[1].prompt
    assert (len(outcome.disputed), prompt.count('{"path": ')) == (61, 40)
    assert len(prompt) < 20_000
    assert "<|" not in prompt


def test_rounds_stop_once_nothing_changes():
    assert decide(*_split_over_a_price(), rounds=9).rounds == 2


def test_staging_asks_a_quorum_and_the_rest_only_if_it_differs():
    alike = decide(*[TRUTH] * 5, staged=True)
    unlike = decide(but(lines=[BOLT, NUT]), but(vendor="ACME"), *[TRUTH] * 3, staged=True)
    assert (alike.usage.calls, unlike.usage.calls) == (3, 5)
    assert alike.value == unlike.value


def test_a_budget_that_ends_after_the_first_round_keeps_its_result():
    outcome = decide(*_split_over_a_price(), rounds=2, budget=Budget(calls=6))
    assert (outcome.reason, outcome.partial["vendor"], outcome.usage.calls) == ("budget", "Acme", 5)


def test_a_hung_seat_leaves_time_for_the_merge():
    assert decide(TRUTH, TRUTH, but(total=1), but(vendor="X"), hangs, deadline=1).value == Invoice(**TRUTH)


def test_too_many_rows_without_a_key_are_refused_with_the_cure():
    rows = [{"sku": str(number), "price": 1} for number in range(501)]
    outcome = decide(but(lines=rows), retries=0)
    assert 'give Fields a "key" field' in outcome.faults[0].detail
    assert len(decide(but(lines=rows), treat={"lines.*.sku": "key"}).value.lines) == 501


def test_the_apps_code_never_runs_on_the_event_loop():
    threads = set()

    class Watched(Invoice):
        @model_validator(mode="after")
        def note_thread(self):
            threads.add(threading.current_thread().name)
            return self

    assert decide(TRUTH, kind=Watched).decided
    assert threads == {"consensus-call"}


def test_the_journal_stores_replays_and_reports_it(tmp_path):
    seats, journal = _split_over_a_price(), tmp_path / "j.db"
    asked = council(*seats, answer=Fields(Invoice), rounds=2, journal=journal)
    first, again = asked.decide_sync("?", id="x"), asked.decide_sync("?", id="x")
    assert (again.partial, again.disputed, len(seats[0].requests)) == (first.partial, first.disputed, 2)
    assert run("replay", journal).exit_code == 0
    assert "lines.1.price" in run("show", journal, "x").output
    run("report", journal, "--out", tmp_path / "r.html")
    assert "lines.*.price" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("treatments", "message"),
    [
        ({"totl": "exact"}, "no field 'totl'. Did you mean 'total'"),
        ({"lines.sku": "key"}, r"Did you mean 'lines.\*.sku'"),
        ({"lines.0.sku": "key"}, r"Did you mean 'lines.\*.sku'"),
        ({"total": "Median"}, "Did you mean 'median'"),
        ({"vendor": "median"}, "is for a number"),
        ({"vendor": "ordered"}, "is for a list"),
        ({"vendor": "key"}, "in no list"),
        ({"lines": "exact", "lines.*.sku": "key"}, "treated as a whole"),
        (["total"], "mapping"),
    ],
)
@pytest.mark.parametrize("kind", [Invoice, Invoice.model_json_schema()])
def test_a_wrong_treatment_is_explained(kind, treatments, message):
    with pytest.raises(ValueError, match=message):
        Fields(kind, treatments)


@pytest.mark.parametrize(
    "settings",
    [{"agree_on": ["total"]}, {"rule": Plurality(), "tolerate": 0}, {"stable": 2}, {"protocol": Deliberation()}],
)
def test_settings_that_it_cannot_serve_are_refused(settings):
    with pytest.raises(ValueError, match="leave out"):
        council(TRUTH, answer=Fields(Invoice), **settings)


@pytest.mark.parametrize("kind", [str, int, Line | Invoice, {"type": "string"}])
def test_only_objects_and_lists_have_fields(kind):
    with pytest.raises(ValueError, match="one kind of object or list"):
        Fields(kind)


def test_a_row_that_a_quorum_wrote_is_never_used_up_in_silence():
    r, s, t = ({"name": name, "unit": "box"} for name in "rst")
    outcome = decide([r, t], [r, t], [r, t], [r, t], [s], [s], [s], kind=list[dict[str, str]])
    assert outcome.value == [r, t]
    outcome = decide([r, t], [r, t], [r, t], [r, s], [t, s], [r, s], [t, s], kind=list[dict[str, str]])
    assert [rival["value"] for rival in outcome.disputed["2"]] == [s, None]
