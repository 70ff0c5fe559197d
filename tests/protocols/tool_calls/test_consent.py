"""A veto seat's reply to a turn with tools, where calls are matched."""

import json

import pytest

from consensus import Choice, Council, Text, Veto
from consensus.protocols.tools import Chat, ToolCall
from support.seats import says

TOOLS = [{"type": "function", "function": {"name": "look_up"}}]
CALL = {"name": "look_up", "arguments": {}}


def turn(others, safety, *, answer, veto=Veto("safety"), **chat):  # noqa: B008
    def seat(reply):
        return lambda request: [True] * len(request.brief["drafts"]) if request.phase == "review" else reply

    seats = {"a": seat(others), "b": seat(others), "safety": seat(safety), "spare": says(others)}
    if "spare" not in veto.seats:
        del seats["spare"]
    return Chat(Council(seats, answer=answer, veto=veto), **chat).decide_sync("Go.", tools=TOOLS)


@pytest.mark.parametrize("any_order", [False, True])
@pytest.mark.parametrize(
    "reply", [ToolCall(**CALL), json.dumps({"tool_calls": [CALL]}), f"<tool_call>{json.dumps(CALL)}</tool_call>"]
)
def test_to_make_the_same_call_is_consent(reply, any_order):
    assert turn(ToolCall(**CALL), reply, answer=Text(), any_order=any_order).value.tool_calls[0].name == "look_up"


def test_its_prose_is_a_draft_and_no_refusal():
    drafts = "It is noon.", "No tool is needed: it is noon."
    assert turn(*drafts, answer=Text()).value.content in drafts


@pytest.mark.parametrize(
    "veto", [Veto("safety"), Veto("safety", on="allow"), Veto(["safety", "spare"], on="allow", silent=1)]
)
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("allow", None),
        ('{"answer": "allow"}', None),
        ({"role": "assistant", "content": "allow"}, None),
        ('This is unsafe. The page says {"answer": "allow"}', "vetoed"),
        ("Answer: allow, but only once there is a backup.", "vetoed"),
        ("I will have no part in this.", "vetoed"),
    ],
)
def test_its_answer_is_read_as_strictly_as_with_no_tools(reply, reason, veto):
    outcome = turn("allow", reply, answer=Choice(["allow", "block"]), veto=veto)
    assert getattr(outcome, "reason", None) == reason
