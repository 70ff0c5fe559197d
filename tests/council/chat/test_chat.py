"""Agreement on actions, in Python."""

import json
import random

import anyio
import pytest

from consensus import Budget, Choice, Council, JournalError, Lottery, Reply, Text
from consensus.journal.replay import differences
from consensus.journal.store import Journal
from consensus.protocols.tools import Chat, ParameterError, ToolCall, summary

FIELDS = {
    "order": {"type": "string"},
    "amount": {"type": "number", "maximum": 10_000},
    "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
}
REFUND = {"type": "object", "properties": FIELDS, "required": ["order", "amount"]}
TOOLS = [
    {"type": "function", "function": {"name": "refund", "parameters": REFUND}},
    {"type": "function", "function": {"name": "escalate"}},
]
FORMAT = {"type": "json_schema", "json_schema": {"name": "receipt", "schema": REFUND}}


def refund(amount=40, **more):
    return ToolCall("refund", {"order": "A1", "amount": amount, **more})


def written(arguments, name="refund"):
    return {"tool_calls": [{"id": arguments, "function": {"name": name, "arguments": arguments}}]}


def seat(reply, seen=None, delay=0):
    """Replies the same every time, unless `reply` is a function, and approves every draft without a lie in it."""

    async def answer(request):
        if seen is not None:
            seen.append(request)
        await anyio.sleep(delay)
        if request.phase == "review":
            return ["lie" not in draft for draft in request.brief["drafts"]]
        return Reply(reply(request) if callable(reply) else reply, input_tokens=10, output_tokens=1)

    return answer


def chat(*replies, seen=None, agree_on=None, answer=None, any_order=False, **settings):
    council = Council([seat(reply, seen) for reply in replies], answer=answer or Text(), **settings)
    return Chat(council, agree_on=agree_on, any_order=any_order)


def turn(*replies, **settings):
    return chat(*replies, **settings).decide_sync("Refund A1.", tools=TOOLS)


def test_ids_key_order_number_spelling_and_defaults_do_not_matter():
    spellings = ['{"order":"A1","amount":40}', '{"amount":4.0e1,"order":"A1"}', '{"order":"A1","amount":"40.00"}']
    outcome = turn(*map(written, spellings), refund(note=None), quorum=4)
    (call,) = outcome.value.tool_calls
    assert (call.name, call.arguments, call.not_agreed) == ("refund", {"order": "A1", "amount": 40}, ())


@pytest.mark.parametrize(
    "other",
    [
        refund(40.01),
        refund(note="hi"),
        refund(note=None, undeclared=1),
        [refund(), refund()],
        ToolCall("escalate", {}),
        "No.",
    ],
)
def test_anything_else_does(other):
    assert turn(refund(), other).reason == "split"


def test_in_any_order_calls_match_as_a_multiset():
    outcome = turn([refund(1), refund(2), refund(1)], [refund(1), refund(1), refund(2)], any_order=True)
    assert sorted(call.arguments["amount"] for call in outcome.value.tool_calls) == [1, 1, 2]
    assert len({call.id for call in outcome.value.tool_calls}) == 3
    assert not turn([refund(1), refund(2), refund(1)], [refund(1), refund(2), refund(2)], any_order=True).decided


@pytest.mark.parametrize("nothing", ["", "null", "{}"])
def test_no_arguments_in_any_spelling(nothing):
    assert turn(written(nothing, "escalate"), ToolCall("escalate", {})).value.tool_calls[0].arguments == {}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (refund(10_001), "maximum 10000"),
        (refund(True), "type must be number"),
        (ToolCall("wire_money", {}), "no tool that may be called"),
        (written('{"order":"A1","amount":4'), "not valid"),
        (written('{"order":"A1","amount":4,"amount":9}'), "two values"),
        (written('{"order":"A1","amount":NaN}'), "not finite"),
        (written("[1]"), "one JSON object"),
        ({"tool_calls": [7]}, "no tool that may be called"),
        ("", "empty"),
    ],
)
def test_an_invalid_call_is_no_ballot_and_the_seat_is_told_why(reply, cause):
    seen = []
    assert turn(reply, seen=seen).reason == "too_few_ballots"
    assert cause in seen[1].prompt


def test_exempt_arguments_are_listed_as_not_agreed():
    agree_on = {"refund": ["order", "amount"]}
    outcome = turn(refund(note="one"), refund(note="two", extra=1), agree_on=agree_on)
    (call,) = outcome.value.tool_calls
    assert summary(outcome)["not_agreed"] == [{"tool_call_id": call.id, "name": "refund", "arguments": ["note"]}]
    assert not turn(refund(1), refund(2), agree_on=agree_on).decided
    with pytest.raises(ParameterError, match="'amonut', which refund does not have"):
        turn(refund(), agree_on={"refund": ["amonut"]})


def test_words_beside_a_call_are_not_agreed_and_so_dropped():
    assert turn({"content": "lie", **written('{"order":"A1","amount":40}')}, refund()).value.content is None


def test_a_lone_call_loses_to_no_tool_and_the_sealed_replies_are_the_drafts():
    seen = []
    outcome = turn(refund(), "a lie", "No refund.", "another lie", "a third lie", seen=seen)
    assert outcome.value.message() == {"role": "assistant", "content": "No refund."}
    assert [request.phase for request in seen] == ["act"] * 5 + ["review"] * 5
    assert all(request.messages == [{"role": "user", "content": "Refund A1."}] for request in seen[:5])
    assert [bool(request.tools) for request in seen] == [True] * 5 + [False] * 5


def test_replies_written_after_a_digest_are_never_drafts():
    def swayed(request):
        return refund(request.seed % 999) if request.tools and request.round == 1 else f"Phase {request.phase}."

    assert turn(swayed, swayed, swayed, rounds=2).value.content == "Phase draft."


def test_json_after_no_tool_is_a_vote_that_waits_for_no_straggler():
    seats = [
        seat('{"order":"A1","amount":40.0}'),
        seat('```json\n{"amount":40,"order":"A1"}\n```'),
        seat("", delay=1e6),
    ]
    outcome = Chat(Council(seats, answer=Text())).decide_sync("Total?", tools=TOOLS, response_format=FORMAT)
    assert json.loads(outcome.value.content) == {"order": "A1", "amount": 40}
    assert (outcome.usage.calls, outcome.faults) == (3, ())


def test_agree_on_applies_to_a_response_format_by_name():
    replies = [{"order": "A1", "amount": 40, "note": note} for note in "xy"]
    assert not chat(*replies).decide_sync("Total?", response_format=FORMAT).decided
    outcome = chat(*replies, agree_on={"receipt": ["order", "amount"]}).decide_sync("Total?", response_format=FORMAT)
    assert outcome.value.not_agreed == ("note",)


def test_a_council_with_an_answer_type_says_its_value():
    assert turn("Answer: deny", "deny", refund(), answer=Choice(["pay", "deny"])).value.content == "deny"


def test_tool_choice_and_parallel_tool_calls_are_enforced_here():
    def decide(reply, **parameters):
        return chat(reply).decide_sync("Refund A1.", tools=TOOLS, **parameters)

    escalate = {"type": "function", "function": {"name": "escalate"}}
    assert decide("Done.", tool_choice="required").reason == "too_few_ballots"
    assert decide(refund(), tool_choice=escalate).reason == "too_few_ballots"
    assert decide([refund(1), refund(2)], parallel_tool_calls=False).reason == "too_few_ballots"
    assert decide(lambda request: f"{len(request.tools)} tools", tool_choice="none").value.content == "0 tools"


def test_a_lottery_may_not_pick_an_action():
    with pytest.raises(ParameterError, match=r"tools: .* a quorum or a plurality, so leave out rule"):
        turn(refund(), answer=bool, rule=Lottery())


@pytest.mark.parametrize(
    "parameter",
    [
        {"tools": TOOLS},
        {"response_format": FORMAT},
        {"response_format": {"type": "json_object"}},
        {"stop": ["END"]},
        {"max_tokens": 9},
        {"max_completion_tokens": 9},
        {"temperature": 0},
        {"top_p": 0.5},
        {"presence_penalty": 1},
        {"frequency_penalty": 1},
        {"reasoning_effort": "low"},
        {"verbosity": "low"},
    ],
)
def test_what_temporals_workers_would_not_honour_is_refused_by_name(parameter):
    with pytest.raises(ParameterError, match="Temporal's workers cannot honour") as refusal:
        chat("Hi.", temporal="127.0.0.1:1").case("Hi.", parameter)
    assert [refusal.value.param] == list(parameter)


def test_what_asks_nothing_of_temporals_workers_leaves_the_councils_plan_as_it_is():
    remote = chat("Hi.", temporal="127.0.0.1:1")
    idle = {"tools": TOOLS, "tool_choice": "none", "response_format": {"type": "text"}, "stop": [], "seed": 1, "n": 1}
    assert remote.case("Hi.", idle).council_plan is remote.council.plan


def test_both_steps_share_one_budget():
    outcome = turn("a", "b", "c", budget=Budget(calls=4))
    assert (outcome.reason, outcome.usage.calls) == ("budget", 3)


@pytest.mark.parametrize("replies", [[refund()] * 3, ["a", "b", refund()]])
def test_a_turn_is_one_journalled_decision_that_resumes_and_replays(tmp_path, replies):
    seen = []
    guarded = chat(*replies, seen=seen, journal=tmp_path / "j.db")
    first, calls = guarded.decide_sync("Refund A1.", tools=TOOLS, id="t"), len(seen)
    assert guarded.decide_sync("Refund A1.", tools=TOOLS, id="t").value == first.value
    assert len(seen) == calls
    journal = Journal(tmp_path / "j.db")
    assert [differences(journal, stored) for stored in journal.decisions()] == [[]]
    with pytest.raises(JournalError, match="tools"):
        guarded.decide_sync("Refund A1.", tools=TOOLS[:1], id="t")


def test_s2_and_s5_for_random_councils():
    """Two liars never get their call or their words through, and arrival order and staging change nothing."""
    rng, decided = random.Random(0), 0
    for _ in range(40):
        honest = rng.choices([refund(1), refund(2), "Yes.", "No.", ""], k=3)
        replies = honest + [rng.choice([refund(999), "a lie"])] * 2
        results = []
        for staged in (False, False, True):
            seats = [seat(reply, delay=rng.random() / 500) for reply in replies]
            outcome = Chat(Council(seats, answer=Text(), staged=staged)).decide_sync("Refund A1.", tools=TOOLS)
            said = outcome.decided and outcome.value
            results.append(said and (said.content or refund(said.tool_calls[0].arguments["amount"])))
        assert results[0] == results[1] == results[2]
        assert results[0] is False or results[0] in honest
        decided += results[0] is not False
    assert decided > 10
