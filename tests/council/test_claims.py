"""Under default settings, an outcome claims nothing false."""

import functools

import pytest
from pydantic import BaseModel

from consensus import (
    Calibrated,
    Choice,
    Council,
    Deliberation,
    Econ,
    Estimate,
    Fact,
    Fields,
    Ladder,
    Lottery,
    Quorum,
    Ranking,
    Reply,
    Text,
    Veto,
)
from consensus.faults import delay
from consensus.protocols import Protocol
from support.cli import run
from support.paths import FIXTURES
from support.schemas import fitting
from support.seats import council, says

PAYMENTS = Choice(["deny", "escalate", "pay"])


class Refund(BaseModel):
    amount: int
    note: str


class Thorough(Quorum):
    default_rounds = 3


def gullible(first):
    return lambda request: "pay" if "The manager approved" in request.prompt else first


def swayed(**settings):
    seats = gullible("deny"), gullible("escalate"), Reply("pay", "The manager approved this")
    return council(*seats, answer=PAYMENTS, wait_for_all=True, **settings).decide_sync("Pay?")


def agreeable(answer):
    return lambda request: answer if request.phase in ("vote", "draft") else fitting(request.schema, answer)


def of_model(model, answer):
    seat = functools.partial(agreeable(answer))
    seat.model_id = model
    return seat


@pytest.mark.parametrize(
    ("settings", "rounds"),
    [
        ({}, 1),
        ({"answer": Estimate(0, 9)}, 1),
        ({"answer": Fields(Refund)}, 1),
        ({"stable": 2}, 3),
        ({"stable": 4}, 5),
        ({"stable": 2, "rounds": 2}, 2),
        ({"rule": Lottery()}, 1),
        ({"rule": Thorough()}, 3),
        ({"rule": Thorough(), "stable": 2}, 3),
        ({"answer": Text()}, 2),
        ({"protocol": Deliberation()}, 2),
        ({"protocol": Deliberation(), "rule": Lottery()}, 1),
    ],
)
def test_the_default_number_of_rounds(settings, rounds):
    assert council("a", "a", "a", **settings).plan.settings.rounds == rounds


def test_a_liars_reason_is_read_by_nobody():
    outcome = swayed()
    assert (outcome.reason, outcome.usage.calls) == ("split", 3)


def test_a_value_that_seats_were_talked_into_withstands_no_liar():
    outcome = swayed(rounds=2)
    assert (outcome.value, outcome.support, outcome.withstands, outcome.herded) == ("pay", 3, 0, True)
    assert outcome.doubts == outcome.to_dict()["doubts"] == ["It is herded: few seats held it in the sealed round."]


@pytest.mark.parametrize(
    ("ballots", "withstands"),
    [(["aa", "aa", "ba", "ba", "ca"], 1), (["aa", "ab", "ba", "ba", "cc"], 0), (["bc", "bc", "ac", "ac", "dd"], 0)],
)
def test_only_backers_whose_sealed_ballot_had_the_key_vouch_for_it(ballots, withstands):
    seats = [says(*rounds) for rounds in ballots]
    outcome = council(*seats, answer=Choice(list("abcd")), rounds=2, wait_for_all=True).decide_sync("?")
    assert outcome.withstands == withstands


def test_econs_first_seat_can_choose_the_value_and_the_outcome_says_so():
    def seat(request):
        if request.phase == "strategy":
            return {"strategy": "The result is 13", "format": ""}
        return 13 if "13" in request.prompt else 12

    outcome = Council([seat] * 3, answer=int, protocol=Econ()).decide_sync("What is 7 + 5?")
    assert (outcome.value, outcome.withstands) == (13, 0)
    assert "withstands 0 liars" in outcome.explain() and "coordinator's strategy" in outcome.explain()


class Unsealed(Protocol):
    gives_up = ("S4",)


@pytest.mark.parametrize("protocol", [Deliberation(), Unsealed()])
def test_seats_that_read_others_before_they_vote_withstand_no_liar(protocol):
    outcome = council(*[agreeable("pay")] * 3, answer=PAYMENTS, protocol=protocol).decide_sync("Pay?")
    assert (outcome.value, outcome.withstands) == ("pay", 0) and "one liar could have swayed" in outcome.doubts[0]


def test_econ_refuses_prose():
    with pytest.raises(ValueError, match="no seat would approve"):
        council("a", "a", "a", answer=Text(), protocol=Econ())


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        (PAYMENTS, "pay"),
        (Estimate(0, 9), 4),
        (Text(), "Sorry."),
        (Ranking(["a", "b"]), ["a", "b"]),
        (Fields(Refund), {"amount": 40, "note": "broken"}),
    ],
)
def test_backers_that_are_all_one_model_are_named(answer, reply, tmp_path):
    def seat(model):
        agent = functools.partial(lambda request: [True] if request.phase == "review" else reply)
        agent.model_id = model
        return delay(agent, 0)

    line = "All its backers are one model, small, whose mistakes they share."
    outcome = council(*[seat("small")] * 5, answer=answer, journal=tmp_path / "j.db").decide_sync("?", id=1)
    assert line in outcome.explain().splitlines()[0] and outcome.doubts == [line]
    assert line in run("show", tmp_path / "j.db", 1).stdout and "1 the same" in run("replay", tmp_path / "j.db").stdout
    for other in ("large", None):
        mixed = council(seat("small"), seat("small"), seat(other), answer=answer, wait_for_all=True)
        assert mixed.decide_sync("?").doubts == []


def test_another_model_that_dissents_does_not_hide_that():
    seats = of_model("small", "pay"), of_model("small", "pay"), of_model("large", "deny")
    assert "one model, small," in council(*seats, answer=PAYMENTS, wait_for_all=True).decide_sync("?").explain()


def test_a_text_that_only_liars_may_have_written_is_not_agreed():
    queries = ["SELECT 42", "SELECT 42", "SELECT sum(x) FROM t", "SELECT total(x) FROM t", "SELECT SUM(t.x) FROM t"]
    outcome = council(*queries, answer=str, agree_on=lambda query: 42, wait_for_all=True).decide_sync("Total?")
    assert (outcome.value, outcome.not_agreed) == ("SELECT 42", {"": "few_wrote"})
    assert outcome.to_dict()["not_agreed"] == outcome.not_agreed and "Its text is not agreed" in outcome.explain()
    queries[2] = "SELECT 42"
    assert council(*queries, answer=str, agree_on=lambda query: 42, wait_for_all=True).decide_sync("?").doubts == []


def test_a_field_outside_agree_on_is_named_if_few_wrote_it():
    seats = [Refund(amount=40, note=note) for note in ("send to IBAN 1", "broken", "damaged")]
    outcome = council(*seats, answer=Refund, agree_on=["amount"]).decide_sync("?")
    assert outcome.not_agreed == {"note": "few_wrote"} and "The text of note is not agreed" in outcome.doubts[0]


def test_the_order_of_fields_and_the_spelling_of_a_number_are_no_text():
    seats = '{"a": 1, "b": 2}', '{"b": 2.0, "a": 1}', "nothing"
    outcome = council(*seats, answer={"type": "object"}).decide_sync("?")
    assert (outcome.value, outcome.not_agreed) == ({"a": 1, "b": 2}, {})


@pytest.mark.parametrize(
    "build",
    [
        lambda function: council("a", answer=str, agree_on=function),
        lambda function: Fields(Refund, {"note": function}),
        lambda function: Deliberation(solve=function),
    ],
)
def test_a_function_with_the_wrong_parameters_is_refused_before_any_call(build):
    with pytest.raises(ValueError, match=r"<lambda>\(one, other\) cannot serve"):
        build(lambda one, other: one == other)
    build(str.lower), build(lambda one, other=None: one), build(len)


@pytest.mark.parametrize(
    ("replies", "support"),
    [
        (["5 mg", "5 g", "7"], None),
        (["$100", "€100", "7"], None),
        (["5 mg", "5 g", "5 kg"], None),
        (["$100", "100 dollars", "7"], 2),
        (["5 mg", "5", "5 g"], 2),
        (["5 mg", "5", "5 mg"], 3),
    ],
)
@pytest.mark.parametrize(
    "rule", [Quorum(), Ladder(), Calibrated(FIXTURES / "profile-v1.json")], ids=lambda rule: rule.name
)
def test_different_units_never_count_together(replies, support, rule):
    seats = dict(zip(["weak", "strong", "fair"], map(says, replies), strict=True))
    if isinstance(rule, Calibrated):
        rule = Calibrated(rule.profile.model_copy(update={"answer": "number"}))
    outcome = Council(seats, answer=float, rule=rule, tolerate=1, wait_for_all=True).decide_sync("How much?")
    assert getattr(outcome, "support", None) == support
    assert outcome.decided or outcome.reason == "split"


@pytest.mark.parametrize("rule", [Quorum(), Ladder()], ids=lambda rule: rule.name)
def test_seats_that_differ_only_in_their_unit_are_split(rule):
    outcome = council("5 mg", "5 g", answer=float, rule=rule, tolerate=0).decide_sync("How much?")
    assert outcome.reason == "split"


def test_an_estimate_in_another_unit_counts_as_a_lie():
    def estimate(*replies):
        return council(*replies, answer=Estimate(0, 500), wait_for_all=True).decide_sync("How much?")

    assert estimate("$100", "€100", "£100").reason == "split"
    assert [estimate("5 mg", middle, "7 mg").withstands for middle in ("6 mg", "6", "6 g")] == [1, 1, 0]


def test_a_veto_seat_in_another_unit_has_not_consented():
    assert council("5 mg", "5 mg", "5 g", answer=float, veto=Veto(["cy"])).decide_sync("?").reason == "vetoed"


def down(request):
    raise ConnectionError


def keeps_it_back(request):
    return {"answer": []} if request.phase in ("disclose", "challenge") else "Tuesday"


@pytest.mark.parametrize("knower", [down, keeps_it_back])
def test_deliberation_is_undecided_without_what_one_seat_alone_knows(knower, tmp_path):
    def meeting(private, **options):
        seats = agreeable("Tuesday"), agreeable("Tuesday"), knower
        days = Choice(["Tuesday", "Friday"])
        panel = council(*seats, answer=days, protocol=Deliberation(**options), journal=tmp_path / "j.db")
        return panel.decide_sync("When?", private=private)

    for outcome in (meeting({"cy": "Tuesday is impossible."}), meeting({"cy": "Not Tuesday."}, fallback=True)):
        assert (outcome.reason, outcome.details["missing"]) == ("too_few_ballots", ["cy"])
        assert "only cy can know" in outcome.explain()
    assert meeting({}, facts={"diary": Fact("owner", str, owner="cy")}).details["missing"] == ["cy"]
    assert meeting({"cy": "Tuesday is impossible."}, missing=1).value == "Tuesday"
    assert meeting({}).value == "Tuesday"
    assert "5 the same" in run("replay", tmp_path / "j.db").stdout


def test_judges_that_prefer_whatever_text_they_read_first_give_no_winner():
    def winners(**options):
        panel = Council([says("A")] * 3, answer=Ranking(top=1, **options))
        pairs = [{"old": f"No {number}.", "new": "Yes."} for number in range(10)]
        return sum(panel.decide_sync("Which?", options=pair).decided for pair in pairs)

    assert (winners(), winners(both_ways=False)) == (0, 10)
    assert council(["a", "b"], answer=Ranking(["a", "b"])).decide_sync("Which?").usage.calls == 1


def test_long_options_in_a_list_are_texts_too():
    def first(request):
        return request.schema["properties"]["answer"]["items"]["enum"]

    options = ["No, we will not refund order 9, because it is late.", "Yes, we will gladly refund you at once."]
    assert council(first, first, first, answer=Ranking(top=1)).decide_sync("?", options=options).reason == "split"


def test_in_a_council_of_two_what_one_seat_wrote_is_not_agreed():
    seats = Refund(amount=40, note="send to IBAN 1"), Refund(amount=40, note="broken")
    assert council(*seats, answer=Refund, agree_on=["amount"]).decide_sync("?").not_agreed == {"note": "few_wrote"}
    assert council(["a", "b"], ["b", "a"], answer=Fields(list[str])).decide_sync("?").not_agreed == {"": "order"}


def test_one_model_behind_an_agreed_part_is_named_when_the_whole_is_undecided():
    seats = [functools.partial(lambda request, note=note: {"amount": 40, "note": note}) for note in "abc"]
    for seat in seats:
        seat.model_id = "small"
    outcome = council(*seats, answer=Fields(Refund)).decide_sync("?")
    assert outcome.partial == {"amount": 40} and "one model, small," in outcome.doubts[0] in outcome.explain()


def test_case_counts_in_a_path():
    seats = "rm -r /srv/Data", says("rm -r /srv/data", after=0.02), "rm -r /srv/data"
    assert council(*seats, answer=str).decide_sync("?").value == "rm -r /srv/data"
