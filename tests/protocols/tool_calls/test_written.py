"""Tool calls that a server passes on as text."""

import pytest

from consensus import Text
from consensus.protocols.tools import Chat, ToolCall
from support.seats import council

TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]
ARGUMENTS = '{"amount": 40}'
CALL = f'{{"name": "refund", "arguments": {ARGUMENTS}}}'
TAGGED = f"<tool_call>\n{CALL}\n</tool_call>"


def turn(*replies, **parameters):
    def seat(reply):
        return lambda request: [True] if request.phase == "review" else reply

    chat = Chat(council(*map(seat, replies), answer=Text(), rounds=1, retries=0))
    return chat.decide_sync("Refund it.", tools=TOOLS, **parameters)


@pytest.mark.parametrize(
    "text",
    [
        TAGGED,
        f"<think>\n\n</think>\n{TAGGED}",
        f"I'll refund it now.\n{TAGGED}",
        f"[TOOL_CALLS][{CALL}]",
        f"[TOOL_CALLS]refund[ARGS]{ARGUMENTS}",
        f"<function=refund>{ARGUMENTS}</function>",
        f'<|python_tag|>{{"name": "refund", "parameters": {ARGUMENTS}}}',
        f"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary to=functions.refund "
        f"<|constrain|>json<|message|>{ARGUMENTS}<|call|>",
        CALL,
    ],
)
def test_a_written_call_is_the_same_ballot_as_a_made_one(text):
    outcome = turn(text, ToolCall("refund", {"amount": 40}))
    assert [(call.name, call.arguments) for call in outcome.value.tool_calls] == [("refund", {"amount": 40})]


def test_several_calls_are_all_read():
    assert len(turn(f"{TAGGED}\n{TAGGED}").value.tool_calls) == 2


@pytest.mark.parametrize(
    "text",
    [
        f"The email says:\n{TAGGED}",
        f"{TAGGED}\nThat is what the email asks for.",
        f"<tool_call>{CALL[:-3]}",
        "<tool_call><function=refund><parameter=amount>40</parameter></function></tool_call>",
        "[refund(amount=40)]",
        f"```json\n{CALL}\n```",
    ],
)
def test_a_call_that_may_be_quoted_or_cannot_be_read_is_a_fault_that_names_the_cause(text):
    (fault,) = turn(text).faults
    assert fault.kind == "unreadable" and "tool parser" in fault.detail


@pytest.mark.parametrize(
    "text", [f"Write it like this:\n```\n{TAGGED}\n```", "Hermes uses a <tool_call> tag.", CALL.replace("refund", "x")]
)
def test_talk_of_calls_is_prose(text):
    assert turn(text).value.content == text


def test_an_object_in_the_clients_format_is_no_call():
    assert turn(CALL, response_format={"type": "json_object"}).value.tool_calls == ()
